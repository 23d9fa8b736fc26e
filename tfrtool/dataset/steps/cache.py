"""Keeping a complete pass, in memory or in a file."""

import json
from collections import namedtuple
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from tfrtool import storage
from tfrtool.dataset.random import Seeds
from tfrtool.dataset.step import (
    BatchOrigin,
    Cursor,
    InputCursor,
    Item,
    IteratorContext,
    State,
    Transformation,
    for_keeping,
)
from tfrtool.dataset.steps.files import Records
from tfrtool.dataset.steps.mapping import ApplyCursor
from tfrtool.dataset.steps.memory import IndexCursor
from tfrtool.dataset.structure import map_leaves, read_only
from tfrtool.errors import DataError
from tfrtool.example.arrays import object_array
from tfrtool.example.decoding import decode_example
from tfrtool.example.encoding import encode_example
from tfrtool.example.ragged import Ragged, VarLenArray
from tfrtool.records.inputs import Inputs
from tfrtool.records.writer import RecordWriter

_LAYOUT = "tfrtool_cache_v1"


@dataclass(frozen=True, eq=False)
class Cache(Transformation):
    """The input is always read as its first pass, so that a resumed run caches the same order."""

    saved_name = "Cache"
    path: str | None
    kept: dict[tuple[Seeds, ...], list[Item]] = field(default_factory=dict, compare=False)

    def open(self, run: IteratorContext, state: State | None) -> Cursor:
        index = state["index"] if state else 0
        seeds = tuple(map(run.seeds_of, self.seedings()))
        if self.path is None and (items := self.kept.get(seeds)) is not None:
            return IndexCursor(run, lambda a, b: _with_own_dicts(items[a:b]), len(items), index)
        if self.path is not None and storage.exists(self.path):
            records = Records(Inputs((self.path,))).open(run, None)
            cursor = _CacheCursor(ApplyCursor(records, _unpack_item), None, seeds)
        else:
            cursor = _CacheCursor(self.input.open(run.aside(), None), self, seeds)
        try:
            cursor.skip(index)
        except BaseException:
            cursor.close()
            raise
        return cursor


def _with_own_dicts(items: list[Item]) -> list[Item]:
    return [(map_leaves(lambda leaf: leaf, value), origin, row) for value, origin, row in items]


class _CacheCursor(InputCursor):
    """Counts items, and while `filling` is set, keeps them for it."""

    def __init__(self, input: Cursor, filling: Cache | None, seeds: tuple[Seeds, ...]) -> None:
        super().__init__(input)
        self._filling, self._seeds, self._index = filling, seeds, 0
        self._kept: list[Item] = []
        self._writer: RecordWriter | None = None

    def take(self, count: int) -> Sequence[Item]:
        items = self.input.take(count)
        self._index += len(items)
        if self._filling is None:
            return items
        if self._filling.path is None:
            lean = cache(for_keeping)  # unbatched rows share their batch's origin
            items = [
                (read_only(value), lean(origin) if isinstance(origin, BatchOrigin) else origin, row)
                for value, origin, row in items
            ]
            self._kept += _with_own_dicts(items)
            if not items:
                self._filling.kept[self._seeds] = self._kept
        else:
            self._writer = self._writer or RecordWriter(self._filling.path, "none")
            self._writer.write_many([_pack(value) for value, _, _ in items])
            if not items:
                self._writer.close()
        if not items:
            self._filling = None
        return items

    def state(self) -> State:
        return {"index": self._index}

    def close(self) -> None:
        if self._writer:
            self._writer.abort()
        super().close()


def _pack(element: Any) -> bytes:
    """An Example with the element's layout as JSON and its bytes beside it. No pickle."""
    buffers: list[bytes] = []

    def layout(part: Any) -> list[Any]:
        if isinstance(part, dict):
            return ["dict", list(part), [layout(each) for each in part.values()]]
        if isinstance(part, tuple):
            names = [type(part).__name__, part._fields] if hasattr(part, "_fields") else None
            return ["tuple", names, [layout(each) for each in part]]
        if isinstance(part, Ragged):
            return ["ragged", None, [layout(part.values), layout(part.row_splits)]]
        if isinstance(part, bytes):
            buffers.append(part)
            return ["bytes", None, []]
        form = "varlen" if isinstance(part, VarLenArray) else "array"
        if part.dtype == object:
            return [form, ["O", part.shape], [layout(each) for each in part.flat]]
        buffers.append(part.tobytes())
        return [form, [part.dtype.str, part.shape], []]

    return encode_example({_LAYOUT: json.dumps(layout(element)), "buffers": [*buffers, b""]})


@cache
def _named_tuple(name: str, *fields: str) -> Any:
    return namedtuple(name, fields)


def _unpack_item(item: Item) -> Item:
    features: Any = decode_example(item[0])
    if _LAYOUT not in features:
        raise DataError("this is not a cache file", hint="Give cache() a name that is not taken.")
    buffers = iter(features["buffers"])

    def build(form: str, details: Any, layouts: list[Any]) -> Any:
        parts = [build(*each) for each in layouts]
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
        return (
            flat.reshape(shape).view(VarLenArray) if form == "varlen" else flat.reshape(shape)[()]
        )

    return build(*json.loads(features[_LAYOUT][0])), None, 0
