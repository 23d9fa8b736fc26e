"""What the text in a list's cells means: numbers, class names, or several of them."""

import re
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np

from tfrtool.conventions.annotation import Annotation
from tfrtool.sources.classes import class_name
from tfrtool.sources.images.further_columns import read_cells
from tfrtool.textio.cells import (
    COMMA,
    DOUBTFUL_POINT,
    as_integer,
    fits_float32,
    has_decimal_comma,
    has_thousands_commas,
    plain_number,
)

# A note holds the label, the split and any further cells, with NEXT_FIELD between them.
NEXT_FIELD = "\x1f"
NEXT_LABEL = "\x1e"  # between the cells of a label that has several


@dataclass
class LabelNoteReader:
    """Reads the notes of a label list or of class folders."""

    type: str = "none"
    separator: str | None = None
    decimal_comma: bool = False
    thousands: bool = False  # whether commas mark them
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
            parts = list(map(_with_decimal_point, parts))
        if self.thousands:
            parts = [p.replace(",", "") if has_thousands_commas(p) else p for p in parts]
        return [name for name in map(class_name, parts) if name]

    def fault(self, label: str) -> str | None:
        """Why a label does not fit the type, if it does not."""
        if self.decimal_comma and self.type != "name":
            for cell in filter(DOUBTFUL_POINT.fullmatch, label.split(NEXT_LABEL)):
                whole, fraction = cell.replace(".", ""), cell.replace(".", ",")
                return f"among decimal commas, {cell!r} is unclear: write {whole} or {fraction}"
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
        extras = read_cells(self.extras, cells)
        if self.type == "none":
            return Annotation(extras=extras)
        if self.type == "text":
            return Annotation(extras=extras, captions=[label])
        parts = self.parts(label)
        if self.type == "float":
            values = [float(plain_number(part)) for part in parts]
            return Annotation(np.array(values, np.float32), None, extras)
        numbers = [
            self.ids[p] if self.type == "name" else int(Decimal(plain_number(p))) for p in parts
        ]
        texts = [self.names[number] for number in numbers] if self.names else None
        return Annotation(np.array(numbers, np.int64), texts, extras)

    def stratum(self, note: str) -> str | None:
        return None if self.type in ("float", "text") else note.partition(NEXT_FIELD)[0]

    def split(self, note: str) -> str:
        return note.split(NEXT_FIELD)[1]

    def saved_form(self) -> str:
        return (
            f"CellNotation(type={self.type!r}, separator={self.separator!r}, "
            f"decimal_comma={self.decimal_comma}, several={self.several}, ids={self.ids!r}, "
            f"names={self.names!r}, extras={self.extras!r})"
            f"{' with thousands' if self.thousands else ''}"
        )


def _with_decimal_point(cell: str) -> str:
    return cell.translate(COMMA.to_plain) if has_decimal_comma(cell) else cell.replace(",", ".")


def folder_as_label(folder: str) -> str:
    """A folder's name as text that a note and a class file can hold."""
    name = " ".join(folder.encode(errors="backslashreplace").decode().splitlines())
    return name.replace(NEXT_FIELD, " ")
