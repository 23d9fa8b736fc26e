"""The training stream of `iterate`: read, shuffle, repeat, batch, parse and write."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfrtool.conventions.tfds_folder import resolve_split
from tfrtool.dataset.auto_schema import with_schema
from tfrtool.dataset.checkpoint import numbered_batches
from tfrtool.dataset.dataset import Dataset
from tfrtool.dataset.files import FixedLengthRecordDataset, TextLineDataset, TFRecordDataset
from tfrtool.dataset.stacking import stack
from tfrtool.dataset.steps.chosen import Chosen
from tfrtool.dataset.steps.files import Records
from tfrtool.dataset.structure import leaves
from tfrtool.decoders.raw import decode_raw
from tfrtool.errors import ParseError, Place, SchemaError, UsageError, holding_warnings
from tfrtool.example.arrays import Array, as_dtype, fixed_sizes, object_array
from tfrtool.formats.batches import NumberedBatches, write_jsonl, write_npz
from tfrtool.parsing.convert import convert
from tfrtool.parsing.misfits import MisfitError
from tfrtool.records.batches import peek
from tfrtool.records.inputs import Inputs
from tfrtool.schema.field import Field
from tfrtool.schema.schema import Schema, load_schema
from tfrtool.selection.selection import Selection
from tfrtool.stats.inference import resolve_schema


@dataclass(frozen=True)
class IterateOptions:
    """The command's flags, checked against each other."""

    schema: str | None
    range: str | None
    where: str | None
    shuffle: int | str | None
    seed: int
    repeat: int | None  # None is for ever
    batch: int | None
    drop_remainder: bool
    partition: tuple[int, int] | None  # the part's number, and how many there are
    even: str | None
    take: int | None
    state: str | None
    format: str  # shapes, jsonl or npz
    output: str | None
    force: bool
    lines: bool
    record_bytes: int | None
    header_bytes: int | None
    footer_bytes: int | None

    def __post_init__(self) -> None:
        to_file = self.output not in (None, "-")
        if self.drop_remainder and not self.batch:
            raise UsageError("--drop-remainder needs --batch")
        if self.even and not self.partition:
            raise UsageError("--even needs --partition")
        if self.lines and (self.record_bytes or self.schema):
            raise UsageError("--lines takes neither --record-bytes nor --schema")
        if (self.lines or self.record_bytes) and (self.range, self.where) != (None, None):
            raise UsageError("--range and --where take neither --lines nor --record-bytes")
        if (self.header_bytes or self.footer_bytes) and not self.record_bytes:
            raise UsageError("--record-bytes is missing")
        if self.output and self.format == "shapes":
            raise UsageError("-o needs --format jsonl or npz")
        if self.format == "npz" and not to_file:
            raise UsageError("--format npz needs a folder: -o DIR")
        if to_file and self.repeat is None and self.take is None:
            raise UsageError("the output would never end: add --take")
        if to_file and self.state and self.format == "jsonl":
            raise UsageError("with --state, append jsonl with >>")

    def records_in(self, batch: Any) -> int:
        return len(next(leaves(batch), ())) if self.batch else 1


@contextmanager
def open_batches(
    files: tuple[str, ...], reading: Mapping[str, Any], options: IterateOptions
) -> Iterator[NumberedBatches]:
    """Give the numbered batches. For jsonl and npz, each has been written when it comes."""
    if reading["from_split"] is not None and (options.lines or options.record_bytes):
        raise UsageError("--from-split takes neither --lines nor --record-bytes")
    if options.lines:
        dataset = _arranged(TextLineDataset(files), options).map(lambda line: {"line": line})
    elif options.record_bytes:
        dataset = _fixed_records(files, options.record_bytes, options)
    else:
        inputs = resolve_split(files, **reading)
        dataset, files = _parsed_records(inputs, options), inputs.paths
    if options.partition:
        index, count = options.partition
        dataset = dataset.partition(count, index, options.even)
    with closing(numbered_batches(dataset, options.take, options.state)) as batches:
        if options.format == "npz":  # a lone record is written as a batch of one
            stacked = batches if options.batch else ((n, stack([each])) for n, each in batches)
            yield write_npz(stacked, str(options.output), options.force)
        elif options.format == "jsonl":
            yield write_jsonl(batches, options.output or "-", options.force, files)
        else:
            yield batches


