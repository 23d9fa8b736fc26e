"""The grammar of `--where`: text to a small tree, which `where.py` evaluates."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple, NoReturn

from tfrtool.errors import UsageError, warn
from tfrtool.selection.names import pattern_regex
from tfrtool.selection.value_file import ValueFile
from tfrtool.selection.where_tree import (
    Among,
    Arithmetic,
    Compare,
    Constant,
    Logic,
    Name,
    Node,
    Operand,
    Opposite,
    Search,
    Test,
    names_in,
)
from tfrtool.text import shorten

MAX_DEPTH = 50

_TOKEN = re.compile(
    r"""(?P<number>[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.]))
    |(?P<word>[^\W\d]\w*(?:\.(?:\w+|\*))+|\w+)
    |(?P<name>`(?:[^`]|``)*`)
    |(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<file>@(?:"[^"]+"|'[^']+'|[^\s()"']+))
    |(?P<sign>[=!<>]=|\S)""",
    re.VERBOSE | re.DOTALL,
)
_ORDERINGS = ("<", "<=", ">", ">=")
_KEYWORDS = ("and", "or", "not", "in")
_SEARCHES = ("like", "matches")  # not keywords, so features may have these names
_AFTER_OPERAND = ("+", "-", "*", "/", "==", "!=", *_ORDERINGS, "not", "in", *_SEARCHES)
_UNSPACED = re.compile(r"[\w.]++(?:[-/][\w.]++)*+")
_ESCAPES = {b"n": b"\n", b"t": b"\t", b"r": b"\r"}
_HINTS = {
    "=": "Write == to compare.",
    "&": "Write `and`.",
    "|": "Write `or`.",
    "!": "Write `not`.",
    "@": "Name a file of values, as in 'filename in @ids.txt'.",
    "is": "A missing feature has no values, as in 'len(label) == 0'.",
    **dict.fromkeys(("%", "//", "**"), "Arithmetic has only +, -, * and /."),
    **{word.upper(): f"Write `{word}` in lower case." for word in (*_KEYWORDS, *_SEARCHES)},
    **dict.fromkeys("\"'`", "This quote is never closed."),
    **dict.fromkeys("/.-:", "Put backticks round such a name: '`image/class/label` == 3'."),
}
_QUOTES_HINT = "Quotes make text. Write a feature's name bare, or in backticks."
_EXAMPLE = """An example: 'label in [1, 2] and name != "cat" and len(tokens) > 3'."""


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


def backticks_hint(unspaced: str) -> str:
    return (
        f"Put backticks round such a name: '`{unspaced}`'. "
        "For arithmetic, put spaces round each sign."
    )


