"""Writing for people: data on standard output, everything else on standard error.

Every string passes through `printable`, so text from a file never steers the terminal.
"""

import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TextIO, TypeAlias

import click

from tfrtool.text import printable, redacted
from tfrtool.textio.widths import padded, width_of

if TYPE_CHECKING:
    from tfrtool.parallel import Progress

# A style is the keywords of `click.style`, and applies on a terminal only.
Style: TypeAlias = dict[str, Any]
StyledText: TypeAlias = tuple[str, Style]

PLAIN: Style = {}
BOLD: Style = {"bold": True}
DIM: Style = {"dim": True}
ACCENT: Style = {"fg": "cyan"}
NOTICE: Style = {"fg": "yellow", "bold": True}


class _Settings:
    quiet = False
    debug = False


settings = _Settings()
_bars: list[Any] = []


def prepare_streams() -> None:
    """Stand in for closed streams, and never fail on a character that the console lacks."""
    _replace_closed_streams()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if os.name == "nt":
        os.system("")  # this turns on colour codes in the classic console


def _replace_closed_streams() -> None:
    """After `>&-`, the next file to be opened would take standard output's place.

    Input and output get a descriptor that is open the wrong way, so that using them still fails.
    """
    for name, flag in (("stdin", os.O_WRONLY), ("stdout", os.O_RDONLY), ("stderr", os.O_WRONLY)):
        if getattr(sys, name) is None:
            stream = os.fdopen(os.open(os.devnull, flag), "r" if name == "stdin" else "w")
            setattr(sys, name, stream)


def is_terminal() -> bool:
    return sys.stdout.isatty()


def window_size() -> tuple[int, int]:
    """The terminal's columns and rows. In a pipe, 80 by 24, so that the output does not vary."""
    import shutil

    columns, rows = shutil.get_terminal_size() if is_terminal() else (80, 24)
    return columns, rows


def has_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def can_print(characters: str) -> bool:
    encoding = sys.stdout.encoding or "ascii"
    return characters.encode(encoding, "replace").decode(encoding) == characters


def _styled(stream: TextIO, text: str, style: Style) -> str:
    text = printable(text)
    return click.style(text, **style) if style and has_colour(stream) else text


def print_line(text: str = "", **style: Any) -> None:
    """One line of data."""
    sys.stdout.write(_styled(sys.stdout, text, style) + "\n")


def print_spans(spans: Sequence[StyledText]) -> None:
    """One line of data, from pieces of text that each have a style."""
    line = "".join(_styled(sys.stdout, text, style) for text, style in spans if text)
    sys.stdout.write(line.rstrip(" ") + "\n")


def print_json(report: Any) -> None:
    import json

    sys.stdout.write(redacted(json.dumps(report, indent=2, allow_nan=False)) + "\n")


def print_table(
    headings: Sequence[str], rows: Sequence[Sequence[str]], *, right: Sequence[str] = ()
) -> None:
    """Fitted to the window on a terminal; plain aligned lines in a pipe.

    The columns whose headings are in `right` are aligned to the right.
    """
    cells = [[printable(cell) for cell in row] for row in (headings, *rows)]
    if is_terminal():
        _print_fitted_table(cells[0], cells[1:], [heading in right for heading in headings])
        return
    widths = [max(map(width_of, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        aligned = (
            " " * (width - width_of(cell)) + cell if heading in right else padded(cell, width)
            for heading, cell, width in zip(headings, row, widths, strict=True)
        )
        sys.stdout.write("  ".join(aligned).rstrip() + "\n")


def _print_fitted_table(headings: list[str], rows: list[list[str]], right: list[bool]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading, to_right in zip(headings, right, strict=True):
        table.add_column(Text(heading), justify="right" if to_right else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    Console(color_system="auto" if has_colour(sys.stdout) else None).print(table)


def _tell(label: str, colour: str, lines: Sequence[str]) -> None:
    for bar in _bars:
        bar.clear()
    prefix = _styled(sys.stderr, label, {"fg": colour, "bold": True}) + " " if label else ""
    text = [printable(line) for line in lines]
    if sys.stderr.isatty():
        text = _wrapped(text, len(label) + bool(label))
    click.echo(prefix + "\n".join(text), err=True)


def _wrapped(lines: list[str], taken: int) -> list[str]:
    """Wrap between words, never inside a path or a flag. The first line starts at `taken`."""
    import shutil
    import textwrap

    wrapper = textwrap.TextWrapper(
        shutil.get_terminal_size().columns - 1, break_long_words=False, break_on_hyphens=False
    )
    wrapped = []
    for line in lines:
        wrapper.subsequent_indent = " " * (len(line) - len(line.lstrip()) + 2)
        wrapped.append(wrapper.fill(" " * taken + line)[taken:])
        taken = 0
    return wrapped


def note(*lines: str) -> None:
    """Print a summary on standard error, unless --quiet is given."""
    if not settings.quiet:
        sys.stdout.flush()
        _tell("", "", lines)


def warning(text: str) -> None:
    _tell("warning:", "yellow", [text])


def error(lines: Sequence[str]) -> None:
    _tell("error:", "red", lines)


@contextmanager
def progress(unit: str = "B", *, show: bool = True) -> Iterator["Progress | None"]:
    """A bar with rate and time left, where standard error is a terminal."""
    if settings.quiet or not show or not sys.stderr.isatty():
        yield None
        return
    from threading import Lock

    from tqdm import tqdm

    lock = Lock()
    in_bytes = unit == "B"
    with tqdm(
        unit=unit if in_bytes else f" {unit}", unit_scale=in_bytes, leave=False, dynamic_ncols=True
    ) as bar:

        def advance(amount: int, total: int | None) -> None:
            with lock:
                if total is not None:
                    bar.total = total
                    bar.refresh()
                bar.update(amount)

        _bars.append(bar)
        try:
            yield advance
        finally:
            _bars.pop()
