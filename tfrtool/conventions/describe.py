"""One record in a few words: its features with long values shortened, or else what it is."""

import io
import struct
from itertools import islice
from typing import Any, TypeAlias

from tfrtool import kernel
from tfrtool.conventions.contents import as_tensor, content_of
from tfrtool.example.arrays import shape_text
from tfrtool.example.decoding import feature_values
from tfrtool.images.formats import image_format
from tfrtool.kernel.types import Feature, Verdict
from tfrtool.text import format_size, shorten

# Words for each feature by name, or for each protobuf field by number, or for the whole payload.
RecordDescription: TypeAlias = dict[str, str]

_MOST_VALUES = 4
_MOST_FIELDS = 30
_WIDTH = 48
_UNNAMED = ("text", "binary", "empty", "tensor", "gzip")


def content_name(content: str) -> str:
    return content if content in _UNNAMED else content.upper()


def describe_record(payload: bytes) -> RecordDescription:
    verdict, features, lists = kernel.decode(payload)
    if verdict in (Verdict.MALFORMED, Verdict.FOREIGN):
        if content_of(payload) == "text":
            return {"text": quoted(payload, 200)}
        if fields := _fields(payload, depth=2):
            return {f"field {number}": words for number, words in fields.items()}
        return {"bytes": describe_bytes(payload)}
    words = {name: _feature(features[name]) for name in sorted(features)}
    for name, steps in sorted(lists.items()):
        shown = [_feature(step) for step in steps[:_MOST_VALUES]]
        words[f"{name} (list)" if name in words else name] = _bracketed(shown, len(steps))
    return words


def quoted(value: bytes, width: int = _WIDTH) -> str:
    return '"' + shorten(value[: 4 * width + 4].decode(errors="backslashreplace"), width) + '"'


def describe_bytes(value: bytes) -> str:
    content = content_of(value)
    if content in ("text", "empty"):
        return quoted(value)
    if content == "binary" and len(value) <= 16:
        return f"<hex {value.hex()}>"
    name = content_name(content)
    if (tensor := as_tensor(value)) is not None:
        name += f" {tensor.dtype.name}{shape_text(tensor.shape)}"
    elif image_format(value):
        name += _picture_size(value)
    return f"<{name}, {format_size(len(value))}>"


def _picture_size(data: bytes) -> str:
    from PIL import Image

    try:
        with Image.open(io.BytesIO(data)) as image:
            return f" {image.width}x{image.height}"
    except Exception:  # Pillow's plugins raise many types, and the size is only a courtesy
        return ""


def _feature(feature: Feature) -> str:
    if (values := feature_values(feature)) is None:
        return "unset"
    shown = [
        describe_bytes(value) if isinstance(value, bytes) else str(value)
        for value in values[:_MOST_VALUES]
    ]
    return shown[0] if len(values) == 1 else _bracketed(shown, len(values))


def _bracketed(shown: list[str], count: int) -> str:
    while len(shown) > 1 and len(", ".join(shown)) > _WIDTH - 12:
        shown = shown[:-1]
    more = [f"+{count - len(shown):,} more"] if count > len(shown) else []
    return "[" + ", ".join(shown + more) + "]"


def _fields(payload: bytes, depth: int) -> dict[int, str]:
    """Words for each field of a protobuf message, by number. Empty if it is not a message."""
    from google.protobuf.empty_pb2 import Empty
    from google.protobuf.message import DecodeError
    from google.protobuf.unknown_fields import UnknownFieldSet

    try:
        unknown: Any = UnknownFieldSet(Empty.FromString(payload))
    except DecodeError:
        return {}
    fields: dict[int, list[Any]] = {}
    for each in unknown:
        fields.setdefault(each.field_number, []).append(each)
    words = {}
    for number, values in islice(fields.items(), _MOST_FIELDS):
        shown = [_field_value(each.data, each.wire_type, depth) for each in values[:_MOST_VALUES]]
        words[number] = shown[0] if len(values) == 1 else _bracketed(shown, len(values))
    return words


def _field_value(data: Any, wire_type: int, depth: int) -> str:
    if isinstance(data, int):
        return _fixed(data, wire_type) if wire_type else str(data - (data >> 63 << 64))
    if not isinstance(data, bytes):
        return "<group>"
    # A message may pass for text, but then it usually starts with a control character.
    is_text = content_of(data) == "text" and data[0] >= ord(" ")
    if not is_text and (fields := _fields(data, depth - 1) if depth else {}):
        inner = ", ".join(f"{number}: {words}" for number, words in fields.items())
        return "{" + shorten(inner, 56) + "}"
    return describe_bytes(data) if is_text or not data else f"<{format_size(len(data))}>"


def _fixed(bits: int, wire_type: int) -> str:
    """A fixed-width field does not say whether it is a float, so take the likelier reading."""
    code, size = ("<d", 8) if wire_type == 1 else ("<f", 4)
    (value,) = struct.unpack(code, bits.to_bytes(size, "little"))
    return f"{value:g}" if 1e-20 < abs(value) < 1e20 else str(bits)
