"""A block of a table as its text and the bounds of its cells, read a whole column at a time.

Only *ordinary* numbers are read here: those that JSON allows, other than `-0`. By the rule in
`cells.py`, each fits FLOAT, fits INTEGER unless it has a point or an exponent, and is not an id.
A column with anything else has no `number_forms`, and is left to that rule.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

_WINDOW = 16  # characters of a short number, without its sign
_SHORT_TEXT = 48  # bytes
_UNESCAPED = bytes({0, *range(32, 256)} - {*b'"\\'})  # 0 is padding
_FLOAT64_EXACT = 2**53

# Row n keeps the last n bytes of a window, or the first n of a short text.
_KEEP_LAST = np.tri(_WINDOW + 1, _WINDOW, -1, np.uint8)[:, ::-1] * np.uint8(255)
_KEEP_FIRST = np.tri(_SHORT_TEXT + 1, _SHORT_TEXT, -1, np.uint8) * np.uint8(255)
# The number of digits after the point, by the bit that marks the point. Other patterns give 0.
_DECIMALS = np.zeros(1 << _WINDOW, np.int8)
_DECIMALS[1 << np.arange(_WINDOW)] = np.arange(_WINDOW)
_POWERS = 10 ** np.arange(_WINDOW + 1)


class PaddedText:
    """UTF-8 text with margins, so that a window at any cell lies inside it."""

    start = _SHORT_TEXT

    def __init__(self, text: str) -> None:
        margin = b"\0" * self.start
        self.data = b"".join([margin, text.encode(errors="surrogatepass"), margin])
        self.bytes = np.frombuffer(self.data, np.uint8)

    def find_all(self, character: str) -> NDArray[Any]:
        return np.flatnonzero(self.bytes == ord(character))

    def windows(self, starts: NDArray[Any], size: int) -> NDArray[Any]:
        """A row of `size` bytes from each of `starts`."""
        every = np.ndarray((len(self.data) - size + 1,), f"S{size}", self.data, strides=(1,))
        return np.reshape(every[starts].view(np.uint8), (-1, size))

    def padded(self, starts: NDArray[Any], sizes: NDArray[Any]) -> NDArray[Any]:
        """Short texts as an array of NumPy's byte strings, which are padded with NULs."""
        size = int(sizes.max(initial=1))
        texts = self.windows(starts, size) & _KEEP_FIRST[:, :size].take(sizes, 0)
        return np.ravel(texts.view(f"S{size}"))


class NumberForms(NamedTuple):
    """How the ordinary numbers of a column are written."""

    has_integers: bool
    has_floats: bool
    has_exponents: bool = False


class _ShortNumbers:
    """Reads all the cells of a grid as short numbers with no exponent, which most numbers are.

    Each array has a value per cell, which means something only where `is_short` holds.
    """

    def __init__(self, text: PaddedText, starts: NDArray[Any], stops: NDArray[Any]) -> None:
        is_negative = text.bytes.take(starts) == ord("-")
        has_zero_first = text.bytes.take(starts + is_negative) == ord("0")
        sizes = np.minimum(stops - starts, _WINDOW + 2).astype(np.int8) - is_negative
        digits = text.windows(stops.ravel() - _WINDOW, _WINDOW)
        points = _bits(digits == ord(".")).reshape(sizes.shape)
        digits -= ord("0")
        digits &= _KEEP_LAST.take(sizes.ravel(), 0, mode="clip")
        is_digit = digits < 10
        others = ~_bits(is_digit).reshape(sizes.shape)
        self.decimals = _DECIMALS.take(others)
        has_point = self.decimals > 0
        whole_sizes = sizes - self.decimals - has_point
        self.is_short = (
            (sizes < _WINDOW + has_point)  # at most 15 digits, which float64 holds
            & ((others == 0) | (has_point & (others & points > 0)))
            & ((whole_sizes == 1) | ((whole_sizes > 1) & ~has_zero_first))
            & ~(is_negative & has_zero_first & (sizes == 1))
        )
        self.is_integer, self.is_float = self.is_short & ~has_point, self.is_short & has_point
        self.are_all_short: list[bool] = self.is_short.all(1).tolist()
        flags = (each.any(1).tolist() for each in (self.is_integer, self.is_float))
        self.forms = list(map(NumberForms, *flags))
        self._digits, self._is_digit = digits, is_digit
        self._signs = 1 - 2 * is_negative.view(np.int8)

    @cached_property
    def values(self) -> list[NDArray[Any]]:
        """An array per column: float64 if it has a float, and otherwise int64."""
        digits = _joined(self._digits * self._is_digit.view(np.uint8)).reshape(self._signs.shape)
        values = list(digits * self._signs)
        for index in (index for index, form in enumerate(self.forms) if form.has_floats):
            # The point was read as a digit 0, which made the part before it ten times too large.
            scales = _POWERS.take(self.decimals[index])
            excess = digits[index] // (10 * scales) * (9 * self.is_float[index]) * scales
            # Both sides are exact as floats, so the division rounds as float() does.
            values[index] = (digits[index] - excess) / (scales * self._signs[index])
        return values


class _OtherNumbers(NamedTuple):
    """The numbers of a column that are not short, with the forms of the whole column."""

    rows: NDArray[Any]
    values: list[Any]
    forms: NumberForms


