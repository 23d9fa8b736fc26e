"""The file of class names that is saved beside the output."""

from collections.abc import Mapping

from tfrtool import storage
from tfrtool.building.destination import Destination
from tfrtool.errors import UsageError
from tfrtool.records.output import Output, write_file
from tfrtool.sources.classes import format_classes, format_label_map
from tfrtool.sources.images.options import LabelOptions


class ClassFile:
    """It is checked when made, so that a refusal comes before any work."""

    def __init__(
        self, classes: Mapping[int, str], layout: str | None, options: LabelOptions, to: Destination
    ) -> None:
        self.path: str | None = None
        self._should_write = False
        if not classes or storage.is_stream(to.path):
            return
        if layout == "detection":
            name, text = "label_map.pbtxt", format_label_map(classes)
        else:
            name, text = "classes.txt", format_classes(classes, options.first_class)
        self.path, self._data = to.beside(name), text.encode(errors="backslashreplace")
        force = to.force or to.dry_run
        if storage.exists(self.path):
            pinned = options.classes
            is_pinned = pinned and storage.identity(pinned) == storage.identity(self.path)
            if is_pinned or storage.read_bytes(self.path) == self._data:
                return
        if not force and storage.exists(self.path):
            raise UsageError(
                f"{self.path} already exists, and holds other classes than this build's",
                hint="Write to another folder, or pass --force if no other dataset relies on it.",
            )
        Output(self.path, force=force, inputs=to.inputs, sharded=False)  # may refuse the path
        self._should_write = not to.part or to.part[0] == 0

    def write(self) -> None:
        if self.path and self._should_write:
            with write_file(self.path, force=True) as stream:
                stream.write(self._data)
