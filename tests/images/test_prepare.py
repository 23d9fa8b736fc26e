import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from tests.pictures import BLUE, GREEN, RED, WHITE, encoded, marked, noise, opened
from tfrtool import DataError, UsageError
from tfrtool.images import decode
from tfrtool.images.prepare import prepare
from tfrtool.images.recipe import Recipe, parse_colour, parse_image_size


def pixels(data, **options):
    image = prepare(data, recipe := Recipe(**options))
    width, height = image.placement.canvas
    return np.frombuffer(image.data, recipe.dtype).reshape(height, width, image.depth)


def test_exact_resampling_gives_pillows_bytes():
    data = encoded(noise((900, 700)), "JPEG")
    assert pixels(data, resample="exact").tobytes() == opened(data).resize((128, 128)).tobytes()


def drawing(size):
    image = Image.new("RGB", size, WHITE)
    for x in range(0, size[0], 37):
        ImageDraw.Draw(image).line((x, 0, size[0] - x, size[1]), (RED, BLUE)[x % 2], 1 + x % 9)
    return image


@pytest.mark.parametrize(
    ("format", "fit"), [("JPEG", "stretch"), ("JPEG", "crop"), ("BMP", "crop")]
)
@pytest.mark.parametrize("size", [(201, 187), (301, 257), (431, 425), (803, 745)])
@pytest.mark.parametrize("paint", [noise, drawing])
def test_the_fast_route_stays_above_45_decibels(paint, size, fit, format):
    data = encoded(paint(size), format)
    fast, exact = (
        pixels(data, size=(32, 32), fit=fit, resample=how) / 255 for how in ("fast", "exact")
    )
    assert np.mean((fast - exact) ** 2) < 10**-4.5


