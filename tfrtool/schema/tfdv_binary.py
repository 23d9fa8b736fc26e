"""Reading a TFDV schema in protobuf's binary form, as the same Message that its text gives."""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from tfrtool.textio.textproto import MAX_DEPTH, Message

# The fields of tensorflow_metadata's schema.proto, by number: a name, and a scalar or a message.
# A message that is only ever reported as not applied has the type "unread".
FIELDS: dict[str, dict[int, tuple[str, str]]] = {
    "Schema": {
        1: ("feature", "Feature"),
        4: ("string_domain", "StringDomain"),
        5: ("default_environment", "string"),
        6: ("sparse_feature", "unread"),
        8: ("annotation", "unread"),
        9: ("float_domain", "FloatDomain"),
        10: ("int_domain", "IntDomain"),
        11: ("dataset_constraints", "unread"),
        12: ("weighted_feature", "unread"),
        13: ("tensor_representation_group", "unread"),
        14: ("represent_variable_length_as_ragged", "int"),
    },
    "Feature": {
        1: ("name", "string"),
        2: ("deprecated", "int"),
        5: ("value_count", "ValueCount"),
        6: ("type", "FeatureType"),
        7: ("domain", "string"),
        9: ("int_domain", "IntDomain"),
        10: ("float_domain", "FloatDomain"),
        11: ("string_domain", "StringDomain"),
        13: ("bool_domain", "unread"),
        14: ("presence", "FeaturePresence"),
        15: ("distribution_constraints", "DistributionConstraints"),
        16: ("annotation", "unread"),
        17: ("group_presence", "unread"),
        18: ("skew_comparator", "unread"),
        19: ("not_in_environment", "string"),
        20: ("in_environment", "string"),
        21: ("drift_comparator", "unread"),
        22: ("lifecycle_stage", "LifecycleStage"),
        23: ("shape", "FixedShape"),
        24: ("natural_language_domain", "unread"),
        25: ("image_domain", "unread"),
        26: ("mid_domain", "unread"),
        27: ("url_domain", "unread"),
        28: ("time_domain", "unread"),
        29: ("struct_domain", "StructDomain"),
        30: ("time_of_day_domain", "unread"),
        31: ("unique_constraints", "unread"),
        32: ("value_counts", "unread"),
        34: ("validation_derived_source", "unread"),
        35: ("sequence_metadata", "unread"),
        36: ("audio_domain", "unread"),
        37: ("video_domain", "unread"),
        38: ("content_chunk_domain", "unread"),
    },
    "FeaturePresence": {1: ("min_fraction", "double"), 2: ("min_count", "int")},
    "ValueCount": {1: ("min", "int"), 2: ("max", "int")},
    "FixedShape": {2: ("dim", "Dim")},
    "Dim": {1: ("size", "int"), 2: ("name", "string")},
    "IntDomain": {
        1: ("name", "string"),
        3: ("min", "int"),
        4: ("max", "int"),
        5: ("is_categorical", "int"),
    },
    "FloatDomain": {
        1: ("name", "string"),
        3: ("min", "float"),
        4: ("max", "float"),
        5: ("disallow_nan", "int"),
        6: ("disallow_inf", "int"),
        7: ("is_embedding", "int"),
        8: ("is_categorical", "int"),
        9: ("embedding_dim", "int"),
        10: ("embedding_type", "string"),
    },
    "StringDomain": {1: ("name", "string"), 2: ("value", "string"), 3: ("is_categorical", "int")},
    "StructDomain": {1: ("feature", "Feature"), 2: ("sparse_feature", "unread")},
    "DistributionConstraints": {1: ("min_domain_mass", "double")},
}
ENUMS = {
    "FeatureType": {0: "TYPE_UNKNOWN", 1: "BYTES", 2: "INT", 3: "FLOAT", 4: "STRUCT"},
    "LifecycleStage": {1: "PLANNED", 2: "ALPHA", 5: "DEPRECATED", 6: "DEBUG_ONLY", 7: "DISABLED"},
}

_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
# Each scalar's wire type, and how to read it. A float gets the short spelling that the text has.
_SCALARS: dict[str, tuple[int, Callable[[Any], Any]]] = {
    "int": (_VARINT, lambda bits: bits - (bits >> 63 << 64)),
    "double": (_FIXED64, lambda bits: struct.unpack("<d", struct.pack("<Q", bits))[0]),
    "float": (_FIXED32, lambda bits: float(str(np.uint32(bits).view(np.float32)))),
    "string": (_DELIMITED, lambda data: data.decode(errors="replace")),
    "unread": (_DELIMITED, lambda _: {}),
}


def parse_binary_tfdv(data: bytes) -> Message | None:
    """Return None if this is no such schema. Other messages, such as statistics, may parse too."""
    try:
        schema = _message(data, "Schema", 0)
    except DecodeError:
        return None
    features = schema.get("feature", ())
    return schema if any({"name", "type"} <= each.keys() for each in features) else None


def _message(data: bytes, type_name: str, depth: int) -> Message:
    if depth > MAX_DEPTH:
        raise DecodeError("nested too deeply")
    message: Message = {}
    stored: Any = UnknownFieldSet(Empty.FromString(data))
    for each in stored:
        if each.field_number in FIELDS[type_name]:
            name, kind = FIELDS[type_name][each.field_number]
            message.setdefault(name, []).append(_value(each, kind, depth))
        else:  # a newer rule, which is then reported as not applied
            message[f"field {each.field_number}"] = [{}]
    return message


def _value(stored: Any, kind: str, depth: int) -> Any:
    if kind in FIELDS and stored.wire_type == _DELIMITED:
        return _message(stored.data, kind, depth + 1)
    if kind in ENUMS and stored.wire_type == _VARINT:
        return ENUMS[kind].get(stored.data, stored.data)
    if kind in _SCALARS and stored.wire_type == _SCALARS[kind][0]:
        return _SCALARS[kind][1](stored.data)
    raise DecodeError("a field has another type")
