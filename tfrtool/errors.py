"""One family of errors. Each says where, what, and what to do."""

import errno
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from typing import Any, NamedTuple, TypeAlias

from tfrtool.text import listed, redacted, suggestion


class TfrtoolWarning(UserWarning):
    """Something was assumed, skipped or changed, and the work went on."""


class TfrtoolError(Exception):
    """The base of every error that tfrtool raises on purpose."""

    exit_code = 1

    def __init__(self, reason: str, *, hint: str = "", details: Iterable[str] = ()) -> None:
        super().__init__(reason)
        self.reason = reason
        self.hint = hint.strip()
        self.details = tuple(details)

    def _where(self) -> str:
        return ""

    def lines(self) -> list[str]:
        """The message: one line, or a heading, one indented line per detail, and the hint."""
        heading = f"{where}: {self.reason}" if (where := self._where()) else self.reason
        if self.details:
            lines = [f"{heading}:", *(f"  {detail}" for detail in self.details), self.hint]
            return [line for line in lines if line]
        return [f"{heading}. {self.hint}".rstrip()]

    def __str__(self) -> str:
        return redacted("\n".join(self.lines()))


class UsageError(TfrtoolError, ValueError):
    """An argument or flag is wrong."""

    exit_code = 2


class SchemaError(UsageError):
    """A schema or feature spec is wrong in itself."""


class StructureError(UsageError, TypeError):
    """Values or datasets have the wrong type, nesting or shape for an operation."""


class StorageError(TfrtoolError, OSError):
    """The system failed: a permission, a full disk, a lost connection or worker."""

    exit_code = 3


class MissingFileError(StorageError, FileNotFoundError):
    """A file or shard is not there, or a pattern matches nothing."""


class ClusterError(StorageError):
    """The scheduler or workers were lost. What the tasks had finished is sound."""


class Place(NamedTuple):
    """Where something lies. Records count from 0 and lines from 1."""

    path: str | None = None
    record: int | None = None  # across all inputs
    offset: int | None = None  # of the record's first byte, after decompression
    record_in_file: int | None = None
    line: int | None = None

    def __str__(self) -> str:
        spot = []
        if self.line is not None:
            spot.append(f"line {self.line}")
        if self.record is not None:
            spot.append(f"record {self.record}")
        if self.record_in_file not in (None, self.record):
            spot.append(f"(record {self.record_in_file} of this file)")
        if self.offset is not None:
            spot.append(f"at byte {self.offset}")
        path = "standard input" if self.path == "-" else self.path
        return ": ".join(part for part in (path, " ".join(spot)) if part)


NOWHERE = Place()
Locate: TypeAlias = Callable[[int], Place]  # says where a batch's row came from


class DataError(TfrtoolError, ValueError):
    """The data is at fault. `place`, and its fields as attributes, say where."""

    def __init__(
        self,
        reason: str,
        place: Place = NOWHERE,
        *,
        feature: str | None = None,
        hint: str = "",
        details: Iterable[str] = (),
    ) -> None:
        super().__init__(reason, hint=hint, details=details)
        self.place = place
        self.feature = feature

    @property
    def path(self) -> str | None:
        return self.place.path

    @property
    def record(self) -> int | None:
        return self.place.record

    @property
    def offset(self) -> int | None:
        return self.place.offset

    @property
    def line(self) -> int | None:
        return self.place.line

    def _where(self) -> str:
        feature = "" if self.feature is None else f"feature {self.feature!r}"
        return ": ".join(part for part in (str(self.place), feature) if part)


class DataLossError(DataError):
    """A file is damaged, cut short, or not a TFRecord file."""


class ParseError(DataError):
    """A record is intact, but is not what the schema or spec asks for."""


class StateError(TfrtoolError, ValueError):
    """An iterator's state cannot be saved, or does not belong to this pipeline and its files."""


class OutOfRangeError(TfrtoolError):
    """`get_next()` was called at the end of a dataset."""


class FailedPreconditionError(TfrtoolError):
    """An iterator was used before it was initialised."""


# Set while a task runs in another process, whose warnings the user would not see.
held_warnings: ContextVar[list[str] | None] = ContextVar("held_warnings", default=None)


@contextmanager
def holding_warnings() -> Iterator[list[str]]:
    """Collect the warnings of the `with` block in a list, and show none of them."""
    held: list[str] = []
    token = held_warnings.set(held)
    try:
        yield held
    finally:
        held_warnings.reset(token)


def warn(message: str) -> None:
    """Tell the user without stopping. The command line prints these on standard error."""
    if (held := held_warnings.get()) is not None:
        held.append(message)
    else:
        warnings.warn(redacted(message), TfrtoolWarning, stacklevel=3)


def is_closed_pipe(error: BaseException) -> bool:
    if os.name == "nt" and type(error) is OSError and not error.filename:
        return error.errno == errno.EINVAL  # how Windows says it
    return isinstance(error, BrokenPipeError)


def check_choice(
    what: str, value: Any, choices: Iterable[str], error: type[UsageError] = UsageError
) -> None:
    """Refuse a value that is not one of `choices`, and suggest the nearest."""
    known = list(choices)
    if value not in known:
        hint = f"{suggestion(str(value), known)}Choose from {listed(known, 30)}."
        raise error(f"unknown {what} {value!r}", hint=hint)


def install_hint(extra: str) -> str:
    return f'In your clone of tfrtool, run: pip install ".[{extra}]"'


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise UsageError(f"{purpose} needs the {extra} extra", hint=install_hint(extra)) from error
