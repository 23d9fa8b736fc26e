"""orjson's results from the standard library and NumPy, more slowly."""

import json
from typing import Any

import numpy as np

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
# By a float's size in bytes: the magnitudes that are written without an exponent.
_POSITIONAL = {4: np.array([1e-6, 1e13], np.float32), 8: np.array([1e-5, 1e16])}


def loads(data: bytes) -> Any:
    value = json.loads(data.decode())
    _encode(value).encode()  # raises ValueError for NaN, an infinity or half a surrogate pair
    return value


def dumps(value: Any) -> bytes:
    return _text(value).encode()


def _text(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.dtype.kind != "f":
        return _encode(value.tolist())
    if isinstance(value, list | np.ndarray):
        return f"[{','.join(map(_text, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{_encode(key)}:{_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, float):
        return _float_text(np.float64(value))
    return _float_text(value) if isinstance(value, np.float32) else _encode(value)


def _float_text(value: np.floating[Any]) -> str:
    """The fewest digits that give the value back in its own type."""
    if not np.isfinite(value):
        return "null"
    low, high = _POSITIONAL[value.itemsize]
    if value == 0 or low <= abs(value) < high:
        return np.format_float_positional(value, trim="0")
    return np.format_float_scientific(value, trim="-", exp_digits=1)
