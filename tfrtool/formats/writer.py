"""The interface between a Target and the module of each export format."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import IO, NamedTuple, Protocol

from tfrtool.formats.frames import ParsedFrame, StoredFrame
from tfrtool.formats.survey import ColumnSurvey
from tfrtool.records.compression import Deflater
from tfrtool.schema.schema import Schema


class Screen(NamedTuple):
    width: int | None
    print_line: Callable[..., object]  # takes the text, and `bold`


class LaterShard(NamedTuple):
    first_row: int
    open: Callable[[], AbstractContextManager[IO[bytes]]]


class WriteJob(NamedTuple):
    """An open output, and the settings that some formats use."""

    stream: IO[bytes]
    is_gzip: bool
    verbatim: bool
    screen: Screen | None
    binary: Iterable[str]  # the features whose bytes are not text; may be costly to iterate
    bare_name: str | None  # an array that JSON shows without its name
    schema: Schema | None = None  # the one that parsed the frames
    later_shards: Sequence[LaterShard] = ()  # of `name@N`, whose first shard is `stream`

    def send(self, pieces: Iterable[bytes]) -> None:
        """Write text, gzipped if the output's name asks for it."""
        deflater = Deflater(self.stream, "gzip") if self.is_gzip else None
        for piece in pieces:
            (deflater or self.stream).write(piece)
            self.stream.flush()  # so that a slow stream's records show as they come
        if deflater:
            deflater.finish()


class FormatWriter(Protocol):
    """The functions of a format's module. The survey is empty unless its row asks for one."""

    def write_parsed(self, job: WriteJob, frames: Iterable[ParsedFrame]) -> None: ...
    def write_stored(
        self, job: WriteJob, frames: Iterable[StoredFrame], survey: ColumnSurvey
    ) -> None: ...
