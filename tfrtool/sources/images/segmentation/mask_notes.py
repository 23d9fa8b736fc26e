"""Notes that name a picture's mask, before whatever else is known of the picture."""

from dataclasses import dataclass

from tfrtool import storage
from tfrtool.conventions.annotation import Annotation
from tfrtool.sources.images.listing import NoteReader
from tfrtool.sources.images.segmentation.mask_classes import MaskClasses

_AFTER_MASK = "\0"  # no file's name has it


def mask_note(mask: str, other_note: str) -> str:
    return f"{mask}{_AFTER_MASK}{other_note}"


class Unlabelled:
    """Reads notes that hold nothing but the split."""

    def annotation(self, note: str) -> Annotation:
        return Annotation()

    def stratum(self, note: str) -> None:
        return None

    def split(self, note: str) -> str:
        return note

    def saved_form(self) -> str:
        return "None"


@dataclass(frozen=True)
class MaskNoteReader:
    root: str  # of the masks
    classes: MaskClasses
    labels: NoteReader

    def annotation(self, note: str) -> Annotation:
        mask, _, other = note.partition(_AFTER_MASK)
        path, (names, colours) = storage.join(self.root, mask), self.classes
        annotation = self.labels.annotation(other)
        return annotation._replace(mask=path, mask_colours=colours, mask_classes=names)

    def stratum(self, note: str) -> str | None:
        return self.labels.stratum(note.partition(_AFTER_MASK)[2])

    def split(self, note: str) -> str:
        return self.labels.split(note.partition(_AFTER_MASK)[2])

    def saved_form(self) -> str:
        colours = list(self.classes.colours.items())
        return f"Masks(colours={colours!r}, labels={self.labels.saved_form()})"
