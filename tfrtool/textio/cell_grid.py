"""A block of a table as its text and the bounds of its cells, read a whole column at a time.

Only *ordinary* numbers are read here: those that JSON allows, other than `-0`. By the rule in
`cells.py`, each fits FLOAT, fits INTEGER unless it has a point or an exponent, and is not an id.
A column with anything else has no `numbers`, and is left to that rule.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfrtool import fast_json, kernel
from tfrtool.kernel.types import CellForm

_MIN_GRID_ROWS = 16
_SHORT_TEXT = 48  # bytes
_FLOAT64_EXACT = 2**53

# Row n keeps the first n bytes of a short text.
_KEEP_FIRST = np.tri(_SHORT_TEXT + 1, _SHORT_TEXT, -1, np.uint8) * np.uint8(255)


def is_worth_a_grid(lines: str) -> bool:
    """Whether there seem to be enough lines for reading them by column to be quicker."""
    return 0 < (lines.find("\n") + 1) * _MIN_GRID_ROWS <= len(lines)


class PaddedText:
    """UTF-8 text with NULs after it, so that any short text can be cut out at full width."""

    def __init__(self, text: str) -> None:
        self.data = text.encode(errors="surrogatepass") + bytes(_SHORT_TEXT)
        self.bytes = np.frombuffer(self.data, np.uint8)

    def find_all(self, character: str) -> NDArray[Any]:
        return np.flatnonzero(self.bytes == ord(character))

    def padded(self, starts: NDArray[Any], sizes: NDArray[Any]) -> NDArray[Any]:
        """Short texts as an array of NumPy's byte strings, which are padded with NULs."""
        size = int(sizes.max(initial=1))
        every = np.ndarray((len(self.data) - size + 1,), f"S{size}", self.data, strides=(1,))
        windows = every[starts].view(np.uint8).reshape(-1, size)
        return np.ravel((windows & _KEEP_FIRST[:, :size].take(sizes, 0)).view(f"S{size}"))


class Numbers(NamedTuple):
    """A column whose cells are all ordinary numbers or empty."""

    values: NDArray[Any]  # of the filled cells: float64 if there is a float, and otherwise int64
    has_integers: bool
    has_floats: bool
    has_exponents: bool = False


class CellGrid:
    """`starts` and `stops` are offsets into `text`, in rows and columns as the table is.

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
        self.starts = np.ascontiguousarray(starts, np.int64)
        self.stops = np.ascontiguousarray(stops, np.int64)
        forms, values = kernel.read_cells(text.data, self.starts, self.stops)
        self.forms = np.frombuffer(forms, np.uint8).reshape(starts.shape)
        self.values = np.frombuffer(values).reshape(starts.shape)

    def columns(self) -> list["GridColumn"]:
        forms = np.bitwise_or.reduce(self.forms).tolist()
        return [GridColumn(self, index, each) for index, each in enumerate(forms)]


class GridColumn(Sequence[str]):
    """One column's cells. They become Python objects only when they are asked for as such."""

    def __init__(self, grid: CellGrid, index: int, forms: int) -> None:
        self._grid, self._index = grid, index
        self._forms = forms  # a CellForm bit for each form that some cell has

    @cached_property
    def sizes(self) -> NDArray[Any]:
        return np.asarray(self._grid.stops[:, self._index] - self._grid.starts[:, self._index])

    def __len__(self) -> int:
        return len(self._grid.starts)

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

    def are_plain_strings(self) -> bool:
        """Whether each cell is in quotes, with nothing inside that JSON would escape."""
        return self._forms == CellForm.STRING

    def texts(self, rows: NDArray[Any] | slice = slice(None), trim: int = 0) -> list[bytes]:
        """The cells of `rows`, without `trim` bytes at each end."""
        text, starts = self._grid.text, self._grid.starts[rows, self._index] + trim
        sizes = self.sizes[rows] - 2 * trim
        if sizes.max(initial=0) <= _SHORT_TEXT:
            texts: list[bytes] = text.padded(starts, sizes).tolist()
        else:
            bounds = zip(starts.tolist(), (starts + sizes).tolist(), strict=True)
            texts = [text.data[start:stop] for start, stop in bounds]
        if self._grid.has_doubled_quotes:
            return [each.replace(b'""', b'"') for each in texts]
        return texts

    @cached_property
    def numbers(self) -> Numbers | None:
        """None unless each cell is an ordinary number or empty."""
        if self._forms & CellForm.STRING:
            return None
        values = self._grid.values[:, self._index]
        has_integers = bool(self._forms & CellForm.INTEGER)
        has_floats = bool(self._forms & CellForm.DECIMAL)
        short = Numbers(values.astype(float if has_floats else np.int64), has_integers, has_floats)
        return self._with_long_numbers(short) if self._forms & CellForm.OTHER else short

    def _with_long_numbers(self, short: Numbers) -> Numbers | None:
        """Complete `short` with the cells that the kernel left unread, and drop the empty ones."""
        is_filled = self.sizes > 0
        rows = np.flatnonzero(is_filled & (self._grid.forms[:, self._index] == CellForm.OTHER))
        if self._first_bytes(rows).translate(None, b"-0123456789"):
            return None
        joined = b",".join(texts := self.texts(rows))
        if joined.translate(None, b"0123456789+-.eE,") or b"-0" in texts:
            return None
        try:
            numbers = fast_json.loads(b"[%b]" % joined)
        except ValueError:
            return None
        types = set(map(type, numbers))
        has_floats = short.has_floats or float in types
        # Among floats, a larger integer would be rounded. orjson makes a float of a very long one.
        limit = _FLOAT64_EXACT if has_floats else 2**63
        if len(numbers) != len(rows) or max(map(abs, numbers), default=0) >= limit:
            return None
        values = short.values.astype(float if has_floats else np.int64)
        values[rows] = numbers
        has_integers = short.has_integers or int in types
        has_exponents = b"e" in joined or b"E" in joined
        return Numbers(values.compress(is_filled), has_integers, has_floats, has_exponents)

    def _first_bytes(self, rows: NDArray[Any] | slice = slice(None)) -> bytes:
        return self._grid.text.bytes.take(self._grid.starts[rows, self._index]).tobytes()
