"""--size, --mode and --encode: each record's main picture, changed as `create` would."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

import numpy as np

from tfrtool import kernel
from tfrtool.conventions.image_feature import ImageFeature
from tfrtool.conventions.layouts import Features
from tfrtool.conventions.masks import is_named_as_mask
from tfrtool.conventions.pictures import main_picture, size_features
from tfrtool.editing import picture_facts as facts
from tfrtool.editing.annotations import Annotations, is_named_as_annotation
from tfrtool.editing.picture_flags import PictureFlags, Plan
from tfrtool.editing.work import Redrawn, Work
from tfrtool.errors import DataError, ParseError
from tfrtool.example.decoding import feature_values, not_an_example
from tfrtool.example.encoding import encode_features, to_feature
from tfrtool.images.decode import Encoded, open_image
from tfrtool.images.formats import image_format
from tfrtool.images.geometry import Placement, Size, oriented_size
from tfrtool.images.prepare import Prepared, look_ahead
from tfrtool.images.raw_image import RawImage
from tfrtool.kernel.types import NOT_EXAMPLES, Verdict
from tfrtool.parallel import run_in_order
from tfrtool.selection.batches import ExampleBatch
from tfrtool.selection.selection import Selection
from tfrtool.workers.libraries import library_versions, require_versions

T = TypeVar("T")
R = TypeVar("R")

_GROUP_RECORDS = 16  # the most that a thread takes at once
_GROUP_BYTES = 1 << 20
_LONGEST_TEXT = 255  # a name or caption can be as long as a tiny picture
_REBUILD = "Build the records again with `tfrtool create`."
_LEAVE_OUT = "`tfrtool validate --images` finds such records, and --where can leave them out."


@dataclass(frozen=True)
class PictureEdits:
    flags: PictureFlags
    selection: Selection  # for `keep` and `drop`
    renames: Mapping[str, str]
    jobs: int | None
    versions: Mapping[str, str | None] = field(default_factory=library_versions)

    def keeps(self, name: str) -> bool:
        """Whether `keep` and `drop` keep a feature, which may be a picture under its new name."""
        is_raw = self.flags.recipe.encode == "raw"
        old, new = (facts.RAW_NAME, facts.ENCODED_NAME)[:: -1 if is_raw else 1]
        is_renamed = name == new and "encode" in self.flags.given and bool(self.selection.keep)
        return self.selection.keeps(name) or (is_renamed and self.selection.keeps(old))

    def run(self, batches: Iterable[Work]) -> Generator[tuple[Work, Redrawn], None, None]:
        """Yield the batches in small parts, since a picture may grow a hundredfold."""
        require_versions(self.versions)
        parts = (part for work in batches for part in _parts(work))
        return run_in_order(lambda part: (part, self._redraw(part.batch)), parts, jobs=self.jobs)

    def _redraw(self, batch: ExampleBatch) -> Redrawn:
        # One stage at a time for all records. Work on pixels empties the CPU's caches, and the
        # other stages would be several times slower if they took turns with it.
        records = _for_each(batch, partial(_RecordEdit, self), batch.items)
        look_ahead(
            (plan.source, plan.orientation, plan.recipe)
            for record in records
            for plan in record.plans[:1]
            if not plan.as_it_is
        )
        _for_each(batch, _RecordEdit.prepare, records)
        redrawn = _for_each(batch, _RecordEdit.redrawn, records)
        payloads = [new or old for new, old in zip(redrawn, batch.items, strict=True)]
        return Redrawn(
            replace(batch, items=payloads),
            edited=np.array([each is not None for each in redrawn]),
            pictures=sum(each.picture is not None for each in records),
            notes=Counter(note for each in records for note in each.notes),
        )


def _for_each(batch: ExampleBatch, stage: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Run a stage on one item per record. An error gets the place of its record."""
    results: list[R] = []
    try:
        for item in items:
            results.append(stage(item))
    except DataError as error:
        error.place = batch.place(len(results))
        raise
    return results


