"""What the text in a list's cells means: numbers, class names, or several of them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from tfrtool.conventions.annotation import Annotation
from tfrtool.errors import DataError, Place, check_choice
from tfrtool.sources.classes import Numbering, by_id, class_name
from tfrtool.sources.images.compact_strings import Strings, batches
from tfrtool.textio.cells import (
    CELL_READERS,
    DECIMAL_COMMA,
    NUMBER,
    as_integer,
    fits_float32,
    is_plain_integer,
    is_quantity,
)

LABEL_TYPES = ("int", "float", "name", "none")

# A note is the label, the split and the further cells. These are set apart by the first of these,
# and the label's own cells by the second.
NEXT_FIELD = "\x1f"
NEXT_LABEL = "\x1e"


_DISTINCT_KEPT = 100_000


class LabelOptions(NamedTuple):
    type: str | None = None
    separator: str | None = None  # "none" keeps a cell whole
    numbering: Numbering = Numbering()

    def check(self) -> None:
        if self.type is not None:
            check_choice("label type", self.type, LABEL_TYPES)


@dataclass
class LabelNoteReader:
    """The notes of a label list or of class folders."""

    type: str = "none"
    separator: str | None = None
    decimal_comma: bool = False
    several: bool = False
    ids: dict[str, int] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)
    extras: dict[str, str] = field(default_factory=dict)  # feature name: type

    def parts(self, label: str) -> list[str]:
        parts = label.split(NEXT_LABEL)
        if self.separator:
            if label.startswith(("[", "(")) and label.endswith(("]", ")")):
                parts = [re.sub("['\"]", "", label[1:-1])]
            parts = [piece for part in parts for piece in part.split(self.separator)]
        if self.decimal_comma:
            parts = [part.replace(",", ".") for part in parts]
        return [name for name in map(class_name, parts) if name]

    def fault(self, label: str) -> str | None:
        """Why a label does not fit the type, if it does not."""
        for part in self.parts(label):
            if self.type == "float" and not fits_float32(part):
                return f"the label {part!r} is not a number that fits float32"
            if self.type == "int" and (number := as_integer(part)) is None:
                return f"the label {part!r} is not a whole number that fits int64"
            if self.type == "int" and self.names and number not in self.names:
                return f"no class has the id {part}"
        return None

    def annotation(self, note: str) -> Annotation:
        label, _, *cells = note.split(NEXT_FIELD)
        extras = {
            name: CELL_READERS[kind](cell)
            for (name, kind), cell in zip(self.extras.items(), cells, strict=True)
            if cell or kind == "text"
        }
        if self.type == "none":
            return Annotation(extras=extras)
        parts = self.parts(label)
        if self.type == "float":
            return Annotation(np.array(list(map(float, parts)), np.float32), None, extras)
        numbers = [self.ids[p] if self.type == "name" else int(Decimal(p)) for p in parts]
        texts = [self.names[number] for number in numbers] if self.names else None
        return Annotation(np.array(numbers, np.int64), texts, extras)

    def stratum(self, note: str) -> str | None:
        return None if self.type == "float" else note.partition(NEXT_FIELD)[0]

    def split(self, note: str) -> str:
        return note.split(NEXT_FIELD)[1]

    def saved_form(self) -> str:
        return (
            f"CellNotation(type={self.type!r}, separator={self.separator!r}, "
            f"decimal_comma={self.decimal_comma}, several={self.several}, ids={self.ids!r}, "
            f"names={self.names!r}, extras={self.extras!r})"
        )


def labels_in(notes: Iterable[str]) -> Iterator[list[str]]:
    for batch in batches(notes):
        yield [note.partition(NEXT_FIELD)[0] for note in batch]


class LabelReader:
    """Settles what a source's labels are, from all of them. `assumed` lists the guesses."""

    def __init__(self, notes: Strings, options: LabelOptions, origin: str, delimiter: str) -> None:
        self.assumed: list[str] = []
        self._notes, self._options, self._origin = notes, options, origin
        self._delimiter = delimiter

    def read(self) -> tuple[LabelNoteReader, dict[str, str]]:
        """The notation, and the fault of each label that does not fit it."""
        if self._options.type == "none":
            return LabelNoteReader(), {}
        notation = self._choose_separator(self._sample())
        notation.type = self._options.type or self._choose_type(notation)
        numbering = self._options.numbering
        if notation.type == "name":
            names = {part for label in self._distinct() for part in notation.parts(label)}
            notation.ids = numbering.assign(names, self._origin)
        if notation.type != "float":
            notation.names = by_id(notation.ids or numbering.pinned or {})
        faults = {}
        for label in self._distinct():
            notation.several = notation.several or len(notation.parts(label)) != 1
            if fault := notation.fault(label):
                faults[label] = fault
        return notation, faults

    def _distinct(self) -> Iterator[str]:
        """Every label at least once. Where there are few of them, exactly once."""
        seen: set[str] = set()
        for batch in labels_in(self._notes):
            fresh = set(batch) - seen
            if len(seen) < _DISTINCT_KEPT:
                seen |= fresh
            yield from fresh

    def _sample(self) -> set[str]:
        sample: set[str] = set()
        for label in next(batches(self._distinct(), _DISTINCT_KEPT), []):
            sample.update(label.split(NEXT_LABEL))
        return sample - {""}

    def _choose_separator(self, cells: set[str]) -> LabelNoteReader:
        if asked := self._options.separator:
            return LabelNoteReader(separator={"none": None, "space": " "}.get(asked, asked))
        pinned = self._options.numbering.pinned
        if not cells or (pinned and all(class_name(cell) in pinned for cell in cells)):
            return LabelNoteReader()
        if all(cell.startswith("[") and cell.endswith("]") for cell in cells):
            return LabelNoteReader(separator="," if any("," in cell for cell in cells) else " ")
        pairs = sorted(filter(DECIMAL_COMMA.fullmatch, cells))
        if pairs and all(cell.count(",") <= 1 for cell in cells):
            if self._delimiter != ";" and self._options.type != "float":
                raise DataError(
                    f"the label {pairs[0]!r} may be one number or two",
                    Place(self._origin),
                    hint="Pass --label-type float, or --label-separator ','.",
                )
            self.assumed.append("the comma in a number is a decimal point")
            return LabelNoteReader(decimal_comma=True)
        return LabelNoteReader(separator=self._guess_separator(cells))

    def _guess_separator(self, cells: set[str]) -> str | None:
        known = cells | set(self._options.numbering.pinned or ())
        for separator in "|;, ":
            if not (joined := sorted(cell for cell in cells if separator in cell)):
                continue
            pieces = [piece.strip() for cell in joined for piece in cell.split(separator)]
            pieces = list(filter(None, pieces))
            # "cat dog" is two classes where each also stands alone, but "hot dog" is one.
            if separator in "|;" or all(p in known or NUMBER.fullmatch(p) for p in pieces):
                self.assumed.append(f"{joined[0]!r} is several labels (see --label-separator)")
                return separator
            if self._delimiter == " " or len(set(pieces)) < len(pieces):
                self.assumed.append(f"{joined[0]!r} is one class name (see --label-separator)")
                return None
        return None

    def _choose_type(self, notation: LabelNoteReader) -> str:
        pinned = self._options.numbering.pinned or {}
        all_pinned = all_numbers = all_whole = True
        for label in self._distinct():
            for part in notation.parts(label):
                all_pinned = all_pinned and part in pinned
                if not NUMBER.fullmatch(part):
                    all_numbers = False
                elif all_whole:
                    all_whole = (number := Decimal(part)) == int(number)
        if (all_pinned and pinned) or not (all_numbers or self._is_mostly_numbers(notation)):
            return "name"
        if not all_whole:
            self.assumed.append("the labels are floats")
        return "int" if all_whole else "float"

    def _is_mostly_numbers(self, notation: LabelNoteReader) -> bool:
        """Then the rest are slips to report, and must not turn every number into a class name."""
        lead = 0
        for batch in labels_in(self._notes):
            numeric = {x: all(map(NUMBER.fullmatch, notation.parts(x))) for x in set(batch)}
            lead += sum(1 if numeric[label] else -1 for label in batch)
        return lead >= 0


def extra_types(
    notes: Strings, names: list[str], delimiter: str, assumed: list[str]
) -> dict[str, str]:
    """The type of each further column. One that a number would spoil, such as 007, stays text."""
    types = dict.fromkeys(names, "int")
    has_numbers: set[str] = set()
    for batch in batches(notes) if names else ():
        columns = list(zip(*(note.split(NEXT_FIELD) for note in batch), strict=True))[2:]
        for name, column in zip(names, columns, strict=True):
            if types[name] == "text":
                continue
            cells = set(column) - {""}
            if types[name] == "int" and not all(map(is_plain_integer, cells)):
                types[name] = "float"
            odd = [c for c in cells if types[name] == "float" and not is_quantity(c, delimiter)]
            if len(odd) < len(cells):
                has_numbers.add(name)
            if odd:
                types[name] = "text"
                if name in has_numbers:
                    assumed.append(f"column {name!r} is text, since it holds {min(odd)!r}")
    return types
