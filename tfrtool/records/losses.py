"""What a reader skipped, as values and as warnings."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum, auto
from typing import Any, NamedTuple

from tfrtool.errors import Place, warn
from tfrtool.text import counted

_MOST_WARNINGS = 20


class LossKind(Enum):
    DAMAGED = auto()
    TRUNCATED = auto()  # the file ends too early
    FOREIGN = auto()  # the file is of another type


class Loss(NamedTuple):
    """A damaged stretch of a file. Offsets are those after decompression."""

    path: str
    start: int
    end: int | None  # None where a compressed stream broke, so that the size is unknown
    reason: str
    records_before: int  # intact ones, in this file
    is_one_record: bool = False  # if false, the number of records lost is unknown
    doubtful: int = 0  # intact frames in it, which may or may not be records
    hint: str = ""  # what to do about a foreign file
    kind: LossKind = LossKind.DAMAGED
    file_type: str = ""  # what a foreign file is, such as "an HTML page"

    def __str__(self) -> str:
        size = "what is unreadable" if self.end is None else counted(self.end - self.start, "byte")
        text = f"{Place(self.path)}: skipped {size} at byte {self.start}: {self.reason}"
        if self.doubtful:
            text += f" ({counted(self.doubtful, 'doubtful record')} left out)"
        return text + "."

    def to_dict(self) -> dict[str, Any]:
        keys = ("path", "start", "end", "reason", "records_before", "doubtful")
        return {key: getattr(self, key) for key in keys}


_collected: ContextVar[list[Loss] | None] = ContextVar("collected_losses", default=None)


def lost_bytes(losses: Sequence[Loss]) -> int | None:
    """The total size of the losses, or None if a broken compressed stream makes it unknown."""
    sizes = [loss.end - loss.start for loss in losses if loss.end is not None]
    return sum(sizes) if len(sizes) == len(losses) else None


def truncation(missing: int) -> str:
    return f"truncated: the record lacks its last {counted(missing, 'byte')}"


def header_truncation(present: int) -> str:
    return f"truncated: the file ends {counted(present, 'byte')} into a header"


def warn_of_latest(losses: Sequence[Loss]) -> None:
    """Call this after each loss of a file, and `warn_of_rest` at its end."""
    if (collected := _collected.get()) is not None:
        collected.append(losses[-1])
    if len(losses) <= _MOST_WARNINGS:
        warn(str(losses[-1]))


def warn_of_rest(losses: Sequence[Loss]) -> None:
    if rest := losses[_MOST_WARNINGS:]:
        size = counted(sum((loss.end or loss.start) - loss.start for loss in rest), "byte")
        places = counted(len(rest), "more place")
        warn(f"{Place(rest[0].path)}: skipped {size} in {places}. `tfrtool repair` lists them.")


@contextmanager
def collecting_losses(losses: list[Loss]) -> Iterator[None]:
    """Add to `losses` whatever the readers inside the `with` block skip."""
    token = _collected.set(losses)
    try:
        yield
    finally:
        _collected.reset(token)