class ConditionParser:
    def __init__(self, text: str) -> None:
        found = [_Token(str(m.lastgroup), m[0], m.start()) for m in _TOKEN.finditer(text)]
        self._tokens = [_Token("end", "", len(text)), *reversed(found)]  # the next one is last
        self._text, self._depth = text, 0
        self._sum_openings = set(_sum_openings(found))
        # For each character, the whole `a/b-c` that it is part of.
        self._runs = {at: m[0] for m in _UNSPACED.finditer(text) for at in range(*m.span())}
        self.files: dict[str, ValueFile] = {}
        # Arithmetic that could be meant as one name, such as `image/width`.
        self.unspaced: list[str] = []

    def parse(self) -> Node:
        node = self._expression()
        if self._next.kind != "end":
            self._fail("`and`, `or` or the end")
        return node

    @property
    def _next(self) -> _Token:
        return self._tokens[-1]

    def _accept(self, *texts: str) -> str:
        return self._tokens.pop().text if self._next.text in texts else ""

    def _expect(self, text: str) -> None:
        if not self._accept(text):
            self._fail(repr(text))

    def _fail(self, expected: str) -> NoReturn:
        token = self._next
        found = "the end" if token.kind == "end" else repr(shorten(token.text, 30))
        is_doubled = token.text in ("/", "*") and self._text[: token.start].endswith(token.text)
        hint = _HINTS.get(token.text * 2 if is_doubled else token.text, _EXAMPLE)
        if (run := self._runs.get(token.start)) in self.unspaced:
            hint = backticks_hint(run)
        raise UsageError(
            f"--where: expected {expected} at character {token.start + 1}, but found {found}",
            hint=hint,
        )

    def _expression(self) -> Node:
        return self._joined("or", lambda: self._joined("and", self._unit))

    def _joined(self, word: str, parse_part: Callable[[], Node]) -> Node:
        parts = [parse_part()]
        while self._accept(word):
            parts.append(parse_part())
        return Logic(word, parts) if len(parts) > 1 else parts[0]

    @contextmanager
    def _nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise UsageError(f"--where is nested more than {MAX_DEPTH} deep", hint="Simplify it.")
        yield
        self._depth -= 1

    def _unit(self) -> Node:
        if self._next.start in self._sum_openings or not (opening := self._accept("not", "(")):
            return self._test()
        with self._nested():
            node = Logic("not", [self._unit()]) if opening == "not" else self._expression()
        if opening == "(":
            self._expect(")")
        return node

    def _test(self) -> Node:
        first, is_negated = self._sum(), bool(self._accept("not"))
        test: Test
        if self._accept("in"):
            test = Among(first, self._choices())
        elif word := self._accept(*_SEARCHES):
            self._refuse_arithmetic(first, word)
            test = Search(first, self._pattern(word))
        elif is_negated:
            self._fail("`in`, `like` or `matches`")
        elif sign := self._accept("==", "!="):
            test, is_negated = Compare([first, self._sum()], ["=="]), sign == "!="
        else:
            test = Compare([first], [])
            while sign := self._accept(*_ORDERINGS):
                test.operators.append(sign)
                test.operands.append(self._sum())
            if not test.operators:
                self._fail("a comparison")
        if not any(names_in(test)):
            raise UsageError("--where compares constants only", hint=_QUOTES_HINT)
        return Opposite(test) if is_negated else test

    def _refuse_arithmetic(self, item: Operand, word: str) -> None:
        if isinstance(item, Arithmetic):
            hint = backticks_hint(item.text) if item.text in self.unspaced else ""
            raise UsageError(
                f"--where: `{word}` needs text, and {item.text} is arithmetic", hint=hint
            )

    def _pattern(self, word: str) -> re.Pattern[str]:
        if self._next.kind != "text":
            self._fail("a pattern in quotes")
        pattern = _unquote(self._tokens.pop().text).decode(errors="surrogateescape")
        if word == "like":
            if "%" in pattern and "*" not in pattern:
                warn("in `like`, % stands for itself. Write * for any text.")
            return pattern_regex(pattern)
        try:
            return re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise UsageError(
                f"--where: {shorten(pattern, 40)!r} is not a regular expression ({error})",
                hint="For a pattern such as *.jpg, use `like`.",
            ) from None

    def _choices(self) -> Name | ValueFile | list[Constant]:
        if self._next.kind == "file":
            return self._file()
        if not (opening := self._accept("[", "(")):
            return self._name("a list, a feature or @FILE")
        closing = "]" if opening == "[" else ")"
        choices = [self._constant()]
        while self._accept(",") and self._next.text != closing:
            choices.append(self._constant())
        self._expect(closing)
        return choices

    def _file(self) -> ValueFile:
        name = self._tokens.pop().text[1:]
        path = os.path.expanduser(name[1:-1] if name[0] in "\"'" else name)
        if path not in self.files:
            self.files[path] = ValueFile.read(path)
        return self.files[path]

    def _sum(self) -> Operand:
        return self._arithmetic("+-", lambda: self._arithmetic("*/", self._factor))

    def _arithmetic(self, signs: str, parse_part: Callable[[], Operand]) -> Operand:
        start, operands, found = self._next.start, [parse_part()], []
        while self._next.kind != "end" and self._next.text[0] in signs:
            if (run := self._runs.get(self._next.start)) and run not in self.unspaced:
                self.unspaced.append(run)
            # In `a -1` the sign belongs to the number, so that number is added.
            found.append("+" if self._next.kind == "number" else self._tokens.pop().text)
            operands.append(parse_part())
        return self._calculation(operands, found, start) if found else operands[0]

    def _calculation(self, operands: list[Operand], signs: list[str], start: int) -> Arithmetic:
        text = self._text[start : self._next.start].strip()
        if any(isinstance(each, bytes) for each in operands):
            raise UsageError(
                f"--where: arithmetic needs numbers, and {shorten(text, 40)} has text",
                hint=_QUOTES_HINT,
            )
        return Arithmetic(operands, signs, text)

    def _factor(self) -> Operand:
        start = self._next.start
        if not (opening := self._accept("-", "(")):
            return self._operand()
        with self._nested():
            if opening == "-":
                return self._calculation([0, self._factor()], ["-"], start)
            inner = self._sum()
        self._expect(")")
        return inner

    def _operand(self) -> Operand:
        if self._next.kind in ("number", "text"):
            return self._constant()
        name = self._name("a feature, a number or quoted text")
        if name.name in ("len", "size") and self._accept("("):
            name = Name(self._name("a feature").name, name.name)
            self._expect(")")
        return name

    def _name(self, expected: str) -> Name:
        kind, text, _ = self._next
        if kind not in ("word", "name") or text in _KEYWORDS:
            self._fail(expected)
        self._tokens.pop()
        return Name(text if kind == "word" else text[1:-1].replace("``", "`"))

    def _constant(self) -> Constant:
        kind, text, _ = self._next
        is_whole = kind == "number" and text.lstrip("+-").isdigit()
        if kind not in ("number", "text"):
            self._fail("a number or quoted text")
        if is_whole and (len(text) > 30 or not -(2**63) <= int(text) < 2**64):
            self._fail("a number that fits int64 or uint64")
        self._tokens.pop()
        if kind == "number":
            return int(text) if is_whole else float(text)
        return _unquote(text)


def _sum_openings(tokens: list[_Token]) -> Iterator[int]:
    """Yield where each `(` stands that opens arithmetic. What follows its `)` tells."""
    opened = []
    for token, following in pairwise(tokens):
        if token.text == "(":
            opened.append(token.start)
        elif token.text == ")" and opened:
            start = opened.pop()
            if following.text in _AFTER_OPERAND or following.kind == "number":
                yield start


def _unquote(text: str) -> bytes:
    quoted = text[1:-1].encode(errors="surrogateescape")
    return re.sub(rb"""\\(x[0-9a-fA-F]{2}|[ntr\\"'])""", _unescape, quoted)


def _unescape(match: re.Match[bytes]) -> bytes:
    code = match[1]
    return bytes([int(code[1:], 16)]) if len(code) == 3 else _ESCAPES.get(code, code)
