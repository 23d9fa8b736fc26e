"""Protobuf's text format, read without the message's definition."""

import codecs
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypeAlias

from tfrtool.errors import SchemaError

# Each field's values: strings, numbers, names of enum values, or messages.
Message: TypeAlias = dict[str, list[Any]]

MAX_DEPTH = 50

_TOKEN = re.compile(r"""#[^\r\n]*|"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'|[\w.+/-]+|\S""")
_CURLY_QUOTES = "\u2018\u2019\u201a\u201c\u201d\u201e"
# It ends at the quote that ends its field, since an apostrophe looks the same.
_CURLY_STRING = rf"""[{_CURLY_QUOTES}].{{0,1000}}?[{_CURLY_QUOTES}"'](?=\s*(?:$|[,;}}#]|\w+\s*:))"""
_LENIENT_TOKEN = re.compile(
    rf"""//.*|"[^"\\]*"|'[^'\\]*'|{_CURLY_STRING}|{_TOKEN.pattern}""", re.MULTILINE
)
_NAME = re.compile(r"[A-Za-z_][\w./]*")
_CLOSERS = {"{": "}", "<": ">"}


def parse_textproto(text: str) -> Message:
    return _TextProtoParser(text).message("", 0)


def parse_blocks(text: str, name: str) -> Iterator[Message]:
    """Each outermost `name {...}` of a file that was typed by hand, such as a label map.

    Slips are forgiven: stray text, `=` for `:`, `//` comments, curly quotes, a line break in a
    string, and a missing last brace. A missing value is None. Any other missing brace or quote
    would lose a block, and is an error.
    """
    return _TextProtoParser(text, block_name=name).blocks()


class _TextProtoParser:
    def __init__(self, text: str, *, block_name: str = "") -> None:
        is_lenient = bool(block_name)
        self._text, self._block_name, self._is_lenient = text, block_name, is_lenient
        token, skipped = (_LENIENT_TOKEN, ("#", "//", "=")) if is_lenient else (_TOKEN, ("#",))
        self._matches = (each for each in token.finditer(text) if not each[0].startswith(skipped))
        self._token, self._position = "", 0
        self._take()

    def _take(self) -> str:
        taken, match = self._token, next(self._matches, None)
        self._token, self._position = (match[0], match.start()) if match else ("", len(self._text))
        return taken

    def _accept(self, *tokens: str) -> bool:
        return self._token in tokens and bool(self._take())

    def _error(self, expected: str) -> SchemaError:
        line = self._text.count("\n", 0, self._position) + 1
        found = repr(self._token[:40]) if self._token else "the end of the file"
        return SchemaError(f"line {line} is not protobuf text: expected {expected}, found {found}")

    def blocks(self) -> Iterator[Message]:
        while self._token:
            if self._token == self._block_name and self._starts_a_line():
                self._take()
                self._accept(":")
                if self._token != "{":
                    raise self._error("{")
            if self._take() == "{":
                yield self.message("}", 1)

    def _starts_a_line(self) -> bool:
        start = self._text.rfind("\n", 0, self._position) + 1
        return not self._text[start : self._position].strip()

    def message(self, closer: str, depth: int) -> Message:
        if depth > MAX_DEPTH:
            raise SchemaError("it is nested too deeply")
        fields: Message = {}
        while self._token != closer and (self._token or not self._is_lenient):
            if self._is_lenient and not _NAME.fullmatch(self._token):
                self._take()
                continue
            name = self._name()
            self._accept(":")
            self._refuse_inner_block(name)
            fields.setdefault(name, []).extend(self._values(depth))
            self._accept(",", ";")
        self._take()
        return fields

    def _refuse_inner_block(self, word: str) -> None:
        if word == self._block_name and self._token == "{":
            raise self._error(f"a }} before this {word}")

    def _name(self) -> str:
        is_extension = self._accept("[")
        if not _NAME.fullmatch(self._token):
            raise self._error("a field's name")
        name = self._take()
        if is_extension and not self._accept("]"):
            raise self._error("]")
        return name

    def _values(self, depth: int) -> Iterator[Any]:
        if not self._accept("["):
            yield self._value(depth)
            return
        while not self._accept("]") and (value := self._value(depth)) is not None:
            yield value
            self._accept(",")

    def _value(self, depth: int) -> Any:
        if self._token in _CLOSERS:
            return self.message(_CLOSERS[self._take()], depth + 1)
        if self._at_string():
            return self._string()
        if re.match(r"[\w.+-]", self._token):
            self._refuse_inner_block(word := self._take())
            return _scalar(word)
        if self._is_lenient:
            return None
        raise self._error("a value")

    def _at_string(self) -> bool:
        return len(self._token) > 1 and self._token[0] in f"\"'{_CURLY_QUOTES}"

    def _string(self) -> str:
        data = b""
        while self._at_string():
            if self._is_lenient and re.search(rf"\n\s*{self._block_name}\W*{{", self._token):
                raise self._error("a string that ends in the quote that it starts with")
            escaped = re.sub(r"\\\\|\\u(\w{4})|\\U(\w{8})", _code_point, self._token[1:-1])
            try:
                with warnings.catch_warnings(action="ignore"):  # Python warns of \? and the like
                    data += codecs.escape_decode(escaped.encode(errors="replace"))[0]
            except ValueError:
                raise self._error("a string with valid escapes") from None
            self._take()
        return data.decode(errors="replace")


def _code_point(match: re.Match[str]) -> str:
    try:
        return chr(int(match[1] or match[2] or "", 16))
    except (ValueError, OverflowError):
        return match[0]


def _scalar(word: str) -> Any:
    if word in ("true", "True", "t", "false", "False", "f"):
        return word[0] in "tT"
    with suppress(ValueError):
        return int(word, 0)
    with suppress(ValueError):
        return float(re.sub(r"(?<=[\d.])[fF]$", "", word))
    return word
