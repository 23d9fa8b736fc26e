"""Write the fuzzer's first inputs to a folder: python -m fuzz.seeds FOLDER."""

import struct
import sys
from pathlib import Path

from tests.pictures import encoded, landscape
from tests.support import (
    entry,
    example,
    field,
    floats,
    framed,
    header,
    ints,
    sequence_example,
    strings,
    varint,
)

# An input's first byte, as in kernel_fuzzer.c.
FRAMES, PARSE_ALL, PARSE_ONE, ENCODE, CELLS, RESAMPLE, JPEG, GATHER = range(8)

PAYLOADS = [
    b"",
    example({"a": ints(1, -1, 2**40), "b": floats(0.5, float("nan")), "c": strings(b"x", b"")}),
    example({"a": b"", "\u732b": ints(), "\U0001f431": floats()}),
    example({f"f{n}": ints(n) for n in range(70)}),  # enough to grow the table
    example({"a": field(3, b"\x08" + varint(7)), "b": field(2, b"\x0d" + bytes(4))}),  # unpacked
    example({"a": ints(1) + floats(2) + floats(3)}),
    example({"a": ints(1)}) + example({"a": strings(b"again")}),
    field(1, field(1, field(2, ints(1)), field(1, b"a"))),  # the value before the key
    field(1, entry("a", ints(1))) + b"\x1b\x08\x01\x1c\x21" + bytes(8),  # a group, a fixed64
    sequence_example({"a": ints(1)}, {"a": [floats(1, 2), b"", strings(b"s")], "b": []}),
    *(example({"a": ints(*(2 ** (n % bits) for n in range(70)))}) for bits in (28, 56, 63)),
    b"\x1b" * 120 + b"\x1c" * 120,
]


def pieces(*parts):
    return b"".join(struct.pack("<H", len(part)) + part for part in parts)


def int64s(*values):
    return struct.pack(f"<{len(values)}q", *values)


def seeds():
    yield FRAMES, framed(b"", b"one", bytes(300))
    yield FRAMES, b"junk" + framed(framed(b"inner")) + header(2**64 - 1) + header(40)
    for target in (PARSE_ALL, PARSE_ONE):
        yield target, pieces(*PAYLOADS)
        for payload in PAYLOADS:
            yield target, pieces(payload, payload)
        for value in (ints(300), ints(-1), ints(1, 2), floats(1), strings(b"x")):
            row = example({"a": value, "image/object/class/label": value})
            yield target, pieces(*[row] * 35)  # more than a column leaves pending
    text = b"\x01" + pieces(int64s(2, -1, 0), b"abc", int64s(0, 1, 3))
    reals = b"\x02" + pieces(int64s(1, 1, 0), struct.pack("<2f", 1, 2), b"")
    whole = b"\x03" + pieces(int64s(0, 2, 1), int64s(-1, 300, 2**62), b"")
    for columns in (text, reals, whole, text + reals + whole):
        yield ENCODE, columns
    yield CELLS, b'{-12, 0.25}\n{999999999999999, -0.0}\n{"a,b", 1e5}\n'
    for flags in (0, 7, 13):
        axes = [0, 40, 0, 40, 2, 0, 4], [2, 70, 1, 79, 6, 254, 40]
        yield RESAMPLE, bytes([2, 19, flags, *axes[0], *axes[1]]) + bytes(range(200)) * 3
    for size in (4, 8, 200):
        columns = bytes(range(size)) * 3, bytes(size)
        yield GATHER, bytes([size]) + pieces(int64s(0, 1, 0), int64s(2, 0, 1), *columns)
    picture = landscape((64, 64)).resize((131, 19))
    for reduction in range(4):
        yield JPEG, bytes([reduction + 4, *bytes(10)]) + encoded(picture.convert("L"), "JPEG")
        for subsampling in range(3):
            options = {"optimize": reduction % 2, "restart_marker_blocks": reduction // 2 * 3}
            data = encoded(picture, "JPEG", subsampling=subsampling, **options)
            yield JPEG, bytes([reduction, subsampling, *bytes(9)]) + data
            yield JPEG, bytes([reduction + 56, 9, 3, 40, 254, 1, 2, 0, 70, 0, 0]) + data


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for number, (target, data) in enumerate(seeds()):
        (folder / f"seed-{number}").write_bytes(bytes([target]) + data)
