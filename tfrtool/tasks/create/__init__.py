"""Building records from what users have."""

import os
import random

from tfrtool.example.encoding import encode_example
from tfrtool.images.prepare import prepare
from tfrtool.images.recipe import Recipe, SizeArg, parse_image_size
from tfrtool.parallel import run_in_order
from tfrtool.records import storage
from tfrtool.records.storage import PathArg
from tfrtool.records.writer import RecordWriter, WrittenFile


def create(
    source: PathArg,
    labels: PathArg,
    output: PathArg,
    *,
    size: SizeArg = 128,
    resample: str = "fast",
    layout: str = "default",
    encode: str = "raw",
    shuffle: bool = True,
    seed: int = 0,
    compression: str | None = None,
    force: bool = False,
    jobs: int | None = None,
) -> list[WrittenFile]:
    """Write a record for each `path label` line of a list."""
    recipe = Recipe(parse_image_size(size), resample=resample, encode=encode)
    text = storage.read_bytes(os.fspath(labels)).decode("utf-8-sig")
    rows = [line.strip().rsplit(None, 1) for line in text.splitlines() if line.strip()]
    if shuffle:
        random.Random(seed).shuffle(rows)

    def build(row: list[str]) -> bytes:
        image = prepare(storage.read_bytes(storage.join(os.fspath(source), row[0])), recipe)
        features = {"img_raw": image.data, "label": int(row[1])}
        if layout != "minimal":
            width, height = image.placement.canvas
            features |= {"width": width, "height": height, "depth": image.depth, "filename": row[0]}
        return encode_example(features)

    with RecordWriter(output, compression, force=force) as writer:
        writer.write_many(run_in_order(build, rows, jobs=jobs))
    return writer.files
