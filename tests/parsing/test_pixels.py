"""Raw pixels go from their records straight into floats, in memory that is used again."""

import numpy as np
import pytest

import tfrtool
from tfrtool import TFRecordDataset, kernel

SHAPE = [31, 25, 3]
FIELD = {"decode": "raw", "dtype": "uint8", "shape": SHAPE, "scale": [0.5, 1 / 255, 3], "offset": 1}
SCHEMA = {"features": {"pixels": FIELD, "n": "int64"}}
PIXELS = np.random.default_rng(0).integers(0, 256, (60, *SHAPE), np.uint8)
FLOATS = PIXELS * np.float32(FIELD["scale"]) + np.float32(1)


def batches(odd_row=None):
    rows = [{"pixels": each.tobytes(), "n": n} for n, each in enumerate(PIXELS)]
    rows[6] = odd_row or rows[6]
    tfrtool.write_records("t", map(tfrtool.encode_example, rows))
    return TFRecordDataset("t").batch(4).parse(SCHEMA, None)


def test_pixels_are_scaled_where_they_lie(workdir, monkeypatch):
    monkeypatch.delattr(kernel, "scale")
    found = list(batches())
    assert list(found[0]) == ["pixels", "n"]
    assert np.array_equal(np.concatenate([batch["pixels"] for batch in found]), FLOATS)


@pytest.mark.parametrize(
    ("pixels", "message"),
    [
        ({"pixels": b"abc"}, "has 3 bytes"),
        ({"pixels": [PIXELS[0].tobytes()] * 2}, "has 2 values"),
        ({"pixels": 1}, "stored as int64"),
        ({}, "missing"),
    ],
)
def test_a_record_that_does_not_fit_is_named(workdir, pixels, message):
    with pytest.raises(tfrtool.ParseError, match=message) as caught:
        list(batches({**pixels, "n": 6}))
    assert (caught.value.path, caught.value.record) == ("t", 6)


@pytest.mark.parametrize("keep", [lambda x: x, lambda x: x[1:, 2], memoryview])
def test_memory_is_used_again_only_once_nothing_sees_it(workdir, keep):
    kept, addresses = {}, set()
    for number, batch in enumerate(batches()):
        addresses.add(batch["pixels"].ctypes.data)
        if number % 5 == 0:
            kept[number] = keep(batch["pixels"])
    assert len(addresses) <= len(kept) + 2 or kernel.NAME == "python"  # which leaves it to malloc
    for number, view in kept.items():
        assert np.array_equal(view, keep(FLOATS[4 * number : 4 * number + 4]))
