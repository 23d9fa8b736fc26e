"""`validate` and `inspect` take the same view of a file's pictures, tensors and boxes."""

import pytest

import tfrtool
from tests.pictures import plain_png
from tests.support import example, floats, ints, strings

SIZES = {"height": ints(20), "width": ints(40)}


@pytest.fixture
def written(tmp_path):
    def write(features):
        tfrtool.write_records(tmp_path / "a.tfrecord", [example(features)])
        return tmp_path / "a.tfrecord"

    return write


@pytest.mark.parametrize(("main", "other"), [("image/encoded", "image"), ("img_raw", "img")])
def test_the_picture_that_is_shown_is_the_one_compared_with_the_stated_size(written, main, other):
    path = written({main: strings(plain_png((8, 8))), other: strings(plain_png((9, 9))), **SIZES})
    (problem,) = tfrtool.validate(path, images=True).problems
    assert (problem.kind, problem.feature) == ("image_size", main)
    assert tfrtool.summarize(path).layout.image.name == main


@pytest.mark.parametrize(
    "tensor",
    [
        b"\x08\x07\x12\x00\x42\x03abc",  # dtype string, no dimensions, and one string
        b"\x08\x04\x12\x06\x12\x00\x12\x02\x08\x03",  # dtype uint8, and the shape [0, 3]
    ],
)
def test_a_serialized_tensor_is_not_taken_for_raw_pixels(written, tensor):
    path = written({"image_raw": strings(tensor), **SIZES})
    assert not tfrtool.validate(path).problems
    assert tfrtool.summarize(path).features["image_raw"].values.contents == {"tensor": 1}


@pytest.mark.parametrize(
    ("name", "kinds"), [("objects/bbox", {"box_range", "box_order"}), ("faces/bbox", set())]
)
def test_boxes_in_pixels_are_an_error_only_under_a_name_that_promises_fractions(
    written, name, kinds
):
    path = written({name: floats(30, 40, 10, 10)})
    assert tfrtool.summarize(path).layout.boxes.corners == (name,)
    assert {problem.kind for problem in tfrtool.validate(path).problems} == kinds
