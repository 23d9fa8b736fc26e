"""What `preview`, `inspect` and `validate` make of masks."""

import numpy as np
import pytest
from PIL import Image

import tfrtool
from tests.pictures import WHITE, encoded

pytestmark = pytest.mark.usefixtures("workdir")

MASK = "image/segmentation/class/encoded"
# White under 60% of Pascal VOC's colour for class 1, which is 128, 0, 0.
TINTED = pytest.approx((179, 102, 102), abs=1)


def left_half(number, size=(40, 20), dtype=np.uint8):
    ids = np.zeros(size[::-1], dtype)
    ids[:, : size[0] // 2] = number
    return encoded(Image.fromarray(ids))


def write(*masks, name=MASK, path="a.tfrecord"):
    picture = encoded(Image.new("RGB", (40, 20), WHITE))
    rows = ({"image/encoded": picture, name: mask} for mask in masks)
    tfrtool.write_records(path, map(tfrtool.encode_example, rows))
    return path


@pytest.mark.parametrize("name", [MASK, "segmentation_mask", "mask"])
def test_preview_tints_the_classes_and_leaves_the_background(name):
    (tile,) = tfrtool.preview(write(left_half(1), name=name)).tiles
    assert tile.thumbnail.getpixel((5, 5)) == TINTED
    assert tile.thumbnail.getpixel((30, 5)) == WHITE
    assert tile.to_dict()["mask_ids"] == [0, 1]


def test_preview_shows_a_mask_by_itself_in_colours():
    (tile,) = tfrtool.preview(write(left_half(2)), image=MASK).tiles
    assert [tile.thumbnail.getpixel((x, 5)) for x in (5, 30)] == [(0, 128, 0), (0, 0, 0)]


@pytest.mark.parametrize("follows", [True, False])
def test_after_a_transform_preview_shows_only_a_mask_that_follows_it(follows):
    features = {"image/encoded": {"decode": "image", "transform": [{"center_crop": 20}]}}
    if follows:
        features[MASK] = {"decode": "mask", "follows": "image/encoded"}
    (tile,) = tfrtool.preview(write(left_half(1)), schema={"features": features}).tiles
    assert tile.thumbnail.getpixel((7, 5)) == (TINTED if follows else WHITE)
    assert tile.thumbnail.getpixel((11, 5)) == WHITE


def test_preview_keeps_a_picture_whose_mask_does_not_fit():
    with pytest.warns(tfrtool.TfrtoolWarning, match="its mask: it has 20x20 pixels"):
        (tile,) = tfrtool.preview(write(left_half(1, (20, 20)))).tiles
    assert tile.thumbnail.getpixel((5, 5)) == WHITE


def test_inspect_counts_each_classes_pixels_across_files(run):
    write(left_half(1), left_half(1)[:-20], path="a-00000-of-00002")
    write(left_half(1), left_half(300, dtype=np.uint16), path="a-00001-of-00002")
    report = run("inspect", "a@2", "--json").json
    assert report["masks"] == {
        "feature": MASK,
        "masks": 3,
        "unreadable": 1,
        "counts": [
            {"label": 0, "pixels": 1200, "masks": 3},
            {"label": 1, "pixels": 800, "masks": 2},
            {"label": 300, "pixels": 400, "masks": 1},
        ],
    }
    assert [each["code"] for each in report["remarks"]] == ["unreadable_masks"]
    assert f"{MASK}: 3 classes, by their pixels in 3 masks\n0    1,200" in run("inspect", "a@2").out


def test_a_grey_picture_is_a_mask_only_by_its_name_or_a_schema():
    path = write(left_half(1), name="depth_map")
    assert tfrtool.summarize(path).masks is None
    assert tfrtool.summarize(path, schema="depth_map:mask").masks.pixels == {0: 400, 1: 400}


def test_validate_finds_a_mask_of_another_size():
    path = write(left_half(1), left_half(1, (20, 40)))
    assert tfrtool.validate(path).ok
    (problem,) = tfrtool.validate(path, images=True).problems
    (place,) = problem.places
    assert (problem.kind, problem.feature, place.place.record) == ("mask_size", MASK, 1)
    assert place.message == "it has 20x40 pixels, but the picture has 40x20"


def test_a_reading_program_does_not_decode_16_bit_ids_to_8():
    path = write(left_half(300, dtype=np.uint16))
    with pytest.warns(tfrtool.TfrtoolWarning, match="holds masks"):
        assert f'"{MASK}": "bytes"' in tfrtool.reader_code(path, "tfrtool")
