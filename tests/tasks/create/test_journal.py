"""What a stopped build leaves for --resume."""

import json
from dataclasses import fields

import pytest

import tfrtool
from tests.compatibility.surface import SAMPLES
from tests.pictures import save_images
from tfrtool.images.recipe import Recipe


@pytest.fixture
def stopped(workdir):
    """A folder with one finished shard of two."""
    save_images("cat/a.png", "dog/b.png")
    rows_done = []

    def interrupt_second_shard(rows, total):
        rows_done.append(rows)
        if sum(rows_done) == 2:
            raise KeyboardInterrupt

    with pytest.warns(tfrtool.TfrtoolWarning, match="kept 1"), pytest.raises(KeyboardInterrupt):
        tfrtool.create("images", "out/t@2", progress=interrupt_second_shard)
    return workdir / "out"


def load(folder, pattern):
    (path,) = folder.glob(pattern)
    return json.loads(path.read_text())


def test_receipt_has_the_released_keys(stopped):
    released = load(SAMPLES / "unfinished", ".*.done.tmp")
    assert list(load(stopped, ".*.done.tmp")) == list(released)


def test_journal_holds_every_field_of_the_recipe(stopped):
    """A field that it lacked could change between a build and its resumption, unnoticed."""
    assert {field.name for field in fields(Recipe)} <= load(stopped, ".*.json")["flags"].keys()


def test_half_written_shard_is_removed(stopped):
    assert sorted(path.name.split(".", 3)[3] for path in stopped.glob(".*.tmp")) == [
        "0.done.tmp",
        "0.tmp",
    ]
