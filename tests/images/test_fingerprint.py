import numpy as np
import pytest
from PIL import Image, ImageDraw

from tests.pictures import encoded, scene
from tfrtool.images.fingerprint import fingerprint_file, fingerprint_pixels
from tfrtool.images.fingerprint_index import (
    NO_MATCH,
    FingerprintIndex,
    SeenFingerprints,
    are_similar,
)


def alike(a, b):
    return bool(are_similar(*(np.frombuffer(each, np.uint64)[None] for each in (a, b)))[0])


def of(image, *arguments, **options):
    return fingerprint_file(encoded(image, *arguments, **options))


@pytest.mark.parametrize("size", [(64, 48), (131, 97), (200, 200), (1203, 901)])
def test_a_resized_and_recompressed_copy_is_like_its_original_and_no_other(size):
    originals = [of(scene(seed)) for seed in range(6)]
    for seed in range(6):
        copy = of(scene(seed).resize(size), "JPEG", quality=60)
        assert [alike(copy, each) for each in originals] == [n == seed for n in range(6)]


def test_raw_pixels_of_any_dtype_are_like_their_file():
    pixels = np.asarray(scene(0))
    assert fingerprint_pixels(pixels) == of(scene(0))
    for scaled in (pixels / np.float32(255), pixels / 127.5 - 1, pixels.astype(np.uint16) * 257):
        assert alike(fingerprint_pixels(scaled), of(scene(0)))


def test_a_picture_is_turned_upright_first():
    lying = scene(0).transpose(Image.Transpose.ROTATE_90)
    assert alike(of(lying, "JPEG", orientation=6), of(scene(0)))
    assert not alike(of(lying, "JPEG"), of(scene(0)))


def test_dark_16_bit_pictures_are_told_apart():
    a, b = (Image.fromarray(np.asarray(scene(n).convert("L"), np.uint16) // 4) for n in (0, 1))
    assert not alike(of(a), of(b))


def test_a_plain_drawing_is_like_its_copy_and_unlike_one_in_another_colour():
    def disc(colour):
        image = Image.new("RGB", (200, 200), "white")
        ImageDraw.Draw(image).ellipse((40, 40, 159, 159), colour)
        return image

    assert alike(of(disc("red")), of(disc("red").resize((90, 90)), "JPEG"))
    assert not alike(of(disc("red")), of(disc("blue")))


def test_one_pattern_in_other_tones_is_another_picture():
    dark = scene(0).point(lambda value: value // 2)
    assert not alike(of(dark), of(dark.point(lambda value: value + 40)))


def test_blank_pictures_match_only_their_equals():
    colours = ["black", "white", "red", (1, 1, 1), (76, 76, 76)]
    blanks = [Image.new("RGB", (600, 600), colour) for colour in colours]
    for spot in ((5, 5), (300, 300)):
        blanks.append(blanks[0].copy())
        blanks[-1].putpixel(spot, (40, 40, 40))
        blanks.append(Image.new("RGBA", (600, 600)))  # white on nothing
        blanks[-1].putpixel(spot, (255, 255, 255, 255))
    files = [of(each) for each in blanks]
    assert [[alike(a, b) for a in files] for b in files] == np.eye(len(files), dtype=bool).tolist()
    assert files == [fingerprint_pixels(np.asarray(each)) for each in blanks]
    assert of(Image.new("L", (7, 9)), "JPEG") == files[0]


def crowds(seed, count):
    """Fingerprints around a few centres, on both sides of the limits, and many of them equal."""
    noise = np.random.default_rng(seed)
    centres = np.random.default_rng(0).random((40, 128)) < 0.5
    flips = noise.random((count, 128)) < noise.choice([0, 0.03, 0.06, 0.09], (count, 1))
    bits = np.packbits(centres[noise.integers(40, size=count)] ^ flips, axis=1)
    tones = noise.choice([0, 100, 104, 108, 109], (count, 1)).repeat(8, axis=1)
    return np.hstack([bits, tones.astype(np.uint8)]).view(np.uint64)


def all_pairs(a, b):
    bits = np.unpackbits((a[:, None] ^ b).view(np.uint8), axis=2)
    ours, theirs = (a[:, 2:] % 256).astype(int), (b[:, 2] % 256).astype(int)
    tones_agree = (abs(ours - theirs) <= 8) | (ours * theirs == 0)
    return (bits[..., :64].sum(2) <= 5) & (bits[..., 64:128].sum(2) <= 10) & tones_agree


def test_the_index_finds_what_a_comparison_of_all_pairs_finds():
    stored, wanted = crowds(1, 100), crowds(2, 2500)
    found, expected = FingerprintIndex(stored).find(wanted), all_pairs(wanted, stored)
    is_found = found != NO_MATCH
    assert is_found.tolist() == expected.any(axis=1).tolist()
    assert expected[is_found, found[is_found]].all()
    assert 500 < is_found.sum() < 2000


@pytest.mark.parametrize("step", [1, 37, 500])
def test_each_is_kept_that_is_like_none_kept_before_however_they_are_batched(step):
    fingerprints, expected = crowds(3, 500), []
    for row, similar in enumerate(all_pairs(fingerprints, fingerprints)):
        if not similar[expected].any():
            expected.append(row)
    seen = SeenFingerprints()
    kept = [at + seen.add(fingerprints[at : at + step]) for at in range(0, 500, step)]
    assert np.concatenate(kept).tolist() == expected
