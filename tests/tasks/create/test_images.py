import os

import numpy as np
import pytest
from PIL import Image

from tests.pictures import RED, build, encoded, marked, noise, opened, save, save_images
from tfrtool import DataError, UsageError, create

pytestmark = [pytest.mark.usefixtures("workdir"), pytest.mark.filterwarnings("ignore")]


def test_grey_alpha_and_cmyk_come_out_as_rgb_and_are_counted():
    save("images/x/1.png", encoded(Image.new("L", (9, 7), 90)))
    save("images/x/2.png", encoded(Image.new("RGBA", (9, 7), (255, 0, 0, 51))))
    save("images/x/3.jpg", encoded(Image.new("CMYK", (9, 7), (0, 255, 255, 0)), "JPEG"))
    save("images/x/4.png", encoded(Image.new("RGB", (9, 7), (1, 2, 3))))
    colours = [(90, 90, 90), (255, 204, 204), RED, (1, 2, 3)]
    for record, colour in zip(build()[0], colours, strict=True):
        assert record["img_raw"] == [bytes(colour) * 128 * 128]
        assert [record[name] for name in ("height", "width", "depth")] == [[128], [128], [3]]
    assert create("images", "again").conversions == {"greyscale": 1, "transparent": 1, "CMYK": 1}


@pytest.mark.parametrize("format", ["PNG", "GIF"])
@pytest.mark.parametrize("layout", ["default", "imagenet"])
def test_the_format_comes_from_the_content(format, layout):
    save("images/x/a.jpg", encoded(marked(), format))
    (record,), _ = build(layout=layout, encode="original")
    assert record["image/format"][0].upper() == b"PNG"
    assert opened(record["image/encoded"][0]).format == "PNG"


@pytest.mark.parametrize("encode", ["raw", "original"])
def test_half_a_jpeg_stops_the_build_or_is_skipped(encode):
    whole = encoded(noise((200, 200)), "JPEG")
    save("images/a.jpg", whole)
    save("images/b.jpg", whole[: len(whole) // 2])
    save("list.txt", "a.jpg 0\n\nb.jpg 1\n")
    with pytest.raises(DataError, match=r"list.txt: line 3: images.b\.jpg: the JPEG is cut short"):
        create("images", "list.txt", "out@2", encode=encode)
    assert sorted(os.listdir()) == ["images", "list.txt"]
    created = create("images", "list.txt", "out", encode=encode, on_error="skip")
    assert (created.records, [each[:2] for each in created.skipped]) == (1, [("b.jpg", 3)])


def test_skipping_every_image_is_an_error():
    save("images/x/a.jpg", b"")
    with pytest.raises(DataError, match="no image could be read"):
        build(on_error="skip")
    assert os.listdir() == ["images"]


def test_scaling_16_bits_gives_a_notice():
    save("images/x/a.png", encoded(Image.fromarray(np.uint16([[0, 65535]]))))
    assert "scaled to 8 in 1 image" in build()[1]
    assert build(dtype="uint16")[1] == ""


def test_each_layout_has_its_keys():
    save("images/cat/a.jpg", data := encoded(marked(), "JPEG"))
    assert set(build(layout="minimal")[0][0]) == {"img_raw", "label"}
    assert set(build(layout="minimal", image_key="x", label_key="y")[0][0]) == {"x", "y"}
    assert build(layout="tfds")[0] == [
        {"image": [data], "label": [0], "label_text": [b"cat"], "image/filename": [b"cat/a.jpg"]}
    ]
    (record,), _ = build(layout="imagenet")
    assert {name: values for name, values in record.items() if values} == {
        "image/encoded": [data],
        "image/format": [b"JPEG"],
        "image/colorspace": [b"RGB"],
        "image/channels": [3],
        "image/height": [20],
        "image/width": [40],
        "image/filename": [b"a.jpg"],
        "image/class/label": [1],
        "image/class/synset": [b"cat"],
        "image/class/text": [b"cat"],
    }


def test_a_key_that_is_taken_is_refused():
    save_images("cat/a.jpg")
    with pytest.raises(UsageError, match="already has a feature 'width'"):
        build(label_key="width")


def test_many_pictures_keep_their_order_and_the_first_error_at_any_jobs():
    for number in range(131):
        save(f"images/x/{number:03}.png", encoded(Image.new("L", (2, 2), number)))
    for jobs in (1, 2, 8):
        records, _ = build(size=1, mode="gray", jobs=jobs)
        assert [record["img_raw"] for record in records] == [[bytes([n])] for n in range(131)]
    for number in (6, 7, 9):
        save(f"images/x/{number:03}.png", b"broken")
    with pytest.raises(DataError, match=r"006\.png"):
        build(jobs=2)
