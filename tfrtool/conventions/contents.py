"""Telling what a bytes value holds: a kind of file, a tensor, text or something else."""

import codecs
import re

from tfrtool.decoders.tensor import parse_tensor
from tfrtool.errors import ParseError
from tfrtool.example.arrays import Array
from tfrtool.images.formats import image_format

_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_FILE_TYPE = re.compile(
    rb"(?P<wav>RIFF....WAVE)|(?P<flac>fLaC[\0\x80])|(?P<ogg>OggS\0)|(?P<mp3>ID3[\2-\4])"
    rb"|(?P<mp4>\0\0..ftyp)|(?P<npy>\x93NUMPY)|(?P<gzip>\x1f\x8b\x08)|(?P<zip>PK\3\4)",
    re.DOTALL,
)
# A dtype, then an empty shape and the values, or a shape's first dimension (which may be 0).
_TENSOR = re.compile(rb"\x08[\x01-\x17]\x12(\0[\x22-\x8a]|.\x12(\0|[\1-\7]\x08))", re.DOTALL)


def content_of(value: bytes) -> str:
    """A file format such as `jpeg` or `wav`, or `tensor`, `text`, `binary` or `empty`."""
    if name := image_format(value):
        return name
    if match := _FILE_TYPE.match(value):
        return str(match.lastgroup)
    if starts_like_tensor(value):
        return "tensor"
    start = value[:1024]
    try:
        codecs.utf_8_decode(start, "strict", len(value) <= 1024)
    except UnicodeDecodeError:
        return "binary"
    return "binary" if _CONTROL.search(start) else "text" if value else "empty"


def starts_like_tensor(value: bytes) -> bool:
    return bool(_TENSOR.match(value))


def as_tensor(value: bytes) -> Array | None:
    """The array, if `tf.io.serialize_tensor` wrote these bytes."""
    try:
        return parse_tensor(value) if starts_like_tensor(value) else None
    except ParseError:
        return None
