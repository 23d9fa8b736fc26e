"""cache: keeping the first complete pass, in memory or in a file, and replaying it."""

import json
import os
from collections import namedtuple
from collections.abc import Sequence
from dataclasses import field
from functools import cache
from typing import Any

import numpy as np

from tfrtool import storage
from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.items import Item
from tfrtool.dataset.random import Seeds
from tfrtool.dataset.step import Cursor, InputCursor, State, Transformation, closed_on_error
from tfrtool.dataset.steps.files import Records
from tfrtool.dataset.steps.mapping import ApplyCursor
from tfrtool.dataset.steps.memory import IndexCursor
from tfrtool.dataset.structure import map_leaves, read_only
from tfrtool.errors import DataError
from tfrtool.example.arrays import object_array
from tfrtool.example.decoding import decode_example
from tfrtool.example.encoding import encode_example
from tfrtool.example.ragged import CutArray, Ragged, VarLenArray
from tfrtool.records.inputs import Inputs
from tfrtool.records.writer import RecordWriter

_FORMAT_KEY = "tfrtool_cache_v1"
_ARRAY_FORMS = {"varlen": VarLenArray, "cut": CutArray}


class Cache(Transformation):
    """Its input is always read as pass 0, so that a resumed iterator caches the same order."""

    saved_name = "Cache"
    works_per_element = True
    path: str | None
    # The complete passes in memory, by the seeds of the shuffles that gave their order.
    kept: dict[tuple[Seeds, ...], list[Item]] = field(default_factory=dict, compare=False)

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        index = state["index"] if state else 0
        seeds = tuple(map(context.seeds_of, self.seedings()))
        if self.path is None and (items := self.kept.get(seeds)) is not None:
            return IndexCursor(context, lambda a, b: _with_own_dicts(items[a:b]), len(items), index)
        if self.path is not None and storage.exists(self.path):
            records = Records(Inputs((self.path,))).open(context, None)
            cursor = _CacheCursor(ApplyCursor(records, _unpack_item), None, seeds)
        else:
            cursor = _CacheCursor(self.input.open(context.with_own_passes(), None), self, seeds)
        with closed_on_error(cursor):
            cursor.skip(index)
        return cursor


def _with_own_dicts(items: list[Item]) -> list[Item]:
    """Copy the elements' dicts, so that a later step cannot change the cached ones."""
    return [(map_leaves(lambda leaf: leaf, value), origin, row) for value, origin, row in items]


class _CacheCursor(InputCursor):
    """Passes items on. Given an `unfilled` cache, it also stores them there."""

    def __init__(self, input: Cursor, unfilled: Cache | None, seeds: tuple[Seeds, ...]) -> None:
        super().__init__(input)
        self._unfilled, self._seeds, self._index = unfilled, seeds, 0
        self._kept: list[Item] = []
        self._writer: RecordWriter | None = None
        self._owner = 0  # the process that writes the file; a forked child only passes items on

    def take(self, count: int) -> Sequence[Item]:
        items = self.input.take(count)
        self._index += len(items)
        if self._unfilled is None:
            return items
        if self._unfilled.path is None:
            items = [(read_only(each), origin, row) for each, origin, row in items]
            self._kept += _with_own_dicts(items)
            if not items:
                self._unfilled.kept[self._seeds] = self._kept
        elif self._writer is None or self._owner == os.getpid():
            self._writer = self._writer or RecordWriter(self._unfilled.path, "none")
            self._owner = os.getpid()
            self._writer.write_many([_pack(value) for value, _, _ in items])
            if not items:
                self._writer.close()
        if not items:
            self._unfilled = None
        return items

    def state(self) -> State:
        return {"index": self._index}

    def close(self) -> None:
        if self._writer:
            self._writer.abort()
        super().close()


def _pack(element: Any) -> bytes:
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
        form = next((name for name, kind in _ARRAY_FORMS.items() if type(part) is kind), "array")
        if part.dtype == object:
            return [form, ["O", part.shape], [structure(each) for each in part.flat]]
        buffers.append(part.tobytes())
        return [form, [part.dtype.str, part.shape], []]

    return encode_example({_FORMAT_KEY: json.dumps(structure(element)), "buffers": [*buffers, b""]})


@cache
def _named_tuple(name: str, *fields: str) -> Any:
    return namedtuple(name, fields)


def _unpack_item(item: Item) -> Item:
    features: Any = decode_example(item[0])
    if _FORMAT_KEY not in features:
        raise DataError("this is not a cache file", hint="Give cache() a name that is not taken.")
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

    return build(*json.loads(features[_FORMAT_KEY][0])), None, 0
