"""A shortcut for parsing one record at a time, where the batch parser's set-up would dominate."""

from typing import Any

import numpy as np

from tfrtool import kernel
from tfrtool.example.arrays import KIND_DTYPES, object_array
from tfrtool.example.encoding import to_feature
from tfrtool.example.ragged import VarLenArray
from tfrtool.kernel.types import Feature, Kind, Verdict
from tfrtool.schema.schema import Schema


class PlainRecordParser:
    """For schemas that neither decode nor convert, and records that fit them exactly."""

    def __init__(self, schema: Schema) -> None:
        fields = schema.features
        self._key_order = dict.fromkeys(fields)
        self._arrays = {name: field for name, field in fields.items() if field.shape}
        scalars = {
            kind: [name for name, field in fields.items() if field.kind == kind and not field.shape]
            for kind in (Kind.BYTES, Kind.FLOAT, Kind.INT64)
        }
        self._scalars = [(kind, names) for kind, names in scalars.items() if names]
        self._if_missing: dict[str, Feature] = {}
        for name, field in fields.items():
            if field.count is None:
                self._if_missing[name] = to_feature(name, np.empty(0, KIND_DTYPES[field.kind]))
            elif field.default is not None:
                self._if_missing[name] = to_feature(name, field.default_values)

    def parse(self, payload: bytes) -> dict[str, Any] | None:
        """None if the record does not fit. The batch parser then says what is wrong with it."""
        verdict, stored, _ = kernel.decode(payload)
        try:
            features = self._if_missing | stored if self._if_missing else stored
            return self._values(features) if verdict == Verdict.EXAMPLE else None
        except KeyError:  # a feature is missing
            return None

    def _values(self, stored: dict[str, Feature]) -> dict[str, Any] | None:
        parsed: dict[str, Any] = self._key_order.copy()
        for kind, names in self._scalars:
            kinds, values = zip(*map(stored.__getitem__, names), strict=True)
            dtype = KIND_DTYPES[kind]
            length = 1 if dtype.hasobject else dtype.itemsize
            if set(kinds) != {kind} or set(map(len, values)) != {length}:
                return None
            if dtype.hasobject:
                parsed.update(zip(names, (each[0] for each in values), strict=True))
            else:
                parsed.update(zip(names, np.frombuffer(b"".join(values), dtype), strict=True))
        for name, field in self._arrays.items():
            found, data = stored[name]
            if found != field.kind:
                return None
            dtype = KIND_DTYPES[found]
            flat = object_array(data) if dtype.hasobject else np.frombuffer(bytearray(data), dtype)
            if len(flat) % field.step_size or field.count not in (None, len(flat)):
                return None
            shaped = flat.reshape([s if isinstance(s, int) else -1 for s in field.shape or ()])
            parsed[name] = shaped.view(VarLenArray) if field.count is None else shaped
        return parsed
