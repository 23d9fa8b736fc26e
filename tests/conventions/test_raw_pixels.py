"""A size that fits several dtypes is settled by the values, or said to be in doubt."""

from pathlib import Path

import numpy as np
import pytest

import tfrtool
from tests.support import example, framed, ints, strings
from tfrtool.conventions.features import read_record
from tfrtool.conventions.pictures import find_images

pytestmark = [pytest.mark.usefixtures("workdir"), pytest.mark.filterwarnings("error")]

RANDOM = np.random.default_rng(0)
Y, X = np.mgrid[:24, :32]
NOISE = RANDOM.random(X.shape)
SCENE = 0.5 + 0.4 * np.sin(X / 9) * np.cos(Y / 7) + NOISE / 50
GREY = SCENE * 255
DISC = np.clip(10 - np.hypot(X - 16, Y - 12), 0, 1) * 255
ALPHAS = {
    "opaque": 255 + 0 * X,
    "cut-out": (DISC > 0) * 255,
    "soft": DISC,
    "fading": X * 8,
    "quarter": 64 + 0 * X,
    "half": 128 + 0 * X,
    "three quarters": 191 + 0 * X,
}
NUMBERS = {
    "fractions": NOISE.astype("f4"),
    "metres": (SCENE * 80).astype("f4"),
    "whole floats": GREY.round().astype("f4"),
    "gaps": np.where(DISC, SCENE - 0.5, np.nan).astype("f4"),
    "classes": (X // 8 - 1).astype("i4"),
    "counts": (NOISE * 100_000).astype("i4"),
    "scan": (SCENE * 3000 - 1000).astype("i2"),
    "signed noise": (NOISE * 2000 - 1000).astype("i2"),
    "wide signed": (SCENE * 60_000 - 30_000).astype("i2"),
    "millimetres": (SCENE * 4000).astype("u2"),
    "deep grey": (SCENE * 65535).astype("u2"),
    "halves": SCENE.astype("f2"),
    "signed halves": (SCENE * 4 - 2).astype("f2"),
}


def write(pixels, depth=False):
    sizes = {"height": ints(24), "width": ints(32), **({"depth": ints(1)} if depth else {})}
    payload = example({"image": strings(pixels.tobytes()), **sizes})
    Path("a").write_bytes(framed(payload, payload))
    return payload


def assert_read_back(pixels, depth=False):
    record = read_record(write(pixels, depth))
    tfrtool.export("a", "a.npz", schema="auto")
    for found in (np.load("a.npz")["image"][0], find_images([record])[0].pixels(record)):
        np.testing.assert_array_equal(found, pixels.reshape(24, 32, -1), strict=True)


@pytest.mark.parametrize("depth", [False, True])
@pytest.mark.parametrize("name", NUMBERS)
def test_wide_values_settle_their_dtype(name, depth):
    assert_read_back(NUMBERS[name], depth)


@pytest.mark.parametrize("colours", [1, 3])
@pytest.mark.parametrize("name", ALPHAS)
def test_pictures_with_alpha_stay_uint8(name, colours):
    planes = [GREY, GREY[::-1], 255 - GREY][:colours]
    assert_read_back(np.stack([*planes, ALPHAS[name]], axis=-1).astype("u1"))


def test_every_command_says_that_noise_is_in_doubt(run):
    write(np.random.default_rng(1).integers(0, 256, (24, 32, 4), "u1"))
    for arguments in (
        ("parse", "a", "--schema", "auto", "-o", "a.npz"),
        ("parse", "a", "--images", "pictures"),
        ("preview", "a", "-o", "a.png"),
        ("inspect", "a", "--write-schema", "schema.json"),
    ):
        assert "the dtype of 'image' is in doubt: took uint8" in run(*arguments).err
    assert "dtype in doubt" in run("inspect", "a").out
