"""Streaming JSON text to values: one per line, one after another, or the parts of a value."""

import json
import math
import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from tfrtool import fast_json
from tfrtool.errors import DataError, Place
from tfrtool.text import shown
from tfrtool.textio.json_text import TOO_DEEP
from tfrtool.textio.text_file import MAX_LINE_LENGTH

_LONG_NUMBER = b"0" * 19  # orjson turns an integer past 64 bits into a float
_DIGITS_TO_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_SPACE = re.compile(r"[ \t\n]*")


class Item(NamedTuple):
    value: Any
    line: int
    size: int
    is_listed: bool = False  # an item of a list at the top


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        seen = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"the key {shown(key)} appears twice in one object")
            seen.add(key)
    return found


def _float(text: str) -> float:
    if math.isinf(value := float(text)):
        raise ValueError(f"{shown(text)} is too large for a float")
    return value


def _int(text: str) -> int:
    if len(text) > 300:
        raise ValueError(f"{shown(text)} is too long for a number")
    return int(text)


# Slower than orjson, but it takes Python's NaN, keeps long integers and notices repeated keys.
_EXACT_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=_float, parse_int=_int)


def has_long_number(data: bytes) -> bool:
    return _LONG_NUMBER in data.translate(_DIGITS_TO_ZEROS)


def loads(text: str) -> Any:
    """Parse one value, with orjson where that is exact. Raises ValueError or RecursionError."""
    try:
        data = text.encode()
        value = fast_json.loads(data)
    except ValueError:
        return _EXACT_DECODER.decode(text)
    # Without spaces every key ends in `":`, so as many of those as keys means that none repeats.
    outline = data.translate(_DIGITS_TO_ZEROS, delete=b" \t\r\n")
    has_unique_keys = outline.count(b'":') == (len(value) if type(value) is dict else 0)
    if has_unique_keys and _LONG_NUMBER not in outline:
        return value
    return _EXACT_DECODER.decode(text)


