import os
import sys
from array import array
from itertools import accumulate

import numpy as np
import pytest

import tfrtool
from tfrtool import kernel


def packed(*numbers):
    return array("q", numbers).tobytes()


@pytest.mark.parametrize("make", [list, lambda values: array("q", values)])
def test_swaps_run_in_order(make):
    items = make([10, 11, 12, 13, 14])
    kernel.swap_forward(items, 1, array("q", [4, 2, 4]))
    assert list(items) == [10, 14, 12, 11, 13]
    with pytest.raises(IndexError):
        kernel.swap_forward(items, 0, array("q", [5]))


@pytest.mark.parametrize("period", [1, 3, 7, 8, 9, 48])
@pytest.mark.parametrize("count", [0, 1, 7, 8, 9, 13, 20_003])
def test_scaling_rounds_as_numpy_does(period, count):
    noise = np.random.default_rng(0)
    values, out = noise.integers(0, 256, count, np.uint8), np.empty(count, np.float32)
    scales, offsets = noise.standard_normal((2, period), np.float32)
    kernel.scale(values, scales, offsets, out)
    assert np.array_equal(out, values * np.resize(scales, count) + np.resize(offsets, count))


@pytest.mark.parametrize("period", [768, 771])
@pytest.mark.parametrize("start", [4, 5, 6, 8])
def test_a_large_output_at_any_alignment_gets_its_values_and_no_more(period, start):
    noise, count = np.random.default_rng(0), 2**20 + 13  # large enough to go past the cache
    values, memory = noise.integers(0, 256, count, np.uint8), np.zeros(count + 16, np.float32)
    scales, offsets = noise.standard_normal((2, period), np.float32)
    kernel.scale(values, scales, offsets, memory[start : start + count])
    expected = values * np.resize(scales, count) + np.resize(offsets, count)
    assert memory.tobytes() == np.pad(expected, (start, 16 - start)).tobytes()


@pytest.mark.parametrize("sizes", [(0, 0, 2), (1, 2, 2), (1, 1, 1)])
def test_scaling_refuses_sizes_that_do_not_fit(sizes):
    with pytest.raises(ValueError, match="do not fit"):
        kernel.scale(b"ab", *(np.zeros(size, np.float32) for size in sizes))


def int64s(buffer):
    return array("q", bytes(buffer)).tolist()


def test_objects_are_told_apart_by_identity():
    first, second, many = [], [], [object() for _ in range(1000)]
    objects, numbers = kernel.distinct([first, second, first, *many, *many])
    assert list(map(id, objects)) == list(map(id, [first, second, *many]))
    assert int64s(numbers) == [0, 1, 0, *range(2, 1002), *range(2, 1002)]
    assert int64s(kernel.int64_range(3, 6)) == [3, 4, 5]


def test_picks_stay_within_the_buffer_and_the_queue():
    words = array("q", [11, 11, 11])
    assert int64s(kernel.picks(words, 2, 4, 7)) == [2 + 11 % 4, 3 + 11 % 4, 4 + 11 % 3]
    for front, size, end in [(2, 0, 7), (5, 4, 7), (-1, 4, 7)]:
        with pytest.raises(ValueError, match="too few"):
            kernel.picks(words, front, size, end)


@pytest.mark.parametrize("width", [0, 1, 2, 5])
def test_rows_are_gathered_from_several_columns(width):
    columns = [np.arange(n, n + 3 * width, dtype=np.int32).reshape(3, width) for n in (0, 100)]
    columns, out, which = tuple(columns), np.empty((3, width), np.int32), packed(1, 0, 1)
    assert kernel.gather(columns, which, packed(2, 1, 0), out)
    assert np.array_equal(out, [columns[1][2], columns[0][1], columns[1][0]])
    for row in (3, -1) if width else ():
        with pytest.raises(ValueError, match="do not fit"):
            kernel.gather(columns, which, packed(0, row, 0), out)


