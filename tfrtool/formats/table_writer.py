"""The table of `table.py` as an export format."""

from collections.abc import Iterable

from tfrtool.formats.frames import ColumnSurvey, ParsedFrame, StoredFrame
from tfrtool.formats.table import parsed_rows, stored_rows, write_table
from tfrtool.formats.writer import WriteJob


def write_parsed(job: WriteJob, frames: Iterable[ParsedFrame]) -> None:
    write_table(job.screen or job.stream, parsed_rows(frames))


def write_stored(job: WriteJob, frames: Iterable[StoredFrame], survey: ColumnSurvey) -> None:
    write_table(job.screen or job.stream, stored_rows(frames))
