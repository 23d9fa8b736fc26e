import random

import numpy as np

from tests.support import example, floats, ints, sequence_example, strings
from tfrtool.example.hashing import SeenHashes, hash_records

ALL_DIFFERENT = [
    example({}),
    *(example({"a": each}) for each in (b"", ints(), floats(), strings(), strings(b""), ints(0))),
    *(example({"a": each}) for each in (floats(0), strings(b"xy"), strings(b"x", b"y"))),
    example({"b": ints(0)}),
    example({"a": ints(0), "b": ints(1)}),
    example({"a": ints(1), "b": ints(0)}),
    *(
        sequence_example({}, {"a": steps})
        for steps in ([], [b""], [ints()], [ints(0)], [ints(0, 1)], [ints(0), ints(1)])
    ),
    sequence_example({}, {"a": [ints(0), strings(b"x")]}),
    sequence_example({}, {"a": [strings(b"x"), ints(0)]}),
    b"\xff",
    b"\xfe",
]


def test_records_that_say_different_things_hash_differently():
    assert len(np.unique(hash_records(ALL_DIFFERENT), axis=0)) == len(ALL_DIFFERENT)


def test_a_hash_does_not_depend_on_the_rest_of_the_batch():
    alone = [hash_records([payload])[0] for payload in ALL_DIFFERENT]
    assert np.array_equal(hash_records(ALL_DIFFERENT), alone)


def test_the_order_of_feature_lists_does_not_matter():
    lists = {"a": [ints(1)], "b": [floats(2)]}
    one, other = hash_records(
        [sequence_example({}, dict(o(lists.items()))) for o in (iter, reversed)]
    )
    assert one.tolist() == other.tolist()


def test_seen_hashes_agree_with_a_set():
    draw, seen, expected = random.Random(0).randrange, SeenHashes(), set()
    for _ in range(200):
        batch = [(draw(40), draw(40) << 56 * draw(2)) for _ in range(draw(1, 30))]
        new = [
            row for row, each in enumerate(batch) if not (each in expected or expected.add(each))
        ]
        assert seen.add(np.array(batch, np.uint64)).tolist() == new
