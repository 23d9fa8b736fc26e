"""`create` for a folder of pictures."""

from collections import Counter
from dataclasses import asdict, dataclass, replace
from typing import Any

from tfrtool import storage
from tfrtool.building import maker as remarks
from tfrtool.building.build import Build
from tfrtool.building.destination import Destination
from tfrtool.building.maker import BOX_FRAMES, RecordMaker
from tfrtool.building.plan import Plan, expected_files, make_plan, take_sample
from tfrtool.building.result import Created
from tfrtool.conventions.layouts import CONVENTIONS, Layout
from tfrtool.errors import DataError, Place, UsageError, check_choice, warn
from tfrtool.images.prepare import LOST_DEPTH
from tfrtool.images.recipe import Recipe, SizeArg, parse_image_size
from tfrtool.packing.splits import PLACEHOLDER
from tfrtool.records.output import Output, write_file
from tfrtool.sources.classes import Numbering, format_classes, format_label_map
from tfrtool.sources.images.kinds import SourceOptions, read_pictures
from tfrtool.sources.images.listing import LabelledImages
from tfrtool.tasks.create.journal import Journal
from tfrtool.text import counted

_WARNINGS = {
    LOST_DEPTH: "16 bits a channel were scaled to 8 in {}, so 10- or 12-bit values come out "
    "dark. --dtype uint16 keeps them for grey.",
    remarks.FRAME_GUESSED: "on {} with an EXIF turn, boxes were taken to be drawn on the pixels as "
    "stored. If they were drawn on the picture as shown, pass --box-frame upright.",
    remarks.BOXES_CLIPPED: "boxes that passed the edge were clipped in {}.",
    remarks.BOXES_DROPPED: "boxes with no area left inside the picture were dropped from {}.",
}


@dataclass(frozen=True)
class ImageOptions:
    """The flags as given. What None means depends on the layout, and that on the labels."""

    layout: str | None
    image_key: str | None
    label_key: str | None
    size: SizeArg | None
    encode: str | None
    mode: str | None
    box_frame: str | None
    others: dict[str, Any]  # for the Recipe

    def maker(self, has_boxes: bool, skip_errors: bool) -> RecordMaker:
        name = self.layout or ("detection" if has_boxes else "default")
        layout = Layout(name, self.image_key, self.label_key)
        if self.box_frame:
            check_choice("box frame", self.box_frame, BOX_FRAMES)
        keeps_originals = CONVENTIONS[name].keeps_originals
        if self.size is not None:
            size = parse_image_size(self.size)
        else:
            size = None if keeps_originals or self.encode == "original" else (128, 128)
        encode = self.encode or (self._encoding(bool(size)) if keeps_originals else "raw")
        mode = self.mode or ("rgb" if keeps_originals or encode != "original" else None)
        recipe = Recipe(size=size, mode=mode, encode=encode, **self.others)
        return RecordMaker(recipe, layout, self.box_frame, skip_errors)

    def _encoding(self, resizing: bool) -> str:
        if self.mode in ("rgba", "binary") or self.others["dtype"] != "uint8":
            return "png"
        return "jpeg" if resizing else "original"


def create_from_images(
    folder: str,
    labels: str | None,
    reading: SourceOptions,
    options: ImageOptions,
    destination: Destination,
) -> Created:
    # Wrong flags and outputs are refused before a long list is read.
    options.maker(False, reading.skip_errors)
    for split in destination.shares or ([] if PLACEHOLDER in destination.path else [None]):
        destination.output(split)

    first_class = CONVENTIONS[options.layout or "default"].first_class
    reading = reading._replace(
        labels=reading.labels._replace(numbering=Numbering(first_class)),
        boxes=None if options.layout is None else options.layout == "detection",
    )
    source = read_pictures(folder, labels, reading)
    maker = options.maker(source.has_boxes, reading.skip_errors)
    plan = make_plan(source, destination)
    class_file = _ClassFile(source, first_class, reading.classes, destination)
    if destination.dry_run:
        sample = take_sample(source.listing, maker, destination)
        files = list(expected_files(plan, sample, destination))
        created = Created(files, dry_run=True, features=sample.features)
    else:
        created = _build(source, plan, maker, class_file, destination)
    skipped = sorted([*source.skipped, *created.skipped], key=lambda s: (s.line or 0, s.path or ""))
    classes = dict(source.classes)
    return replace(created, classes=classes, classes_file=class_file.path, skipped=skipped)


def _build(
    source: LabelledImages,
    plan: Plan,
    maker: RecordMaker,
    class_file: "_ClassFile",
    destination: Destination,
) -> Created:
    flags = {
        **asdict(maker.recipe),
        "layout": maker.layout.name,
        **{name: getattr(maker.layout, name) for name in ("image_key", "label_key")},
        **{name: getattr(maker, name) for name in ("box_frame", "skip_errors")},
        **{name: getattr(destination, name) for name in ("compression", "shard_size", "seed")},
        "shuffle": destination.shuffle is not False,
        "split": destination.shares and ",".join(f"{k}={v}" for k, v in destination.shares.items()),
    }
    journal = Journal(destination, source.listing.digest(), flags)
    build = Build(plan, maker, destination, journal)
    with build.running():
        receipts = [receipt for each in build.receipts.values() for receipt in each]
        skipped = [each for receipt in receipts for each in receipt.skipped]
        if skipped and not destination.part and not any(each.records for each in receipts):
            details = [str(each) for each in skipped[:10]]
            raise DataError("no image could be read", Place(source.listing.origin), details=details)
        class_file.write()
        files = build.commit()

    conversions = sum((receipt.conversions for receipt in receipts), Counter[str]())
    for name, message in _WARNINGS.items():
        if conversions[name]:
            warn(message.format(counted(conversions[name], "image")))
    del conversions[remarks.FRAME_GUESSED]
    return Created(
        files,
        features=sorted({name for receipt in receipts for name in receipt.features}),
        conversions=dict(sorted(conversions.items())),
        skipped=skipped,
        resumed_shards=sum(receipt.resumed for receipt in receipts),
    )


class _ClassFile:
    """The class names, saved beside the output. It is checked when made, before any work."""

    def __init__(
        self, source: LabelledImages, first: int, pinned: str | None, destination: Destination
    ) -> None:
        self.path: str | None = None
        self._is_due = False
        found = storage.info(destination.path)
        if not source.classes or (found and found.size is None):
            return
        classes = source.classes
        text = format_label_map(classes) if source.has_boxes else format_classes(classes, first)
        self._data = text.encode(errors="backslashreplace")
        self.path = destination.beside("label_map.pbtxt" if source.has_boxes else "classes.txt")
        if storage.exists(self.path):
            is_pinned = pinned and storage.identity(pinned) == storage.identity(self.path)
            if is_pinned or storage.read_bytes(self.path) == self._data:
                return
        force = destination.force or destination.dry_run
        if not force and storage.exists(self.path):
            raise UsageError(
                f"{self.path} already exists, and holds other classes than this build's",
                hint="Write to another folder, or pass --force if no other dataset relies on it.",
            )
        Output(self.path, force=force, inputs=destination.inputs, sharded=False)
        self._is_due = not destination.part or destination.part[0] == 0

    def write(self) -> None:
        if self.path and self._is_due:
            with write_file(self.path, force=True) as stream:
                stream.write(self._data)
