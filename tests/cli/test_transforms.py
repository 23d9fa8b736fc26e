"""A schema's transforms in the commands, which all draw as `dataset.parse` does."""

import json

import numpy as np
import pytest
from PIL import Image

import tfrtool
from tests.pictures import encoded, noise

STEPS = [{"random_crop": 6}, "random_flip"]
NORMALIZE = {"normalize": {"mean": 0.5, "std": 0.25}}
IDS = np.arange(120, dtype=np.uint8).reshape(10, 12) % 3


def schema(*more):
    photo = {"decode": "image", "transform": [*STEPS, *more]}
    return {"features": {"annotation": {"decode": "mask", "follows": "photo"}, "photo": photo}}


@pytest.fixture(autouse=True)
def records(workdir):
    mask = encoded(Image.fromarray(IDS))
    rows = [{"photo": encoded(noise((12, 10), n)), "annotation": mask} for n in range(5)]
    tfrtool.write_records("a", map(tfrtool.encode_example, rows))
    (workdir / "s.json").write_text(json.dumps(schema()))


def library(seed):
    return next(iter(tfrtool.TFRecordDataset("a").batch(5).parse(schema(), seed=seed)))


@pytest.mark.parametrize("command", [["parse"], ["slice"], ["iterate", "--format", "jsonl"]])
@pytest.mark.parametrize(("flags", "seed"), [([], 0), (["--seed", 7], 7)])
def test_seed_gives_the_librarys_draws(run, command, flags, seed):
    rows = run(*command, "a", "--schema", "s.json", *flags).json_lines
    assert [row["photo"] for row in rows] == library(seed)["photo"].tolist()


def test_export_draws_the_same_in_frames_of_any_size(monkeypatch):
    monkeypatch.setattr("tfrtool.formats.frames._MOST_ROWS", 2)
    tfrtool.export("a", "out.npz", schema="s.json", seed=3)
    with np.load("out.npz") as arrays:
        assert all(np.array_equal(arrays[name], batch) for name, batch in library(3).items())


def test_fixed_length_records_are_transformed(run, workdir):
    (workdir / "fixed").write_bytes(bytes([9, 1, 2, 3]) * 2)
    picture = {"decode": "raw", "dtype": "uint8", "shape": [1, 3, 1], "scale": 2}
    features = {"label": "raw-uint8", "x": {**picture, "transform": [{"random_flip": 1}]}}
    flags = "--record-bytes", 4, "--batch", 2, "--format", "jsonl"
    done = run("iterate", "fixed", "--schema", json.dumps({"features": features}), *flags)
    assert done.json == {"label": [9, 9], "x": [[[[6], [4], [2]]]] * 2}


def test_picture_files_are_exported_as_stored():
    with pytest.warns(tfrtool.TfrtoolWarning) as caught:
        tfrtool.export("a", images="out", schema="s.json")
    assert "wrote photo as stored, without its transform" in str(caught[0].message)


@pytest.mark.parametrize("output", [None, "report.html"])
def test_preview_shows_the_geometry_without_the_normalisation(output):
    shown = tfrtool.preview(
        "a", output, schema=schema(NORMALIZE, "channels_first"), seed=7, range="2:"
    )
    assert [tile.size for tile in shown.tiles] == [(6, 6)] * 3
    photos, ids = (library(7)[name][2:] for name in ("photo", "annotation"))
    is_tinted = (np.array([tile.thumbnail for tile in shown.tiles]) != photos).any(axis=-1)
    assert np.array_equal(is_tinted, ids != 0)  # the mask is laid over all but the background


def test_preview_gives_each_id_of_a_mask_a_colour():
    [tile] = tfrtool.preview("a", schema="s.json", image="annotation", limit=1).tiles
    ids, colours = (
        library(0)["annotation"][0].ravel().tolist(),
        map(bytes, np.reshape(tile.thumbnail, (-1, 3))),
    )
    pairs = set(zip(ids, colours, strict=True))
    assert len(pairs) == len({colour for _, colour in pairs}) == 3


def test_preview_colours_masks_as_pascal_voc_does():
    ids = np.array([[0, 1, 2, 3, 4, 15, 255, 256]], np.uint16)
    tfrtool.write_records("b", [tfrtool.encode_example({"ids": encoded(Image.fromarray(ids))})])
    [tile] = tfrtool.preview("b", schema="ids:mask").tiles
    assert np.asarray(tile.thumbnail)[0].tolist() == [
        [0, 0, 0],
        [128, 0, 0],
        [0, 128, 0],
        [128, 128, 0],
        [0, 0, 128],
        [192, 128, 128],
        [224, 224, 192],
        [0, 0, 32],
    ]


def test_preview_keeps_the_place_of_a_picture_that_is_too_small_and_leaves_out_boxes():
    corners = {"xmin": [0.1], "ymin": [0.1], "xmax": [0.5], "ymax": [0.5]}
    boxes = {f"image/object/bbox/{name}": value for name, value in corners.items()}
    rows = [{"photo": [encoded(noise((side, side)))] * 2, **boxes} for side in (8, 4)]
    tfrtool.write_records("b", map(tfrtool.encode_example, rows))
    frames = {"features": {"photo": {"decode": "image", "repeated": True, "transform": STEPS}}}
    with pytest.warns(tfrtool.TfrtoolWarning) as caught:
        tiles = tfrtool.preview("b", "sheet.png", schema=frames).tiles
    assert [(tile.size, tile.boxes) for tile in tiles] == [((6, 6), [])] * 2 + [(None, [])]
    first, second = (str(each.message) for each in caught)
    assert "boxes do not follow" in first
    assert "record 1: random_crop is 6 high" in second
