"""repack --size, --fit, --mode, --encode and --quality."""

import hashlib
import io
import json
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import tfrtool
from tests.pictures import encoded, noise, scene
from tfrtool import ParseError, TfrtoolWarning, UsageError, create, repack

pytestmark = pytest.mark.usefixtures("workdir")

BOX = "image/object/bbox/"
WIDE = encoded(noise((40, 20)))


def read(path):
    return [
        {name: each.tolist() for name, each in tfrtool.decode_example(payload).items()}
        for payload in tfrtool.read_records(path)
    ]


def edited(features, **flags):
    tfrtool.write_records("in.tfrecord", [tfrtool.encode_example(features)], force=True)
    repack("in.tfrecord", "out.tfrecord", force=True, **flags)
    return read("out.tfrecord")[0]


def opened(values):
    return Image.open(io.BytesIO(values[0]))


def boxes(*rows):
    names = [BOX + corner for corner in ("xmin", "ymin", "xmax", "ymax")]
    return dict(zip(names, np.array(rows, np.float32).T, strict=True))


@pytest.fixture
def photos():
    Path("images/a").mkdir(parents=True)
    scene(0).save("images/a/0.jpg")
    scene(1).resize((90, 200)).save("images/a/1.png")
    scene(2).convert("L").save("images/a/2.jpg")


@pytest.mark.parametrize("layout", ["default", "minimal", "imagenet", "tfds"])
@pytest.mark.parametrize(
    "flags",
    [
        {"size": 32, "fit": "crop", "mode": "rgb", "encode": "jpeg", "quality": 80},
        {"size": "48x32", "fit": "pad", "mode": "rgba", "encode": "png"},
        {"size": 30, "fit": "shorter", "mode": "gray", "encode": "raw"},
        {"size": 16, "mode": "binary", "threshold": 100, "encode": "raw"},
    ],
    ids=["crop", "pad", "shorter", "binary"],
)
@pytest.mark.filterwarnings("ignore:.*states the size")
def test_repacked_originals_equal_what_create_makes(photos, layout, flags):
    Path("images/a/2.jpg").unlink()  # some layouts would store it in colour
    create("images", "first.tfrecord", layout=layout, size="none", encode="original")
    create("images", "wanted.tfrecord", layout=layout, **flags)

    repack("first.tfrecord", "out.tfrecord", **flags)

    assert Path("out.tfrecord").read_bytes() == Path("wanted.tfrecord").read_bytes()


@pytest.mark.parametrize("layout", ["default", "imagenet"])
def test_raw_pixels_become_what_create_encodes(photos, layout):
    create("images", "first.tfrecord", layout=layout, size="32x16", encode="raw")
    create("images", "wanted.tfrecord", layout=layout, size="32x16", encode="png")

    repack("first.tfrecord", "out.tfrecord", encode="png")

    assert read("out.tfrecord") == read("wanted.tfrecord")


@pytest.mark.filterwarnings("ignore::tfrtool.TfrtoolWarning")
@pytest.mark.parametrize("fit", ["stretch", "crop", "pad"])
def test_boxes_areas_and_masks_equal_what_create_makes(photos, sample_data, fit):
    drawn = [[0, 0, 30, 40], [20, 30, 150, 100], [150, 100, 20, 20]]
    coco = {
        "images": [{"id": 1, "file_name": "a/0.jpg", "width": 320, "height": 240}],
        "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
        "annotations": [
            {"id": n, "image_id": 1, "category_id": n % 2 + 1, "bbox": box, "area": 300.0}
            for n, box in enumerate(drawn)
        ],
    }
    Path("coco.json").write_text(json.dumps(coco))
    folder, flags = sample_data / "segmentation", {"size": "40x48", "fit": fit, "encode": "jpeg"}
    for sources, more in (
        (("images", "coco.json"), {}),
        ((folder / "images",), {"masks": folder / "masks"}),
    ):
        create(*sources, "first.tfrecord", force=True, **more)
        create(*sources, "wanted.tfrecord", force=True, **more, **flags)

        repack("first.tfrecord", "out.tfrecord", force=True, **flags)

        for found, wanted in zip(read("out.tfrecord"), read("wanted.tfrecord"), strict=True):
            assert found == {name: pytest.approx(each) for name, each in wanted.items()}


@pytest.mark.parametrize(
    ("mode", "format"),
    [("L", "JPEG"), ("RGB", "JPEG"), ("L", "PNG"), ("RGBA", "PNG"), ("I;16", "PNG")],
)
def test_size_alone_keeps_the_format_and_mode(mode, format):
    data = encoded(Image.new(mode, (40, 20), 40000 if mode == "I;16" else "grey"), format)

    image = opened(edited({"image": data}, size=8)["image"])

    assert (image.size, image.mode, image.format) == ((8, 8), mode, format)
    assert image.getpixel((4, 4)) == opened([data]).getpixel((4, 4))


