"""Strict, compact JSON as bytes, from orjson, or from `plain.py` where that is not installed."""

from functools import partial

__all__ = ["dumps", "dumps_array", "loads"]

try:
    from orjson import OPT_SERIALIZE_NUMPY, dumps, loads

    dumps_array = partial(dumps, option=OPT_SERIALIZE_NUMPY)
except ImportError:  # free-threaded Python
    from tfrtool.fast_json.plain import dumps, loads  # type: ignore[assignment]

    dumps_array = partial(dumps)
