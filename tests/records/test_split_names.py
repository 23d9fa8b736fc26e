"""Every command knows the same split names."""

import json
import shutil
import warnings

import pytest

import tfrtool

NAMES = ["training", "val", "valid", "validation", "dev", "eval", "test", "testing"]
ROWS = [tfrtool.encode_example({"n": n}) for n in range(4)]


@pytest.mark.parametrize("name", NAMES)
def test_commands_agree_on_a_usual_name(name, workdir, sample_data):
    tfrtool.write_records(f"old/my-{name}.tfrecord", ROWS)
    tfrtool.write_records("old/my-a.tfrecord", ROWS)
    assert len(tfrtool.summarize("old").sets) == 2

    tfrtool.index("old", format="tfds")
    splits = json.loads((workdir / "old/dataset_info.json").read_text())["splits"]
    assert {split["name"] for split in splits} == {"my_a", name}

    (workdir / "old/dataset_info.json").unlink()
    tfrtool.write_records("in.tfrecord", ROWS)
    with pytest.warns(tfrtool.TfrtoolWarning, match=f"the split '{name}' was not replaced"):
        tfrtool.repack("in.tfrecord", "old/my-{split}.tfrecord", split="a=0.5,b=0.5", force=True)

    shutil.copytree(sample_data / "images/star", f"images/{name}/star")
    with warnings.catch_warnings(action="error"):
        created = tfrtool.create("images", "{split}.tfrecord", dry_run=True)
    assert [file.split for file in created.files] == [name]


@pytest.mark.parametrize("word", ["contest", "testid", "deving"])
def test_other_words_name_no_split(word, workdir):
    for name in ("a", word):
        tfrtool.write_records(f"data/{name}.tfrecord", ROWS)
    assert len(list(tfrtool.read_records("data"))) == 8
