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


@pytest.mark.parametrize("channels", [1, 2, 3, 5])
@pytest.mark.parametrize("pixels", [0, 1, 13, 7000])
def test_each_channel_has_its_own_table(channels, pixels):
    values = np.random.default_rng(0).integers(0, 256, (pixels, channels), np.uint8)
    out = np.empty(values.size, np.int32)
    kernel.look_up(values.ravel(), np.arange(256 * channels, dtype=np.int32), out)
    assert np.array_equal(out, (values + 256 * np.arange(channels)).ravel())


@pytest.mark.parametrize(("table_size", "out_size"), [(0, 8), (1020, 8), (1024, 4)])
def test_look_up_refuses_sizes_that_do_not_fit(table_size, out_size):
    with pytest.raises(ValueError, match="do not fit"):
        kernel.look_up(b"ab", bytes(table_size), bytearray(out_size))
