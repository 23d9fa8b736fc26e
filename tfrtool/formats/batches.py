"""The outputs of `iterate`. Each writer yields a numbered batch once it has written it."""

import re
from collections.abc import Generator, Iterable
from typing import Any, TypeAlias

import numpy as np

from tfrtool import storage
from tfrtool.example.arrays import dtype_name, shape_text
from tfrtool.formats.frames import ParsedFrame
from tfrtool.formats.survey import by_heading
from tfrtool.records.output import write_file

NumberedBatches: TypeAlias = Generator[tuple[int, Any], None, None]


def _flat(batch: dict[str, Any]) -> dict[str, Any]:
    if isinstance(batch.get("feature_lists"), dict):
        return by_heading(batch["context"], batch["feature_lists"])
    return batch


def describe(batch: dict[str, Any]) -> str:
    """Give the types and shapes, as in `image float32[128, 64, 64, 3], label int32[128]`."""
    return ", ".join(f"{name} {_describe_values(values)}" for name, values in _flat(batch).items())


def _describe_values(values: Any) -> str:
    if isinstance(values, np.ndarray) and values.size and isinstance(values.flat[0], np.ndarray):
        rows = values.ravel()  # of different shapes
        sizes = zip(*(row.shape for row in rows), strict=False)
        shape = [each[0] if len(set(each)) == 1 else None for each in sizes]
        return dtype_name(rows[0].dtype) + shape_text([len(values), *shape])
    if isinstance(values, bytes):
        return "bytes"
    return dtype_name(values.dtype) + (shape_text(values.shape) if values.shape else "")


def write_jsonl(
    batches: NumberedBatches, path: str, force: bool, inputs: Iterable[str]
) -> NumberedBatches:
    from tfrtool.formats.jsonl import batch_line

    with write_file(path, force=force, inputs=inputs) as stream:
        for number, batch in batches:
            stream.write(batch_line(batch))
            stream.flush()
            yield number, batch


def write_npz(batches: NumberedBatches, folder: str, force: bool) -> NumberedBatches:
    """Write one file per batch, laid out as `parse --format npz` does."""
    from tfrtool.formats import npz

    for number, batch in batches:
        if number == 0 and force and storage.is_folder(folder):  # clear an earlier run
            for path in storage.starting_with(folder, "batch-"):
                if re.fullmatch(r"batch-[0-9]+\.npz", storage.split(path)[1]):
                    storage.remove(path)
        with write_file(storage.join(folder, f"batch-{number:05}.npz"), force=force) as stream:
            npz.write_npz(stream, [ParsedFrame(np.arange(0), _flat(batch), {})])
        yield number, batch
