"""Settling `create`'s arguments into one frozen request, before any label or row is read."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from tfrtool import storage
from tfrtool.building.destination import Destination
from tfrtool.building.maker import BOX_FRAMES, RecordMaker
from tfrtool.conventions.layouts import CONVENTIONS, Layout
from tfrtool.errors import StructureError, UsageError, check_choice
from tfrtool.images.decode import MAX_PIXELS
from tfrtool.images.formats import image_format
from tfrtool.images.recipe import Colour, Recipe, SizeArg, parse_colour, parse_image_size
from tfrtool.packing.splits import SplitArg
from tfrtool.records.inputs import as_names
from tfrtool.records.sniff import looks_like_text
from tfrtool.records.split_names import PLACEHOLDER
from tfrtool.schema.schema import SchemaArg
from tfrtool.sources.images.options import LabelOptions
from tfrtool.sources.tables.table import Frame
from tfrtool.textio.text_file import is_workbook

if TYPE_CHECKING:
    from tfrtool.building.table import TableFeed

_FOLDER_FIRST = "If it lists images, name their folder first: IMAGES LABELS OUTPUT."
_PICTURE_SETS = (".yaml", ".yml", ".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")


@dataclass(frozen=True)
class ImageFlags:
    """The arguments that are for images only, as they were given."""

    path_column: str | int | None = None
    label_column: str | int | Sequence[str | int] | None = None
    label_type: str | None = None
    label_separator: str | None = None
    classes: str | None = None
    box_frame: str | None = None
    masks: str | None = None
    mask_suffix: str | None = None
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


@dataclass(frozen=True)
class ImageRequest:
    roots: Sequence[str]
    labels: str | None
    label_options: LabelOptions
    flags: ImageFlags
    maker: RecordMaker  # for the layout that was named, or else the default one
    destination: Destination

    def maker_for(self, layout: str | None) -> RecordMaker:
        """Boxes and masks change the default layout, and only the labels can show them."""
        if layout and not self.flags.layout:
            return self.flags.record_maker(layout)
        return self.maker


@dataclass(frozen=True)
class TableRequest:
    feed: "TableFeed"
    destination: Destination


def as_source(source: Any, labels: Any) -> str | Frame:
    """Return `source` as a path or a frame, and refuse other objects."""
    if hasattr(labels, "__arrow_c_stream__"):
        raise StructureError("the labels of images must be a file", hint="Save the frame as CSV.")
    if hasattr(source, "__arrow_c_stream__"):
        if labels is not None:
            raise UsageError("a frame takes no labels", hint="Call create(frame, output).")
        return Frame(source)
    if not isinstance(source, str | bytes | os.PathLike):
        raise StructureError(
            f"the source, a {type(source).__name__}, is no path and has no __arrow_c_stream__",
            hint="Pass pyarrow.table(columns) for a dict, frame.collect() for a LazyFrame, or "
            "dataset.with_format('arrow')[:] for a Hugging Face dataset.",
        )
    return as_names(source)[0]


def settle(
    source: str | Frame,
    labels: str | None,
    flags: ImageFlags,
    destination: Destination,
    encoding: str | None,
    schema: SchemaArg | None,
    split: SplitArg | None,
    stratify: str | None,
    split_by: str | int | None,
) -> ImageRequest | TableRequest:
    """Decide whether `source` is images or a table, and refuse the flags that do not suit it."""
    if isinstance(source, Frame) or (labels is None and _is_table(source, schema)):
        from tfrtool.building.table import TableFeed

        _refuse_image_flags(str(source), flags, destination)
        seed = destination.seed
        feed = TableFeed(source, schema, encoding, split, _column(split_by), stratify, seed)
        return TableRequest(feed, destination)
    if schema is not None:
        raise UsageError("--schema is for tables", hint="For images, choose a --layout.")
    if stratify is not None:
        raise UsageError("--stratify is for tables", hint="Images are stratified by their label.")
    maker = flags.record_maker(flags.layout or "default")
    # Check the outputs now, as the labels may take long to read. Only they can name more splits.
    if destination.split_shares or PLACEHOLDER not in destination.path:
        for name in destination.split_shares or [None]:
            destination.output(name)
    label_options = LabelOptions(
        encoding=encoding,
        path_column=_column(flags.path_column),
        label_column=_column(flags.label_column),
        split_column=_column(split_by),
        type=flags.label_type,
        separator=flags.label_separator,
        classes=flags.classes,
        first_class=CONVENTIONS[maker.layout.name].first_class,
        layout=flags.layout,
        masks=flags.masks,
        mask_suffix=flags.mask_suffix,
        skip_errors=maker.skip_errors,
    )
    return ImageRequest([source], labels, label_options, flags, maker, destination)


def _is_table(source: str, schema: SchemaArg | None) -> bool:
    if storage.is_folder(source) or storage.has_extension(source, *_PICTURE_SETS):
        return False
    from tfrtool.sources.tables.opening import is_table

    found = storage.info(source)
    if is_table(source) or schema is not None or (found and found.size is None):
        return True
    if found:
        raise UsageError(f"{source} is not a folder of images or a table", hint=_hint_for(source))
    return False


def _hint_for(file: str) -> str:
    head = storage.read_bytes(file, 1024)
    if is_workbook(head):
        return "Save the spreadsheet as CSV."
    if looks_like_text(head):
        return f"{_FOLDER_FIRST} If it is a table, end its name in .csv, .tsv or .jsonl."
    if image_format(head):
        return "Name the folder that holds the images."
    return "To make records from other records, use `tfrtool repack`."


def _refuse_image_flags(table: str, flags: ImageFlags, destination: Destination) -> None:
    for field in fields(flags):
        if getattr(flags, field.name) != field.default:
            flag = field.name.replace("_", "-")
            reason = f"--{flag} is for images, and {table} is read as a table"
            raise UsageError(reason, hint=_FOLDER_FIRST)
    if destination.part or destination.resume:
        raise UsageError(
            f"--{'part' if destination.part else 'resume'} is for images only",
            hint="Leave it out: a table is written in one pass.",
        )


def _column(given: str | int | Sequence[str | int] | None) -> str | None:
    if given is None:
        return None
    return str(given) if isinstance(given, str | int) else ",".join(map(str, given))
