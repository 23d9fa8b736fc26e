"""`create` for images: check their flags, then list the images, plan, build and commit."""

from collections.abc import Sequence
from dataclasses import dataclass

from tfrtool import storage
from tfrtool.building.build import Build
from tfrtool.building.destination import Destination
from tfrtool.building.maker import BOX_FRAMES, RecordMaker
from tfrtool.building.plan import Plan, estimate, make_plan
from tfrtool.building.result import Created
from tfrtool.conventions.layouts import CONVENTIONS, Layout
from tfrtool.errors import UsageError, check_choice
from tfrtool.images.decode import MAX_PIXELS
from tfrtool.images.recipe import Colour, Recipe, SizeArg, parse_colour, parse_image_size
from tfrtool.packing.splits import PLACEHOLDER
from tfrtool.records.output import Output, write_file
from tfrtool.sources.classes import format_classes, format_label_map
from tfrtool.sources.images.kinds import list_images
from tfrtool.sources.images.label_source import LabelSource
from tfrtool.sources.images.listing import LabelledImages, Listing
from tfrtool.sources.images.options import LabelOptions
from tfrtool.tasks.create.journal import Journal


@dataclass(frozen=True)
class ImageFlags:
    """The arguments of `create` that are for images only, as they were given."""

    path_column: str | int | None = None
    label_column: str | int | Sequence[str | int] | None = None
    label_type: str | None = None
    label_separator: str | None = None
    classes: str | None = None
    box_frame: str | None = None
    size: SizeArg | None = None
    fit: str = "stretch"
    resample: str = "fast"
    mode: str | None = None
    threshold: int = 128
    background: str | Colour = "white"
    dtype: str = "uint8"
    encode: str | None = None
    quality: int = 95
    max_pixels: int = MAX_PIXELS
    on_error: str = "raise"
    layout: str | None = None
    image_key: str | None = None
    label_key: str | None = None

    def record_maker(self, layout_name: str) -> RecordMaker:
        """Check the flags, and fill in the size, mode and encoding that the layout implies."""
        background = parse_colour(self.background)
        layout = Layout(layout_name, self.image_key, self.label_key)
        if self.box_frame:
            check_choice("box frame", self.box_frame, BOX_FRAMES)
        keeps_originals = CONVENTIONS[layout_name].keeps_originals
        if self.size is not None:
            size = parse_image_size(self.size)
        else:
            size = None if keeps_originals or self.encode == "original" else (128, 128)
        if self.encode or not keeps_originals:
            encode = self.encode or "raw"
        elif self.mode in ("rgba", "binary") or self.dtype != "uint8":
            encode = "png"
        else:
            encode = "jpeg" if size else "original"
        recipe = Recipe(
            size=size,
            fit=self.fit,
            resample=self.resample,
            mode=self.mode or ("rgb" if keeps_originals or encode != "original" else None),
            threshold=self.threshold,
            dtype=self.dtype,
            background=background,
            encode=encode,
            quality=self.quality,
            max_pixels=self.max_pixels,
        )
        return RecordMaker(recipe, layout, self.box_frame, self.on_error == "skip")


class ClassFile:
    """The class names, saved beside the output. Making one checks its path before any work."""

    def __init__(self, images: LabelledImages, options: LabelOptions, to: Destination) -> None:
        self.path: str | None = None
        self._should_write = False
        found = storage.info(to.path)
        if not images.classes or (found and found.size is None):
            return
        if images.has_boxes:
            name, text = "label_map.pbtxt", format_label_map(images.classes)
        else:
            name, text = "classes.txt", format_classes(images.classes, options.first_class)
        self.path, self._data = to.beside(name), text.encode(errors="backslashreplace")
        force = to.force or to.dry_run
        if storage.exists(self.path):
            pinned = options.classes
            is_pinned = pinned and storage.identity(pinned) == storage.identity(self.path)
            if is_pinned or storage.read_bytes(self.path) == self._data:
                return
            if not force:
                reason = f"{self.path} already exists, and holds other classes than this build's"
                hint = "Write to another folder, or pass --force if no other dataset relies on it."
                raise UsageError(reason, hint=hint)
        Output(self.path, force=force, inputs=to.inputs, sharded=False)  # may refuse the path
        self._should_write = not to.part or to.part[0] == 0

    def write(self) -> None:
        if self.path and self._should_write:
            with write_file(self.path, force=True) as stream:
                stream.write(self._data)


def create_from_images(
    folder: str,
    labels: str | None,
    encoding: str | None,
    split_by: str | None,
    flags: ImageFlags,
    destination: Destination,
) -> Created:
    maker = flags.record_maker(flags.layout or "default")
    # Check the outputs now, as the labels may take long to read. Only they can name more splits.
    if destination.split_shares or PLACEHOLDER not in destination.path:
        for name in destination.split_shares or [None]:
            destination.output(name)
    options = LabelOptions(
        encoding=encoding,
        path_column=column_text(flags.path_column),
        label_column=column_text(flags.label_column),
        split_column=split_by,
        type=flags.label_type,
        separator=flags.label_separator,
        classes=flags.classes,
        first_class=CONVENTIONS[maker.layout.name].first_class,
        boxes=None if flags.layout is None else flags.layout == "detection",
        skip_errors=maker.skip_errors,
    )
    images = list_images(LabelSource(folder, labels, options))
    if images.has_boxes and not flags.layout:  # boxes change the default layout
        maker = flags.record_maker("detection")
    plan = make_plan(images, destination)
    class_file = ClassFile(images, options, destination)
    if destination.dry_run:
        created = estimate(plan, images.listing, maker, destination)
    else:
        created = _build(plan, images.listing, maker, class_file, destination)
    created.classes, created.classes_file = dict(images.classes), class_file.path
    skipped = [*images.skipped, *created.skipped]
    created.skipped = sorted(skipped, key=lambda each: (each.line or 0, each.path or ""))
    return created


def _build(
    plan: Plan, listing: Listing, maker: RecordMaker, class_file: ClassFile, to: Destination
) -> Created:
    journal = Journal(to, listing.digest(), maker)
    outputs = {split: to.output(split, journal.token(split)) for split in plan}
    is_stream = any(output.is_stream for output in outputs.values())
    resuming = not is_stream and journal.begin(list(plan))
    build = Build(plan, maker, to, outputs, resuming)
    with journal.clearing_up(build):
        build.write_shards(listing.origin)
        class_file.write()
        files = build.commit()
    return build.report(files)


def column_text(given: str | int | Sequence[str | int] | None) -> str | None:
    if given is None:
        return None
    return str(given) if isinstance(given, str | int) else ",".join(map(str, given))
