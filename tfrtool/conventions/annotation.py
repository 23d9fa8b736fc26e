"""What a source of labels says about one picture."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from tfrtool.images.geometry import Box, Size


class LabelledBox(NamedTuple):
    box: Box  # in pixels, or in fractions where the annotation's size is (1, 1)
    label: int
    text: str
    details: Mapping[str, Any]


class Annotation(NamedTuple):
    label: Any = None  # a number, or an array of them
    text: str | list[str] | None = None
    extras: Mapping[str, Any] = {}
    boxes: Sequence[LabelledBox] = ()
    size: Size | None = None  # of the picture that the boxes were drawn on
    box_frame: str | None = None  # "stored" or "upright", where the format settles it
    source_id: str | None = None
    captions: Sequence[str] = ()
    mask: str | None = None  # the path of the picture's mask
    mask_colours: Mapping[tuple[int, int, int], int] = {}  # the class id that each colour means
    mask_classes: Collection[int] = ()  # the ids that have a name, if any have
    attachments: Mapping[str, str] = {}  # for each feature, the path of a file to store in it

    @property
    def files(self) -> list[str]:
        """The paths that are read beside the picture's."""
        return [*([self.mask] if self.mask else []), *self.attachments.values()]
