"""Cutting a dataset along its first axis: some records, some features, or rows of arrays."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfrtool.conventions.tfds_folder import resolve_split
from tfrtool.dataset.random import first_pass_draws
from tfrtool.errors import DataError, Place, UsageError, warn
from tfrtool.example.arrays import BYTES
from tfrtool.example.encoding import encode_examples
from tfrtool.example.narrowing import first_rounded
from tfrtool.example.ragged import flat_values
from tfrtool.formats.frames import ParsedFrame
from tfrtool.formats.registry import BY_EXTENSION
from tfrtool.formats.target import Target, extension_of
from tfrtool.formats.writer import Screen
from tfrtool.messages.choice import ProtoPath, choose_message, proto_file
from tfrtool.parallel import Progress
from tfrtool.records.batches import RecordBatch
from tfrtool.records.inputs import Files, Inputs
from tfrtool.records.writer import WrittenFile, command_writer
from tfrtool.schema.schema import SchemaArg, schema_file
from tfrtool.selection.batches import ArrayBatch
from tfrtool.selection.choice import selection_of
from tfrtool.selection.names import Names
from tfrtool.selection.ranges import SelectionCounts
from tfrtool.selection.selection import NONE_SELECTED, RangeArg, Selection
from tfrtool.sizes import parse_size
from tfrtool.sources.tables.array_files import BARE_NAME, Arrays, is_array_file, open_arrays
from tfrtool.storage import PathArg, StorageOptions, size_of, takes_options
from tfrtool.text import listed

# These name other formats, so records are never written under them.
_FOREIGN_EXTENSIONS = ("npy", "tsv", "txt", "xlsx")


@dataclass(frozen=True)
class Sliced:
    records: int
    edited: int  # records that lost a feature
    dropped: dict[str, int]  # by `range`, `where` and `sample`, of the records that were reached
    files: list[WrittenFile]

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "files": [file._asdict() for file in self.files]}


@takes_options
def slice_records(
    files: Files,
    output: PathArg | None = None,
    *,
    range: RangeArg = None,
    where: str | None = None,
    sample: int | None = None,
    seed: int = 0,
    limit: int | None = None,
    count: bool = False,
    keep: Names = None,
    drop: Names = None,
    format: str | None = None,
    schema: SchemaArg | None = None,
    proto: PathArg | None = None,
    message: str | None = None,
    proto_path: ProtoPath = None,
    verbatim: bool = False,
    compression: str | None = None,
    shard_size: int | str | None = None,
    force: bool = False,
    from_split: str | None = None,
    on_damage: str | None = None,
    max_record_size: int | str | None = None,
    progress: Progress | None = None,
    _screen: Screen | None = None,
    storage_options: StorageOptions | None = None,
) -> Sliced:
    """Write some of the records of `files`, or some rows of a .npy, .npz or .json file.

    `range` (`"0:10"`, or a slice) applies first, then `where`, `sample`, `limit`, `keep` and
    `drop`. The output is a record file, in which a record that lost no feature has the same bytes.
    With a `format`, or an output named like `rows.csv`, it holds values as `export` writes them.
    With `count` in place of an output, the records are only counted.

    For records that are not Examples, `proto` is a .proto file or a descriptor set, `message` names
    their type in it, and `proto_path` gives the folders of its imports.
    """
    message_type = choose_message(proto, message, proto_path, {"--schema": schema})
    selection = selection_of(
        message_type,
        range=range,
        where=where,
        sample=sample,
        seed=seed,
        limit=limit,
        keep=keep,
        drop=drop,
    )
    inputs = resolve_split(files, from_split, on_damage=on_damage, max_record_size=max_record_size)
    array_path = _array_input(inputs.paths, {"--schema": schema, "--proto": proto})
    if count:
        writing: dict[str, Any] = {
            "-o": output,
            "--format": format,
            "--schema": schema,
            "--verbatim": verbatim,
        }
        writing |= {"--compression": compression, "--shard-size": shard_size}
        if flag := next((flag for flag, value in writing.items() if value), None):
            raise UsageError("--count writes nothing", hint=f"Leave out {flag}.")
        return _only_counted(selection, inputs, array_path, progress)
    if output is None:
        raise UsageError("there is no output", hint="Give a file name, or count=True.")
    path = os.fspath(output)
    shard_size = None if shard_size is None else parse_size(shard_size)
    target = None
    if format or extension_of(path) in (*BY_EXTENSION, *_FOREIGN_EXTENSIONS):
        _refuse({"--compression": compression, "--shard-size": shard_size}, "records")
        read = [*inputs.paths, *schema_file(schema), *proto_file(proto), *selection.files]
        target = Target(path, format, force, read, verbatim, _screen, message_type)
    else:
        _refuse({"--schema": schema, "--verbatim": verbatim}, "values")

    counts = SelectionCounts()
    with ExitStack() as stack:
        batches: Iterable[RecordBatch]
        if array_path is None:
            batches = stack.enter_context(closing(selection.read(inputs, progress, counts)))
        else:
            arrays = stack.enter_context(open_arrays(array_path))
            rows = selection.read_arrays(arrays, array_path, counts)
            batches = _as_examples(rows)
        if target is None:
            if message_type and selection.edits:
                from tfrtool.selection.messages import warning_of_required

                batches = warning_of_required(batches, message_type)
            with command_writer(
                path,
                compression,
                shard_size=shard_size,
                force=force,
                inputs=inputs,
                also_read=[*proto_file(proto), *selection.files],
            ) as writer:
                for batch in batches:
                    writer.write_many(batch.items)
        elif array_path is None or not target.format.takes_schema:
            target.write_records(batches, schema, first_pass_draws(seed))
        else:
            bare_name = BARE_NAME if arrays.is_bare and selection.keeps(BARE_NAME) else None
            frames = (ParsedFrame(batch.numbers, batch.arrays, {}) for batch in rows)
            target.write_parsed(frames, _binary_names(arrays), bare_name)

    if not counts.selected:
        warn(NONE_SELECTED)
    written = [WrittenFile(path, counts.selected, size_of(path))] if target else writer.files
    return Sliced(counts.selected, counts.edited, counts.dropped(), written)


def _only_counted(
    selection: Selection, inputs: Inputs, array_path: str | None, progress: Progress | None
) -> Sliced:
    counts = SelectionCounts()
    if array_path is None:
        records = sum(map(len, selection.read(inputs, progress, counts)))
    else:
        with open_arrays(array_path) as arrays:
            records = sum(map(len, selection.read_arrays(arrays, array_path, counts)))
    return Sliced(records, counts.edited, counts.dropped(), [])


def _array_input(paths: tuple[str, ...], for_records: dict[str, Any]) -> str | None:
    path = next(filter(is_array_file, paths), None)
    if path and len(paths) > 1:
        reason = f"{path} holds arrays, and is one of several inputs"
        raise UsageError(reason, hint="Give it alone.")
    for flag, value in for_records.items():
        if path and value is not None:
            raise UsageError("arrays have shapes and types of their own", hint=f"Leave out {flag}.")
    return path


def _binary_names(arrays: Arrays) -> Iterator[str]:
    """Yield the names of the arrays of bytes that are not all UTF-8."""
    names = {name for name, values in arrays.read(0, 0).items() if values.dtype == BYTES}
    for _, rows in arrays.batches() if names else ():
        for name in sorted(names):
            text = b"\n".join(flat_values(rows[name]))
            if text.decode(errors="ignore").encode() != text:
                names.remove(name)
                yield name


def _as_examples(batches: Iterable[ArrayBatch]) -> Iterator[RecordBatch]:
    """Encode one Example per row. Values are flattened, and floats become float32."""
    warned: set[str] = set()
    for batch in batches:
        wide = {n: v for n, v in batch.arrays.items() if v.dtype == np.float64 and n not in warned}
        if rounded := [n for n in wide if first_rounded(flat_values(wide[n])) is not None]:
            warn(f"an Example holds float32, so {listed(rounded)} lost the precision of float64.")
            warned.update(rounded)
        if len(batch):
            try:
                payloads = encode_examples(batch.arrays) if batch.arrays else [b""] * len(batch)
            except DataError as error:
                error.place = Place(batch.path)
                raise
            yield RecordBatch(batch.path, 0, batch.numbers, None, payloads)


def _refuse(flags: dict[str, Any], purpose: str) -> None:
    for flag, value in flags.items():
        if value:
            raise UsageError(
                f"{flag} applies only when writing {purpose}",
                hint="-o writes records, unless --format or its extension names another format.",
            )