@pytest.mark.parametrize("resample", ["fast", "exact"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_exif_orientation_comes_out_upright(orientation, resample):
    data = encoded(noise((6, 4)), orientation=orientation)
    shown = np.asarray(ImageOps.exif_transpose(opened(data)))
    assert np.array_equal(pixels(data, size=None, resample=resample), shown)
    square = pixels(data, size=(4, 4), fit="crop", resample=resample)
    assert np.array_equal(square, shown[1:5] if orientation > 4 else shown[:, 1:5])


def test_pad_and_shorter_keep_the_shape():
    data = encoded(Image.new("RGB", (40, 20), RED))
    padded = pixels(data, size=(8, 8), fit="pad", background=GREEN)
    assert list(map(tuple, padded[:, 0])) == [GREEN] * 2 + [RED] * 4 + [GREEN] * 2
    assert pixels(data, size=(8, 8), fit="pad", mode="rgba")[0, 0, 3] == 0
    assert pixels(data, size=(8, 8), fit="shorter").shape == (8, 16, 3)


def test_alpha_is_flattened_on_the_background_or_kept():
    data = encoded(Image.new("RGBA", (1, 1), (255, 0, 0, 51)))
    assert tuple(pixels(data, size=None, background=BLUE)[0, 0]) == (51, 0, 204)
    assert tuple(pixels(data, size=None, mode="rgba")[0, 0]) == (255, 0, 0, 51)


def test_binary_is_white_from_the_threshold_up():
    data = encoded(Image.fromarray(np.uint8([[0, 99, 100, 255]])))
    assert pixels(data, size=None, mode="binary", threshold=100).tobytes() == b"\0\0\xff\xff"


def test_16_bits_are_scaled_or_kept_and_never_clipped():
    values = [0, 256, 4096, 65535]
    data = encoded(Image.fromarray(np.uint16([values])))
    assert pixels(data, size=None, mode="gray").ravel().tolist() == [0, 1, 16, 255]
    assert pixels(data, size=None, dtype="uint16")[0].T.tolist() == [values] * 3
    as_png = prepare(data, Recipe(size=None, mode="gray", dtype="uint16", encode="png"))
    assert np.asarray(opened(as_png.data)).tolist() == [values]
    assert pixels(encoded(Image.new("RGB", (9, 9), RED)), dtype="uint16")[5, 5, 0] == 65535


def test_an_animation_gives_its_first_frame():
    frames = [Image.new("RGB", (4, 4), colour) for colour in (RED, BLUE)]
    data = encoded(frames[0], "GIF", save_all=True, append_images=frames[1:])
    assert tuple(pixels(data)[0, 0]) == RED
    assert "animated" in prepare(data, Recipe()).conversions


@pytest.mark.parametrize(
    ("mode", "format", "wanted", "stays", "stored"),
    [
        ("RGB", "JPEG", "rgb", True, "jpeg"),
        ("RGB", "PNG", "rgb", True, "png"),
        ("L", "JPEG", None, True, "jpeg"),
        ("L", "JPEG", "rgb", False, "jpeg"),
        ("CMYK", "JPEG", None, False, "jpeg"),
        ("RGBA", "PNG", "rgb", False, "png"),
        ("RGB", "TIFF", None, False, "png"),
    ],
)
def test_an_original_is_re_encoded_only_where_it_must_be(mode, format, wanted, stays, stored):
    data = encoded(marked().convert(mode), format)
    image = prepare(data, Recipe(size=None, encode="original", mode=wanted))
    assert (image.data == data, image.format, image.placement.canvas) == (stays, stored, (40, 20))
    assert opened(image.data).format.lower() == stored
    assert opened(image.data).mode == (mode if stays else "RGB")


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF"])
def test_each_format_of_the_manual_is_read(format):
    assert tuple(pixels(encoded(marked(), format))[-1, -1].tolist()) == pytest.approx(BLUE, abs=4)


@pytest.mark.parametrize("format", ["JPEG", "WEBP", "TIFF", "AVIF"])
def test_each_format_is_turned_once(format):
    image = pixels(encoded(marked(), format, orientation=6), size=None)
    assert image.shape == (40, 20, 3)
    assert tuple(image[2, -3].tolist()) == pytest.approx(RED, abs=25)


def test_a_jpeg_may_give_its_orientation_in_xmp():
    data = encoded(marked(), "JPEG", xmp=b'<rdf:Description tiff:Orientation="6"/>')
    assert pixels(data, size=None).shape == (40, 20, 3)


def test_an_image_past_the_pixel_limit_is_refused():
    with pytest.raises(DataError, match="40x20, more than 799 pixels"):
        prepare(encoded(marked()), Recipe(max_pixels=799))


def test_heic_is_read_by_its_extra_which_is_named_when_missing(monkeypatch):
    # 128x64 and blue, with a red square at the top left, to be shown turned clockwise.
    data = Path(__file__).with_name("turned.heic").read_bytes()
    image = pixels(data, size=None)
    assert image.shape == (128, 64, 3)
    assert (*image[0, 0], *image[0, -1]) == pytest.approx(BLUE + RED, abs=3)
    decode._enable_heic.cache_clear()
    monkeypatch.setitem(sys.modules, "pi_heif", None)
    with pytest.raises(UsageError, match=r"pip install .*\[heic\]"):
        prepare(data, Recipe())


@pytest.mark.parametrize(
    "options",
    [
        {"encode": "original"},
        {"encode": "jpeg", "mode": "rgba"},
        {"encode": "png", "dtype": "uint16"},
        {"size": None, "fit": "crop"},
        {"quality": 101},
        {"mode": "grey"},
    ],
)
def test_an_impossible_recipe_is_refused(options):
    with pytest.raises(UsageError):
        Recipe(**options)


def test_sizes_and_colours_as_people_write_them():
    assert list(map(parse_image_size, (64, "640X480", "none"))) == [(64, 64), (640, 480), None]
    assert list(map(parse_colour, ("red", "#0000ff", "0,255,0", "255"))) == [
        RED,
        BLUE,
        GREEN,
        WHITE,
    ]
    for parse, text in ((parse_image_size, "0x5"), (parse_colour, "1,2,300")):
        with pytest.raises(UsageError):
            parse(text)
