from array import array

import numpy as np
import pytest

from tfrtool import kernel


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
