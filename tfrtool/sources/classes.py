"""Class names and their ids, and the files that hold them."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from tfrtool.errors import DataError, Place, warn
from tfrtool.text import listed, suggestion
from tfrtool.textio.text_file import TextFile

_NUMBERED = re.compile(r"([0-9]{1,18}) *[:,;\t] *(.+)")
_COUNTED = re.compile(r"([0-9]{1,18}) +(.+)")
_PBTXT_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|#.*|[{}]|[\w-]+""")
_PLACEHOLDERS = {"na", "n/a", "#n/a", "nan", "null", "-", "?"}


def class_name(text: str) -> str:
    """One spelling for names that look the same."""
    return unicodedata.normalize("NFC", text.strip())


class Numbering(NamedTuple):
    """How class names get their ids: from a file, or in sorted order from `first`."""

    first: int = 0
    pinned: Mapping[str, int] | None = None
    path: str | None = None

    def assign(self, names: Iterable[str], origin: str) -> dict[str, int]:
        ordered = sorted(set(names))
        if self.pinned is None:
            _warn_of_slips(ordered, origin)
            return {name: number for number, name in enumerate(ordered, self.first)}
        if unknown := [name for name in ordered if name not in self.pinned]:
            raise DataError(
                f"has classes that {self.path} lacks: {listed(map(repr, unknown))}",
                Place(origin),
                hint=f"{suggestion(unknown[0], self.pinned)}Correct them, or add them to it.",
            )
        return dict(self.pinned)


def by_id(ids: Mapping[str, int]) -> dict[int, str]:
    return dict(sorted((number, name) for name, number in ids.items()))


def _gist(name: str) -> str:
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s._\u200b-]+", " ", folded).strip() or name


def _warn_of_slips(names: Sequence[str], origin: str) -> None:
    spellings: dict[str, str] = {}
    twins = [
        f"{other!r} and {name!r}"
        for name in names
        if (other := spellings.setdefault(_gist(name), name)) != name
    ]
    if twins:
        warn(f"{origin} has separate classes that look alike: {listed(twins, 3)}.")
    if blanks := [repr(name) for name in names if name.casefold() in _PLACEHOLDERS]:
        warn(f"{origin}: {listed(blanks)} became a class, though it may mean a missing label.")


def read_classes(path: str, first: int, encoding: str | None = None) -> Numbering:
    """A name a line, `ID:NAME` lines, a JSON list or object, or a label map."""
    pairs = _parse(TextFile(path, encoding).read(), first, path)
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
            return _parse_label_map(text)
        if re.match(r'\s*(\[\s*"|\{\s*")', text):
            return _parse_json(json.loads(text), first)
    except (KeyError, ValueError, TypeError) as error:
        reason = f"cannot be read as classes with a name and an id each ({error})"
        raise DataError(reason, Place(path)) from None
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    for pattern in (_NUMBERED, _COUNTED):
        pairs = [(int(match[1]), match[2]) for match in map(pattern.fullmatch, lines) if match]
        counts_up = all(pair[0] - pairs[0][0] == at for at, pair in enumerate(pairs))
        if len(pairs) == len(lines) and (pattern is _NUMBERED or counts_up):
            return pairs
    return list(enumerate(lines, first))


def _parse_json(value: list[object] | dict[str, str | int], first: int) -> list[tuple[int, str]]:
    if isinstance(value, list):
        return list(enumerate(map(str, value), first))
    return [
        (item, key) if isinstance(item, int) else (int(key), str.strip(item))
        for key, item in value.items()
    ]


def _parse_label_map(text: str) -> list[tuple[int, str]]:
    items: list[dict[str, str]] = []
    depth, key = 0, ""
    for token in _PBTXT_TOKEN.findall(text):
        if token in ("{", "}"):
            depth, key = depth + (1 if token == "{" else -1), ""
            items += [{}] if (token, depth) == ("{", 1) else []
        elif depth == 1 and not token.startswith("#"):
            if key:
                items[-1][key] = token
            key = "" if key else token
    return [(int(item["id"]), _unquote(item.get("display_name") or item["name"])) for item in items]


def _unquote(token: str) -> str:
    return token[1:-1].encode().decode("unicode_escape").encode("latin-1").decode()


def format_classes(classes: Mapping[int, str], first: int) -> str:
    """A name a line where that reads back to the same ids, and otherwise `ID:NAME` lines."""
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
