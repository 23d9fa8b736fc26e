"""The shortcut gives libjpeg-turbo's bytes, or declines."""

import os
from pathlib import Path

import numpy as np
import pytest
import simplejpeg
from PIL import Image

from tests.pictures import encoded, landscape, noise
from tfrtool import kernel
from tfrtool.images.render import Picture, Style
from tfrtool.images.views import View


def job(data, size, reduction=1, part=None, channels=3):
    width, height = (-(-side // reduction) for side in size)
    view = View(
        (0, 0, width * reduction, height * reduction),
        (width, height),
        part or (0, 0, width, height),
    )
    out = np.zeros((*view.size[::-1], channels), np.uint8)
    return data, reduction, channels, view, False, b"", b"", out


def shortcut(*arguments, **options):
    one = job(*arguments, **options)
    return None if kernel.render_jpegs([one]) else one[-1]


CPU = Path("/proc/cpuinfo")
pytestmark = pytest.mark.skipif(
    kernel.NAME != "c"
    or os.environ.get("TFRTOOL_KERNEL") == "portable"
    or not (CPU.exists() and " avx2 " in CPU.read_text()),
    reason="the shortcut needs the C kernel and AVX2",
)


def saturated(size, seed):
    return Image.fromarray(np.asarray(noise(size, seed)) // 128 * 255)


@pytest.mark.parametrize("reduction", [1, 2, 4, 8])
@pytest.mark.parametrize("kind", ["grey", "4:4:4", "4:2:2", "4:2:0"])
def test_any_part_at_any_scale_has_libjpegs_bytes(kind, reduction):
    draws = np.random.default_rng(reduction)
    for seed in range(24):
        size = tuple(draws.integers((16 * reduction, 1), (16 * reduction + 70, 80)).tolist())
        smooth = landscape((64, 64)).resize(size)
        image = (noise(size, seed), saturated(size, seed), smooth)[seed % 3]
        data = encoded(
            image.convert("L") if kind == "grey" else image,
            "JPEG",
            subsampling=seed % 3 if kind == "grey" else kind,
            quality=int(draws.choice([5, 50, 90, 100])),
            optimize=bool(draws.integers(2)) and image is smooth,
            restart_marker_blocks=int(draws.choice([0, 0, 1, 5])),
        )
        colours = "GRAY" if kind == "grey" and seed % 2 else "RGB"
        expected = simplejpeg.decode_jpeg(data, colours, min_width=-(-size[0] // reduction))
        height, width, channels = expected.shape
        assert kernel.jpeg_shape(data) == (*size[::-1], 1 if kind == "grey" else 3)
        assert np.array_equal(shortcut(data, size, reduction, None, channels), expected)
        for _ in range(8):
            left, top = draws.integers(0, (width, height)).tolist()
            right, bottom = draws.integers((left + 1, top + 1), (width + 1, height + 1)).tolist()
            pixels = shortcut(data, size, reduction, (left, top, right, bottom), channels)
            assert np.array_equal(pixels, expected[top:bottom, left:right])


@pytest.mark.parametrize("options", [{}, {"optimize": True, "restart_marker_blocks": 2}])
def test_a_changed_file_is_declined_or_read_as_libjpeg_reads_it(options):
    data = encoded(landscape((64, 64)).resize((40, 24)), "JPEG", quality=90, **options)
    accepted = 0
    for position in range(20, len(data)):  # after the JFIF segment, whose oddities are harmless
        assert shortcut(data[:position], (40, 24)) is None
        for value in (0, 1, 0x22, 0xFF, data[position] ^ 4):
            changed = data[:position] + bytes([value]) + data[position + 1 :]
            shape = kernel.jpeg_shape(changed) or (24, 40)
            if (pixels := shortcut(changed, shape[1::-1])) is not None:
                assert np.array_equal(pixels, simplejpeg.decode_jpeg(changed)), position
                accepted += 1
    assert accepted > 500


@pytest.mark.parametrize("options", [{"progressive": True}, {"keep_rgb": True}])
def test_other_kinds_are_declined(options):
    assert shortcut(encoded(noise((32, 32)), "JPEG", **options), (32, 32)) is None


@pytest.mark.parametrize(
    "target",
    [
        {"size": (32, 33)},
        {"reduction": 3, "size": (64, 64)},
        {"channels": 1},
        {"channels": 4},
    ],
)
def test_a_target_that_does_not_suit_is_declined(target):
    assert shortcut(encoded(noise((32, 32)), "JPEG"), **{"size": (32, 32), **target}) is None


def test_an_output_of_another_size_is_refused():
    *fields, out = job(encoded(noise((32, 32)), "JPEG"), (32, 32))
    for wrong in ([*fields, out[1:]], [*fields[:-2], bytes(12), bytes(12), out]):
        with pytest.raises(ValueError, match="the sizes do not fit"):
            kernel.render_jpegs([(*fields, out), tuple(wrong)])


def test_odd_files_are_declined_one_by_one():
    data = encoded(noise((32, 32)), "JPEG")
    jobs = [each and job(each, (32, 32)) for each in (data, data[:-40], None, data, b"junk")]
    assert kernel.render_jpegs(jobs) == [1, 2, 4]
    assert np.array_equal(jobs[3][-1], simplejpeg.decode_jpeg(data))


def test_zeros_that_decode_without_a_warning_are_declined():
    # In the standard tables, zeros make a grey block of 191 bits, so 191 bytes make eight blocks.
    data = encoded(Image.new("L", (64, 8)), "JPEG")
    hole = data[: data.index(b"\xff\xda") + 10] + bytes(191) + b"\xff\xd9"
    assert simplejpeg.decode_jpeg(hole).shape == (8, 64, 3)
    assert shortcut(hole, (64, 8)) is None


def test_a_flat_picture_that_is_coded_as_zeros_is_taken():
    data = encoded(Image.new("RGB", (512, 512), (128, 128, 128)), "JPEG", optimize=True)
    assert bytes(1000) in data
    assert np.all(shortcut(data, (512, 512)) == 128)


def test_a_size_that_the_data_is_too_short_for_is_declined_before_any_memory_is_taken():
    data = encoded(noise((32, 32)), "JPEG")
    assert kernel.jpeg_shape(data.replace(b"\x08\0\x20\0\x20", b"\x08\x30\0\x30\0")) is None


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_any_view_has_the_bytes_of_a_whole_decode_and_then_resampling(mode):
    draws, size = np.random.default_rng(0), np.array([203, 151])
    picture = Picture(encoded(noise(tuple(size)).convert(mode), "JPEG"))
    for _ in range(400):
        start = draws.integers(0, size)
        stop = draws.integers(start + 1, size + 1)
        scaled = np.maximum((stop - start) // draws.choice([1, 1, 1, 2, 4, 0.7, 2.3, 9]), 1).astype(
            int
        )
        corner = draws.integers(-2, scaled + 1)
        window = *corner.tolist(), *draws.integers(corner + 1, scaled + 3).tolist()
        flip, floats, channels_first, draft = (draws.random(4) < 0.25).tolist()
        view = View((*start.tolist(), *stop.tolist()), tuple(scaled.tolist()), window, flip)
        style = Style((0.5, -1) if floats else None, channels_first=channels_first, draft=draft)
        ours, expected = np.zeros((2, *view.size[::-1], len(mode)), "f4" if floats else "u1")
        assert kernel.render_jpegs([picture.job([view], ours, style)]) == []
        picture.render([view], expected, style)
        assert np.array_equal(ours, expected), view