@pytest.mark.parametrize(
    "flags", [{"size": 64, "fit": "shrink"}, {"size": "40x20", "mode": "rgb"}, {"encode": "jpeg"}]
)
def test_a_picture_that_needs_no_change_keeps_its_bytes(flags):
    data = encoded(noise((40, 20)), "JPEG", quality=70)

    assert edited({"image": data}, **flags) == {"image": [data]}
    assert len(edited({"image": data}, **flags, quality=10)["image"][0]) < len(data)


@pytest.mark.filterwarnings("ignore:.*were dropped")
def test_a_box_that_is_cropped_away_leaves_every_list_and_the_rest_follow():
    inside = np.zeros((20, 40), np.uint8)
    inside[:, 5:20] = 1
    record = edited(
        {
            "image/encoded": WIDE,
            "image/key/sha256": "stale",
            "md5": hashlib.md5(WIDE).hexdigest(),
            **boxes((0, 0, 0.125, 1), (0.125, 0, 0.5, 1)),
            "image/object/class/text": ["gone", "half"],
            "image/object/area": [100.0, 300.0],
            "image/object/mask": [encoded(Image.fromarray(each)) for each in (1 - inside, inside)],
            "image/object/keypoint/x": [0.1, 0.1, 0.2, 0.375],
            "image/object/keypoint/y": [0.5, 0.5, 0.5, 0.25],
            "image/object/keypoint/visibility": [2, 2, 2, 1],
            "image/object/keypoint/num": [2, 2],
            "scores": [1, 2],
        },
        size=10,
        fit="crop",
    )

    (data,), (mask,) = record.pop("image/encoded"), record.pop("image/object/mask")
    assert np.asarray(opened([mask])).tolist() == [[1] * 5 + [0] * 5] * 10
    assert record == {
        "image/key/sha256": [hashlib.sha256(data).hexdigest().encode()],
        "md5": [hashlib.md5(data).hexdigest().encode()],
        **{name: each.tolist() for name, each in boxes((0, 0, 0.5, 1)).items()},
        "image/object/class/text": [b"half"],
        "image/object/area": [50.0],
        "image/object/keypoint/x": [0, 0.25],
        "image/object/keypoint/y": [0, 0.25],
        "image/object/keypoint/visibility": [0, 1],
        "image/object/keypoint/num": [1],
        "scores": [1, 2],
    }


def test_tfds_boxes_follow_padding_and_a_mask_per_box_is_padded_with_0():
    mask = Image.new("P", (40, 20), 1)
    mask.putpalette([0, 0, 0, 200, 0, 0])
    features = {
        "objects/bbox": [0, 0.25, 1, 0.5],
        "objects/area": [200],
        "objects/mask": encoded(mask),
    }

    record = edited({"image": WIDE, **features}, size=20, fit="pad")

    assert (record["objects/bbox"], record["objects/area"]) == ([0.25, 0.25, 0.75, 0.5], [50])
    moved = opened(record["objects/mask"])
    assert np.asarray(moved)[:, 0].tolist() == [0] * 5 + [1] * 10 + [0] * 5
    assert moved.convert("RGB").getpixel((10, 10)) == (200, 0, 0)


@pytest.mark.parametrize(
    ("name", "values", "fit", "reason"),
    [
        ("bbox", [3.0, 4.0, 20.0, 10.0], "stretch", "not fractions"),
        ("landmarks/nose_x", [12], "stretch", "not fractions"),
        ("keypoints", [0.5, 0.5], "crop", "order of its positions is not known"),
        ("mask", WIDE, "stretch", "not a PNG of one channel"),
        ("mask", [0] * 800, "stretch", "not a PNG of one channel"),
        ("mask", encoded(Image.new("L", (7, 7))), "stretch", "it has 7x7 pixels"),
    ],
)
def test_what_cannot_follow_is_refused_until_a_flag_settles_it(name, values, fit, reason):
    features, flags = {"image": WIDE, name: values}, {"size": 8, "fit": fit}

    with pytest.raises(ParseError, match=f"record 0 .*'{name}'.*{reason}.*--drop {name}"):
        edited(features, **flags)

    assert not Path("out.tfrecord").exists()
    assert list(edited(features, drop=name, **flags)) == ["image"]
    assert edited(features, rename={name: name}, **flags)[name] == read("in.tfrecord")[0][name]