def _parts(work: Work) -> Iterator[Work]:
    mean_size = sum(map(len, work.batch.items)) // len(work.batch) + 1
    step = max(1, min(_GROUP_RECORDS, _GROUP_BYTES // mean_size))
    for start in range(0, len(work.batch), step):
        rows = np.arange(start, min(start + step, len(work.batch)))
        yield Work(work.stream, work.batch.take(rows), work.edited[rows])


@contextmanager
def _naming(picture: ImageFeature) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        error.feature = error.feature or picture.name
        error.hint = error.hint or _LEAVE_OUT
        raise


class _RecordEdit:
    """One record, whose picture is changed along with all that depends on it."""

    def __init__(self, edits: PictureEdits, payload: bytes) -> None:
        self._edits, self.notes = edits, set[str]()
        self._verdict, self._features, self._lists = kernel.decode(payload)
        if self._verdict in NOT_EXAMPLES:
            raise not_an_example()
        found = ((name, feature_values(feature)) for name, feature in self._features.items())
        self._record = {name: each for name, each in found if each is not None and len(each)}
        self.picture = facts.find_picture(self._record)
        self._images: list[tuple[str, Prepared]] = []  # each with the format that it had
        self.plans: list[Plan] = []
        if not (picture := self.picture):
            self.notes.add("there is no picture to change.")
        elif self._edits.selection.keeps(picture.name):
            with _naming(picture):
                count = len(self._record[picture.name])
                self.plans = [self._plan(picture, index) for index in range(count)]

    def prepare(self) -> None:
        """Do the work on pixels. Each plan is then let go, since it holds a decoded picture."""
        while self.picture and self.plans:
            plan = self.plans.pop(0)
            with _naming(self.picture):
                self._images.append((plan.stored_as, self._edits.flags.apply(plan, self.notes)))

    def redrawn(self) -> bytes | None:
        """The new payload, or None if nothing changes."""
        if not (self.picture and self._images):
            return None
        self._note_other_pictures(self.picture.name)
        with _naming(self.picture):
            changes = self._changes(self.picture)
        for name, values in changes.items():
            if values is None:
                del self._features[name]
            else:
                self._features[name] = to_feature(name, values)
        lists = self._lists if self._verdict == Verdict.SEQUENCE else None
        return encode_features(self._features, lists) if changes else None

    def _changes(self, picture: ImageFeature) -> Features:
        """The features that get new values. None removes one."""
        record, name = self._record, picture.name
        (old_format, image), images = self._images[0], [each for _, each in self._images]
        if all(new.data is old for new, old in zip(images, record[name], strict=True)):
            return {}
        if any(each.placement != image.placement for each in images):
            raise ParseError("its pictures differ in shape", hint="Use --fit stretch.")
        changes = facts.new_digests(record, record[name][0], image.data)
        size = oriented_size(image.stored_size, image.orientation)
        if name == main_picture(record) or facts.stated_size(record) in (size, None):
            changes |= facts.restated(record, old_format, image)
        if not (image.placement.is_scaling and image.placement.canvas == size):
            changes |= self._moved_annotations(name, size, image.placement)
        if image.format == "raw" != old_format and not size_features(record):
            self.notes.add("no feature states the size of the raw pixels, so readers must know it.")
        new_name = facts.new_name(record, name, old_format, image.format)
        if new_name in self._features or name in self._edits.renames:
            new_name = name
        return {**changes, name: None} | {new_name: [each.data for each in images]}

    def _moved_annotations(self, picture: str, size: Size, placement: Placement) -> Features:
        if not any(map(is_named_as_annotation, self._record)):
            return {}
        others = {name: values for name, values in self._record.items() if name != picture}
        annotations = Annotations(others, size, placement, self._is_excused, self.notes)
        return annotations.moved(self._edits.flags.recipe.max_pixels)

    def _plan(self, picture: ImageFeature, index: int) -> Plan:
        if picture.base64 or picture.planar or picture.storage not in ("encoded", "raw"):
            form = "base64" if picture.base64 else "planes" if picture.planar else picture.storage
            reason = f"repack changes image files and raw pixels, and this is stored as {form}"
            raise ParseError(reason, hint=_REBUILD)
        data, flags = picture.data(self._record, index), self._edits.flags
        source: Encoded
        if picture.storage == "raw":
            source, stored_as = self._raw_image(picture, index), "raw"
        else:
            source = open_image(data, max_pixels=flags.recipe.max_pixels)
            stored_as = str(image_format(data) or "unknown")
        return flags.plan(source, data, stored_as, self._turn(source))

    def _raw_image(self, picture: ImageFeature, index: int) -> RawImage:
        pixels = picture.pixels(self._record, index)
        height, width, channels = pixels.shape
        if pixels.dtype != np.uint8 and (pixels.dtype, channels) != (np.dtype(np.uint16), 1):
            reason = (
                f"repack changes raw pixels of uint8, or grey of uint16, and not {pixels.dtype}"
            )
            raise ParseError(f"{reason} in {channels} channels", hint=_REBUILD)
        if picture.guessed:
            self.notes.add(
                f"no feature states the size of {picture.name!r}, "
                f"so it was taken to be {width}x{height}x{channels}."
            )
        if picture.doubt:
            self.notes.add(f"the values of {picture.name!r} were taken to be {pixels.dtype}.")
        return RawImage(pixels)

    def _turn(self, source: Encoded) -> int:
        """Readers ignore an EXIF turn, so it counts only if the stated size is the turned one."""
        stated = facts.stated_size(self._record)
        if stated in (None, source.size):
            return 1
        orientation = source.orientation()
        return orientation if oriented_size(source.size, orientation) == stated else 1

    def _is_excused(self, name: str) -> bool:
        return not self._edits.selection.keeps(name) or self._edits.renames.get(name) == name

    def _note_other_pictures(self, main: str) -> None:
        firsts = {name: values[0] for name, values in self._record.items()}
        firsts |= {
            name: steps[0][1][0] for name, steps in self._lists.items() if steps and steps[0][1]
        }
        raw_lengths = facts.raw_lengths(self._record)
        for name, value in firsts.items():
            if name == main or not isinstance(value, bytes):
                continue
            is_raw = len(value) > _LONGEST_TEXT and len(value) in raw_lengths
            if not (is_raw or image_format(value)):
                continue
            is_mask = name in self._record and is_named_as_mask(name)
            if not (is_mask or self._is_excused(name)):
                self.notes.add(f"the picture in {name!r} was left as it is. Only {main!r} changes.")
