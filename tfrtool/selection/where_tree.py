"""The tree of a `--where` condition, which `where_syntax.py` builds and `where.py` evaluates."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

from tfrtool.selection.value_file import ValueFile

Constant: TypeAlias = int | float | bytes


class Name(NamedTuple):
    name: str
    function: str = ""  # len or size


class Arithmetic(NamedTuple):
    """Worked out from left to right."""

    operands: "list[Operand]"
    signs: list[str]  # one between each pair
    text: str  # as it was written


Operand: TypeAlias = Name | Arithmetic | Constant


class Compare(NamedTuple):
    operands: list[Operand]
    operators: list[str]  # one between each pair


class Among(NamedTuple):
    item: Operand
    choices: Name | ValueFile | list[Constant]


class Search(NamedTuple):
    """Both `like` and `matches`."""

    item: Operand
    pattern: re.Pattern[str]


Test: TypeAlias = Compare | Among | Search


class Opposite(NamedTuple):
    """`!=`, `not in` and their like. Unlike `not`, it fails where its test divides by zero."""

    test: Test


class Logic(NamedTuple):
    word: str  # and, or, not
    parts: "list[Node]"


Node: TypeAlias = Test | Opposite | Logic
# Gets the operands of one test or sum, with any ValueFile, and returns their replacements.
Translate: TypeAlias = Callable[[list[Any]], list[Any]]


def names_in(node: Node | Operand | ValueFile | list[Constant]) -> Iterator[str]:
    match node:
        case Name(name):
            yield name
        case Logic(_, parts) | Compare(parts) | Arithmetic(parts):
            for part in parts:
                yield from names_in(part)
        case Opposite(part) | Search(part):
            yield from names_in(part)
        case Among(item, choices):
            yield from names_in(item)
            yield from names_in(choices)


def translated(node: Any, translate: Translate) -> Any:
    """Return the tree with the operands of each test and sum passed through `translate`."""

    def replaced(*operands: Any) -> list[Any]:
        return translate([translated(each, translate) for each in operands])

    match node:
        case Logic(word, parts):
            return Logic(word, [translated(part, translate) for part in parts])
        case Opposite(test):
            return Opposite(translated(test, translate))
        case Compare(operands) | Arithmetic(operands):
            return node._replace(operands=replaced(*operands))
        case Search(item, pattern):
            return Search(replaced(item)[0], pattern)
        case Among(item, list(constants)):
            item, *constants = replaced(item, *constants)
            return Among(item, constants)
        case Among(item, choices):
            item, choices = replaced(item, choices)
            return Among(item, choices if isinstance(choices, Name | ValueFile) else [choices])
    return node