@pytest.mark.skipif(not hasattr(os, "pread"), reason="needs pread")
def test_ranges_are_read_whole_or_not_at_all(tmp_path):
    (tmp_path / "digits").write_bytes(b"0123456789")
    sizes = array("q", [2, 3]).tobytes()
    with open(tmp_path / "digits", "rb") as stream:
        assert kernel.read_ranges(stream.fileno(), packed(8, 1), sizes, out := bytearray(5))
        assert out == b"89123"
        assert not kernel.read_ranges(stream.fileno(), packed(1, 8), sizes, out)
        for wrong in (4, 6):
            assert not kernel.read_ranges(stream.fileno(), packed(8, 1), sizes, bytearray(wrong))


def test_a_feature_of_megabytes_is_scaled_across_its_records():
    pixels = np.random.default_rng(0).integers(0, 256, (5, 500_001), np.uint8)
    payloads = [tfrtool.encode_example({"p": row.tobytes(), "n": 1}) for row in pixels]
    rows, out = array("q", [0] * 5), np.empty(pixels.size, np.float32)
    scales, offsets = np.tile(np.float32([2, 3, 5]), 8), np.ones(24, np.float32)
    assert kernel.scale_feature(payloads, rows, b"p", scales, offsets, out)
    assert np.array_equal(out.reshape(-1, 3), pixels.reshape(-1, 3) * scales[:3] + 1)
    for other in (b"n", b"absent"):
        assert not kernel.scale_feature(payloads, rows, other, scales, offsets, out)


def test_objects_are_gathered_if_they_are_bytes():
    word = b"%d" % 1234
    columns = (np.array([b"a", word], object), np.array([b"c", "text"], object))
    out, references = np.empty(2, object), sys.getrefcount(word)
    assert kernel.gather(columns, packed(1, 0), packed(0, 1), out)
    assert out.tolist() == [b"c", b"1234"]
    assert sys.getrefcount(word) == references + 1
    assert not kernel.gather(columns, packed(0, 1), packed(0, 1), out)
    with pytest.raises(ValueError, match="do not fit"):
        kernel.gather(columns, packed(0, 0), packed(0, 2), out)


@pytest.mark.parametrize("kinds", [1, 64, 65, 1000])
def test_distinct_objects_are_numbered_in_order_of_arrival(kinds):
    objects = [object() for _ in range(kinds)]
    found, numbers = kernel.distinct(objects + objects[::-1])
    assert found == objects
    assert array("q", numbers).tolist() == [*range(kinds), *reversed(range(kinds))]


@pytest.mark.parametrize("count", [0, 3, 5000])
def test_strings_are_split_into_a_vector(count):
    noise = np.random.default_rng(0)
    pieces = [bytes(noise.integers(0, 3, noise.integers(10)).tolist()) for _ in range(count)]
    pieces[1::50] = [noise.bytes(5000) for _ in pieces[1::50]]
    bounds, out = packed(0, *accumulate(map(len, pieces))), np.empty(count, object)
    kernel.split_into(b"".join(pieces), bounds, out)
    assert out.tolist() == pieces
    for wrong in (packed(*[0] * (count + 2)), packed(0, *[1] * (count or 1))):
        with pytest.raises(ValueError, match=r"do not fit|outside"):
            kernel.split_into(b"", wrong, out)


def test_memory_in_use_is_never_handed_out_again():
    noise, live = np.random.default_rng(0), {}
    kernel.hold_spares(1)
    try:
        for mark in range(250):
            size = int(noise.choice([0, 100, 16 << 10, 20_000, 70_000, (2 << 20) + 1]))
            memory = np.frombuffer(kernel.allocate(size), np.uint8)
            assert len(memory) == size
            memory[:] = mark
            live[noise.integers(8)] = mark, memory
            assert all((each == own).all() for own, each in live.values())
    finally:
        kernel.hold_spares(-1)
