"""The protobuf classes for proto/, and conversions to and from the kernel's values."""

import struct
from array import array
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError as DecodeError
from google.protobuf.message import EncodeError as EncodeError

from tfrtool.kernel.types import Feature, Kind

# A private pool keeps these classes from clashing with TensorFlow's.
_pool = descriptor_pool.DescriptorPool()
_descriptors = Path(__file__).with_suffix(".desc").read_bytes()
for _file in descriptor_pb2.FileDescriptorSet.FromString(_descriptors).file:
    _pool.Add(_file)


def _message_class(name: str) -> Any:
    return message_factory.GetMessageClass(_pool.FindMessageTypeByName(f"tfrtool.{name}"))


Example = _message_class("Example")
SequenceExample = _message_class("SequenceExample")
Tensor = _message_class("Tensor")


def read_feature(message: Any) -> Feature:
    match message.WhichOneof("kind"):
        case "int64_list":
            return Kind.INT64, array("q", message.int64_list.value[:]).tobytes()
        case "float_list":
            floats = message.float_list.value[:]
            return Kind.FLOAT, struct.pack(f"<{len(floats)}f", *floats)
        case "bytes_list":
            return Kind.BYTES, message.bytes_list.value[:]
    return Kind.NONE, []


def _write_feature(message: Any, feature: Feature) -> None:
    kind, values = feature
    if kind == Kind.NONE:
        message.SetInParent()
        return
    if kind == Kind.BYTES:
        target = message.bytes_list
    elif kind == Kind.INT64:
        target, values = message.int64_list, array("q", bytes(values))
    else:
        packed = bytes(values)
        target, values = message.float_list, struct.unpack(f"<{len(packed) // 4}f", packed)
    target.SetInParent()
    target.value.extend(values)


def serialize(
    features: Mapping[str, Feature], feature_lists: Mapping[str, Sequence[Feature]] | None = None
) -> bytes:
    """Encode an Example, or a SequenceExample when there are lists. Keys keep their order."""
    message = SequenceExample()  # without lists, its bytes are those of an Example
    message.context.SetInParent()
    for name, feature in features.items():
        _write_feature(message.context.feature.add(key=name).value, feature)
    if feature_lists is not None:
        message.feature_lists.SetInParent()
        for name, steps in feature_lists.items():
            target = message.feature_lists.feature_list.add(key=name).value
            target.SetInParent()
            for step in steps:
                _write_feature(target.feature.add(), step)
    payload: bytes = message.SerializeToString()
    return payload
