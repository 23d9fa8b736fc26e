import gzip
import json
import tracemalloc

import pytest

from tfrtool import DataError
from tfrtool.sources.images.detection.coco_file import read_lists
from tfrtool.textio.json_scanner import JsonScanner
from tfrtool.textio.json_text import parse_json
from tfrtool.textio.text_file import TextFile

DOCUMENT = {
    "info": {"images": [1]},
    "annotations": [{"id": 1, "area": float("inf"), "segmentation": [[1.5e3, -2]]}, {"id": "é"}],
    "licenses": [[], 12.5, True],
    "images": [],
}
WANTED = {"annotations": ("id", "area"), "images": ("id",)}


def read(tmp_path, data):
    (path := tmp_path / "coco.json").write_bytes(data)
    return {name: list(items) for name, items in read_lists(TextFile(str(path)), WANTED).items()}


@pytest.mark.parametrize("indent", [None, 1])
def test_members_are_the_same_wherever_the_text_is_cut(indent):
    members = JsonScanner("t", json.dumps(DOCUMENT, indent=indent)).members()  # a character a piece
    assert {key: value if key == "info" else list(value) for key, value in members} == DOCUMENT


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_only_what_is_wanted_is_kept(tmp_path, encoding, pack):
    text = json.dumps(DOCUMENT, indent="\t", ensure_ascii=False).replace("\n", "\r\n")
    annotations = [{"id": 1, "area": float("inf")}, {"id": "é"}]
    assert read(tmp_path, pack(text.encode(encoding))) == {"annotations": annotations, "images": []}


@pytest.mark.parametrize(
    "text",
    [
        "",
        '{"images": 3,',
        '{"a": [1,]}',
        '{"a": 1,}',
        '{"a": [1 2]}',
        '{"a" 1}',
        "{1: 2}",
        "{}\n{}",
        '{"a": [{"b',
    ],
)
def test_bad_json_gets_the_message_of_any_other_json_file(tmp_path, text):
    with pytest.raises(DataError) as whole:
        parse_json(text, str(tmp_path / "coco.json"))
    with pytest.raises(DataError) as streamed:
        read(tmp_path, text.encode())
    assert str(streamed.value) == str(whole.value)


def test_polygons_are_never_all_in_memory(tmp_path):
    annotation = json.dumps({"id": 1, "segmentation": [["1" * 100] * 200]})
    data = f'{{"annotations": [{",".join([annotation] * 1000)}]}}'.encode()
    tracemalloc.start()
    try:
        assert len(read(tmp_path, data)["annotations"]) == 1000
        assert tracemalloc.get_traced_memory()[1] < len(data) / 4
    finally:
        tracemalloc.stop()
