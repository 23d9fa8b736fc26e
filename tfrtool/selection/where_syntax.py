"""The grammar of `--where`: text to a small tree, which `where.py` evaluates."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple, NoReturn, TypeAlias, cast

from tfrtool.errors import UsageError
from tfrtool.text import shorten

MAX_DEPTH = 50

Constant: TypeAlias = int | float | bytes


class Name(NamedTuple):
    name: str
    function: str = ""  # len or size


Operand: TypeAlias = Name | Constant


class Compare(NamedTuple):
    operands: list[Operand]
    operators: list[str]  # one between each pair


class Among(NamedTuple):
    item: Operand
    choices: Name | list[Constant]


class Logic(NamedTuple):
    word: str  # and, or, not
    parts: "list[Node]"


Node: TypeAlias = Compare | Among | Logic
Translate: TypeAlias = Callable[[list[Operand]], list[Operand]]

_TOKEN = re.compile(
    r"""(?P<number>[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.]))
    |(?P<word>[^\W\d]\w*(?:\.(?:\w+|\*))+|\w+)
    |(?P<name>`(?:[^`]|``)*`)
    |(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<sign>[=!<>]=|\S)""",
    re.VERBOSE | re.DOTALL,
)
_ORDERINGS = ("<", "<=", ">", ">=")
_KEYWORDS = ("and", "or", "not", "in")
_ESCAPES = {b"n": b"\n", b"t": b"\t", b"r": b"\r"}
_HINTS = {
    "=": "Write == to compare.",
    "&": "Write `and`.",
    "|": "Write `or`.",
    "!": "Write `not`.",
    **dict.fromkeys("\"'`", "This quote is never closed."),
    **dict.fromkeys("/.-:", "Put backticks round such a name: '`image/class/label` == 3'."),
}
_EXAMPLE = """An example: 'label in [1, 2] and name != "cat" and len(tokens) > 3'."""


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


def names_in(node: Node) -> Iterator[str]:
    if isinstance(node, Logic):
        for part in node.parts:
            yield from names_in(part)
    else:
        operands = node.operands if isinstance(node, Compare) else [node.item, node.choices]
        yield from (each.name for each in operands if isinstance(each, Name))


def translated(node: Node, translate: Translate) -> Node:
    """Return the tree with each test's operands passed through `translate`."""
    if isinstance(node, Logic):
        return Logic(node.word, [translated(part, translate) for part in node.parts])
    if isinstance(node, Compare):
        return Compare(translate(node.operands), node.operators)
    if isinstance(node.choices, Name):
        item, choices = translate([node.item, node.choices])
        return Among(item, choices if isinstance(choices, Name) else [choices])
    item, *constants = translate([node.item, *node.choices])
    return Among(item, cast(list[Constant], constants))


class ConditionParser:
    def __init__(self, text: str) -> None:
        found = [_Token(str(m.lastgroup), m[0], m.start()) for m in _TOKEN.finditer(text)]
        self._tokens = [_Token("end", "", len(text)), *reversed(found)]  # the next one is last
        self._depth = 0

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
        raise UsageError(
            f"--where: expected {expected} at character {token.start + 1}, but found {found}",
            hint=_HINTS.get(token.text, _EXAMPLE),
        )

    def _expression(self) -> Node:
        return self._joined("or", lambda: self._joined("and", self._unit))

    def _joined(self, word: str, parse_part: Callable[[], Node]) -> Node:
        parts = [parse_part()]
        while self._accept(word):
            parts.append(parse_part())
        return Logic(word, parts) if len(parts) > 1 else parts[0]

    def _unit(self) -> Node:
        if not (opening := self._accept("not", "(")):
            return self._test()
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise UsageError(f"--where is nested more than {MAX_DEPTH} deep", hint="Simplify it.")
        node = Logic("not", [self._unit()]) if opening == "not" else self._expression()
        if opening == "(":
            self._expect(")")
        self._depth -= 1
        return node

    def _test(self) -> Node:
        operands = [self._operand()]
        node: Node
        if is_negated := bool(self._accept("not")):
            self._expect("in")
        if is_negated or self._accept("in"):
            node = Among(operands[0], self._choices())
        elif sign := self._accept("==", "!="):
            node, is_negated = Compare([*operands, self._operand()], ["=="]), sign == "!="
        else:
            node = Compare(operands, [])
            while sign := self._accept(*_ORDERINGS):
                node.operators.append(sign)
                operands.append(self._operand())
            if not node.operators:
                self._fail("a comparison")
        if not any(names_in(node)):
            raise UsageError(
                "--where compares constants only",
                hint="Quotes make text. Write a feature's name bare, or in backticks.",
            )
        return Logic("not", [node]) if is_negated else node

    def _choices(self) -> Name | list[Constant]:
        if not (opening := self._accept("[", "(")):
            return self._name("a list or a feature")
        closing = "]" if opening == "[" else ")"
        choices = [self._constant()]
        while self._accept(",") and self._next.text != closing:
            choices.append(self._constant())
        self._expect(closing)
        return choices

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
        quoted = text[1:-1].encode(errors="surrogateescape")
        return re.sub(rb"""\\(x[0-9a-fA-F]{2}|[ntr\\"'])""", _unescape, quoted)


def _unescape(match: re.Match[bytes]) -> bytes:
    code = match[1]
    return bytes([int(code[1:], 16)]) if len(code) == 3 else _ESCAPES.get(code, code)
