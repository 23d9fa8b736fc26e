import numpy as np
import pytest
from PIL import Image

from tfrtool import kernel
from tfrtool.kernel import twin
from tfrtool.kernel.types import Axis


def resampled(pixels, down, across, *flags, factors=None, by=kernel):
    """`flags` are cubic, flip and channels_first. The result is flat."""
    size = down.length * across.length * pixels.shape[2]
    out = np.empty(size, np.uint8 if factors is None else np.float32)
    flags = (*flags, False, False, False)[:3]
    scales, offsets = (b"", b"") if factors is None else factors
    by.resample(pixels, pixels.shape, down, across, *flags, scales, offsets, out)
    return out


def whole(size, scaled):
    return Axis(0, size, 0, size, scaled, 0, scaled)


def any_axis(noise, size):
    start, stop = np.sort(noise.uniform(0, size, 2)).tolist()
    if noise.random() < 0.5:
        start, stop = int(start), int(stop) + 1
    low, high = [(start, stop), (0, size), (start / 2, (stop + size) / 2)][noise.integers(3)]
    scaled = int(noise.integers(1, 50))
    return Axis(start, stop, low, high, scaled, *noise.integers((-5, 1), (9, 50)).tolist())


@pytest.mark.parametrize("cubic", [False, True])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("scaled", [(1, 1), (7, 90), (33, 20), (61, 47), (150, 101)])
def test_noise_comes_out_as_from_pillow_up_to_rounding(scaled, channels, cubic):
    pixels = np.random.default_rng(0).integers(0, 256, (47, 61, channels), np.uint8)
    filter = Image.Resampling.BICUBIC if cubic else Image.Resampling.BILINEAR
    expected = np.asarray(Image.fromarray(pixels.squeeze()).resize(scaled, filter), int).ravel()
    errors = resampled(pixels, whole(47, scaled[1]), whole(61, scaled[0]), cubic) - expected
    assert abs(errors).max() <= 1 + cubic
    assert np.count_nonzero(errors) <= 1 + len(errors) // 20


@pytest.mark.parametrize("cubic", [False, True])
def test_a_flat_picture_keeps_its_value_however_far_it_shrinks(cubic):
    pixels = np.full((3, 50_000, 1), 201, np.uint8)
    assert resampled(pixels, whole(3, 2), whole(50_000, 3), cubic).tolist() == [201] * 6


def test_a_pixel_counts_by_how_much_of_it_is_inside():
    pixels = np.uint8([[[0], [0], [200]]])
    across = Axis(0, 2.5, 0, 2.5, 1, 0, 1)
    # Their middles are 0.75, 0.25 and 1 from the centre, and the filter reaches 2.5 pixels.
    share = 0.6 / 2 / (0.7 + 0.9 + 0.6 / 2)
    assert resampled(pixels, whole(1, 1), across).tolist() == [round(200 * share)]


def test_padding_flip_scale_and_planes():
    pixels = np.uint8([[[1, 10], [2, 20], [3, 30]]])
    down, across = Axis(0, 1, 0, 1, 1, -1, 2), Axis(1, 3, 1, 3, 2, 0, 3)
    out = resampled(pixels, down, across, False, True, True, factors=np.float32([[2, 1], [0, 0.5]]))
    planes = [[[0, 0, 0], [0, 6, 4]], [[0.5, 0.5, 0.5], [0.5, 30.5, 20.5]]]
    assert out.reshape(2, 2, 3).tolist() == planes


@pytest.mark.skipif(kernel.NAME != "c", reason="it compares the C kernel with the twin")
def test_the_kernel_and_its_twin_give_the_same_bytes():
    noise = np.random.default_rng(0)
    for _ in range(600):
        shape = noise.integers(1, (70, 70, 6)).tolist()
        pixels = noise.choice(np.uint8([0, 255, 3, 128, 77]), shape)
        job = any_axis(noise, shape[0]), any_axis(noise, shape[1]), *(noise.random(3) < 0.5)
        factors = noise.standard_normal((2, shape[2]), np.float32) if noise.random() < 0.5 else None
        ours, twins = (resampled(pixels, *job, factors=factors, by=by) for by in (kernel, twin))
        assert ours.tobytes() == twins.tobytes(), job


@pytest.mark.parametrize(
    "change",
    [{"low": -1}, {"high": 5}, {"start": 4}, {"stop": 4.5}, {"stop": np.nan}, {"scaled": 0}],
)
def test_an_axis_outside_the_picture_is_refused(change):
    with pytest.raises(ValueError, match="do not fit"):
        resampled(np.zeros((4, 4, 3), np.uint8), whole(4, 2), whole(4, 2)._replace(**change))


@pytest.mark.parametrize("sizes", [(47, 0, 0, 12), (48, 0, 0, 11), (48, 8, 8, 48), (48, 12, 0, 48)])
def test_buffers_of_the_wrong_size_are_refused(sizes):
    pixels, *rest = (np.zeros(size, np.uint8) for size in sizes)
    with pytest.raises(ValueError, match="do not fit"):
        kernel.resample(pixels, (4, 4, 3), whole(4, 2), whole(4, 2), False, False, False, *rest)
