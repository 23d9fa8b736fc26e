import json
from pathlib import Path

import numpy as np
import pytest

from tests.pictures import build, encoded, marked, opened, save, save_images
from tfrtool import DataError, UsageError
from tfrtool.textio.json_text import parse_json

pytestmark = [pytest.mark.usefixtures("workdir"), pytest.mark.filterwarnings("ignore")]

HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax\n"
VOC = """<annotation><filename>stale.jpg</filename><size><width>40</width><height>20</height></size>
<object><name>dog</name><difficult>1</difficult>
<part><name>ear</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax><ymax>2</ymax></bndbox></part>
<bndbox><xmin>10</xmin><ymin>5</ymin><xmax>20.0</xmax><ymax>20</ymax></bndbox></object></annotation>"""


def coco(category=1, **changes):
    box = {"id": 5, "image_id": 7, "category_id": category, "bbox": [10, 5, 10, 15], **changes}
    images = [
        {"id": 7, "file_name": "a.jpg", "width": 40, "height": 20},
        {"id": 8, "file_name": "b.jpg"},
    ]
    categories = [{"id": category, "name": "dog"}]
    return json.dumps({"images": images, "annotations": [box], "categories": categories})


def boxes(record):
    edges = (record[f"image/object/bbox/{edge}"] for edge in ("xmin", "ymin", "xmax", "ymax"))
    return list(zip(*edges, strict=True))


SAME_BOXES = {
    "COCO": {"labels": coco()},
    "COCO from 0": {"labels": coco(category=0)},
    "COCO with ids as floats": {"labels": coco(category=1.0, image_id=7.0)},
    "VOC": {"labels/a.xml": VOC, "labels/b.xml": "<annotation/>"},
    "CSV": {"labels": HEADER + "a.jpg,40,20,dog,10,5,20,20\nb.jpg,40,20,,,,,\n"},
    "CSV of a larger copy": {"labels": HEADER + "a.jpg,80,40,dog,20,10,40,40\nb.jpg\n"},
    "CSV in fractions": {"labels": HEADER + "a.jpg,40,20,dog,.25,.25,.5,1\nb.jpg\n"},
    "CSV with sizes": {"labels": "image;x;y;w;h;label\na.jpg;10;5;10;15;dog\nb.jpg\n"},
    "CSV without header": {"labels": "a.jpg,10,5,20,20,dog\nb.jpg,,,,,\n"},
}


@pytest.mark.parametrize("form", SAME_BOXES)
def test_each_format_gives_the_same_boxes(form):
    save_images("a.jpg", "b.jpg")
    for path, text in SAME_BOXES[form].items():
        save(path, text)
    (first, empty), _ = build("labels", layout="detection")
    assert (boxes(first), boxes(empty)) == ([(0.25, 0.25, 0.5, 1)], [])
    assert (first["image/object/class/label"], first["image/object/class/text"]) == ([1], [b"dog"])
    assert first["image/encoded"] == [Path("images/a.jpg").read_bytes()]
    assert Path("out.label_map.pbtxt").read_text() == "item {\n  id: 1\n  name: 'dog'\n}\n"


def test_coco_keeps_its_ids_and_its_area_follows_the_size():
    save_images("a.jpg", "b.jpg")
    save("labels", coco(category=18, area=100, iscrowd=1))
    (record, _), _ = build("labels", size="20x10")
    names = ("source_id", "object/class/label", "object/area", "object/is_crowd")
    assert [record[f"image/{name}"] for name in names] == [[b"7"], [18], [25], [1]]


def red_region(record):
    """Where the mark is for a decoder that ignores EXIF, in fractions."""
    image = opened(record["image/encoded"][0])
    assert image.size == (*record["image/width"], *record["image/height"])
    assert image.getexif().get(0x0112, 1) == 1
    values = np.asarray(image).astype(int)
    rows, columns = np.nonzero(values[..., 0] > values[..., 2] + 20)
    edges = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    return tuple(np.divide(edges, image.size * 2))


@pytest.mark.parametrize("fit", [None, "stretch", "crop", "pad", "shorter"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_boxes_follow_every_turn_crop_and_pad(orientation, fit):
    save("images/a.jpg", encoded(marked(box=(4, 2, 16, 8)), "JPEG", orientation, subsampling=0))
    save("labels", HEADER + "a.jpg,40,20,dog,4,2,16,8\n")
    (record,), said = build("labels", **({"size": 60, "fit": fit} if fit else {}))
    assert boxes(record) == [pytest.approx(red_region(record), abs=0.02)]
    assert ("--box-frame" in said) == (orientation in (2, 3, 4))


@pytest.mark.parametrize(
    ("orientation", "row", "frame"),
    [(6, "20,40,dog,10,0,20,10", None), (3, "40,20,dog,30,10,40,20", "upright")],
)
def test_boxes_drawn_on_the_upright_picture_stay_put(orientation, row, frame):
    save("images/a.jpg", encoded(marked(), orientation=orientation))
    save("labels", f"{HEADER}a.jpg,{row}\n")
    (record,), _ = build("labels", box_frame=frame)
    assert boxes(record) == [red_region(record)]


def test_boxes_are_clipped_or_dropped_aloud():
    save_images("a.jpg")
    save("labels", HEADER + "a.jpg,40,20,cat,50,0,60,9\na.jpg,40,20,dog,20,0,48,10\n")
    (record,), said = build("labels")
    assert (boxes(record), record["image/object/class/label"]) == ([(0.5, 0, 1, 0.5)], [2])
    assert "clipped in 1 image" in said
    assert "dropped from 1 image" in said


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (coco(image_id=9), "annotation 5: its image_id 9 is not defined"),
        (coco(bbox=[1, 2, -1, 4]), "inside out"),
        (coco()[:-9], "line 1: not valid JSON"),
        ('{"a.jpg": 1}', "not COCO JSON"),
        (HEADER + "a.jpg,40,20,dog,1,2,x,4\n", "line 2: a.jpg: 'x' is not a number"),
        (HEADER + "a.jpg,30,30,dog,1,2,3,4\n", "drawn on 30x30 pixels, but it has 40x20"),
        ("a.jpg 1\n", "no columns for boxes"),
    ],
)
def test_bad_annotations_are_named(text, message):
    save_images("a.jpg", "b.jpg")
    save("labels", text)
    with pytest.raises(DataError, match=message):
        build("labels", layout="detection")


def test_boxes_are_not_lost_to_another_layout():
    save_images("a.jpg", "b.jpg")
    save("labels", coco())
    with pytest.raises(UsageError, match="holds boxes"):
        build("labels", layout="imagenet")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("l.json", "// boxes\n" + coco(), "line 1: not valid JSON"),
        ("l.json", coco(category="dog"), "category id 'dog' is not an integer"),
        ("l.csv", HEADER + "a.jpg,40,20,dog,1,1,5,5\n,40,20,dog,1,1,5,5\n", "3: the path is empty"),
    ],
)
def test_a_spoilt_box_file_is_refused_by_its_cause(name, text, message):
    save_images("a.jpg", "b.jpg")
    save(name, text)
    with pytest.raises(DataError, match=message):
        build(name)


def test_broken_coco_is_reported_like_any_other_json_file():
    save_images("a.jpg")
    save("l.json", '{"images": []\n "annotations": []}')
    with pytest.raises(DataError) as caught:
        build("l.json")
    with pytest.raises(DataError) as shared:
        parse_json(Path("l.json").read_text(), "l.json")
    assert "line 2: not valid JSON at column 2" in str(caught.value)
    assert str(caught.value) == str(shared.value)
