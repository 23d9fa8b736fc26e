"""Tables, whose small entries the C kernel checks on a short path and decodes 32 rows at a time."""

import random
from array import array

import pytest

from tests.kernel.test_parse import parsed
from tests.support import entry, example, field, floats, ints, strings
from tfrtool import kernel
from tfrtool.kernel import twin
from tfrtool.kernel.types import RawColumn, Verdict


def assert_like_the_twin(payloads, wanted=None):
    assert parsed(kernel, payloads, wanted) == parsed(twin, payloads, wanted)


def int_columns(payloads):
    verdicts, columns, _ = kernel.parse(payloads, None, None)
    values = {name: RawColumn._make(raw).ints for name, raw in columns.items()}
    return list(verdicts), {name: list(array("q", bytes(each))) for name, each in values.items()}


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("size", [1, 2, 4, 7, 8, 9, 15, 16, 17, 24, 25, 117, 118, 119, 120, 128])
def test_keys_that_differ_in_one_byte_or_in_size_are_told_apart(size, shuffled):
    keys = ["k" * place + "x" + "k" * (size - place - 1) for place in range(size)]
    keys += ["k" * (size - 1), "k" * size, "k" * size + "\0", "k" * (size + 8)]
    noise, payloads = random.Random(0), []
    for row in range(4):
        pairs = [(key, ints(100 * number + row)) for number, key in enumerate(keys)]
        if shuffled:
            noise.shuffle(pairs)
        payloads.append(example(dict(pairs)))
    expected = {key: [100 * number + row for row in range(4)] for number, key in enumerate(keys)}
    assert int_columns(payloads) == ([Verdict.EXAMPLE] * 4, expected)


@pytest.mark.parametrize("rows", [1, 2, 32, 33, 34, 65, 66, 200])
def test_integers_of_each_size_keep_their_order(rows):
    edges = [0, -1, -(2**63), *(2**bits - less for bits in range(7, 63, 7) for less in (0, 1))]
    numbers = random.Random(0).choices(edges, k=rows)
    payloads = [example({"number": ints(number)}) for number in numbers]
    assert int_columns(payloads) == ([Verdict.EXAMPLE] * rows, {"number": numbers})


@pytest.mark.parametrize("bad_row", [1, 32, 33, 34, 69])
def test_a_record_that_turns_out_malformed_takes_back_its_values(bad_row):
    payloads = [example({"first": ints(row), "second": ints(-row)}) for row in range(70)]
    payloads[bad_row] += b"\xff"
    verdicts, columns = int_columns(payloads)
    kept = [row for row in range(70) if row != bad_row]
    assert verdicts[bad_row] == Verdict.MALFORMED
    assert columns == {"first": kept, "second": [-row for row in kept]}


VALUES = {
    "ints": [ints(5), ints(2**40), ints(-1), ints(1, 300), ints(*range(10)), ints(*range(11))],
    "floats": [floats(0.5), floats(1, 2), floats(*range(28)), floats(*range(29))],
    "strings": [strings(b""), strings(b"\x80"), strings(bytes(112)), strings(b"a", b"b")],
}
ODD = [
    b"",
    ints(),
    *(field(kind, field(1, b"")) for kind in (0, 2, 3, 4)),
    field(2, field(1, b"abcde")),
    field(3, field(1, b"\x01\x80")),
    field(3, field(1, b"\x80" * 10 + b"\x01")),
    field(3, b"\x08\x01"),
]


@pytest.mark.parametrize("wanted", [None, [b"floats"]])
@pytest.mark.parametrize("seed", range(5))
def test_missing_repeated_and_odd_entries_amid_usual_ones(seed, wanted):
    noise = random.Random(seed)
    anything = [*ODD, *(value for values in VALUES.values() for value in values)]

    def some_entry(key):
        return entry(key, noise.choice(VALUES[key] if noise.random() < 0.9 else anything))

    rows = [noise.choices(list(VALUES), k=noise.randrange(5)) for _ in range(400)]
    assert_like_the_twin([field(1, *map(some_entry, keys)) for keys in rows], wanted)


@pytest.mark.parametrize("key", ["", "ab", "image/width", "image/object/class/label"])
@pytest.mark.parametrize("value", [ints(300), floats(1), strings(b"text")], ids=range(3))
def test_each_flipped_bit_and_each_cut_of_a_usual_entry(key, value):
    usual = entry(key, value)
    damaged = [usual[:size] for size in range(len(usual))]
    for bit in range(8 * len(usual)):
        damaged.append((int.from_bytes(usual) ^ 1 << bit).to_bytes(len(usual)))
    assert_like_the_twin([field(1, each) for bad in damaged for each in (usual, usual, bad)])
