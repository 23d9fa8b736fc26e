import numpy as np
import pytest

from tfrtool.example.narrowing import FloatOverflow, first_rounded, narrowed


@pytest.mark.parametrize(
    ("large", "dtype"), [(1e39, "f4"), (-7e4, "f2"), (70_000, "f2"), (1e39j, "c8"), (1e39, "c8")]
)
def test_a_value_that_would_become_infinite_is_refused_with_its_index(large, dtype):
    with pytest.raises(FloatOverflow) as caught:
        narrowed(np.array([[1, 2], [large, large]]), np.dtype(dtype))
    assert caught.value.index == 2


def test_infinity_and_nan_are_kept():
    values = np.array([np.inf, -np.inf, np.nan])
    np.testing.assert_array_equal(narrowed(values), values)
    assert first_rounded(values) is None


def test_only_a_value_that_prints_differently_counts_as_rounded():
    values = np.array([0.1] * 20 + [0.123456789, 2**24 + 1])
    assert first_rounded(values[:20]) is None
    assert first_rounded(values) == 20
    assert first_rounded(values, values > 1) == 21
    assert first_rounded(np.append([0.1] * 5000, values)) == 5020


def test_of_all_decimals_near_a_float32_only_the_one_it_prints_as_is_not_rounded():
    powers = np.ldexp(np.float32(1), np.arange(-22, 30))
    spread = powers * np.random.default_rng(0).uniform(-2, 2, (6, len(powers))).astype(np.float32)
    for narrow in (*powers, *np.nextafter(powers, np.float32(0)), *spread.ravel()):
        for digits in range(5, 11):
            value = float(f"{narrow:.{digits}g}")
            is_kept = value in (float(np.float32(value)), float(str(np.float32(value))))
            assert (first_rounded(np.array([value])) is None) == is_kept, value
