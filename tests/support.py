"""Builders that follow the format's definition, and small probes. None uses tfrtool's code."""

import os
import struct
import warnings
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def _crc_of_byte(crc):
    for _ in range(8):
        crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc


_CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def masked_crc(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def header(length):
    packed = struct.pack("<Q", length)
    return packed + struct.pack("<I", masked_crc(packed))


def framed(*payloads):
    """The bytes of a plain TFRecord file."""
    return b"".join(header(len(p)) + p + struct.pack("<I", masked_crc(p)) for p in payloads)


def flipped(data, index, mask=1):
    changed = bytearray(data)
    changed[index] ^= mask
    return bytes(changed)


def varint(value):
    value &= 2**64 - 1
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def field(number, *parts):
    """A length-delimited protobuf field."""
    body = b"".join(parts)
    return varint(number << 3 | 2) + varint(len(body)) + body


def ints(*values):
    """The body of a Feature with an Int64List. `floats` and `strings` are alike."""
    return field(3, field(1, *map(varint, values)) if values else b"")


def floats(*values):
    return field(2, field(1, struct.pack(f"<{len(values)}f", *values)) if values else b"")


def strings(*values):
    return field(1, *(field(1, value) for value in values))


def entry(name, feature):
    return field(1, field(1, name.encode()), field(2, feature))


def example(features):
    """An Example from a dict of `ints`, `floats`, `strings`, or b"" for an unset kind."""
    return field(1, *(entry(name, feature) for name, feature in features.items()))


def sequence_example(context, feature_lists):
    lists = (
        entry(name, b"".join(field(1, step) for step in steps))
        for name, steps in feature_lists.items()
    )
    return example(context) + field(2, *lists)


def corpus_folder():
    """Real files from other projects, which are not ours to ship. Skips the test without them."""
    if not (folder := os.environ.get("TFRTOOL_CORPUS")):
        pytest.skip("TFRTOOL_CORPUS is not set")
    return Path(folder).resolve()


def contents(folder):
    """The bytes of each file in a folder, by name."""
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def with_warnings(call, *arguments, **options):
    """The call's result, and the text of each warning that it gave."""
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        result = call(*arguments, **options)
    return result, [str(each.message) for each in caught]