class JsonScanner:
    """Reads values from pieces of text, and keeps little more than one value in memory."""

    def __init__(
        self, path: str, pieces: Iterable[str], decoder: json.JSONDecoder = _EXACT_DECODER
    ) -> None:
        self._path, self._pieces, self._decoder = path, iter(pieces), decoder
        self._text, self._at = "", 0
        self._line = 1
        self._is_between_lines = False

    def items(self) -> Iterator[Item]:
        if self._peek() == "[":
            yield from self._list_items()
        while self._peek():
            line = self._line
            yield self._item()
            if self._line == line and self._text.startswith("\n", self._at):
                yield from self._line_items()

    def members(self) -> Iterator[tuple[str, Any]]:
        """The keys and values of a text that is one object.

        A list comes as an iterator of its items, which ends when the next key is asked for.
        """
        for _ in self._entries("{", "}"):
            if self._peek() != '"':
                raise self._error("not valid JSON: a key is missing", "Correct it.")
            key = self._item().value
            self._expect(":")
            if self._peek() == "[":
                items = (self._item().value for _ in self._entries("[", "]"))
                yield key, items
                deque(items, maxlen=0)
            else:
                yield key, self._item().value
        if self._peek():
            raise self._error("there is more after the object", "Remove it.")

    def peek_lines(self, size: int, count: int) -> str:
        """The next `count` lines, or as few as have `size` characters without their endings.

        It is empty unless values now come one per line, and those lines are all within reach.
        """
        length = found = 0
        while self._is_between_lines and found < count and length - found < size:
            if (end := self._text.find("\n", self._at + length)) >= 0:
                length, found = end + 1 - self._at, found + 1
            elif len(self._text) - self._at > 2 * size or not self._extend():
                return ""
        return self._text[self._at : self._at + length]

    def skip_lines(self, size: int, count: int) -> int:
        """Pass over `count` lines of `size` characters in all, and return the first's number."""
        self._at += size
        self._line += count
        return self._line - count

    def _line_items(self) -> Iterator[Item]:
        """Read one value per line, which is fast, until a line is not a whole value."""
        self._is_between_lines = True
        while (line := self._next_line()) is not None:
            if not line or line.isspace():
                self.skip_lines(len(line) + 1, 1)
                continue
            try:
                value = loads(line)
            except (ValueError, RecursionError):
                break
            yield Item(value, self.skip_lines(len(line) + 1, 1), len(line))
        self._is_between_lines = False

    def _peek(self) -> str:
        """The next character that is not white space, or nothing at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._move(space.end() if space else self._at)
            if self._at < len(self._text) or not self._extend():
                return self._text[self._at : self._at + 1]

    def _next_line(self) -> str | None:
        while (end := self._text.find("\n", self._at)) < 0:
            if not self._extend():
                return None
        return self._text[self._at : end]

    def _item(self, is_listed: bool = False) -> Item:
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                # An error on the last buffered line may just mean that the rest is unread.
                if self._text.find("\n", error.pos) < 0 and self._extend():
                    continue
                raise self._invalid(error) from None
            except RecursionError:
                raise self._error(TOO_DEEP, "Flatten it first.") from None
            except ValueError as error:
                raise self._error(str(error), "Correct it.") from None
            # A number at the end of the buffer may go on too, as after `1.` or `1e+`.
            if type(value) not in (int, float) or end + 2 < len(self._text) or not self._extend():
                item = Item(value, self._line, end - self._at, is_listed)
                self._move(end)
                return item

    def _list_items(self) -> Iterator[Item]:
        self._at += 1
        while self._peek() != "]":
            yield self._item(is_listed=True)
            if (after := self._peek()) == ",":
                self._at += 1
            elif after != "]":
                reason = "a comma is missing" if after else "the list is never closed"
                raise self._error(f"not valid JSON: {reason}", "Is the file complete?")
        self._at += 1
        if self._peek():
            hint = 'Give an object a line, such as {"x": [1, 2]}.'
            raise self._error("there is more after the list", hint)

    def _entries(self, opening: str, closing: str) -> Iterator[None]:
        """Stop before each entry between these brackets, for the caller to read it."""
        self._expect(opening)
        if self._peek() != closing:
            yield
            while self._peek() == ",":
                self._at += 1
                self._peek()
                yield
        self._expect(closing)

    def _expect(self, mark: str) -> None:
        if self._peek() != mark:
            raise self._error(f"not valid JSON: {mark!r} is missing", "Is the file complete?")
        self._at += 1

    def _move(self, end: int) -> None:
        self._line += self._text.count("\n", self._at, end)
        self._at = end

    def _extend(self) -> bool:
        """Read more text. Doubling the buffer avoids rescanning a long value many times."""
        left = len(self._text) - self._at
        if left > MAX_LINE_LENGTH:
            reason = f"a line or value is longer than {MAX_LINE_LENGTH:,} characters"
            raise self._error(reason, "Give each row a line, and large arrays as .npy or Parquet.")
        added, size = [], 0
        for piece in self._pieces:
            added.append(piece)
            size += len(piece)
            if size > min(left, MAX_LINE_LENGTH - left):
                break
        if size:
            self._text, self._at = "".join([self._text[self._at :], *added]), 0
        return size > 0

    def _invalid(self, error: json.JSONDecodeError) -> DataError:
        rest = self._text[error.pos : error.pos + 60].partition("\n")[0]
        if not self._text[error.pos :].strip() or error.msg.startswith("Unterminated"):
            return self._error("the JSON ends in the middle of a value", "Is the file complete?")
        problem = error.msg.removesuffix(" at")
        start = self._line
        self._move(error.pos)
        inside = f" in the value that starts on line {start}" if start != self._line else ""
        reason = f"not valid JSON{inside}: {problem[0].lower()}{problem[1:]}"
        return self._error(f"{reason} at {shown(rest)}" if rest else reason, "Correct it.")

    def _error(self, reason: str, hint: str) -> DataError:
        return DataError(reason, Place(self._path, line=self._line), hint=hint)
