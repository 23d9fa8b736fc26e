"""Settling `create`'s arguments into one frozen request, before any label or row is read."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

from tfrtool.building.annotations import BOX_FRAMES
from tfrtool.building.destination import Destination
from tfrtool.building.maker import RecordMaker
from tfrtool.conventions.layouts import CONVENTIONS, Layout
from tfrtool.errors import UsageError, check_choice
from tfrtool.images.decode import MAX_PIXELS
from tfrtool.images.recipe import Colour, Recipe, SizeArg, parse_colour, parse_image_size
from tfrtool.packing.splits import SplitArg, SplitKey
from tfrtool.records.split_names import PLACEHOLDER
from tfrtool.schema.schema import SchemaArg
from tfrtool.sources.images.options import LabelOptions
from tfrtool.sources.tables.opening import detect_format
from tfrtool.sources.tables.table import Frame
from tfrtool.tasks.create.meaning import FOLDER_FIRST, Pictures, Tables

_ONLY_FOR_FILES = ("--label-separator", "--box-frame", "--masks", "--mask-suffix")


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

    def record_maker(self, layout_name: str, key: SplitKey) -> RecordMaker:
        """Check the flags, and fill in the size, mode and encoding that the layout implies."""
        background = parse_colour(self.background)
        layout = Layout(layout_name, self.image_key, self.label_key, key.is_path)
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

    def label_options(
        self, encoding: str | None, split_column: str | None, key_columns: tuple[str, ...] = ()
    ) -> LabelOptions:
        return LabelOptions(
            encoding=encoding,
            path_column=_column(self.path_column),
            label_column=_column(self.label_column),
            split_column=split_column,
            key_columns=key_columns,
            type=self.label_type,
            separator=self.label_separator,
            classes=self.classes,
            first_class=CONVENTIONS[self.layout or "default"].first_class,
            layout=self.layout,
            masks=self.masks,
            mask_suffix=self.mask_suffix,
            skip_errors=self.on_error == "skip",
        )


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
            return self.flags.record_maker(layout, self.destination.split_key)
        return self.maker


class PictureColumnRequest(NamedTuple):
    maker: RecordMaker
    label_options: LabelOptions
    refusal: UsageError  # for when the table turns out to have no column of pictures


@dataclass(frozen=True)
class TableRequest:
    tables: Tables
    schema: SchemaArg | None
    encoding: str | None
    split: SplitArg | None
    split_by: str | None
    stratify: str | None
    pictures: PictureColumnRequest | None  # None stores each row as it is
    destination: Destination


def settle(
    source: Pictures | Tables,
    flags: ImageFlags,
    destination: Destination,
    encoding: str | None,
    schema: SchemaArg | None,
    split: SplitArg | None,
    stratify: str | None,
    split_by: str | int | None,
) -> ImageRequest | TableRequest:
    """Refuse the flags that do not suit the source, and gather the others."""
    split_by = _column(split_by)
    if isinstance(source, Tables):
        _refuse_partial_builds(destination)
        pictures = _picture_column_request(source.sources[0], flags, destination.split_key)
        _check_outputs(destination)
        return TableRequest(
            source, schema, encoding, split, split_by, stratify, pictures, destination
        )
    if schema is not None:
        raise UsageError("--schema is for tables", hint="For images, choose a --layout.")
    if stratify is not None:
        raise UsageError("--stratify is for tables", hint="Images are stratified by their label.")
    maker = flags.record_maker(flags.layout or "default", destination.split_key)
    _check_outputs(destination)
    label_options = flags.label_options(encoding, split_by, destination.split_key.names)
    return ImageRequest(source.roots, source.labels, label_options, flags, maker, destination)


def _check_outputs(destination: Destination) -> None:
    """Check the outputs now, as the source may take long to read. Only it can name more splits."""
    if destination.split_shares or PLACEHOLDER not in destination.path:
        for name in destination.split_shares or [None]:
            destination.output(name)


def _refuse_partial_builds(destination: Destination) -> None:
    if destination.part or destination.resume:
        raise UsageError(
            f"--{'part' if destination.part else 'resume'} is for images that are files, and not "
            "for tables",
            hint="Leave it out. To divide the work, use --scheduler, or build each group of "
            "tables into an output of its own.",
        )


def _picture_column_request(
    table: str | Frame, flags: ImageFlags, key: SplitKey
) -> PictureColumnRequest | None:
    given = [
        f"--{field.name.replace('_', '-')}"
        for field in fields(flags)
        if getattr(flags, field.name) != field.default
    ]
    if not given:
        return None
    misplaced = [flag for flag in given if flag in _ONLY_FOR_FILES]
    flag = (misplaced or given)[0]
    reason = f"{flag} is for images, and {table} is read as a table"
    if misplaced or (isinstance(table, str) and detect_format(table) != "parquet"):
        raise UsageError(reason, hint=FOLDER_FIRST)
    if flags.size is None and not flags.encode and not flags.layout:
        hint = "To convert a column of images, add --size, --encode or --layout."
        raise UsageError(reason, hint=hint)
    if flags.layout in ("detection", "segmentation"):
        raise UsageError(
            f"--layout {flags.layout} cannot take boxes or masks from a table's columns",
            hint="Choose another layout, which keeps those columns as they are.",
        )
    maker = flags.record_maker(flags.layout or "default", key)
    refusal = UsageError(f"{flag} is for images, and {table} has no column of images")
    return PictureColumnRequest(maker, flags.label_options(None, None), refusal)


def _column(given: str | int | Sequence[str | int] | None) -> str | None:
    if given is None:
        return None
    return str(given) if isinstance(given, str | int) else ",".join(map(str, given))