def _arranged(dataset: Dataset, options: IterateOptions) -> Dataset:
    if options.shuffle is not None:
        dataset = dataset.shuffle(options.shuffle, options.seed)
    dataset = dataset.repeat(options.repeat)
    return dataset.batch(options.batch, options.drop_remainder) if options.batch else dataset


def _parsed_records(inputs: Inputs, options: IterateOptions) -> Dataset:
    is_stream = inputs.total_size() is None
    if is_stream and options.repeat != 1:
        raise UsageError("a stream can be read only once", hint="Save it to a file to --repeat it.")
    selection = Selection(range=options.range, where=options.where)
    if selection.chooses:
        chosen, schema = _chosen_records(inputs, selection, options.schema)
        step = _arranged(Dataset(chosen), options)._step
    else:
        arranged = _arranged(TFRecordDataset(inputs), options)
        step, schema = with_schema(arranged._step, options.schema)
    if is_stream:
        return Dataset(step).parse(schema, None, seed=options.seed)
    return Dataset(step).parse(schema, seed=options.seed).prefetch(2)


def _chosen_records(
    inputs: Inputs, selection: Selection, given: str | None
) -> tuple[Chosen, Schema]:
    """Look at the first chosen records, which give the schema or check it."""
    is_stream, batches = inputs.total_size() is None, selection.read(inputs, None)
    with nullcontext() if is_stream else holding_warnings():  # files are read again, and warn then
        head, ended, begun = peek(batches, 1)
        schema, begun = resolve_schema(given, begun)
        if not is_stream:
            batches.close()
    if ended:
        selection.warn_if_none(len(head))
    return Chosen(Records(inputs), selection, begun if is_stream else None), schema


def _fixed_records(files: tuple[str, ...], size: int, options: IterateOptions) -> Dataset:
    """Read records of `size` bytes, and cut each into the schema's features."""
    fields = (load_schema(options.schema) or Schema.load(f"record:raw-uint8[{size}]")).features
    shapes = [each.shape if each.is_packed else None for each in fields.values()]
    if any(shape is None or len(fixed_sizes(shape)) < len(shape) for shape in shapes):
        raise SchemaError(
            "a fixed-length record is cut into raw features of fixed shape",
            hint="Write them in order, as in label:raw-uint8,image:raw-uint8[3,32,32].",
        )
    widths = [each.step_size * as_dtype(each.dtype).itemsize for each in fields.values()]
    if sum(widths) != size:
        raise SchemaError(f"the schema covers {sum(widths):,} bytes of a record's {size:,}")

    def cut(records: Any) -> dict[str, Array]:
        rows = np.atleast_2d(decode_raw(records, np.uint8))
        parts = np.split(rows, np.cumsum(widths)[:-1], axis=1)
        columns = {}
        for (name, each), part in zip(fields.items(), parts, strict=True):
            try:
                column = _column_of(part, each)
            except MisfitError as error:
                row, _, reason, hint = error.misfit
                raise ParseError(reason, Place(record=row), feature=name, hint=hint) from None
            columns[name] = column[0] if isinstance(records, bytes) else column
        return columns

    header, footer = options.header_bytes or 0, options.footer_bytes or 0
    dataset = _arranged(FixedLengthRecordDataset(files, size, header, footer), options).map(cut)
    pictures = {name: each for name, each in fields.items() if each.transform}
    return dataset.decode(Schema(pictures), options.seed) if pictures else dataset


def _column_of(rows: Array, feature: Field) -> Any:
    """One feature's values from its bytes. A picture with a transform stays bytes, for `decode`."""
    if feature.transform:
        return object_array([row.tobytes() for row in rows])
    values = decode_raw(rows.tobytes(), feature.dtype)
    return convert(feature, values.reshape(-1, *fixed_sizes(feature.shape)))
