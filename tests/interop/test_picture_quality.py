"""The manual's PSNR figures, on scikit-image's photographs, against a full decode by Pillow."""

import numpy as np
import pytest
import skimage.data
from PIL import Image

import tfrtool
from tests.pictures import decibels, encoded, opened
from tfrtool.images.prepare import prepare
from tfrtool.images.recipe import Recipe

SHARP = ("astronaut", "coffee", "chelsea", "rocket", "camera", "grass", "gravel")


@pytest.fixture(scope="module", params=SHARP)
def photo(request):
    image = Image.fromarray(getattr(skimage.data, request.param)()).convert("RGB")
    image = image.crop((0, 0, image.width // 8 * 8 - 7, 209))  # its last blocks are nearly empty
    return encoded(image, "JPEG", quality=92)


def shrunk(photo, shrinkage):
    return tuple(int(side / shrinkage) for side in opened(photo).size)


def parsed(photo, **field):
    records = tfrtool.Dataset.from_tensor_slices([tfrtool.encode_example({"image": photo})])
    (row,) = records.parse({"features": {"image": {"decode": "image", **field}}})
    return row["image"]


# Each scale of decoding is at its worst just where it starts to be used.
@pytest.mark.parametrize("shrinkage", [0.6, 2, 4, 4.4, 8, 10, 16, 20])
def test_transforms_stay_above_40_decibels(photo, shrinkage):
    size = shrunk(photo, shrinkage)
    pixels = parsed(photo, transform=[{"resize": [size[1], size[0]]}])
    assert decibels(pixels, opened(photo).resize(size, Image.Resampling.BILINEAR)) > 40


@pytest.mark.parametrize("shrinkage", [0.6, 2, 4, 8, 13.2, 23.2])
def test_create_stays_above_45_decibels(photo, shrinkage):
    size = shrunk(photo, shrinkage)
    pixels = np.frombuffer(prepare(photo, Recipe(size)).data, np.uint8).reshape(*size[::-1], 3)
    assert decibels(pixels, opened(photo).resize(size)) > 45


@pytest.mark.parametrize("shrinkage", [0.6, 2, 4, 8])
def test_a_shape_stays_above_29_decibels(photo, shrinkage):
    size = shrunk(photo, shrinkage)
    pixels = parsed(photo, shape=[size[1], size[0], 3])
    assert np.array_equal(pixels, tfrtool.decode_image(photo, size=size[::-1]))
    assert decibels(pixels, opened(photo).resize(size, Image.Resampling.BILINEAR)) > 29
