"""From the command's flags to a Dataset: shuffle, repeat, batch, parse."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tfrtool.dataset.dataset import Dataset
from tfrtool.dataset.files import FixedLengthRecordDataset, TextLineDataset, TFRecordDataset
from tfrtool.dataset.steps.files import Pieces, Position, Records, items_of
from tfrtool.errors import ParseError, Place, SchemaError, UsageError
from tfrtool.example.arrays import Array, as_dtype
from tfrtool.parsing.convert import convert
from tfrtool.parsing.decoders import decode_raw
from tfrtool.parsing.misfits import MisfitError
from tfrtool.records.inputs import Inputs
from tfrtool.records.reader import Block, read_blocks
from tfrtool.schema.schema import Schema, SchemaArg, load_schema
from tfrtool.stats.inference import resolve_schema


@dataclass(frozen=True)
class StreamOrder:
    shuffle: int | str | None
    seed: int
    repeat: int | None  # None is for ever
    batch: int | None
    drop_remainder: bool

    def apply(self, dataset: Dataset) -> Dataset:
        if self.shuffle is not None:
            dataset = dataset.shuffle(self.shuffle, self.seed)
        dataset = dataset.repeat(self.repeat)
        return dataset if self.batch is None else dataset.batch(self.batch, self.drop_remainder)


def parsed_records(inputs: Inputs, schema: SchemaArg | None, order: StreamOrder) -> Dataset:
    streams = inputs.total_size() is None
    if streams and order.repeat != 1:
        raise UsageError("a stream can be read only once", hint="Save it to a file to --repeat it.")
    blocks = read_blocks(inputs)
    resolved, all_blocks = resolve_schema(schema, blocks)
    if streams:
        return order.apply(Dataset(_BegunRecords(inputs, all_blocks))).parse(resolved, None)
    blocks.close()
    return order.apply(TFRecordDataset(inputs)).parse(resolved).prefetch(2)


@dataclass(frozen=True, eq=False)
class _BegunRecords(Records):
    """Inputs that cannot be opened again, because a look at their schema has begun to read them."""

    blocks: Iterator[Block] = field(compare=False)

    def read(self, path: str, start: Position) -> Pieces:
        for block in self.blocks:  # the first call gives them all
            yield items_of(block.payloads(), block)


def text_lines(files: tuple[str, ...], order: StreamOrder) -> Dataset:
    return order.apply(TextLineDataset(files)).map(lambda line: {"line": line})


def fixed_records(
    files: tuple[str, ...],
    sizes: tuple[int, int, int],
    schema: SchemaArg | None,
    order: StreamOrder,
) -> Dataset:
    """`sizes` are those of a record, the header and the footer. A schema cuts up each record."""
    layout = load_schema(schema) or Schema.load(f"record:raw-uint8[{sizes[0]}]")
    fields = layout.features
    if any(each.decode != "raw" or not _is_fixed(each.shape) for each in fields.values()):
        raise SchemaError(
            "a fixed-length record is cut into raw features of fixed shape",
            hint="Write them in order, as in label:raw-uint8,image:raw-uint8[3,32,32].",
        )
    widths = [each.step_size * as_dtype(each.dtype).itemsize for each in fields.values()]
    if sum(widths) != sizes[0]:
        raise SchemaError(f"the schema covers {sum(widths):,} bytes of a record's {sizes[0]:,}")

    def cut(records: Any) -> dict[str, Array]:
        rows = np.atleast_2d(decode_raw(records, np.uint8))
        parts = np.split(rows, np.cumsum(widths)[:-1], axis=1)
        columns = {}
        for (name, each), part in zip(fields.items(), parts, strict=True):
            values = decode_raw(part.tobytes(), each.dtype).reshape(-1, *each.shape)  # type: ignore
            try:
                column = convert(each, values)
            except MisfitError as error:
                row, _, reason, hint = error.misfit
                raise ParseError(reason, Place(record=row), feature=name, hint=hint) from None
            columns[name] = column[0] if isinstance(records, bytes) else column
        return columns

    return order.apply(FixedLengthRecordDataset(files, *sizes)).map(cut)


def _is_fixed(shape: tuple[Any, ...] | None) -> bool:
    return shape is not None and all(isinstance(size, int) for size in shape)
