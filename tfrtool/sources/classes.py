"""Class names and their ids. `class_forms/` reads the files that hold them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, Self

from tfrtool.errors import DataError, Place, warn
from tfrtool.sources.class_forms import parse_classes
from tfrtool.sources.class_forms.class_list import ClassList, Reading
from tfrtool.sources.class_forms.tables import is_name_heading
from tfrtool.text import listed, suggestion
from tfrtool.textio.text_file import TextFile

_PLACEHOLDERS = {"na", "n/a", "#n/a", "nan", "null", "-", "?"}
_MANY_UNUSED = 10_000  # so many classes without a label suggest a dictionary, such as WordNet


def class_name(text: str) -> str:
    """Trim and normalise a name, so that names which look the same are equal."""
    return unicodedata.normalize("NFC", text.strip())


class Numbering(NamedTuple):
    """How class names get their ids: from a file, or in sorted order from `first`."""

    first: int = 0
    pinned: Mapping[str, int] | None = None
    path: str | None = None
    other_names: Sequence[Mapping[str, int]] = ()  # what else the file calls them, such as synsets
    id_doubts: Sequence[str] = ()  # what was guessed to get the ids in `pinned`
    name_doubts: Sequence[str] = ()  # and its names
    shift: int = 0  # what `for_boxes` added to the file's ids

    def assign(self, names: Iterable[str], origin: str) -> dict[str, int]:
        """The id of every class, under the kind of name that `names` are."""
        ordered = sorted(set(names))
        if self.pinned is None:
            _warn_of_typos(ordered, origin)
            return {name: number for number, name in enumerate(ordered, self.first)}
        choices = (self.pinned, *self.other_names)
        ids = max(choices, key=lambda each: sum(name in each for name in ordered))
        if unknown := [name for name in ordered if name not in ids]:
            raise self._lacking(unknown, ids, origin)
        if list(ids.values()) == list(self.pinned.values()):
            self._say(self.id_doubts)
        if len(ids) - len(ordered) > _MANY_UNUSED:
            warn(
                f"{origin} uses {len(ordered):,} of the {len(ids):,} classes in {self.path}, "
                f"so its ids go up to {max((ids[name] for name in ordered), default=0):,}."
            )
        if (top := next(iter(ids))) not in ordered:
            self._warn_if_heading(top)
        return dict(ids)

    def names(self) -> dict[int, str]:
        """The file's name for each id. Numbers cannot confirm a guess, so each is said aloud."""
        self._say([*self.id_doubts, *self.name_doubts])
        if self.pinned:
            self._warn_if_heading(next(iter(self.pinned)))
        return by_id(self.pinned or {})

    def knows(self, names: Collection[str]) -> bool:
        """Whether the file has all these names, in any one of its readings."""
        choices = (self.pinned or {}, *self.other_names)
        return any(all(name in ids for name in names) for ids in choices)

    def for_boxes(self) -> Self:
        """Move the ids up if a class has the 0 that detectors keep for the background."""
        if not self.pinned:
            return self
        lowest, name = next(iter(by_id(self.pinned).items()))
        if lowest > 0 or (lowest == 0 and _folded(name) == "background"):
            return self
        shift = 1 - lowest
        warn(
            f"{self.path} gives {name!r} the id {lowest}, and detectors keep id 0 for the "
            f"background, so each class id was moved up by {shift}."
        )
        pinned, *other_names = (
            {name: number + shift * (min(ids.values()) < 1) for name, number in ids.items()}
            for ids in (self.pinned, *self.other_names)
        )
        return self._replace(pinned=pinned, other_names=other_names, shift=shift)

    def _say(self, doubts: Sequence[str]) -> None:
        if doubts:
            hint = "If that is wrong, write each class as ID:NAME."
            warn(f"{self.path}: assuming that {'; '.join(doubts)}. {hint}")

    def _warn_if_heading(self, name: str) -> None:
        if is_name_heading(name):
            warn(f"{self.path}: {name!r} was taken for a class. If it is a heading, remove it.")

    def _lacking(self, unknown: Sequence[str], ids: Mapping[str, int], origin: str) -> DataError:
        first = unknown[0]
        if any(_told_apart(first, number) in ids for number in ids.values()):
            reason = f"has the class {first!r} twice"
            return DataError(reason, Place(self.path), hint="Keep one of them, or rename one.")
        reason = f"has classes that {self.path} lacks: {listed(map(repr, unknown))}"
        hint = f"{suggestion(first, ids)}Correct them, or add them to it."
        if all(map(str.isdecimal, unknown)):
            hint += " If they are ids, pass --label-type int."
        return DataError(reason, Place(origin), hint=hint)


