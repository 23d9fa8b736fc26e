"""--set: new values for the records whose key a table lists."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tfrtool import kernel
from tfrtool.conventions.boxes import CORNER_LISTS, PER_BOX_LISTS
from tfrtool.conventions.pictures import main_picture
from tfrtool.editing.label_pairs import Row
from tfrtool.editing.survey import key_hashes
from tfrtool.errors import DataError
from tfrtool.example.arrays import Array
from tfrtool.example.columns import example_columns
from tfrtool.example.decoding import feature_values
from tfrtool.example.encoding import encode_features
from tfrtool.images.formats import image_format
from tfrtool.kernel.types import Feature, Kind, Verdict
from tfrtool.selection.batches import ExampleBatch
from tfrtool.sources.images.folder import IMAGE_EXTENSION
from tfrtool.text import counted, shown

_PICTURE_NAME = re.compile(f"{IMAGE_EXTENSION}$".encode())
_LONGEST_PATH = 255  # a feature named `image` may hold a path, or raw pixels
_BOX_LISTS = (*CORNER_LISTS, *PER_BOX_LISTS)


@dataclass(frozen=True)
class Fixes:
    key: Sequence[str]
    rows: Mapping[bytes, Row]  # by the hash of their key
    added: Sequence[str]  # the features that no record had

    def apply(self, batch: ExampleBatch) -> tuple[ExampleBatch, Array]:
        """Return the batch with the new values, and a mask of the records that changed."""
        payloads, edited = list(batch.items), np.zeros(len(batch), bool)
        hashes = key_hashes(example_columns(batch, self.key), self.key)
        for row, fix in enumerate(map(self.rows.get, hashes.tolist())):
            if not fix:
                continue
            verdict, features, lists = kernel.decode(payloads[row])
            if any(features.get(name) != cell for name, cell in fix.items()):
                try:
                    _check_pictures(features, fix)
                    _check_boxes(features, fix)
                except DataError as error:
                    error.place = batch.place(row)
                    raise
                steps = lists if verdict == Verdict.SEQUENCE else None
                payloads[row], edited[row] = encode_features(features | fix, steps), True
        return replace(batch, items=payloads), edited


def _check_pictures(features: Mapping[str, Feature], fix: Row) -> None:
    """Refuse a file's name in place of a picture, which would be lost."""
    for name, cell in fix.items():
        old, new = _first_bytes(features.get(name)), _first_bytes(cell)
        is_raw = name == main_picture(features) and len(old) > _LONGEST_PATH
        if (is_raw or image_format(old)) and _PICTURE_NAME.search(new):
            reason = f"--set would replace the picture with the text {shown(new)}"
            hint = "It reads no files. Build new pictures with `tfrtool create`, and merge them."
            raise DataError(reason, feature=name, hint=hint)


def _check_boxes(features: Mapping[str, Feature], fix: Row) -> None:
    """Refuse a row that changes the number of boxes in only some of their lists."""
    given, fixed = fix.keys() & _BOX_LISTS, {**features, **fix}
    if all(_length(features.get(name)) == _length(fix[name]) for name in given):
        return
    if fixed.keys().isdisjoint(CORNER_LISTS):
        return
    boxes = max(_length(fixed.get(name)) for name in CORNER_LISTS)
    for name in _BOX_LISTS:
        if (length := _length(fixed.get(name))) != boxes and (length or name in CORNER_LISTS):
            counts = f"{counted(length, 'value')} for {counted(boxes, 'box', 'boxes')}"
            hint = "To add or remove a box, give every list of the record's boxes."
            raise DataError(f"after --set it would have {counts}", feature=name, hint=hint)


def _first_bytes(feature: Feature | None) -> bytes:
    return feature[1][0] if feature and feature[0] == Kind.BYTES and feature[1] else b""


def _length(feature: Feature | None) -> int:
    values = feature_values(feature) if feature else None
    return 0 if values is None else len(values)
