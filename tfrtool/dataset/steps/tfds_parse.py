"""The step of `load` that turns records into nested values, a group at a time on threads."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from tfrtool.dataset.applying import Outcome, ParallelCursor, apply_each, thread_count
from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.holders import InBatch, group_length, record_size
from tfrtool.dataset.items import Item, Run
from tfrtool.dataset.probe import first_elements, spec_covering
from tfrtool.dataset.specs import TensorSpec
from tfrtool.dataset.stacking import row_of, rows_of
from tfrtool.dataset.step import AUTOTUNE, Cursor, State, Transformation
from tfrtool.dataset.steps.parse import schema_digest
from tfrtool.dataset.structure import leaves, map_leaves
from tfrtool.errors import ParseError
from tfrtool.parsing.tfds import FeatureParser
from tfrtool.records.block_rows import BlockRows

# Groups are kept small, since a mix may have dozens of datasets open, and each works ahead.
_GROUP_BYTES = 2 << 20
_GROUP_BYTES_TO_EXPAND = 1536 << 10
_MOST_TO_EXPAND = 128


class ParseFeatures(Transformation):
    saved_name = "ParseFeatures"
    works_per_element = True
    parser: FeatureParser
    keys: Any  # names in tuples and dicts, which the elements are arranged as, or None

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        return _FeaturesCursor(self.open_input(context, state), self)

    def group(self, items: Sequence[Item]) -> Outcome:
        run = Run.of(items)
        with suppress(ParseError):  # then one by one, to return those before the bad record
            batch = self._arranged(self.parser.batch(BlockRows(run.values, run.rows)))
            if not any(isinstance(leaf, list) for leaf in leaves(batch)):
                return Run.inside(InBatch(batch), run.origin(), len(run)), None
            return list(zip(rows_of(batch, 0, len(run)), run.origins, run.rows, strict=True)), None
        return apply_each(self._one, run)

    def _one(self, item: Item) -> Item:
        return row_of(self._arranged(self.parser.batch([item[0]])), 0), item[1], item[2]

    def _arranged(self, values: dict[str, Any]) -> Any:
        return values if self.keys is None else map_leaves(values.__getitem__, self.keys)

    def spec(self, probe: bool) -> Any:
        if self.parser.has_custom:
            return spec_covering(first_elements(self, probe))
        layout = self.parser.layout
        return self._arranged(self.parser.features.map(lambda each: TensorSpec(*layout(each))))

    def arguments(self) -> Iterator[object]:
        yield from (schema_digest(self.parser.features), self.parser.decodes, self.keys)


class _FeaturesCursor(ParallelCursor):
    """Sizes each group by the records of the last. The first is one record, so it comes at once."""

    def __init__(self, input: Cursor, step: ParseFeatures) -> None:
        super().__init__(input, step.group, thread_count(AUTOTUNE))
        self._expands, self._length = step.parser.expands, 1

    def group_sizes(self, count: int) -> tuple[int, int]:
        return self._length, self._length

    def note_group(self, items: Sequence[Item]) -> None:
        size = max(map(record_size, Run.of(items).distinct_values()), default=1)
        if self._expands:
            most = min(_GROUP_BYTES_TO_EXPAND // size, _MOST_TO_EXPAND)
        else:
            most = min(_GROUP_BYTES // size, group_length(size))
        self._length = max(most, 1)
