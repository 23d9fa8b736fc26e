"""Transforms against torchvision: the same pixels from the same crops, and the same odds."""

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.stats import ks_2samp
from skimage import data
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.transforms import functional

import tfrtool
from tests.pictures import encoded, noise, opened
from tfrtool.parsing.canvases import ViewCanvas
from tfrtool.parsing.draws import Draws
from tfrtool.torch import IterableDataset

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
NEAREST = transforms.InterpolationMode.NEAREST


def schema_of(*steps):
    return tfrtool.Schema.load({"features": {"x": {"decode": "image", "transform": list(steps)}}})


def ours(file, *steps):
    return tfrtool.parse_single_example(tfrtool.encode_example({"x": file}), schema_of(*steps))["x"]


def views(size, count, *steps):
    transform, found = schema_of(*steps).features["x"].transform, []
    for numbers in Draws((1, 2), 0).numbers("x", count, transform.draws).tolist():
        transform.apply(canvas := ViewCanvas(size), numbers)
        found += canvas.views()
    return found


def psnr(found, expected):
    error = np.square(found.astype(float) - np.asarray(expected)).mean()
    return 10 * np.log10(255**2 / max(error, 1e-9))


@pytest.mark.parametrize("size", [(50, 37), (37, 50), (33, 33), (101, 24), (25, 26)])
@pytest.mark.parametrize(
    ("steps", "theirs"),
    [
        ([{"resize": 19}], [transforms.Resize(19)]),
        ([{"resize": 64}], [transforms.Resize(64)]),
        ([{"resize": [11, 60]}], [transforms.Resize([11, 60])]),
        ([{"center_crop": 20}], [transforms.CenterCrop(20)]),
        ([{"center_crop": [21, 10]}], [transforms.CenterCrop([21, 10])]),
        ([{"resize": 32}, {"center_crop": 27}], [transforms.Resize(32), transforms.CenterCrop(27)]),
        ([{"random_flip": 1}], [transforms.RandomHorizontalFlip(1)]),
    ],
)
def test_fixed_geometry(size, steps, theirs):
    picture = noise(size)
    found, expected = ours(encoded(picture), *steps), transforms.Compose(theirs)(picture)
    assert found.shape == np.shape(expected)
    assert np.abs(found.astype(int) - expected).max() <= any("resize" in each for each in steps)


def test_normalize_and_channels_first():
    picture = noise((9, 7))
    found = ours(encoded(picture), {"normalize": {"mean": MEAN, "std": STD}}, "channels_first")
    expected = functional.normalize(functional.to_tensor(picture), MEAN, STD)
    torch.testing.assert_close(torch.from_numpy(found), expected)


@pytest.mark.parametrize("photo", [data.astronaut, data.coffee, data.chelsea])
@pytest.mark.parametrize("side", [32, 96, 224])
def test_random_resized_crops_of_a_jpeg_and_of_its_mask(photo, side):
    file, steps = (
        encoded(Image.fromarray(photo()), "JPEG", quality=90),
        [{"random_resized_crop": side}, "random_flip"],
    )
    picture = opened(file)
    mask = picture.convert("L")
    features = {
        "x": {"decode": "image", "transform": steps},
        "m": {"decode": "mask", "follows": "x"},
    }
    payloads = [tfrtool.encode_example({"x": file, "m": encoded(mask)})] * 8
    parser = tfrtool.Dataset.from_tensor_slices(payloads).parse({"features": features})._step.parser
    batch = parser.batch(payloads, draws=Draws((1, 2), 0))
    for row, view in enumerate(views(picture.size, 8, *steps)):
        left, top, right, bottom = view.crop
        crop = top, left, bottom - top, right - left, [side, side]
        expected = (
            functional.resized_crop(picture, *crop),
            functional.resized_crop(mask, *crop, NEAREST),
        )
        pixels, ids = map(functional.hflip, expected) if view.flip else expected
        assert psnr(batch["x"][row], pixels) > 40
        assert np.array_equal(batch["m"][row], ids)


@pytest.mark.parametrize("size", [(500, 375), (60, 400), (2000, 20), (3, 4)])
@pytest.mark.parametrize("bounds", [{}, {"scale": [0.7, 1], "ratio": [0.5, 1.1]}])
def test_random_resized_crop_has_torchvisions_distribution(size, bounds):
    """The narrow pictures often, or always, get the central crop that is the last resort."""
    torch.manual_seed(0)
    peer, picture = transforms.RandomResizedCrop(8, **bounds), Image.new("L", size)
    expected = np.array([peer.get_params(picture, peer.scale, peer.ratio) for _ in range(2000)])
    crops = [v.crop for v in views(size, 2000, {"random_resized_crop": {"size": 8, **bounds}})]
    found = np.array(
        [(top, left, bottom - top, right - left) for left, top, right, bottom in crops]
    )

    def measures(top, left, height, width):
        return top, left, height, width, height * width, width / height, top + left

    for one, other in zip(measures(*found.T), measures(*expected.T), strict=True):
        assert ks_2samp(one, other, method="asymp").pvalue > 1e-4


def test_random_crop_with_padding_has_torchvisions_outcomes():
    torch.manual_seed(0)
    tfrtool.set_seed(0)
    picture, peer = noise((6, 5)), transforms.RandomCrop([5, 4], padding=2)
    step = {"random_crop": {"size": [5, 4], "padding": 2}}
    payloads = [tfrtool.encode_example({"x": encoded(picture)})] * 700
    found = tfrtool.parse_example(payloads, schema_of(step))["x"]
    tfrtool.set_seed(None)
    assert set(map(np.ndarray.tobytes, found)) == {peer(picture).tobytes() for _ in range(700)}


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
@pytest.mark.parametrize("seed", [None, 1])
def test_each_worker_rank_and_epoch_has_draws_of_its_own(seed, workdir):
    tfrtool.write_records("a", [tfrtool.encode_example({"x": encoded(noise((40, 40)))})] * 32)
    batches = tfrtool.TFRecordDataset("a").batch(8).parse(schema_of({"random_crop": 2}), seed=seed)

    def drawn(rank, epoch):
        dataset = IterableDataset(batches, rank=rank, world_size=2)
        dataset.set_epoch(epoch)
        loader = DataLoader(dataset, batch_size=None, num_workers=2)
        return [batch["x"].numpy().tobytes() for batch in loader]

    assert len({each for rank in (0, 1) for epoch in (0, 1) for each in drawn(rank, epoch)}) == 8
    assert drawn(1, 1) == drawn(1, 1)
