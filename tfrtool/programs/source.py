"""Writing Python source. Whatever comes from a file goes through `literal`, and so stays text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

from tfrtool.example.arrays import Shape

BATCH_SIZE = 32

_MOST_LISTED = 3  # files, when they are numbered


def literal(value: Any) -> str:
    """A string, number, list or dict as Python source, on one line of ASCII."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(literal, value)) + "]"
    if not isinstance(value, str):
        return repr(value)
    text = ascii(str(value))
    return text if '"' in text else f'"{text[1:-1]}"'


class Call(NamedTuple):
    """One operation on a value: the source that comes before the value, and after it."""

    before: str
    after: str

    def on(self, value: str) -> str:
        return self.before + value + self.after


def nested(calls: Sequence[Call], value: str) -> str:
    """One expression that applies the calls in turn."""
    return reduce(lambda inner, call: call.on(inner), calls, value)


def assignments(calls: Sequence[Call], source: str, target: str) -> list[str]:
    """Statements that apply the calls to `source`, one on each line, and assign to `target`."""
    names = [source, *["pixels"] * (len(calls) - 1), target]
    return [f"{names[i + 1]} = {call.on(names[i])}" for i, call in enumerate(calls)]


def sizes_source(shape: Shape, record: str, index: str = "") -> str:
    """The sizes for a reshape. One that names a feature is looked up in the dict `record`."""
    sizes = (
        f"{record}[{literal(n)}]{index}" if isinstance(n, str) else str(n or -1) for n in shape
    )
    return f"[{', '.join(sizes)}]"


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def dict_lines(start: str, sources: Mapping[str, str], end: str = "") -> list[str]:
    """A dict with an entry on each line. The values are source already."""
    entries = (f"{literal(name)}: {source}," for name, source in sources.items())
    return [f"{start}{{", *indented(entries), f"}}{end}"] if sources else [f"{start}{{}}{end}"]


def files_lines(paths: Sequence[str]) -> list[str]:
    """Define `files`. Numbered shards take one line, however many there are."""
    if len(paths) == 1:
        return [f"files = {literal(paths)}"]
    for digits in re.finditer("[0-9]{1,9}", paths[0]) if len(paths) > _MOST_LISTED else ():
        start, end, width = paths[0][: digits.start()], paths[0][digits.end() :], len(digits[0])
        numbers = range(int(digits[0]), int(digits[0]) + len(paths))
        if list(paths) == [start + str(n).zfill(width) + end for n in numbers]:
            name = f"{literal(start)} + str(n).zfill({width}) + {literal(end)}"
            return [f"files = [{name} for n in {numbers}]"]
    return ["files = [", *indented(f"{literal(path)}," for path in paths), "]"]


def program(
    imports: list[str], notes: list[str], settings: list[str], function: list[str], end: list[str]
) -> str:
    """Join a program's parts, with blank lines as PEP 8 has them."""
    middle = ["", "", *function, "", ""] if function else [""]
    comments = [f"# {note}" for note in notes]
    return "\n".join([*imports, "", *comments, *settings, *middle, *end, ""])
