"""An output of values: choose its format, check it, and hand the frames to the format's module."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, TypeVar, cast

from tfrtool import storage
from tfrtool.errors import UsageError, check_choice, import_extra, warn
from tfrtool.formats.frames import (
    ParsedFrame,
    StoredFrame,
    parsed_frames,
    stored_frames,
)
from tfrtool.formats.registry import BY_EXTENSION, EXTENSIONS_TEXT, FORMATS, ExportFormat
from tfrtool.formats.survey import ColumnSurvey
from tfrtool.formats.writer import FormatWriter, LaterShard, Screen, WriteJob
from tfrtool.kernel.types import Verdict
from tfrtool.parsing.draws import Draws
from tfrtool.records.batches import RecordBatch
from tfrtool.records.output import Output
from tfrtool.records.replacing import refuse_terminal
from tfrtool.records.shards import shard_range
from tfrtool.records.spool import Spool
from tfrtool.schema.schema import Schema, SchemaArg
from tfrtool.stats.census import Census
from tfrtool.stats.inference import resolve_schema
from tfrtool.storage import PathArg
from tfrtool.text import listed

if TYPE_CHECKING:
    from tfrtool.messages.message_type import MessageType

F = TypeVar("F", ParsedFrame, StoredFrame, RecordBatch)


def extension_of(path: str) -> str:
    """Return the extension before any `.gz`, in lower case and without the dot."""
    match = re.search(r"\.(\w+)$", storage.split(path)[1].lower().removesuffix(".gz"))
    return match[1] if match else ""


class Target:
    """An output, checked before any record is read."""

    def __init__(
        self,
        path: PathArg,
        format: str | None,
        force: bool,
        inputs: Iterable[str],
        verbatim: bool,
        screen: Screen | None,
        message: "MessageType | None" = None,
    ) -> None:
        self.path = os.fspath(path)
        self.format = _choose_format(self.path, format)
        name, self._is_gzip = self.format.name, storage.has_extension(self.path, ".gz")
        if message and not self.format.takes_messages:
            hint = "Write jsonl, or a table."
            raise UsageError(f"{name} cannot be combined with --proto", hint=hint)
        if self.format.is_binary:
            refuse_terminal(self.path)
        if self._is_gzip and (self.format.is_binary or name == "table"):
            subject = name if self.format.is_binary else "a table"
            raise UsageError(f"{subject} cannot be gzipped", hint="Leave out the .gz.")
        if self.format.extra:
            import_extra(*self.format.extra)
        if verbatim and name != "csv":
            raise UsageError("--verbatim applies to CSV only", hint="Leave it out.")
        self._output = Output(self.path, force=force, inputs=inputs)
        if self._output.shard_set and not self.format.takes_shards:
            raise UsageError(
                f"{name} cannot be sharded", hint="Leave out the @N, or write Parquet."
            )
        self._writer = cast(FormatWriter, import_module(f"tfrtool.formats.{self.format.module}"))
        self._verbatim, self._screen, self._message = verbatim, screen, message
        self._count = 0
        self._surveyed_count: int | None = None

    def write_records(
        self,
        batches: Iterable[RecordBatch],
        schema: SchemaArg | None,
        draws: Draws,
        again: Iterable[RecordBatch] | None = None,
        is_pipe: bool = False,
    ) -> int:
        """Write the records, as stored or parsed by `schema`, and return their number.

        A survey reads them all first. They then come from `again`, or else from a spool. A format
        that samples does not hold a pipe back in that way.
        """
        format, fields = self.format, None
        if self._message:
            from tfrtool.formats.messages import write_messages

            with self._open(()) as job:
                write_messages(job, self._counted(batches), self._message, format.name == "table")
            return self._count
        if schema is not None:
            if not format.takes_schema:
                reason = f"{format.name} shows records as stored"
                raise UsageError(reason, hint="Leave out --schema.")
            fields, batches = resolve_schema(schema, batches)
        with Spool[RecordBatch]() as spool:
            survey = ColumnSurvey()
            if format.samples and (is_pipe or fields is not None):
                batches = survey.add_start(batches, fields)
            elif format.surveys == "always" or (fields is None and format.surveys != "never"):
                for batch in batches:
                    survey.add(batch, fields)
                    if again is None:
                        spool.add(batch)
                batches = spool.replay() if again is None else again
                self._surveyed_count = survey.census.records
            if fields is None and format.needs_schema:
                fields = survey.census.schema() if survey.columns() else Schema({})
            if fields is not None:
                parsed = parsed_frames(
                    batches, fields, draws, survey if format.is_columnar else None
                )
                self.write_parsed(parsed, survey.binary, schema=fields)
            else:
                frames = self._counted(stored_frames(batches, survey))
                with self._open(survey.binary) as job:
                    self._writer.write_stored(job, frames, survey)
        if self.format.extensions and (schema is None or (fields and fields.inferred)):
            self._warn_of_sequences(fields, survey.census)
        return self._count

    def _warn_of_sequences(self, fields: Schema | None, census: Census) -> None:
        """Say so where `create` would not give the same SequenceExamples back."""
        name, lists = self.format.name, fields.feature_lists if fields else census.feature_lists
        if lists and not self.format.marks_lists:
            warn(
                f"{name} cannot mark {listed(sorted(lists), 5)} as feature lists, so `create` "
                "needs the schema from `tfrtool inspect --write-schema` to make SequenceExamples "
                "again. jsonl and parquet mark them."
            )
        sequences = census.verdicts[Verdict.SEQUENCE]
        if sequences and (sequences < census.records or not lists):
            warn(f"{name} does not say which records are SequenceExamples. jsonl does.")
        parts = (fields.features, fields.feature_lists) if fields and lists else ()
        if rare := [key for part in parts for key in part if part[key].required is False]:
            warn(
                f"records that lack {listed(rare, 5)} get an empty list there. "
                "jsonl and parquet without a schema keep the difference."
            )

    def write_parsed(
        self,
        frames: Iterable[ParsedFrame],
        binary: Iterable[str],
        bare_name: str | None = None,
        schema: Schema | None = None,
    ) -> int:
        """Write the frames and return their number of rows. WriteJob explains the arguments."""
        with self._open(binary, bare_name, schema) as job:
            self._writer.write_parsed(job, self._counted(frames))
        return self._count

    def _counted(self, frames: Iterable[F]) -> Iterator[F]:
        for frame in frames:
            self._count += len(frame.numbers)
            yield frame

    @contextmanager
    def _open(
        self, binary: Iterable[str], bare_name: str | None = None, schema: Schema | None = None
    ) -> Iterator[WriteJob]:
        if self._output.shard_set and self._surveyed_count is None:
            hint = "Leave out the @N, or make records first with `tfrtool create`."
            raise UsageError("the rows of arrays cannot be sharded", hint=hint)
        with self._output.claim(), self._output as output:
            count, rows = output.part_count or 1, self._surveyed_count or 0
            later = [
                LaterShard(shard_range(rows, count, part).start, partial(output.open, part))
                for part in range(1, count)
            ]
            settings = self._is_gzip, self._verbatim, self._screen, binary, bare_name, schema
            with output.open() as stream:
                yield WriteJob(stream, *settings, later)
            output.commit(count)


def _choose_format(path: str, format: str | None) -> ExportFormat:
    if format is not None:
        check_choice("format", format, FORMATS)
        return FORMATS[format]
    if not (extension := extension_of(path)):
        return FORMATS["jsonl"]
    if extension not in BY_EXTENSION:
        raise UsageError(
            f"the name {path} does not say which format to write",
            hint=f"End it in {EXTENSIONS_TEXT}, or pass --format. `tfrtool slice` writes records.",
        )
    return BY_EXTENSION[extension]