class CellGrid:
    """`starts` and `stops` are offsets into `text`, with a row for each *column* of the table.

    With `has_doubled_quotes`, two quotes in a cell stand for one.
    """

    def __init__(
        self,
        text: PaddedText,
        starts: NDArray[Any],
        stops: NDArray[Any],
        has_doubled_quotes: bool = False,
    ) -> None:
        self.text, self.has_doubled_quotes = text, has_doubled_quotes
        self.starts, self.stops = np.ascontiguousarray(starts), np.ascontiguousarray(stops)
        self.sizes = self.stops - self.starts

    def columns(self) -> list["GridColumn"]:
        return [GridColumn(self, index) for index in range(len(self.starts))]

    @cached_property
    def short_numbers(self) -> _ShortNumbers:
        return _ShortNumbers(self.text, self.starts, self.stops)


def _bits(flags: NDArray[Any]) -> NDArray[Any]:
    """Each window's flags as one integer, whose lowest bit is that of the last byte."""
    return np.packbits(flags).view(">u2").astype(np.uint16)


def _joined(digits: NDArray[Any]) -> NDArray[Any]:
    """Each window's digits as a number. Neighbours are joined in place: twos, fours, eights."""
    for size in (1, 2, 4):
        pairs = digits.view(f"<u{2 * size}")
        pairs *= (10**size << 8 * size) + 1
        pairs >>= 8 * size
    halves = digits.view("<i8")
    return np.asarray(halves[:, 0] * 10**8 + halves[:, 1])


class GridColumn(Sequence[str]):
    """One column's cells. They become Python objects only when they are asked for as such."""

    def __init__(self, grid: CellGrid, index: int) -> None:
        self._grid, self._index = grid, index
        self.sizes = grid.sizes[index]

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, row: Any) -> Any:
        return self._strings[row]

    def __iter__(self) -> Iterator[str]:
        return iter(self._strings)

    @cached_property
    def _strings(self) -> list[str]:
        return b"\0".join(self.texts()).decode().split("\0")  # text never holds a NUL

    def any_starts_with(self, characters: bytes) -> bool:
        firsts = self._first_bytes()
        return any(character in firsts for character in characters)

    def are_short_strings(self) -> bool:
        """Whether each cell is short and in quotes, with nothing inside that JSON would escape."""
        text, stops = self._grid.text, self._grid.stops[self._index]
        ends = self._first_bytes() + text.bytes.take(stops - 1).tobytes()
        if ends != b'""' * len(self) or self.sizes.min() < 2 or self.sizes.max() > _SHORT_TEXT:
            return False
        inside = text.padded(self._grid.starts[self._index] + 1, self.sizes - 2).tobytes()
        return not inside.translate(None, _UNESCAPED)

    def texts(self, rows: NDArray[Any] | slice = slice(None), trim: int = 0) -> list[bytes]:
        """The cells of `rows`, without `trim` bytes at each end."""
        text, starts = self._grid.text, self._grid.starts[self._index, rows] + trim
        sizes = self.sizes[rows] - 2 * trim
        if sizes.max(initial=0) <= _SHORT_TEXT:
            texts: list[bytes] = text.padded(starts, sizes).tolist()
        else:
            bounds = zip(starts.tolist(), (starts + sizes).tolist(), strict=True)
            texts = [text.data[start:stop] for start, stop in bounds]
        if self._grid.has_doubled_quotes:
            return [each.replace(b'""', b'"') for each in texts]
        return texts

    @property
    def number_forms(self) -> NumberForms | None:
        """None unless each cell is an ordinary number or empty."""
        short = self._grid.short_numbers
        if short.are_all_short[self._index]:
            return short.forms[self._index]
        return self._other_numbers.forms if self._other_numbers else None

    def numbers(self) -> NDArray[Any]:
        """The filled cells of a column with `number_forms`: float64 if it has floats, or int64."""
        short = self._grid.short_numbers
        values = short.values[self._index]
        if short.are_all_short[self._index] or not (others := self._other_numbers):
            return values
        values = values.astype(np.float64 if others.forms.has_floats else np.int64)
        values[others.rows] = others.values
        return values.compress(self.sizes > 0)

    @cached_property
    def _other_numbers(self) -> _OtherNumbers | None:
        short, index = self._grid.short_numbers, self._index
        rows = np.flatnonzero((self.sizes > 0) & ~short.is_short[index])
        if self._first_bytes(rows).translate(None, b"-0123456789"):
            return None
        joined = b",".join(texts := self.texts(rows))
        if joined.translate(None, b"0123456789+-.eE,") or b"-0" in texts:
            return None
        try:
            numbers = orjson.loads(b"[%b]" % joined)
        except ValueError:
            return None
        types = set(map(type, numbers))
        forms = NumberForms(
            short.forms[index].has_integers or int in types,
            short.forms[index].has_floats or float in types,
            b"e" in joined or b"E" in joined,
        )
        # Among floats, a larger integer would be rounded. orjson makes a float of a very long one.
        limit = _FLOAT64_EXACT if forms.has_floats else 2**63
        if len(numbers) != len(rows) or max(map(abs, numbers), default=0) >= limit:
            return None
        return _OtherNumbers(rows, numbers, forms)

    def _first_bytes(self, rows: NDArray[Any] | slice = slice(None)) -> bytes:
        return self._grid.text.bytes.take(self._grid.starts[self._index, rows]).tobytes()
