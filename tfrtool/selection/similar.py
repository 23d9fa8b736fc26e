"""Which picture of a record --similar goes by, and its fingerprint."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from tfrtool.conventions.features import Record, read_record
from tfrtool.conventions.image_feature import ImageFeature
from tfrtool.conventions.pictures import find_images, main_picture
from tfrtool.errors import DataError, ParseError, UsageError
from tfrtool.images.fingerprint import fingerprint_file, fingerprint_pixels
from tfrtool.images.fingerprint_index import Fingerprints, from_bytes
from tfrtool.images.formats import image_format
from tfrtool.parallel import run_in_order
from tfrtool.records.batches import PlacedRecords
from tfrtool.text import listed, suggestion

_SAMPLED_RECORDS = 16


class Pictures(NamedTuple):
    """A batch of records, each with the feature that holds its picture."""

    batch: PlacedRecords
    records: list[Record]
    images: list[ImageFeature]

    def fingerprints(self, jobs: int = 1) -> Fingerprints:
        shares = np.array_split(np.arange(len(self.records)), jobs)
        joined = b"".join(run_in_order(self._of_rows, (s.tolist() for s in shares), jobs=jobs))
        return from_bytes(joined)

    def _of_rows(self, rows: list[int]) -> bytes:
        return b"".join(map(self._of_row, rows))

    def _of_row(self, row: int) -> bytes:
        record, image = self.records[row], self.images[row]
        try:
            if (count := image.count(record)) != 1:
                raise ParseError(
                    f"--similar needs one picture in each record, and this has {count}"
                )
            if image.storage == "encoded":
                return fingerprint_file(image.data(record))
            return fingerprint_pixels(image.pixels(record))
        except DataError as error:
            hint = "Leave the record out with slice, or compare without --similar."
            place = self.batch.place(row)
            raise ParseError(error.reason, place, feature=image.name, hint=hint) from error


class PictureFinder:
    """Finds each record's picture: the feature in `names`, or else the main one.

    Merged datasets may store pictures in several ways, so each form of record is judged by itself.
    """

    def __init__(self, names: Sequence[str], flag: str) -> None:
        """`flag` is the one that gave `names`."""
        if len(names) > 1:
            hint = f"Name only the picture after {flag}."
            raise UsageError(f"--similar compares one feature, not {len(names)}", hint=hint)
        self._names, self._flag = names, flag
        self._image_of_form: dict[frozenset[tuple[str, bool]], ImageFeature] = {}

    def find(self, batch: PlacedRecords) -> Pictures:
        records = list(map(read_record, batch.payloads()))
        forms = list(map(_form, records))
        for row, form in enumerate(forms):
            if form not in self._image_of_form:
                alike = (each for each, other in zip(records, forms, strict=True) if other == form)
                sample = list(islice(alike, _SAMPLED_RECORDS))
                self._image_of_form[form] = self._choose(sample, batch, row)
        return Pictures(batch, records, [self._image_of_form[form] for form in forms])

    def _choose(self, sample: list[Record], batch: PlacedRecords, row: int) -> ImageFeature:
        found = {image.name: image for image in find_images(sample)}
        stored = sorted(sample[0])
        # If the main picture is broken, a mask or a thumbnail must not stand in for it.
        main = main_picture([name for name in stored if sample[0][name].dtype == object])
        name = next(iter(self._names), None) or main_picture(found) or main
        name = name or next(iter(found), None)
        if name is None or name not in found:
            close = suggestion(name, stored) if name and name not in stored else ""
            raise ParseError(
                "--similar needs a picture in each record, and finds none in this one",
                batch.place(row),
                feature=name,
                hint=f"{close}It has {listed(stored, 20) or 'no features'}.",
            )
        if len(found) > 1 and not self._names and not main_picture(found):
            raise UsageError(
                f"--similar could compare the pictures in any of {listed(found)}",
                hint=f"Name one, as in {self._flag} {name}.",
            )
        return found[name]


def _form(record: Record) -> frozenset[tuple[str, bool]]:
    """The record's features, and whether each is an image file."""
    return frozenset(
        (name, values.dtype == object and image_format(values[0]) is not None)
        for name, values in record.items()
    )
