import numpy as np
import pytest
from PIL import Image

import tfrtool
from tests.pictures import decibels, encoded, landscape, noise, opened
from tfrtool import kernel
from tfrtool.images.render import Picture, Style
from tfrtool.images.views import View


def rendered(source, *views, channels=None):
    """By the kernel if it takes the picture, as in a batch."""
    picture = Picture(source, channels)
    out = np.empty((*views[-1].size[::-1], picture.channels), np.uint8)
    if kernel.render_jpegs([picture.job(views, out)]):
        picture.render(views, out)
    return out


def by_pillow(image, *views):
    for view in views:
        image = image.crop(view.crop).resize(view.scaled, Image.Resampling.BILINEAR)
        image = image.crop(view.window)
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if view.flip else image
    return np.asarray(image).reshape(image.height, image.width, -1)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2", "4:2:0"])
def test_a_crop_of_a_jpeg_has_the_values_of_a_full_decode(subsampling, options):
    data = encoded(noise((45, 70)), "JPEG", subsampling=subsampling, **options)
    full = np.asarray(opened(data))
    for bottom in range(1, 71):
        view = View((0, 0, 45, 70), (45, 70), (3, 0, 40, bottom))
        assert np.array_equal(rendered(data, view), full[:bottom, 3:40])


@pytest.mark.parametrize("scaled", [(400, 900), (90, 100), (37, 41), (19, 20), (9, 10)])
def test_a_window_is_the_same_as_that_part_of_the_whole(scaled):
    data = encoded(noise((203, 231)), "JPEG")
    whole = View((1, 2, 203, 230), scaled, (0, 0, *scaled))
    expected = rendered(data, whole)
    for bottom in range(1, scaled[1], 1 + scaled[1] // 20):
        top_part = whole._replace(window=(0, 0, scaled[0], bottom))
        assert np.array_equal(rendered(data, top_part), expected[:bottom])


@pytest.mark.parametrize("shrinkage", [0.4, 1.3, 2.1, 4.41, 10.1, 20.1])
def test_a_photograph_stays_above_40_decibels_from_pillow(shrinkage):
    data = encoded(landscape((700, 600)), "JPEG", quality=92)
    scaled = int(610 / shrinkage), int(530 / shrinkage)
    view = View((35, 21, 645, 551), scaled, (0, 0, *scaled), flip=True)
    assert decibels(rendered(data, view), by_pillow(opened(data), view)) > 40


@pytest.mark.parametrize("size", [(300, 260), (150, 130), (75, 65)])
def test_a_draft_is_no_worse_than_pillows_own(size):
    data = encoded(landscape((603, 525)), "JPEG", quality=92)
    exact = opened(data).resize(size, Image.Resampling.BILINEAR)
    _, box = (draft := opened(data)).draft(None, size)
    pillows = decibels(draft.resize(size, Image.Resampling.BILINEAR, box), exact)
    assert decibels(tfrtool.decode_image(data, size=size[::-1]), exact) > max(29, pillows - 0.1)


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
def test_a_chain_of_views_pads_with_zeros_and_weighs_by_alpha(mode):
    image = noise((30, 20))
    image.putalpha(noise((30, 20), seed=1).getchannel(0))
    image = image.convert(mode)
    views = (
        View((2, 1, 28, 19), (26, 18), (-3, -2, 30, 15), flip=True),
        View((0, 0, 33, 17), (20, 25), (1, 2, 22, 24)),
    )
    errors = rendered(encoded(image), *views) - by_pillow(image, *views).astype(int)
    assert abs(errors).max() <= 1


def test_floats_are_scaled_per_channel_with_the_channels_first():
    pixels = np.asarray(noise((9, 5)))
    scale, out = np.float32([0.1, 0.2, 0.3]), np.empty((3, 5, 9), np.float32)
    Picture(pixels).render([View.whole((9, 5))], out, Style((scale, -1), channels_first=True))
    assert np.array_equal(out, (pixels * scale - np.float32(1)).transpose(2, 0, 1))


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("size", [(1, 1), (7, 3), (40, 33)])
def test_a_jpeg_at_its_own_size_has_pillows_values(size, mode, channels):
    data = encoded(noise(size).convert(mode), "JPEG")
    expected = opened(data).convert(["L", "LA", "RGB", "RGBA"][channels - 1])
    pixels = tfrtool.decode_image(data, channels)
    assert (pixels.tobytes(), pixels.flags.writeable) == (expected.tobytes(), True)
    assert tfrtool.decode_image(data, channels, size=(1, 1)).shape == (1, 1, channels)


@pytest.mark.parametrize("wrap", [bytearray, memoryview, lambda data: np.frombuffer(data, "u1")])
def test_any_buffer_can_hold_the_file(wrap):
    image = noise((5, 4))
    assert tfrtool.decode_image(wrap(encoded(image))).tobytes() == image.tobytes()


def test_a_jpeg_with_unusual_subsampling_is_read():
    data = encoded(Image.new("RGB", (64, 16), (128, 128, 128)), "JPEG", subsampling="4:2:0")
    # The same six blocks in each unit, with those of the luma in a column instead of a square.
    odd = data.replace(b"\x01\x22\0\x02\x11\x01\x03\x11\x01", b"\x01\x14\0\x02\x11\x01\x03\x11\x01")
    odd = odd.replace(b"\x08\0\x10\0\x40", b"\x08\0\x20\0\x20")
    assert opened(odd).size == (32, 32)
    assert np.all(tfrtool.decode_image(odd, size=(4, 4)) == 128)
