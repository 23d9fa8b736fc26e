"""The shortcut gives libjpeg-turbo's bytes, or declines."""

import os
from pathlib import Path

import numpy as np
import pytest
import simplejpeg
from PIL import Image

from tests.pictures import encoded, landscape, noise
from tfrtool import kernel


def shortcut(data, size, reduction=1, part=None, channels=3):
    width, height = (-(-side // reduction) for side in size)
    out = np.zeros((height, width, channels), np.uint8)
    done = kernel.decode_jpeg(data, reduction, part or (0, 0, width, height), out.shape, out)
    return out if done else None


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
        assert np.array_equal(shortcut(data, size, reduction, None, channels), expected)
        for _ in range(8):
            left, top = draws.integers(0, (width, height)).tolist()
            right, bottom = draws.integers((left + 1, top + 1), (width + 1, height + 1)).tolist()
            pixels = shortcut(data, size, reduction, (left, top, right, bottom), channels)
            assert np.array_equal(pixels[top:bottom, left:right], expected[top:bottom, left:right])


@pytest.mark.parametrize("options", [{}, {"optimize": True, "restart_marker_blocks": 2}])
def test_a_changed_file_is_declined_or_read_as_libjpeg_reads_it(options):
    data = encoded(landscape((64, 64)).resize((40, 24)), "JPEG", quality=90, **options)
    accepted = 0
    for position in range(20, len(data)):  # after the JFIF segment, whose oddities are harmless
        assert shortcut(data[:position], (40, 24)) is None
        for value in (0, 1, 0x22, 0xFF, data[position] ^ 4):
            changed = data[:position] + bytes([value]) + data[position + 1 :]
            if (pixels := shortcut(changed, (40, 24))) is not None:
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
        {"part": (0, 0, 33, 32)},
        {"part": (0, -1, 32, 32)},
        {"part": (5, 0, 5, 32)},
    ],
)
def test_a_target_that_does_not_suit_is_declined(target):
    assert shortcut(encoded(noise((32, 32)), "JPEG"), **{"size": (32, 32), **target}) is None
