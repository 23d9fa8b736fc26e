"""Packed varints, which the C kernel reads in windows of 64 bytes and groups of 8."""

import random
from array import array

import pytest

from tests.support import example, field, ints, varint
from tfrtool import kernel
from tfrtool.kernel.types import RawColumn, Verdict


def packed(run):
    return example({"a": field(3, field(1, run))})


def read(*payloads):
    verdicts, columns, _ = kernel.parse(payloads, None, None)
    values = bytes(RawColumn._make(columns["a"]).ints) if columns else b""
    return list(verdicts), list(array("q", values))


def number_of_size(noise, size):
    if size == 10:
        return noise.choice([-1, -(2**63), -noise.randrange(1, 2**63)])
    least, most = (size > 1) << 7 * (size - 1), 2 ** (7 * size) - 1
    return noise.choice([least, most, noise.randint(least, most)])


@pytest.mark.parametrize(
    "sizes", [*([size] for size in range(1, 11)), [1, 2, 3, 4], [1, 5, 8], [2, 9], range(1, 11)]
)
def test_runs_of_each_length(sizes):
    noise = random.Random(0)
    numbers = [number_of_size(noise, noise.choice(sizes)) for _ in range(170)]
    encoded = [varint(number) for number in numbers]
    payloads = [packed(b"".join(encoded[:count])) for count in range(170)]
    expected = [number for count in range(170) for number in numbers[:count]]
    assert read(*payloads) == ([Verdict.EXAMPLE] * 170, expected)


def test_every_pattern_of_small_sizes_in_a_group():
    noise = random.Random(0)
    numbers = [number_of_size(noise, noise.choice([1, 1, 2, 3, 4])) for _ in range(30_000)]
    assert read(example({"a": ints(*numbers)})) == ([Verdict.EXAMPLE], numbers)


@pytest.mark.parametrize(
    ("encoded", "value"),
    [
        *((b"\x85" + b"\x80" * padding + b"\x00", 5) for padding in (0, 2, 3, 6, 7, 8)),
        (b"\xff" * 9 + b"\x01", -1),
        (b"\xff" * 8 + b"\x7f", 2**63 - 1),
        (b"\x80" * 9 + b"\x7f", -(2**63)),  # the bits past the 64th are dropped
        (b"\x80" * 9 + b"\x7e", 0),
    ],
)
@pytest.mark.parametrize("after", [0, 1, 90])
def test_long_and_overlong_varints_at_each_offset(encoded, value, after):
    payloads = [packed(b"\x01" * before + encoded + b"\x03" * after) for before in range(140)]
    expected = [n for before in range(140) for n in [1] * before + [value] + [3] * after]
    assert read(*payloads) == ([Verdict.EXAMPLE] * 140, expected)


@pytest.mark.parametrize(
    "rest",
    [
        *(b"\x80" * size for size in (1, 3, 9, 10, 64)),  # cut inside a varint
        *(b"\x80" * size + b"\x01" * after for size in (10, 11, 70) for after in (1, 90)),
    ],
    ids=range(11),
)
def test_a_bad_varint_at_any_offset_spoils_its_record_alone(rest):
    # A field follows the run, so that reading on would find an end for the varint.
    bad = [packed(b"\x01" * before + rest) + b"\x78\x05" for before in range(140)]
    good = example({"a": ints(7, 300)})
    verdicts = [Verdict.EXAMPLE, *[Verdict.MALFORMED] * 140, Verdict.EXAMPLE]
    assert read(good, *bad, good) == (verdicts, [7, 300, 7, 300])
