"""The list of pictures and their labels, which every kind of labels is read into."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from tfrtool import storage
from tfrtool.conventions.annotation import Annotation
from tfrtool.sources.images.compact_strings import Strings


class NoteReader(Protocol):
    """Reads notes. A note is a picture's annotation packed into one string, to save memory."""

    def annotation(self, note: str) -> Annotation:
        """This must not fail. A row that makes no sense is refused when it is listed."""

    def stratum(self, note: str) -> str | None:
        """The picture's class, for keeping the classes in proportion in every split."""

    def split(self, note: str) -> str:
        """The split that the source itself gives the picture."""

    def saved_form(self) -> str:
        """How notes are read, as text for the resume digest. Its wording must never change."""


class ListedImage(NamedTuple):
    name: str  # relative to the root
    line: int  # 0 where the source has no lines
    note: str


class AnnotatedImage(NamedTuple):
    """A listed picture whose note has been read."""

    name: str
    line: int | None
    annotation: Annotation
    paths: Sequence[str]  # of all the files that its record is made from, the picture first


class Skipped(NamedTuple):
    path: str | None
    line: int | None
    reason: str

    def __str__(self) -> str:
        parts = (self.line and f"line {self.line}", self.path, self.reason)
        return ": ".join(part for part in parts if part)


@dataclass(frozen=True)
class Listing:
    """Pictures with their notes. `rows` picks and orders them, so that a selection is cheap."""

    root: str
    origin: str  # the list, or the folder
    note_reader: NoteReader
    names: Strings
    files: NDArray[Any]  # indexes into `names`
    lines: NDArray[Any]
    notes: Strings
    rows: NDArray[Any]

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[ListedImage]:
        for start in range(0, len(self.rows), 1024):
            rows = self.rows[start : start + 1024]
            names, notes = self.names.take(self.files[rows]), self.notes.take(rows)
            yield from map(ListedImage, names, self.lines[rows].tolist(), notes)

    def annotated(self) -> Iterator[AnnotatedImage]:
        for name, line, note in self:
            annotation = self.note_reader.annotation(note)
            paths = [storage.join(self.root, name), *annotation.files]
            yield AnnotatedImage(name, line or None, annotation, paths)

    def iter_notes(self) -> Iterator[str]:
        return chain.from_iterable(self.notes.batches(self.rows))

    def select(self, which: slice | NDArray[Any]) -> Self:
        return replace(self, rows=self.rows[which])

    def compact(self) -> Self:
        """A copy that holds only the selected rows, small enough to send to a worker."""
        rows = np.arange(len(self))
        names, notes = Strings(entry.name for entry in self), Strings(self.iter_notes())
        lines = self.lines[self.rows]
        return replace(self, names=names, files=rows, lines=lines, notes=notes, rows=rows)

    def repeats(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The positions that name a file again, and for each the position that named it first."""
        files = self.files[self.rows]
        is_named = np.zeros(len(self.names), bool)
        is_named[files] = True
        if np.count_nonzero(is_named) == len(files):  # the usual case, in much less memory
            return self.rows[:0], self.rows[:0]
        positions = np.arange(len(files), dtype=self.rows.dtype)
        firsts = np.full(len(self.names), len(files), self.rows.dtype)
        np.minimum.at(firsts, files, positions)
        later = np.flatnonzero(firsts[files] != positions)
        return later, firsts[files[later]]

    def digest(self) -> str:
        digest = hashlib.sha256(self.note_reader.saved_form().encode())
        names = self.names.batches(self.files[self.rows])
        for columns in zip(names, self.notes.batches(self.rows), strict=True):
            text = "\0".join(chain.from_iterable(zip(*columns, strict=True))) + "\0"
            digest.update(text.encode("utf-8", "surrogatepass"))
        return digest.hexdigest()


class LabelledImages(NamedTuple):
    listing: Listing
    classes: Mapping[int, str]
    skipped: list[Skipped]
    has_splits: bool = False
    layout: str | None = None  # the one that these labels need, if they are boxes or masks
    column_features: Mapping[str, str] = {}  # what each column of --group or --key is stored as
