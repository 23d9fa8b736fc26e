"""Values and records in a few words, as `inspect`, `diff` and `parse --format table` show them."""

import io
import struct
from collections.abc import Container, Mapping
from itertools import islice
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from tfrtool import kernel
from tfrtool.conventions.contents import as_tensor, content_of
from tfrtool.example.arrays import BYTES, Array, dtype_name, shape_text
from tfrtool.example.decoding import feature_values
from tfrtool.example.ragged import Ragged, flat_values
from tfrtool.images.formats import image_format
from tfrtool.kernel.types import NOT_EXAMPLES, Feature, Kind
from tfrtool.text import counted, format_size, printable, shorten

# Words for each feature by name, or for each protobuf field by number, or for the whole payload.
RecordDescription: TypeAlias = dict[str, str]
StoredFeature: TypeAlias = Feature | list[Feature]  # a feature, or the steps of a feature list

T = TypeVar("T")

DIFF_VALUES = 6  # how many of a feature's numbers `diff` shows

_MOST_VALUES = 4
_MOST_FIELDS = 30
_WIDTH, _CELL_WIDTH = 48, 40
_LOWER_CASE_CONTENTS = ("text", "binary", "empty", "tensor", "gzip")


def with_feature_lists(features: Mapping[str, T], lists: Mapping[str, T]) -> dict[str, T]:
    """Join both by name. A feature list that shares a feature's name gets ` (list)`."""
    joined = dict(features)
    for name in sorted(lists):
        joined[f"{name} (list)" if name in joined else name] = lists[name]
    return joined


def describe_record(payload: bytes, unsigned: Container[str] = ()) -> RecordDescription:
    """The int64 features that are named in `unsigned` are shown as uint64."""
    verdict, features, lists = kernel.decode(payload)
    if verdict in NOT_EXAMPLES:
        if content_of(payload) == "text":
            return {"text": quoted(payload, 200)}
        if fields := _fields(payload, depth=2):
            return {f"field {number}": words for number, words in fields.items()}
        return {"bytes": describe_bytes(payload)}
    stored: dict[str, StoredFeature] = with_feature_lists(dict(sorted(features.items())), lists)
    words = {name: describe_feature(each, "inspect") for name, each in stored.items()}
    for name, each in features.items():
        if name in unsigned and (values := feature_values(each)) is not None:
            words[name] = describe_values(values.view("u8") if each[0] == Kind.INT64 else values)
    return words


def is_protobuf(payload: bytes) -> bool:
    """Whether it parses as a message of some type, with at least one field."""
    return bool(_fields(payload, depth=0))


def describe_feature(stored: StoredFeature, style: Literal["inspect", "diff"]) -> str:
    """The styles word only lists and empty features differently. Each is fixed by its --json."""
    if isinstance(stored, list):
        if style == "diff":
            return counted(len(stored), "step")
        steps = [describe_feature(step, style) for step in stored[:_MOST_VALUES]]
        return _bracketed(steps, len(stored))
    if (values := feature_values(stored)) is None:
        return "unset" if style == "inspect" else "no kind"
    if len(values) == 1 or style == "inspect":
        return describe_values(values)
    if not len(values):
        return f"empty {Kind(stored[0]).label}"
    most = 2 if stored[0] == Kind.BYTES else DIFF_VALUES
    rest = f", ... {len(values):,} in all" if len(values) > most else ""
    return f"[{', '.join(map(describe_value, values[:most]))}{rest}]"


def describe_values(values: Array) -> str:
    """One value by itself, or the first few in brackets."""
    shown = [describe_value(value) for value in values[:_MOST_VALUES]]
    return shown[0] if len(values) == 1 else _bracketed(shown, len(values))


def describe_value(value: Any) -> str:
    # NumPy prints a float32 in the shortest spelling that tells it from all others.
    return describe_bytes(value) if isinstance(value, bytes) else str(value)


def describe_cell(value: Any) -> str:
    """A value for a table: text without quotes, and a long array as its type and shape."""
    if isinstance(value, bytes) and content_of(value) == "text":
        return shorten(printable(_start_of_text(value, _CELL_WIDTH)), _CELL_WIDTH)
    if not isinstance(value, np.ndarray | Ragged):
        return describe_value(value)
    values = flat_values(value)
    shown = first_few([_array_item(item) for item in values[: _MOST_VALUES + 1]])
    if len(value.shape) == 1 and len(value) <= _MOST_VALUES and not shown.endswith("..."):
        return f"[{shown}]"
    if values.size >= 64 and values.dtype != BYTES:  # the range says more than the first values
        shown = f"{_array_item(values.min())} to {_array_item(values.max())}"
    return f"{dtype_name(value.dtype)}{shape_text(value.shape)} {shown}".strip()


def _array_item(item: Any) -> str:
    is_fraction = isinstance(item, np.floating) and not float(item).is_integer()
    return f"{item:.4g}" if is_fraction else describe_cell(item)


def first_few(texts: list[str]) -> str:
    """The start of a list, to fit a table's cell."""
    more = ", ..." if len(texts) > _MOST_VALUES else ""
    return shorten(", ".join(texts[:_MOST_VALUES]) + more, _CELL_WIDTH)


def quoted(value: bytes, width: int = _WIDTH) -> str:
    return f'"{shorten(_start_of_text(value, width), width)}"'


def _start_of_text(value: bytes, width: int) -> str:
    """Decode enough to overflow `width`. A character takes up to 4 bytes."""
    return value[: 4 * width + 4].decode(errors="backslashreplace")


def content_name(content: str) -> str:
    return content if content in _LOWER_CASE_CONTENTS else content.upper()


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
    except Exception:  # Pillow's plugins raise many types, and the size is optional
        return ""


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
        return _fixed_width_value(data, wire_type) if wire_type else str(data - (data >> 63 << 64))
    if not isinstance(data, bytes):
        return "<group>"
    # A message may pass for text, but then it usually starts with a control character.
    is_text = content_of(data) == "text" and data[0] >= ord(" ")
    if not is_text and (fields := _fields(data, depth - 1) if depth else {}):
        inner = ", ".join(f"{number}: {words}" for number, words in fields.items())
        return "{" + shorten(inner, 56) + "}"
    return describe_bytes(data) if is_text or not data else f"<{format_size(len(data))}>"


def _fixed_width_value(bits: int, wire_type: int) -> str:
    """A fixed-width field does not say whether it is a float, so guess from its magnitude."""
    code, size = ("<d", 8) if wire_type == 1 else ("<f", 4)
    (value,) = struct.unpack(code, bits.to_bytes(size, "little"))
    return f"{value:g}" if 1e-20 < abs(value) < 1e20 else str(bits)