def by_id(ids: Mapping[str, int]) -> dict[int, str]:
    return dict(sorted((number, name) for name, number in ids.items()))


def _folded(name: str) -> str:
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s._\u200b-]+", " ", folded).strip() or name


def _warn_of_typos(names: Sequence[str], origin: str) -> None:
    spellings: dict[str, str] = {}
    lookalikes = [
        f"{other!r} and {name!r}"
        for name in names
        if (other := spellings.setdefault(_folded(name), name)) != name
    ]
    if lookalikes:
        warn(f"{origin} has separate classes that look alike: {listed(lookalikes, 3)}.")
    if blanks := [repr(name) for name in names if name.casefold() in _PLACEHOLDERS]:
        warn(f"{origin}: {listed(blanks)} became a class, though it may mean a missing label.")


def read_classes(path: str, first: int) -> Numbering:
    """Read a class file of any form. Classes that it gives no ids count from `first`."""
    return number_classes(parse_classes(TextFile(path).read(), path), path, first)


def number_classes(classes: ClassList, path: str, first: int) -> Numbering:
    main, *others = classes.readings
    if not main.names:
        raise DataError("names no classes", Place(path), hint="Write one name on each line.")
    if twice := _repeated(map(str, main.ids or ())):
        raise DataError(f"has the id {twice[0]} twice", Place(path), hint="Keep one of them.")
    pinned = _ids_by_name(main, first)
    if not all(names := list(map(class_name, main.names))):
        number = list(pinned.values())[names.index("")]
        raise DataError(f"the class with id {number} has no name", Place(path), hint="Give it one.")
    doubts = list(classes.name_doubts)
    if twice := _repeated(names):
        shared = listed(map(repr, twice), 3)
        doubts.append(f"the classes that share a name ({shared}) differ, so each has its id added")
    other_names = [_ids_by_name(each, first) for each in others if each != main]
    return Numbering(first, pinned, path, other_names, classes.id_doubts, doubts)


def _repeated(items: Iterable[str]) -> list[str]:
    return [item for item, count in Counter(items).items() if count > 1]


def _ids_by_name(reading: Reading, first: int) -> dict[str, int]:
    """A name may stand for two classes, as ImageNet's `crane` does. Both then get their id."""
    names = list(map(class_name, reading.names))
    shared = set(_repeated(names))
    ids = reading.ids or range(first, first + len(names))
    return {
        _told_apart(name, number) if name in shared else name: number
        for name, number in zip(names, ids, strict=True)
    }


def _told_apart(name: str, number: int) -> str:
    return f"{name} ({number})"


def format_classes(classes: Mapping[int, str], first: int) -> str:
    """One name per line if that reads back to the same ids, and otherwise `ID:NAME` lines."""
    plain = "".join(f"{name}\n" for name in classes.values())
    is_plain = not plain.startswith(("[", "{")) and "item" not in re.findall(r"(\w+)\W*\{", plain)
    with suppress(DataError):
        read_back = _ids_by_name(parse_classes(plain, "").readings[0], first)
        if is_plain and by_id(read_back) == classes:
            return plain
    return "".join(f"{number}:{name}\n" for number, name in classes.items())


def format_label_map(classes: Mapping[int, str]) -> str:
    """The Object Detection API's label map."""

    def quoted(name: str) -> str:
        return re.sub(r"[\\'\x00-\x1f]", lambda match: f"\\{ord(match[0]):03o}", name)

    return "".join(
        f"item {{\n  id: {number}\n  name: '{quoted(name)}'\n}}\n"
        for number, name in classes.items()
    )
