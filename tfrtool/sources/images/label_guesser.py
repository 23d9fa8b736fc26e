"""Deciding how to read a source's labels, by looking at all of them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import chain

import numpy as np

from tfrtool.errors import DataError, Place, UsageError
from tfrtool.sources.classes import Numbering, by_id, class_name
from tfrtool.sources.images.collector import Collector
from tfrtool.sources.images.compact_strings import Strings
from tfrtool.sources.images.further_columns import FurtherColumn
from tfrtool.sources.images.labels import NEXT_FIELD, NEXT_LABEL, LabelNoteReader
from tfrtool.sources.images.listing import Listing
from tfrtool.textio.cells import (
    DECIMAL_COMMA,
    NUMBER,
    has_decimal_comma,
    has_thousands_commas,
    plain_number,
)

_DISTINCT_KEPT = 100_000
_FRACTION = re.compile(r"-?[0-9]+\.[0-9]*[1-9]0*")
_PLAIN_NUMBERS = re.compile(r"(?:-?[0-9]{1,30}+(?:\.[0-9]++)?+(?:e-[0-9]{2})?+\n)*+")
_TAGS_HEADING = re.compile("(?i)(?:tags|attributes|genres|keywords)$")


def _label_batches(notes: Strings) -> Iterator[list[str]]:
    for batch in notes.batches():
        yield [note.partition(NEXT_FIELD)[0] for note in batch]


class LabelGuesser:
    """Looks at all the collected labels to decide how to read them."""

    def __init__(
        self, collector: Collector, numbering: Numbering, delimiter: str = "", heading: str = ""
    ) -> None:
        self._collector, self._notes, self._assumed = collector, collector.notes, collector.assumed
        self._numbering, self._delimiter = numbering, delimiter
        self._has_more = False  # whether there are labels beyond the sample
        self._has_tags = bool(_TAGS_HEADING.search(heading))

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
            for label in self._distinct(
                every_decimal=reader.type != "float" or reader.decimal_comma
            ):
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

    @cached_property
    def sample(self) -> Counter[str]:
        """How many lines have each label. To bound memory, it stops if there are very many."""
        counts: Counter[str] = Counter()
        # Unless further cells make the notes differ, it is quicker to count them whole.
        has_extras = len(self._notes) and self._notes[0].count(NEXT_FIELD) > 1
        for batch in _label_batches(self._notes) if has_extras else self._notes.batches():
            counts.update(batch)
            if len(counts) >= _DISTINCT_KEPT:
                self._has_more = True
                break
        labels: Counter[str] = Counter()
        for note, count in counts.items():
            labels[note.partition(NEXT_FIELD)[0]] += count
        return labels

    def _distinct(self, *, every_decimal: bool = True) -> Iterator[str]:
        """Yield each label once. Beyond the sample, repeats get through.

        Without `every_decimal`, a fraction in the sample stands for all plain numbers after it.
        """
        yield from self.sample
        if not self._has_more:
            return
        skips = not every_decimal and any(map(_FRACTION.fullmatch, self.sample))
        for batch in _label_batches(self._notes):
            if not (skips and _PLAIN_NUMBERS.fullmatch("\n".join([*batch, ""]))):
                yield from set(batch).difference(self.sample)

    def _choose_separator(self, label_type: str | None, asked: str | None) -> LabelNoteReader:
        if asked:
            return LabelNoteReader(separator={"none": None, "space": " "}.get(asked, asked))
        cells = {cell for label in self.sample for cell in label.split(NEXT_LABEL) if cell}
        if self._numbering.knows(set(map(class_name, cells))):
            return LabelNoteReader()
        if all(cell.startswith("[") and cell.endswith("]") for cell in cells):
            return LabelNoteReader(separator="," if any("," in cell for cell in cells) else " ")
        reader = self._commas_in_numbers(cells, label_type)
        return reader or LabelNoteReader(separator=self._guess_separator(cells, label_type))

    def _commas_in_numbers(self, cells: set[str], label_type: str | None) -> LabelNoteReader | None:
        """A reader for labels such as `0,5` or `1,234.5`, if the labels are such."""

        def unclear(cell: str, count: str) -> DataError:
            hint = "Pass --label-type float, or --label-separator ','."
            reason = f"the label {cell!r} may be one number or {count}"
            return DataError(reason, Place(self._collector.origin), hint=hint)

        with_commas = sorted(cell for cell in cells if "," in cell)
        pairs = list(filter(DECIMAL_COMMA.fullmatch, with_commas))
        has_semicolons = self._delimiter == ";"
        if len(pairs) < len(with_commas) and all(map(has_thousands_commas, with_commas)):
            if label_type == "name":
                return LabelNoteReader()
            if label_type != "float" and not any("." in cell for cell in with_commas):
                raise unclear(with_commas[0], "several")
            self._assumed.append("the commas in a number mark its thousands")
            return LabelNoteReader(thousands=True)
        if with_commas and all(map(has_decimal_comma, with_commas)) and has_semicolons:
            pairs = with_commas
        if not pairs or any(cell.count(",") > 1 for cell in with_commas):
            return None
        if not has_semicolons and label_type != "float":
            raise unclear(pairs[0], "two")
        self._assumed.append("the comma in a number is a decimal point")
        return LabelNoteReader(decimal_comma=True)

    def _guess_separator(self, cells: set[str], label_type: str | None) -> str | None:
        known = cells | set(self._numbering.pinned or ())
        for separator in "|;, ":
            if not (joined := sorted(cell for cell in cells if separator in cell)):
                continue
            groups = [list(filter(None, map(str.strip, c.split(separator)))) for c in joined]
            pieces = list(chain.from_iterable(groups))
            recur = len(set(pieces)) < len(pieces)
            are_tags = self._has_tags and (recur or not known.isdisjoint(pieces))
            # "cat dog" is two classes where each also stands alone, but "hot dog" is one.
            stand_alone = all(piece in known or NUMBER.fullmatch(piece) for piece in pieces)
            if separator in "|;" or are_tags or stand_alone:
                self._assumed.append(f"{joined[0]!r} is several labels (see --label-separator)")
                return separator
            # A few words in many mixtures are likely tags, unless written like "Apple Red 1".
            are_mixed = len(set(pieces)) < len(groups) and len(set(map(len, groups))) > 1
            are_titles = separator == " " and all(cell[0].isupper() for cell in joined)
            if not label_type and are_mixed and not are_titles:
                reason = f"the label {joined[0]!r} may be one class or several"
                hint = f"Pass --label-separator {separator!r}, or --label-separator none."
                raise DataError(reason, Place(self._collector.origin), hint=hint)
            if self._delimiter == " " or recur:
                self._assumed.append(f"{joined[0]!r} is one class name (see --label-separator)")
                return None
        return None

    def _choose_type(self, reader: LabelNoteReader) -> str:
        pinned = self._numbering.pinned or {}
        all_pinned = all_numbers = all_whole = True
        for label in self._distinct(every_decimal=False):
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
        counts = [(parts, n) for label, n in self.sample.items() if (parts := reader.parts(label))]
        numeric = sum(n for parts, n in counts if all(map(NUMBER.fullmatch, parts)))
        return 2 * numeric >= sum(n for _, n in counts)

    def _extra_types(self, names: Sequence[str]) -> dict[str, str]:
        columns = [FurtherColumn(name, self._delimiter) for name in names]
        for batch in self._notes.batches() if names else ():
            cells = NEXT_FIELD.join(batch).split(NEXT_FIELD)
            for field_number, column in enumerate(columns, 2):
                column.survey(cells[field_number :: 2 + len(columns)])
        self._assumed.extend(filter(None, (column.notice for column in columns)))
        return {column.name: column.type for column in columns}
