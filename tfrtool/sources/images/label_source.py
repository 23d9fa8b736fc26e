"""IMAGES and LABELS, as they are handed to each kind of labels."""

from collections.abc import Sequence
from functools import cached_property

from tfrtool.errors import UsageError
from tfrtool.sources.classes import Numbering, read_classes
from tfrtool.sources.images.collector import Collector
from tfrtool.sources.images.detection.boxes import FIRST_BOX_CLASS
from tfrtool.sources.images.folder import ImageFolder
from tfrtool.sources.images.lists.dialect import dialect_guesses
from tfrtool.sources.images.lists.header import ListHead
from tfrtool.sources.images.options import LabelOptions
from tfrtool.textio.text_file import TextFile


class LabelSource:
    """Each is opened when first needed, and only once, however many kinds look at it."""

    def __init__(self, roots: Sequence[str], labels: str | None, options: LabelOptions) -> None:
        self.roots, self.root = roots, roots[0]  # only WebDataset's shards come as several
        self.has_labels = labels is not None
        self.path = self.root if labels is None else labels
        self.options = options

    def at(self, root: str) -> "LabelSource":
        """The same labels, for the pictures in another folder."""
        return LabelSource([root], self.path, self.options)

    @cached_property
    def folder(self) -> ImageFolder:
        return ImageFolder(self.root)

    @cached_property
    def collector(self) -> Collector:
        return Collector(self.folder, self.path, self.options.skip_errors)

    @cached_property
    def text(self) -> TextFile:
        def files_found(lines: list[str]) -> int:
            return dialect_guesses(lines, self.folder)[0].found

        return TextFile(self.path, self.options.encoding, judge=files_found)

    @cached_property
    def start(self) -> str:
        """The first piece of the text that is not blank."""
        return next(filter(str.strip, self.text.pieces()), "")

    @cached_property
    def head(self) -> ListHead:
        return ListHead(self.text, self.collector, self.options)

    def numbering(self, first: int) -> Numbering:
        """The class ids from --classes, or else ids that count from `first`."""
        classes = self.options.classes
        return read_classes(classes, first) if classes else Numbering(first)

    def box_numbering(self) -> Numbering:
        return self.numbering(FIRST_BOX_CLASS).for_boxes()

    def refuse_list_flags(self) -> None:
        """Refuse the flags for label lists. This is for formats that hold only boxes."""
        if self.options.layout not in (None, "detection") or any(self.options.columns):
            hint = "Use --layout detection, and no flag that names a column."
            raise UsageError(f"{self.path} holds boxes, not a label list", hint=hint)
