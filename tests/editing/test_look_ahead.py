"""`repack` decodes a group's small JPEGs in one call, which must change nothing but the time."""

import pytest

import tfrtool
from tests.pictures import encoded, landscape
from tfrtool import DataError, kernel

pytestmark = pytest.mark.usefixtures("workdir")

PICTURE = landscape((320, 240))
FILES = [
    encoded(PICTURE, "JPEG"),
    encoded(PICTURE, "JPEG", progressive=True),
    encoded(PICTURE.convert("L"), "JPEG"),
    encoded(PICTURE, "PNG"),
    encoded(PICTURE.resize((40, 30)), "JPEG"),
]


def repacked(files, **flags):
    records = (tfrtool.encode_example({"image/encoded": file}) for file in files)
    tfrtool.write_records("in", records, force=True)
    tfrtool.repack("in", "out", encode="png", force=True, **flags)
    return list(tfrtool.read_records("out"))


@pytest.mark.parametrize("flags", [{"size": 16}, {"size": 200}, {"size": 16, "mode": "gray"}])
def test_a_picture_comes_out_as_it_does_with_no_look_ahead(flags, monkeypatch):
    together = repacked(FILES, **flags)
    monkeypatch.setattr("tfrtool.editing.pictures.look_ahead", lambda pictures: None)
    assert together == repacked(FILES, **flags)


def test_a_group_is_handed_to_the_kernel_at_once(monkeypatch):
    calls, render = [], kernel.render_jpegs
    monkeypatch.setattr(
        kernel, "render_jpegs", lambda jobs: calls.append(len(jobs)) or render(jobs)
    )
    repacked(FILES[:1] * 3, size=200)
    assert calls[0] == 3


def test_a_damaged_jpeg_among_them_is_named():
    with pytest.raises(DataError, match="cut short") as caught:
        repacked([FILES[0], FILES[0][:-200] + b"\xff\xd9", FILES[0]], size=16)
    assert caught.value.record == 1
