"""An unfinished build with splits. Its finished shard has a receipt with the pictures' digests."""

import json
import os
import shutil

import pytest

import tfrtool
from tests.compatibility.surface import SAMPLES
from tests.compatibility.test_stored_formats import IMAGE_TIME


def test_build_resumes_and_finds_a_leak_into_the_finished_shard(workdir, monkeypatch):
    shutil.copytree(SAMPLES / "unfinished_splits", workdir, dirs_exist_ok=True)
    for name in ("first.png", "copy.png"):
        shutil.copy(SAMPLES / "images/0.png", name)
        os.utime(name, (IMAGE_TIME, IMAGE_TIME))
    (journal,) = (workdir / "out").glob(".*.json")
    libraries = json.loads(journal.read_text())["libraries"]
    monkeypatch.setattr("tfrtool.tasks.create.journal._library_versions", lambda: libraries)
    with pytest.warns(tfrtool.TfrtoolWarning) as warned:
        created = tfrtool.create(
            ".", "list.csv", "out/{split}", size=2, split_by="set", resume=True
        )
    assert created.resumed_shards == 1
    assert any("first.png" in str(each.message) for each in warned)
    assert [tfrtool.count_records(f"out/{split}") for split in ("train", "val")] == [1, 1]
