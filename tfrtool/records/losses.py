"""What a reader skipped, as values and as warnings."""

from collections.abc import Sequence
from typing import NamedTuple

from tfrtool.errors import Place, warn
from tfrtool.text import counted

_MOST_WARNINGS = 20


class Loss(NamedTuple):
    """A damaged stretch of a file. Offsets are those after decompression."""

    path: str
    start: int
    end: int | None  # None where a compressed stream broke, so that the size is unknown
    reason: str
    records_before: int  # intact ones, in this file
    is_one_record: bool = False  # otherwise there is no telling how many it held
    doubtful: int = 0  # intact frames in it, which may or may not be records
    hint: str = ""  # for a file of another type

    def __str__(self) -> str:
        size = "what is unreadable" if self.end is None else counted(self.end - self.start, "byte")
        text = f"{Place(self.path)}: skipped {size} at byte {self.start}: {self.reason}"
        if self.doubtful:
            text += f" ({counted(self.doubtful, 'doubtful record')} left out)"
        return text + "."


def truncation(missing: int) -> str:
    return f"truncated: the record lacks its last {counted(missing, 'byte')}"


def header_truncation(present: int) -> str:
    return f"truncated: the file ends {counted(present, 'byte')} into a header"


def warn_of_latest(losses: Sequence[Loss]) -> None:
    """Call this after each loss of a file, and `warn_of_rest` at its end."""
    if len(losses) <= _MOST_WARNINGS:
        warn(str(losses[-1]))


def warn_of_rest(losses: Sequence[Loss]) -> None:
    if rest := losses[_MOST_WARNINGS:]:
        size = counted(sum((loss.end or loss.start) - loss.start for loss in rest), "byte")
        places = counted(len(rest), "more place")
        warn(f"{Place(rest[0].path)}: skipped {size} in {places}. `tfrtool repair` lists them.")


def warn_of_all(losses: Sequence[Loss]) -> None:
    for loss in losses[:_MOST_WARNINGS]:
        warn(str(loss))
    warn_of_rest(losses)
