"""cache: keeping the first complete pass, in memory or in a file, and replaying it."""

import os
from collections.abc import Sequence
from dataclasses import field

from tfrtool import storage
from tfrtool.dataset.applying import ApplyCursor
from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.items import Item
from tfrtool.dataset.packed import pack, unpack
from tfrtool.dataset.random import Seeds
from tfrtool.dataset.retrace import FailureCounter
from tfrtool.dataset.step import Cursor, InputCursor, State, Transformation, closed_on_error
from tfrtool.dataset.steps.files import Records
from tfrtool.dataset.steps.memory import IndexCursor
from tfrtool.dataset.structure import map_leaves, read_only
from tfrtool.records.inputs import Inputs
from tfrtool.records.writer import RecordWriter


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
            cursor = _CacheCursor(ApplyCursor(records, _unpack_item), None, seeds, None)
        else:
            input = self.input.open(context.with_own_passes(), None)
            cursor = _CacheCursor(input, self, seeds, state)
        with closed_on_error(cursor):
            cursor.skip(index)
        return cursor


def _with_own_dicts(items: list[Item]) -> list[Item]:
    """Copy the elements' dicts, so that a later step cannot change the cached ones."""
    return [(map_leaves(lambda leaf: leaf, value), origin, row) for value, origin, row in items]


class _CacheCursor(InputCursor):
    """Passes items on. Given an `unfilled` cache, it also stores them there."""

    input: FailureCounter

    def __init__(
        self, input: Cursor, unfilled: Cache | None, seeds: tuple[Seeds, ...], state: State | None
    ) -> None:
        super().__init__(FailureCounter(input, state))
        self._unfilled, self._seeds, self._index = unfilled, seeds, 0
        self._kept: list[Item] = []
        self._writer: RecordWriter | None = None
        self._owner = 0  # the process that writes the file; a forked child only passes items on

    def take(self, count: int) -> Sequence[Item]:
        items = self.input.take(count)
        self._index += len(items)
        if self._unfilled is None or self.input.failures:  # a replay would hide the gaps
            return items
        if self._unfilled.path is None:
            items = [(read_only(each), origin, row) for each, origin, row in items]
            self._kept += _with_own_dicts(items)
            if not items:
                self._unfilled.kept[self._seeds] = self._kept
        elif self._writer is None or self._owner == os.getpid():
            self._writer = self._writer or RecordWriter(self._unfilled.path, "none")
            self._owner = os.getpid()
            self._writer.write_many([pack(value) for value, _, _ in items])
            if not items:
                self._writer.close()
        if not items:
            self._unfilled = None
        return items

    def state(self) -> State:
        return {"index": self._index, **self.input.failed_since(0)}

    def close(self) -> None:
        if self._writer:
            self._writer.abort()
        super().close()


def _unpack_item(item: Item) -> Item:
    return unpack(item[0]), None, 0
