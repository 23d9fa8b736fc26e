"""Elements as bytes, for cache files and saved states."""

import json
from collections import namedtuple
from functools import cache
from typing import Any

import numpy as np

from tfrtool.dataset.structure import is_dataset, unopened_window
from tfrtool.errors import DataLossError
from tfrtool.example.arrays import object_array
from tfrtool.example.decoding import decode_example
from tfrtool.example.encoding import encode_example
from tfrtool.example.ragged import CutArray, Ragged, VarLenArray

_FORMAT_KEY = "tfrtool_cache_v1"
_ARRAY_FORMS = {"varlen": VarLenArray, "cut": CutArray}


def pack(element: Any) -> bytes:
    """Encode an element as an Example: its structure as JSON, and its leaves' bytes. No pickle."""
    buffers: list[bytes] = []

    def structure(part: Any) -> list[Any]:
        if isinstance(part, dict):
            return ["dict", list(part), [structure(each) for each in part.values()]]
        if isinstance(part, tuple):
            names = [type(part).__name__, part._fields] if hasattr(part, "_fields") else None
            return ["tuple", names, [structure(each) for each in part]]
        if isinstance(part, Ragged):
            return ["ragged", None, [structure(part.values), structure(part.row_splits)]]
        if isinstance(part, bytes):
            buffers.append(part)
            return ["bytes", None, []]
        if is_dataset(part):
            raise unopened_window("stored")
        form = next((name for name, kind in _ARRAY_FORMS.items() if type(part) is kind), "array")
        if part.dtype == object:
            return [form, ["O", part.shape], [structure(each) for each in part.flat]]
        buffers.append(part.tobytes())
        return [form, [part.dtype.str, part.shape], []]

    return encode_example({_FORMAT_KEY: json.dumps(structure(element)), "buffers": [*buffers, b""]})


@cache
def _named_tuple(name: str, *fields: str) -> Any:
    return namedtuple(name, fields)


def unpack(payload: bytes) -> Any:
    features: Any = decode_example(payload)
    if _FORMAT_KEY not in features:
        hint = "Give cache() a name that is not taken."
        raise DataLossError("this is not a cache file", hint=hint)
    buffers = iter(features["buffers"])

    def build(form: str, details: Any, children: list[Any]) -> Any:
        parts = [build(*each) for each in children]
        if form == "dict":
            return dict(zip(details, parts, strict=True))
        if form == "tuple":
            return _named_tuple(details[0], *details[1])(*parts) if details else tuple(parts)
        if form == "ragged":
            return Ragged(*parts)
        if form == "bytes":
            return next(buffers)
        dtype, shape = details
        flat = object_array(parts) if dtype == "O" else np.frombuffer(next(buffers), dtype)
        array = flat.reshape(shape)
        return array.view(_ARRAY_FORMS[form]) if form in _ARRAY_FORMS else array[()]

    return build(*json.loads(features[_FORMAT_KEY][0]))
