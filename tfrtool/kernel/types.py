"""The values that cross the kernel's boundary. The enums mirror those in the C headers."""

from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

HEADER_SIZE = 12
FOOTER_SIZE = 4
FRAME_OVERHEAD = HEADER_SIZE + FOOTER_SIZE

# Anything contiguous with the buffer protocol, which has no type before Python 3.12.
Buffer: TypeAlias = Any


class Stop(IntEnum):
    """Why a scan stopped."""

    INCOMPLETE = 0  # the data ends here, or inside the next frame
    BAD_LENGTH = 1
    BAD_PAYLOAD = 2
    TOO_LONG = 3


class Kind(IntEnum):
    """What a Feature holds. The numbers are its field numbers."""

    NONE = 0
    BYTES = 1
    FLOAT = 2
    INT64 = 3

    @property
    def label(self) -> str:
        return self.name.lower()


class Verdict(IntEnum):
    """What a payload turned out to be."""

    EXAMPLE = 0
    SEQUENCE = 1  # a SequenceExample
    BAD_LISTS = 2  # an Example whose field 2 is not feature lists
    FOREIGN = 3  # a protobuf message with no features, only fields that an Example lacks
    MALFORMED = 4  # not parseable as an Example


NOT_EXAMPLES = (Verdict.FOREIGN, Verdict.MALFORMED)  # no feature can be read from these


class CellForm(IntEnum):
    """What a cell of a table's text is. Each is one bit, so that a column's forms can be joined."""

    INTEGER = 1
    DECIMAL = 2
    STRING = 4
    OTHER = 8


class RawColumn(NamedTuple):
    """One feature of a batch. A cell is one Feature message, in a record or a feature list."""

    cell_count: int
    kind_mask: int  # bit k is set when some cell has kind k
    min_length: int
    max_length: int
    cells: Buffer  # int32 triples: row, kind, number of values
    steps: Buffer  # feature lists only; int32 pairs: row, number of cells
    ints: Buffer  # int64
    floats: Buffer  # little-endian float32
    text: Buffer  # the bytes values, end to end
    text_bounds: Buffer  # int64 offsets into `text`, one per value plus the end; or empty


class OutputColumn(NamedTuple):
    """One feature of the rows to encode."""

    name: bytes
    kind: Kind
    lengths: Buffer  # int64 count of values per row; negative where the row lacks the feature
    values: Buffer  # as in RawColumn: ints, floats or text
    text_bounds: Buffer = b""


# A kind with its values: a list of bytes, or a buffer of int64 or little-endian float32.
Feature: TypeAlias = tuple[int, Any]


class Axis(NamedTuple):
    """How a picture is resampled along its height or width."""

    start: float  # the stretch of the source that is resized, in pixels
    stop: float
    low: float  # the stretch that the filter may see; a pixel that is partly inside counts partly
    high: float
    scaled: int  # the length after resizing
    first: int  # the part of that which is wanted; what lies outside it is zeros
    length: int


# What `render_jpegs` needs for one picture: the file, the reduction at which to decode it, the
# channels, a View of its full size, and then the last four arguments of `resample`. It is a plain
# tuple because a batch makes one per picture.
JpegJob: TypeAlias = tuple[bytes, int, int, tuple[Any, ...], bool, Buffer, Buffer, Buffer]
