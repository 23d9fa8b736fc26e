"""Say what a file is when it is not a TFRecord file."""

import codecs
import re
from typing import NamedTuple

from tfrtool.kernel.types import HEADER_SIZE
from tfrtool.records.headers import starts_with_record

_UNPACK = "Unpack it first."
_DOWNLOAD = "A download probably saved an error or login page. Fetch the file again."
_CONVERT = "`tfrtool create` makes records from it."
_IMAGES = "`tfrtool create` makes records from a folder of images."

_STAND_INS = (
    (rb"version https://git-lfs", "a Git LFS pointer", "Run `git lfs pull` to fetch the data."),
    (rb"(\.\./)*(\.git)?/annex/objects/", "a git-annex pointer", "Run `git annex get` on it."),
    (rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|head)", "an HTML page", _DOWNLOAD),
)
_SIGNATURES = (
    *_STAND_INS,
    (rb"\s*<(\?xml|Error)", "an XML document", _DOWNLOAD),
    (rb"PK\x03\x04|PK\x05\x06", "a zip archive", _UNPACK),
    (rb"(?s).{257}ustar", "a tar archive", _UNPACK),
    (rb"7z\xbc\xaf|Rar!\x1a", "an archive", _UNPACK),
    (rb"\x1f\x8b\x08", "gzip data", "It was compressed twice. Run gunzip on it once."),
    (rb"BZh[1-9]", "bzip2 data", "Pipe it in: bzcat FILE | tfrtool inspect -"),
    (rb"\xfd7zXZ", "xz data", "Pipe it in: xzcat FILE | tfrtool inspect -"),
    (rb"\x28\xb5\x2f\xfd", "Zstandard data", "Pipe it in: zstdcat FILE | tfrtool inspect -"),
    (rb"\xff\xd8\xff", "a JPEG image", _IMAGES),
    (rb"\x89PNG", "a PNG image", _IMAGES),
    (rb"(?s)GIF8[79]a|RIFF....WEBP|II\*\0[^\0]|MM\0\*", "an image", _IMAGES),
    (rb"ARROW1|FEA1", "an Arrow file", "Check the path."),
    (rb"SQLite format 3", "an SQLite database", "Check the path."),
    (rb"PAR1", "a Parquet file", _CONVERT),
    (rb"\x93NUMPY", "a NumPy array", _CONVERT),
    (rb"\x89HDF", "an HDF5 file", "Check the path."),
    (rb"%PDF", "a PDF document", "Check the path."),
)


class FileType(NamedTuple):
    name: str
    hint: str  # what to do about it
    is_stand_in: bool = False  # text that a tool saved in place of the real file

    @property
    def is_text(self) -> bool:
        return self.is_stand_in or self == _TEXT


_TEXT = FileType("text", "`tfrtool create` makes records from CSV, JSON or a label list.")

_UNSNAP = "Unpack it first, as with python-snappy's {}."
_FRAMED_SNAPPY = FileType("framed Snappy data", _UNSNAP.format("stream_decompress"))
_HADOOP_SNAPPY = FileType("Hadoop's Snappy data", _UNSNAP.format("HadoopStreamDecompressor"))
_TENSORFLOW_SNAPPY = FileType(
    "TensorFlow's Snappy data",
    'Read it with tf.data.TFRecordDataset(FILE, "SNAPPY"), and write it again plain or as gzip.',
)
SNAPPY_NAMES = (_FRAMED_SNAPPY.name, _HADOOP_SNAPPY.name, _TENSORFLOW_SNAPPY.name)


def looks_like_text(head: bytes) -> bool:
    """Whether a file's first bytes are text, in UTF-16 or an encoding that extends ASCII."""
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        head = head.decode("utf-16", "ignore").encode()
    return bool(head) and not re.search(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]", head)


def identify(head: bytes) -> FileType | None:
    """What these first bytes are and what to do about it, where that can be told."""
    for signature, name, hint in _SIGNATURES:
        if re.match(signature, head):
            return FileType(name, hint, (signature, name, hint) in _STAND_INS)
    if found := _snappy_type(head):
        return found
    if len(head) >= 3 and looks_like_text(head[:1024]):
        return _TEXT
    return None


def _snappy_type(head: bytes) -> FileType | None:
    """Only the framed format has a signature. The others put one or two lengths before a block."""
    if head.startswith(b"\xff\x06\0\0sNaPpY"):
        return _FRAMED_SNAPPY
    for start, found in ((4, _TENSORFLOW_SNAPPY), (8, _HADOOP_SNAPPY)):
        if starts_with_record(_snappy_start(head[start : start + 100])):
            return found
    return None


def _snappy_start(block: bytes) -> bytes:
    """Unpack just enough of a Snappy block to hold a record's header. Other data gives junk."""
    at = next((index + 1 for index, byte in enumerate(block[:5]) if byte < 0x80), len(block))
    output = b""
    while at < len(block) and len(output) < HEADER_SIZE:
        upper, kind = divmod(block[at], 4)
        width = (max(0, upper - 59), 1, 2, 4)[kind]
        number = int.from_bytes(block[at + 1 : at + 1 + width], "little")
        at += 1 + width
        if kind == 0:  # literal bytes
            length = (number if width else upper) + 1
            output += block[at : at + length]
            at += length
            continue
        length, back = (
            (upper % 8 + 4, upper // 8 * 256 + number) if kind == 1 else (upper + 1, number)
        )
        if not 0 < back <= len(output):
            break
        output += (output[-back:] * length)[:length]
    return output
