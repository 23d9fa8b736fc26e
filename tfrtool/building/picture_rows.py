"""Making a picture's record from a row of a table that has a column of pictures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tfrtool import storage
from tfrtool.building.maker import MadeRecord, RecordMaker, skip_hint
from tfrtool.building.picture_plan import PicturePlan
from tfrtool.conventions.annotation import Annotation
from tfrtool.errors import DataError, Place, UsageError
from tfrtool.example.arrays import Array
from tfrtool.example.decoding import decode_example
from tfrtool.example.encoding import encode_example
from tfrtool.sources.images.listing import Skipped
from tfrtool.workers.libraries import library_versions

UNLABELLED = "unlabelled"  # counted like a conversion

_NO_CLASS = -1  # how Hugging Face marks the rows of a test set whose labels are withheld
# In a table that `parse` wrote, these describe the picture as it was before.
_OUTDATED = ("image/format", "image/height", "image/width", "image/channels", "image/colorspace")


@dataclass(frozen=True)
class PictureRows:
    plan: PicturePlan
    maker: RecordMaker
    libraries: Mapping[str, str | None] = field(default_factory=library_versions)  # the client's

    def make(
        self, payload: bytes, place: Place, class_names: Mapping[str, Sequence[str]]
    ) -> MadeRecord:
        """Make the record, or with `skip_errors` say why it was skipped.

        `payload` is the row as a plain Example, and `class_names` are those of its table.
        """
        try:
            row = decode_example(payload)
            data, filename = self._take_picture(row, place)
            row = {f"source/{key}" if key in _OUTDATED else key: row[key] for key in row}
            annotation = self._annotation(row, class_names.get(self.plan.label or ""))
            features, conversions = self.maker.features(data, filename, annotation)
            if self.plan.label and annotation.label is None and not annotation.captions:
                conversions += (UNLABELLED,)
            return MadeRecord(encode_example(features), "", conversions, tuple(features))
        except DataError as error:
            if self.maker.skip_errors:
                reason = f"record {place.record}: {error.reason}"
                return MadeRecord(Skipped(str(place.path), None, reason))
            raise DataError(error.reason, place, hint=skip_hint(error)) from error

    def _take_picture(self, row: dict[str, Array | None], place: Place) -> tuple[bytes, bytes]:
        """Remove the picture's cells from the row, and return its bytes and its file name."""
        column, table = self.plan.picture, str(place.path)
        data = _take_one(row, f"{column}/bytes") or _take_one(row, column)
        path = _take_one(row, f"{column}/path")
        if not data and not path:
            raise DataError(f"there is no image in {column!r}")
        if not path and self.maker.layout.path_is_key:  # a row's number changes as data is added
            raise UsageError(
                f"--stable needs a key, and the image in row {place.record} of {table} has no path",
                hint="Name a column that tells the rows apart with --key, or use --group.",
            )
        filename = path or f"{storage.split(table)[1]}#{place.record}".encode()
        return data or _read_linked(path.decode(errors="surrogateescape"), table), filename

    def _annotation(self, row: dict[str, Any], names: Sequence[str] | None) -> Annotation:
        plan = self.plan
        values = row.pop(plan.label, None) if plan.label else None
        if values is not None and names is not None:
            values = None if values.tolist() == [_NO_CLASS] else values
        if values is None:
            return Annotation(extras=row)
        if names is not None:
            _check_ids(values, range(len(names)))
            texts = [names[number] for number in values.tolist()]
        elif values.dtype == object:
            texts = [text.decode(errors="backslashreplace") for text in values.tolist()]
        elif plan.classes:
            _check_ids(values, plan.classes)
            return Annotation(values, [plan.classes[number] for number in values.tolist()], row)
        else:
            return Annotation(values, None, row)
        if plan.is_caption:
            return Annotation(extras=row, captions=texts)
        ids = np.array(plan.ids_of(texts), np.int64) if plan.ids else values + plan.first_class
        return Annotation(ids, [plan.classes[number] for number in ids.tolist()], row)


def _take_one(row: dict[str, Array | None], name: str) -> bytes:
    values = row.pop(name, None)
    if values is None or not len(values):
        return b""
    if values.dtype != object:
        raise DataError(f"{name!r} holds numbers, not an image")
    return bytes(values[0])


def _check_ids(values: Array, known: range | Mapping[int, str]) -> None:
    for number in values.tolist():
        if not isinstance(number, int) or number not in known:
            raise DataError(f"no class has the id {number}")


def _read_linked(name: str, table: str) -> bytes:
    """Read a picture that a row only names: beside the table, or else from the working folder."""
    if storage.is_url(name):  # a table that someone else made must not make us send requests
        raise DataError(f"its image is only the URL {name}", hint="Embed the images in the table.")
    for path in (storage.join(storage.split(table)[0], name), name) if "\0" not in name else ():
        if storage.size_of(path) is not None:
            return storage.read_bytes(path)
    raise DataError(f"its image is only the path {name}, and there is no such file")
