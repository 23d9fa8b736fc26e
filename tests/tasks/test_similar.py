import json

import numpy as np
import pytest
from PIL import Image

import tfrtool
from tests.pictures import encoded, scene

pytestmark = pytest.mark.usefixtures("workdir")


def write(path, *records):
    tfrtool.write_records(path, map(tfrtool.encode_example, records))


def jpeg(seed, size=(160, 120)):
    return {"image/encoded": encoded(scene(seed).resize(size), "JPEG"), "filename": f"{seed}.jpg"}


def raw(seed):
    pixels = np.asarray(scene(seed).resize((64, 64)))
    return {"img_raw": pixels.tobytes(), "height": 64, "width": 64, "depth": 3}


def test_diff_names_the_pairs_and_exits_1(run):
    write("train", *map(jpeg, range(5)), jpeg(3, (80, 60)))
    write("test", raw(7), raw(3), raw(8), raw(1))
    text = run("diff", "train", "test", "--similar", code=1).out
    assert "Similar pictures: 2 records of B (50.0%) match 3 of A." in text
    assert 'Record 1 of A and 3 of B (filename "1.jpg")' in text
    report = json.loads(run("diff", "train", "test", "--similar", "--json", code=1).out)
    assert (report["mode"], report["shared"]) == ("similar", {"a": 3, "b": 2})
    assert [pair["b"] for pair in report["head"]] == [1, 3]


def test_different_pictures_and_an_empty_side_share_nothing():
    write("a", jpeg(0), jpeg(1))
    write("b", jpeg(2))
    write("empty")
    for sides in (("a", "b"), ("a", "empty"), ("empty", "a")):
        assert tfrtool.diff(*sides, similar=True).ok


@pytest.mark.parametrize("jobs", [1, 3])
def test_repack_keeps_the_first_of_similar_pictures_however_they_are_stored(jobs):
    black, white = ({"image": encoded(Image.new("L", (9, 9), grey))} for grey in (0, 255))
    write("a", jpeg(0), jpeg(1), black, raw(0))
    write("b", raw(2), jpeg(2), white, jpeg(1, (400, 400)), black)
    result = tfrtool.repack(["a", "b"], "out", dedupe=True, similar=True, jobs=jobs)
    kept = [jpeg(0), jpeg(1), black, raw(2), white]
    assert list(tfrtool.read_records("out")) == list(map(tfrtool.encode_example, kept))
    assert result.dropped["duplicate"] == 4


def test_the_picture_must_be_named_where_none_is_the_main_one():
    left, right, other = (jpeg(seed)["image/encoded"] for seed in range(3))
    write("a", {"left": left, "right": right})
    write("b", {"left": other, "right": right})
    with pytest.raises(tfrtool.UsageError, match="any of left, right"):
        tfrtool.diff("a", "b", similar=True)
    assert tfrtool.diff("a", "b", similar=True, overlap="left").ok
    assert not tfrtool.diff("a", "b", similar=True, overlap="right").ok
    assert tfrtool.repack(["a", "b"], "out", dedupe="right", similar=True).records == 1


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"label": 1}, "finds none in this one"),
        ({"image/encoded": b"oops", "mask": encoded(scene(1))}, "finds none in this one"),
        ({"image/encoded": jpeg(1)["image/encoded"][:-400]}, "cut short"),
        ({"image/encoded": [jpeg(1)["image/encoded"]] * 2}, "this has 2"),
    ],
)
def test_a_record_without_one_sound_picture_is_named(record, message):
    write("a", jpeg(0), record)
    with pytest.raises(tfrtool.ParseError, match=message) as caught:
        tfrtool.repack("a", "out", dedupe=True, similar=True)
    assert caught.value.record == 1


def test_flags_that_do_not_go_with_similar_are_refused():
    write("a", jpeg(0))
    with pytest.raises(tfrtool.UsageError, match="--similar needs --dedupe"):
        tfrtool.repack("a", "out", similar=True)
    with pytest.raises(tfrtool.UsageError, match="--similar cannot be combined"):
        tfrtool.diff("a", "a", similar=True, key="filename")
    with pytest.raises(tfrtool.UsageError, match="one feature, not 2"):
        tfrtool.diff("a", "a", similar=True, overlap="image/encoded,filename")
