"""Making one record from one picture and its annotation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tfrtool import storage
from tfrtool.building.annotations import move_boxes, move_mask
from tfrtool.building.leaks import NO_DIGEST, picture_digest
from tfrtool.conventions.annotation import Annotation
from tfrtool.conventions.layouts import Features, Layout, Picture
from tfrtool.errors import DataError, MissingFileError, Place, TfrtoolError
from tfrtool.example.encoding import encode_example
from tfrtool.images.prepare import prepare
from tfrtool.images.recipe import Recipe
from tfrtool.kernel.types import FRAME_OVERHEAD
from tfrtool.sources.images.folder import name_as_text
from tfrtool.sources.images.listing import AnnotatedImage, Skipped

MISSING_STAMP = "gone"  # stands in for the stamp of a file that does not exist


class MadeRecord(NamedTuple):
    record: bytes | Skipped
    stamp: str = ""  # those of its files, with spaces between them
    conversions: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    digest: bytes = NO_DIGEST  # of the picture's file

    @property
    def framed_size(self) -> int:
        """The bytes that it takes in a shard before compression, or 0 if it was skipped."""
        return len(self.record) + FRAME_OVERHEAD if isinstance(self.record, bytes) else 0


@dataclass(frozen=True)
class RecordMaker:
    recipe: Recipe
    layout: Layout
    box_frame: str | None = None
    skip_errors: bool = False
    takes_digests: bool = False

    def make(self, origin: str, image: AnnotatedImage) -> MadeRecord:
        """Make the record, or with `skip_errors` say why not. `origin` is where it is listed."""
        name, path = name_as_text(image.name), image.paths[0]
        files, stamp, problem = self._read(image.paths)
        if problem:
            return MadeRecord(Skipped(name, image.line, problem), stamp)
        try:
            filename = name.encode("utf-8", "surrogateescape")
            features, conversions = self.features(files[path], filename, image.annotation, files)
            digest = picture_digest(files[path]) if self.takes_digests else NO_DIGEST
            return MadeRecord(encode_example(features), stamp, conversions, tuple(features), digest)
        except DataError as error:
            if self.skip_errors:
                return MadeRecord(Skipped(name, image.line, error.reason), stamp)
            hint = skip_hint(error)
            if not image.line:
                raise DataError(error.reason, Place(path), hint=hint) from error
            place = Place(origin, line=image.line)
            raise DataError(f"{path}: {error.reason}", place, hint=hint) from error

    def _read(self, paths: Sequence[str]) -> tuple[dict[str, bytes], str, str | None]:
        """The files by path, their stamps as one, and any reason to skip their record."""
        files, stamps, problem = {}, [], None
        for path in paths:
            stamp = MISSING_STAMP
            try:
                files[path], stamp = storage.read_stamped(path)
            except (MissingFileError, DataError) as error:  # DataError: a damaged archive member
                if not self.skip_errors:
                    error.hint = skip_hint(error)
                    raise
                reason = "no such file"
                if isinstance(error, DataError):
                    reason, stamp = error.reason, storage.stamp(path)
                problem = problem or (reason if path == paths[0] else f"{path}: {reason}")
            stamps.append(stamp)
        return files, " ".join(stamps), problem

    def features(
        self, data: bytes, filename: bytes, annotation: Annotation, files: Mapping[str, bytes] = {}
    ) -> tuple[Features, tuple[str, ...]]:
        """The features of a picture's record, and what had to be converted.

        `files` has the content of each of the annotation's files.
        """
        image = prepare(data, self.recipe)
        boxes, changes = move_boxes(annotation, image, self.box_frame)
        mask = None
        if annotation.mask:
            drawn = files[annotation.mask]
            mask, remarks = move_mask(drawn, annotation, image, self.box_frame, self.recipe)
            changes += remarks
        attached = {name: files[path] for name, path in annotation.attachments.items()}
        annotation = annotation._replace(extras={**annotation.extras, **attached})
        features = self.layout.features(Picture(filename, image, annotation, boxes, mask))
        return features, (*image.conversions, *changes)


def skip_hint(error: TfrtoolError) -> str:
    """The error's own hint, and then how to go on without the picture."""
    return f"{error.hint} To build without it, pass --on-error skip.".strip()
