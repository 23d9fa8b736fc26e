"""Each kind of labels packs its notes in its own way, and a journal holds a digest of those.

Every sample is a build of four pictures that was stopped after its first shard.
"""

import json
import os
import shutil

import pytest

import tfrtool
from tests.compatibility.surface import SAMPLES
from tests.compatibility.test_stored_formats import IMAGE_TIME

pytestmark = pytest.mark.filterwarnings("ignore::tfrtool.TfrtoolWarning")


@pytest.fixture(autouse=True)
def samples(workdir):
    shutil.copytree(SAMPLES, workdir, dirs_exist_ok=True)
    for path in workdir.rglob("*"):
        os.utime(path, (IMAGE_TIME, IMAGE_TIME))


@pytest.mark.parametrize(
    ("inputs", "output", "flags"),
    [
        ("images yolo", "unfinished_yolo/t@2", {"classes": "classes.txt"}),
        ("images captions.json", "unfinished_captions/t@2", {"size": 2}),
        ("images metadata.jsonl", "unfinished_metadata/t@2", {"size": 2}),
        ("shard.tar", "unfinished_webdataset/t@2", {"size": 2}),
        # This receipt also has the stamps of the masks, and the digests that show leaks.
        (
            "images masks",
            "unfinished_masks/{split}",
            {"classes": "colours.csv", "split": "a=0.5,b=0.5"},
        ),
    ],
)
def test_unfinished_build(inputs, output, flags, workdir, monkeypatch):
    (journal,) = (workdir / output).parent.glob(".*.json")
    libraries = json.loads(journal.read_text())["libraries"]
    monkeypatch.setattr("tfrtool.tasks.create.journal._library_versions", lambda: libraries)
    created = tfrtool.create(*inputs.split(), output, resume=True, **flags)
    assert created.resumed_shards == 1
    assert [tfrtool.count_records(file.path) for file in created.files] == [2, 2]
