"""Class names and their ids, and the files that hold them."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from tfrtool.errors import DataError, Place, SchemaError, warn
from tfrtool.text import listed, suggestion
from tfrtool.textio.json_text import parse_json
from tfrtool.textio.text_file import TextFile
from tfrtool.textio.textproto import parse_blocks

_NUMBERED = re.compile(r"([0-9]{1,18}) *[:,;\t] *(.+)")
# `3 cat` is an id and a name only if the ids count up, since a name may start with a number.
_COUNTED = re.compile(r"([0-9]{1,18}) +(.+)")
_PLACEHOLDERS = {"na", "n/a", "#n/a", "nan", "null", "-", "?"}


def class_name(text: str) -> str:
    """Trim and normalise a name, so that names which look the same are equal."""
    return unicodedata.normalize("NFC", text.strip())


class Numbering(NamedTuple):
    """How class names get their ids: from a file, or in sorted order from `first`."""

    first: int = 0
    pinned: Mapping[str, int] | None = None
    path: str | None = None

    def assign(self, names: Iterable[str], origin: str) -> dict[str, int]:
        ordered = sorted(set(names))
        if self.pinned is None:
            _warn_of_typos(ordered, origin)
            return {name: number for number, name in enumerate(ordered, self.first)}
        if unknown := [name for name in ordered if name not in self.pinned]:
            reason = f"has classes that {self.path} lacks: {listed(map(repr, unknown))}"
            hint = f"{suggestion(unknown[0], self.pinned)}Correct them, or add them to it."
            raise DataError(reason, Place(origin), hint=hint)
        return dict(self.pinned)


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
    """Read a class file: one name per line, `ID:NAME` lines, JSON, or a label map."""
    pairs = _parse(TextFile(path).read(), first, path)
    ids: dict[str, int] = {}
    taken: set[int] = set()
    for number, text in pairs:
        if (name := class_name(text)) in ids or number in taken:
            twice = f"the class {name!r}" if name in ids else f"the id {number}"
            raise DataError(f"has {twice} twice", Place(path), hint="Keep one of them.")
        ids[name] = number
        taken.add(number)
    if not ids:
        raise DataError("names no classes", Place(path), hint="Write one name on each line.")
    return Numbering(first, ids, path)


def _parse(text: str, first: int, path: str) -> list[tuple[int, str]]:
    try:
        if re.search(r"^\s*item\s*:?\s*\{", text, re.MULTILINE):
            return list(_label_map_classes(text))
        if re.match(r'\s*(\[\s*"|\{\s*")', text):
            return _json_classes(parse_json(text, path, make_object=None), first)
    except DataError:
        raise
    except SchemaError as error:
        raise DataError(str(error), Place(path), hint="Correct it.") from None
    except (KeyError, ValueError, TypeError) as error:
        reason = f"cannot be read as classes with a name and an id each ({error})"
        raise DataError(reason, Place(path)) from None
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    for pattern in (_NUMBERED, _COUNTED):
        pairs = [(int(match[1]), match[2]) for match in map(pattern.fullmatch, lines) if match]
        counts_up = all(after == before + 1 for (before, _), (after, _) in pairwise(pairs))
        if len(pairs) == len(lines) and (pattern is _NUMBERED or counts_up):
            return pairs
    return list(enumerate(lines, first))


def _json_classes(value: list[object] | dict[str, str | int], first: int) -> list[tuple[int, str]]:
    if isinstance(value, list):
        return list(enumerate(map(str, value), first))
    return [
        (item, key) if isinstance(item, int) else (int(key), str.strip(item))
        for key, item in value.items()
    ]


def _label_map_classes(text: str) -> Iterator[tuple[int, str]]:
    for item in parse_blocks(text, "item"):
        if len(item["id"]) > 1:
            raise ValueError(f"one item has several ids: {listed(map(str, item['id']))}")
        number = int(str(item["id"][-1]).removesuffix(".0"))  # the parser reads 01 as 1.0
        name = (item.get("display_name") or item["name"])[-1]
        if not isinstance(name, str) or ("\ufffd" in name and "\ufffd" not in text):
            raise ValueError(f"the name of class {number} is not UTF-8 text in quotes")
        yield number, name


def format_classes(classes: Mapping[int, str], first: int) -> str:
    """One name per line if that reads back to the same ids, and otherwise `ID:NAME` lines."""
    plain = "".join(f"{name}\n" for name in classes.values())
    is_plain = not plain.startswith(("[", "{")) and "item" not in re.findall(r"(\w+)\W*\{", plain)
    if is_plain and dict(_parse(plain, first, "")) == classes:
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
