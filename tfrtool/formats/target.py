"""Where values go and in what format, and the writer that each format takes."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import IO, TypeVar

from tfrtool import storage
from tfrtool.errors import UsageError, check_choice, import_extra
from tfrtool.formats import csv, table
from tfrtool.formats.frames import (
    ColumnSurvey,
    ParsedFrame,
    RecordSource,
    StoredFrame,
    parsed_frames,
    stored_frames,
    take_survey,
)
from tfrtool.formats.jsonl import parsed_lines, stored_lines
from tfrtool.formats.protojson import proto_json_lines
from tfrtool.records.batches import RecordBatch
from tfrtool.records.compression import Deflater
from tfrtool.records.output import Output, refuse_terminal
from tfrtool.records.spool import Spool
from tfrtool.schema.schema import Schema, SchemaArg
from tfrtool.stats.inference import resolve_schema
from tfrtool.storage import PathArg

FORMATS = ("table", "jsonl", "proto-json", "csv", "npz", "parquet")

_BY_EXTENSION = {
    **dict.fromkeys(("jsonl", "ndjson", "json"), "jsonl"),
    **dict.fromkeys(("parquet", "pq"), "parquet"),
    "csv": "csv",
    "npz": "npz",
}

F = TypeVar("F", ParsedFrame, StoredFrame)


def extension_of(path: str) -> str:
    """In lower case, without the dot or a last `.gz`."""
    match = re.search(r"\.(\w+)$", storage.split(path)[1].lower().removesuffix(".gz"))
    return match[1] if match else ""


def format_of(path: str) -> str | None:
    return _BY_EXTENSION.get(extension_of(path))


class Target:
    """An output, checked before any record is read."""

    def __init__(
        self,
        path: PathArg,
        format: str | None,
        force: bool,
        inputs: Iterable[str],
        verbatim: bool,
        screen: table.Screen | None,
    ) -> None:
        self.path = os.fspath(path)
        self.format = _choose_format(self.path, format)
        self._is_gzip = self.path.lower().endswith(".gz")
        if self.format in ("npz", "parquet"):
            refuse_terminal(self.path)
            if self._is_gzip:
                raise UsageError(f"{self.format} cannot be gzipped", hint="Leave out the .gz.")
        if self.format == "parquet":
            import_extra("pyarrow.parquet", "parquet", "Parquet")
        if verbatim and self.format != "csv":
            raise UsageError("--verbatim applies to CSV only", hint="Leave it out.")
        self._output = Output(self.path, force=force, inputs=inputs)
        if self._output.shard_set:
            raise UsageError(f"{self.format} cannot be sharded", hint="Leave out the @N.")
        self._verbatim = verbatim
        self._screen = screen
        self._count = 0

    def write_records(self, source: RecordSource, schema: SchemaArg | None) -> int:
        """Return how many there were."""
        if schema is not None and self.format == "proto-json":
            raise UsageError("proto-json shows records as stored", hint="Leave out --schema.")
        fields = None
        if schema is not None:
            fields, batches = resolve_schema(schema, source.batches)
            source = source._replace(batches=batches)
        with Spool[RecordBatch]() as spool:
            survey, records = ColumnSurvey(), source.batches
            if self.format == "parquet" or (fields is None and self.format in ("csv", "npz")):
                survey, records = take_survey(source, spool)
            if fields is None and self.format == "npz":
                fields = survey.census.schema() if survey.columns() else Schema({})
            if fields is None:
                return self._write_stored(stored_frames(records), survey)
            return self.write_parsed(parsed_frames(records, fields), survey.binary)

    def write_parsed(
        self, frames: Iterable[ParsedFrame], binary: Iterable[str], bare_name: str | None = None
    ) -> int:
        """`binary` names the bytes that are not text. JSON shows `bare_name` without its name."""
        frames = self._counted(frames)
        with self._open() as stream:
            if self.format == "npz":
                from tfrtool.formats.npz import write_npz

                write_npz(stream, frames)
            elif self.format == "parquet":
                from tfrtool.formats import parquet

                parquet.write_tables(stream, parquet.parsed_tables(frames, set(binary)))
            elif self.format == "table":
                table.write_table(self._screen or stream, table.parsed_rows(frames))
            elif self.format == "csv":
                self._send(stream, csv.CsvText(self._verbatim).parsed(frames))
            else:
                self._send(stream, (_json_lines(frame, bare_name) for frame in frames))
        return self._count

    def _write_stored(self, frames: Iterable[StoredFrame], survey: ColumnSurvey) -> int:
        frames = self._counted(frames)
        with self._open() as stream:
            if self.format == "parquet":
                from tfrtool.formats import parquet

                parquet.write_tables(stream, parquet.stored_tables(frames, survey))
            elif self.format == "table":
                table.write_table(self._screen or stream, table.stored_rows(frames))
            elif self.format == "csv":
                self._send(stream, csv.CsvText(self._verbatim).stored(frames, survey))
            else:
                to_lines = stored_lines if self.format == "jsonl" else proto_json_lines
                self._send(stream, (to_lines(frame.columns) for frame in frames))
        return self._count

    def _counted(self, frames: Iterable[F]) -> Iterator[F]:
        for frame in frames:
            self._count += len(frame.numbers)
            yield frame

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        with self._output as output:
            with output.open() as stream:
                yield stream
            output.commit()

    def _send(self, stream: IO[bytes], pieces: Iterable[bytes]) -> None:
        deflater = Deflater(stream, "gzip") if self._is_gzip else None
        write: Callable[[bytes], object] = (deflater or stream).write
        for piece in pieces:
            write(piece)
            stream.flush()  # so that a slow stream's records show as they come
        if deflater:
            deflater.finish()


def _choose_format(path: str, format: str | None) -> str:
    if format is not None:
        check_choice("format", format, FORMATS)
        if format == "table" and path.lower().endswith(".gz"):
            raise UsageError("a table cannot be gzipped", hint="Leave out the .gz.")
        return format
    if not (format := format_of(path)) and extension_of(path):
        raise UsageError(
            f"the name {path} does not say which format to write",
            hint="End it in .jsonl, .csv, .npz or .parquet, or pass --format. "
            "`tfrtool slice` writes records.",
        )
    return format or "jsonl"


def _json_lines(frame: ParsedFrame, bare_name: str | None) -> bytes:
    batch = frame.features if bare_name is None else frame.features[bare_name]
    if frame.feature_lists:
        batch = {"context": frame.features, "feature_lists": frame.feature_lists}
    return parsed_lines(batch, len(frame.numbers)) if len(frame.numbers) else b""
