"""`create` reads a folder with metadata as Hugging Face's `datasets` does."""

import json

import numpy as np
import pytest

import tfrtool
from tests.pictures import encoded, marked, records_in, save

pytestmark = [pytest.mark.usefixtures("workdir"), pytest.mark.filterwarnings("ignore")]


def test_splits_pictures_captions_and_objects_equal_those_of_imagefolder(tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    for shift, split in enumerate(("train", "test")):
        rows = []
        for number, name in enumerate(("b.png", "more/a.png"), 2 * shift):
            save(f"data/{split}/{name}", encoded(marked().resize((8 + number, 8)), "PNG"))
            objects = {"bbox": [[0.5, 1.0, 2.0, 3.0]] * number, "categories": [7] * number}
            text = f'Café "{number}",\n{split} '
            rows.append({"file_name": name, "text": text, "label": number, "objects": objects})
        save(f"data/{split}/metadata.jsonl", "\n".join(map(json.dumps, rows)))
        save(f"data/{split}/unlisted.png", encoded(marked(), "PNG"))

    theirs = datasets.load_dataset("imagefolder", data_dir="data", cache_dir=str(tmp_path / "hf"))
    tfrtool.create("data", "{split}.tfrecord", size="none", shuffle=False)

    assert set(theirs) == {"train", "test"}
    for split, rows in theirs.items():
        for row, record in zip(rows, records_in(f"{split}.tfrecord"), strict=True):
            assert record["img_raw"] == [row["image"].convert("RGB").tobytes()]
            assert (record["caption"], record["label"]) == ([row["text"].encode()], [row["label"]])
            assert record["objects/bbox"] == np.ravel(row["objects"]["bbox"]).tolist()
            assert record["objects/categories"] == row["objects"]["categories"]