@pytest.mark.parametrize(
    ("stated", "white_corner", "message"),
    [
        ({}, (0, 0), "EXIF turn was ignored"),
        ({"width": 40, "height": 20}, (0, 0), "EXIF turn was ignored"),
        ({"width": 20, "height": 40}, (9, 0), "was turned by its EXIF tag"),
    ],
)
def test_an_exif_turn_counts_only_if_the_stated_size_is_turned(stated, white_corner, message):
    picture = Image.new("L", (40, 20))
    picture.paste(255, (0, 0, 8, 8))
    data = encoded(picture, "JPEG", orientation=6)  # a quarter turn clockwise

    with pytest.warns(TfrtoolWarning, match=f"in 1 record, .*{message}"):
        record = edited({"image": data, **stated}, size=10, fit="shorter")

    new = opened(record["image"])
    assert new.size == ((10, 20) if white_corner[0] else (20, 10))
    assert new.getpixel(white_corner) > 240
    assert not new.getexif()
    assert not stated or new.size == (*record["width"], *record["height"])


@pytest.mark.filterwarnings("error")
def test_an_unchanged_picture_keeps_its_exif_tag():
    data = encoded(noise((40, 20)), "JPEG", orientation=6)

    assert edited({"image": data}, size=64, fit="shrink")["image"] == [data]


@pytest.mark.parametrize("name", ["img_raw", "image/encoded"])
def test_a_file_as_long_as_raw_pixels_and_pixels_that_start_as_a_file_are_told_apart(name):
    size = {"height": 16, "width": 16, "depth": 3}
    pink = Image.new("RGB", (16, 16), (0xFF, 0xD8, 0xFF))  # a JPEG's first three bytes

    for data in (pink.tobytes(), encoded(pink, "PNG").ljust(16 * 16 * 3, b"\0")):
        record = edited({name: data, **size}, size=2, encode="raw")

        assert record.get("img_raw", record.get(name)) == [b"\xff\xd8\xff" * 4]


def test_quality_for_a_picture_that_is_no_jpeg_gets_a_warning():
    data = encoded(noise((9, 9)), "PNG")

    with pytest.warns(TfrtoolWarning, match="in 1 record, --quality had no effect"):
        assert edited({"image": data}, quality=50)["image"] == [data]


def test_other_flags_name_the_picture_as_the_input_does():
    features = {"img_raw": bytes(48), "height": 4, "width": 4, "depth": 3}

    assert list(edited(features, encode="png", keep="img_raw", dedupe="img_raw")) == [
        "image/encoded"
    ]
    assert opened(edited(features, encode="png", rename="img_raw=x")["x"]).size == (4, 4)
    assert edited(features, size=2, where="width == 4")["width"] == [2]


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ({"image": WIDE, "depth_map": WIDE}, "the picture in 'depth_map' was left as it is"),
        ({"image": WIDE, "label": bytes(800), "width": 40, "height": 20}, "in 'label' was left"),
        ({"image": encoded(noise((9, 9)), "BMP")}, "a BMP picture became a PNG"),
        ({"img_raw": scene(0).resize((16, 16)).tobytes()}, "taken to be 16x16x3"),
    ],
)
def test_what_was_assumed_or_left_is_said(features, message):
    with pytest.warns(TfrtoolWarning, match=f"in 1 record, .*{message}"):
        edited(features, size=8)


@pytest.mark.parametrize(
    ("features", "error", "message"),
    [
        ({"label": 1}, UsageError, "no record has a picture"),
        ({"image/encoded": WIDE[:-40]}, tfrtool.DataError, "record 0 .*'image/encoded'.*--where"),
        ({"img_raw": bytes(50), "height": 4, "width": 4}, ParseError, "nor raw pixels"),
        ({"image": [0.5] * 784}, ParseError, "stored as numbers"),
    ],
)
def test_records_with_no_usable_picture_are_refused(features, error, message):
    with pytest.raises(error, match=message):
        edited(features, size=8)

    assert not Path("out.tfrecord").exists()


def test_the_bytes_do_not_depend_on_jobs_or_an_executor():
    payloads = [tfrtool.encode_example({"image": encoded(noise((9, 9), n))}) for n in range(70)]
    tfrtool.write_records("in@3", payloads)
    outputs = []
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        for how in ({"jobs": 1}, {"jobs": 3}, {"executor": pool}):
            assert repack("in@3", "o@2", size=4, shuffle=True, force=True, **how).edited == 70
            outputs.append(list(tfrtool.read_records("o@2")))

    assert outputs[0] == outputs[1] == outputs[2]


@pytest.mark.filterwarnings("ignore:.*were dropped")
@pytest.mark.parametrize(
    "name", ["tf-benchmarks/validation-00000-of-00002", "datumaro/train.tfrecord"]
)
def test_other_tools_records_keep_their_features(corpus, run, name):
    source = corpus / "records" / name

    run("repack", source, "-o", "out", "--size", "8x24", "--fit", "crop", "--encode", "png")

    assert [list(each) for each in read("out")] == [list(each) for each in read(source)]
    assert {opened(each["image/encoded"]).size for each in read("out")} == {(8, 24)}
    assert {each["image/format"][0].lower() for each in read("out")} == {b"png"}
