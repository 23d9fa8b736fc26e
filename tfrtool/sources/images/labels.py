"""What the text in a list's cells means: numbers, class names, or several of them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import islice

import numpy as np

from tfrtool.conventions.annotation import Annotation
from tfrtool.errors import DataError, Place, UsageError
from tfrtool.sources.classes import Numbering, by_id, class_name
from tfrtool.sources.images.collector import Collector
from tfrtool.sources.images.compact_strings import batches
from tfrtool.sources.images.listing import Listing
from tfrtool.textio.cells import (
    CELL_READERS,
    COMMA,
    DECIMAL_COMMA,
    DOUBTFUL_POINT,
    NUMBER,
    as_integer,
    fits_float32,
    has_decimal_comma,
    is_plain_integer,
    is_quantity,
    plain_number,
)

# A note holds the label, the split and any further cells, with NEXT_FIELD between them.
NEXT_FIELD = "\x1f"
NEXT_LABEL = "\x1e"  # between the cells of a label that has several

_DISTINCT_KEPT = 100_000


@dataclass
class LabelNoteReader:
    """Reads the notes of a label list or of class folders."""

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
            parts = list(map(_with_decimal_point, parts))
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
        extras = {
            name: CELL_READERS[kind](cell)
            for (name, kind), cell in zip(self.extras.items(), cells, strict=True)
            if cell or kind == "text"
        }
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
        )


def _with_decimal_point(cell: str) -> str:
    return cell.translate(COMMA.to_plain) if has_decimal_comma(cell) else cell.replace(",", ".")


def _label_batches(notes: Iterable[str]) -> Iterator[list[str]]:
    for batch in batches(notes):
        yield [note.partition(NEXT_FIELD)[0] for note in batch]


class LabelGuesser:
    """Looks at all the collected labels to decide how to read them."""

    def __init__(self, collector: Collector, numbering: Numbering, delimiter: str = "") -> None:
        self._collector, self._notes, self._assumed = collector, collector.notes, collector.assumed
        self._numbering, self._delimiter = numbering, delimiter

    def settle(
        self, label_type: str | None, separator: str | None, extras: Sequence[str] = ()
    ) -> tuple[LabelNoteReader, Listing]:
        """Return how to read the notes, and the rows whose labels fit. None asks for a guess."""
        reader, faults = LabelNoteReader(), {}
        if label_type == "text":
            if self._numbering.path or separator not in (None, "none"):
                hint = "Leave out --classes and --label-separator."
                raise UsageError("--label-type text keeps each label as it is", hint=hint)
            reader.type = "text"
        elif label_type != "none":
            reader = self._choose_separator(label_type, separator)
            reader.type = label_type or self._choose_type(reader)
            if reader.type == "name":
                names = {part for label in self._distinct() for part in reader.parts(label)}
                reader.ids = self._numbering.assign(names, self._collector.origin)
            if reader.type != "float":
                reader.names = by_id(reader.ids) or self._numbering.names()
            for label in self._distinct():
                reader.several = reader.several or len(reader.parts(label)) != 1
                if fault := reader.fault(label):
                    faults[label] = fault
        reader.extras = self._extra_types(extras)
        listing = self._collector.listing(reader)
        return reader, self._refuse_faulty(listing, faults) if faults else listing

    def _refuse_faulty(self, listing: Listing, faults: dict[str, str]) -> Listing:
        labels = (label for batch in _label_batches(self._notes) for label in batch)
        is_faulty = np.fromiter((label in faults for label in labels), bool, len(listing))
        hint = "If the labels are class names, pass --label-type name."
        for entry in listing.select(is_faulty):
            fault = faults[entry.note.partition(NEXT_FIELD)[0]]
            self._collector.refuse(entry.line, fault, entry.name, hint)
        return listing.select(~is_faulty)

    def _distinct(self) -> Iterator[str]:
        """Yield each label once. To bound memory, repeats get through if there are very many."""
        seen: set[str] = set()
        for batch in _label_batches(self._notes):
            fresh = set(batch) - seen
            if len(seen) < _DISTINCT_KEPT:
                seen |= fresh
            yield from fresh

    def _choose_separator(self, label_type: str | None, asked: str | None) -> LabelNoteReader:
        if asked:
            return LabelNoteReader(separator={"none": None, "space": " "}.get(asked, asked))
        sample = islice(self._distinct(), _DISTINCT_KEPT)
        cells = {cell for label in sample for cell in label.split(NEXT_LABEL) if cell}
        pinned = self._numbering.pinned
        if not cells or (pinned and all(class_name(cell) in pinned for cell in cells)):
            return LabelNoteReader()
        if all(cell.startswith("[") and cell.endswith("]") for cell in cells):
            return LabelNoteReader(separator="," if any("," in cell for cell in cells) else " ")
        pairs = sorted(filter(DECIMAL_COMMA.fullmatch, cells))
        with_commas = [cell for cell in cells if "," in cell]
        if self._delimiter == ";" and all(map(has_decimal_comma, with_commas)):
            pairs = with_commas
        if pairs and all(cell.count(",") <= 1 for cell in cells):
            if self._delimiter != ";" and label_type != "float":
                reason = f"the label {pairs[0]!r} may be one number or two"
                hint = "Pass --label-type float, or --label-separator ','."
                raise DataError(reason, Place(self._collector.origin), hint=hint)
            self._assumed.append("the comma in a number is a decimal point")
            return LabelNoteReader(decimal_comma=True)
        return LabelNoteReader(separator=self._guess_separator(cells))

    def _guess_separator(self, cells: set[str]) -> str | None:
        known = cells | set(self._numbering.pinned or ())
        for separator in "|;, ":
            if not (joined := sorted(cell for cell in cells if separator in cell)):
                continue
            pieces = [p.strip() for cell in joined for p in cell.split(separator) if p.strip()]
            # "cat dog" is two classes where each also stands alone, but "hot dog" is one.
            if separator in "|;" or all(p in known or NUMBER.fullmatch(p) for p in pieces):
                self._assumed.append(f"{joined[0]!r} is several labels (see --label-separator)")
                return separator
            if self._delimiter == " " or len(set(pieces)) < len(pieces):
                self._assumed.append(f"{joined[0]!r} is one class name (see --label-separator)")
                return None
        return None

    def _choose_type(self, reader: LabelNoteReader) -> str:
        pinned = self._numbering.pinned or {}
        all_pinned = all_numbers = all_whole = True
        for label in self._distinct():
            for part in reader.parts(label):
                all_pinned = all_pinned and part in pinned
                if not NUMBER.fullmatch(part):
                    all_numbers = False
                elif all_whole:
                    all_whole = (number := Decimal(plain_number(part))) == int(number)
        if (all_pinned and pinned) or not (all_numbers or self._is_mostly_numbers(reader)):
            return "name"
        if not all_whole:
            self._assumed.append("the labels are floats")
        return "int" if all_whole else "float"

    def _is_mostly_numbers(self, reader: LabelNoteReader) -> bool:
        """If so, the other labels are typos to report, and no reason to read numbers as names."""
        lead = 0
        for batch in _label_batches(self._notes):
            numeric = {x: all(map(NUMBER.fullmatch, reader.parts(x))) for x in set(batch)}
            lead += sum(1 if numeric[label] else -1 for label in batch)
        return lead >= 0

    def _extra_types(self, names: Sequence[str]) -> dict[str, str]:
        """The type of each further column. Cells such as 007 make it text, to keep their form."""
        types = dict.fromkeys(names, "int")
        has_numbers: set[str] = set()
        for batch in batches(self._notes) if names else ():
            columns = list(zip(*(note.split(NEXT_FIELD) for note in batch), strict=True))[2:]
            for name, column in zip(names, columns, strict=True):
                if types[name] == "text":
                    continue
                cells = set(column) - {""}
                if types[name] == "int" and not all(map(is_plain_integer, cells)):
                    types[name] = "float"
                is_float = types[name] == "float"
                odd = [c for c in cells if is_float and not is_quantity(c, self._delimiter)]
                if len(odd) < len(cells):
                    has_numbers.add(name)
                if odd:
                    types[name] = "text"
                if odd and name in has_numbers:
                    self._assumed.append(f"column {name!r} is text, since it holds {min(odd)!r}")
        return types
