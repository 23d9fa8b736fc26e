"""Building records from what users have.

Each kind of source has a module whose function takes a `Destination` and returns `Created`.
"""

import os
from collections.abc import Sequence
from concurrent.futures import Executor

from tfrtool import storage
from tfrtool.building.destination import Destination, parse_part
from tfrtool.building.result import Created
from tfrtool.errors import UsageError, check_choice
from tfrtool.images.decode import MAX_PIXELS
from tfrtool.images.formats import image_format
from tfrtool.images.recipe import Colour, SizeArg, parse_colour
from tfrtool.packing.splits import SplitArg, check_template, parse_split
from tfrtool.parallel import Progress, worker_count
from tfrtool.records.compression import choose_compression
from tfrtool.records.sniff import looks_like_text
from tfrtool.schema.schema import SchemaArg
from tfrtool.sizes import parse_size
from tfrtool.sources.images.header import ColumnOptions
from tfrtool.sources.images.kinds import SourceOptions
from tfrtool.sources.images.labels import LabelOptions
from tfrtool.storage import PathArg
from tfrtool.tasks.create.images import ImageOptions, create_from_images
from tfrtool.textio.text_file import is_workbook

_IMAGE_OPTIONS = (
    *("path_column", "label_column", "label_type", "label_separator", "classes", "box_frame"),
    *("size", "fit", "resample", "mode", "threshold", "background", "dtype", "encode", "quality"),
    *("max_pixels", "on_error", "layout", "image_key", "label_key"),
)


def create(
    source: PathArg,
    labels: PathArg | None = None,
    output: PathArg | None = None,
    *,
    # Labels
    encoding: str | None = None,
    path_column: str | int | None = None,
    label_column: str | int | Sequence[str | int] | None = None,
    label_type: str | None = None,
    label_separator: str | None = None,
    classes: PathArg | None = None,
    box_frame: str | None = None,
    # Images
    size: SizeArg | None = None,
    fit: str = "stretch",
    resample: str = "fast",
    mode: str | None = None,
    threshold: int = 128,
    background: str | Colour = "white",
    dtype: str = "uint8",
    encode: str | None = None,
    quality: int = 95,
    max_pixels: int = MAX_PIXELS,
    on_error: str = "raise",
    # Records
    schema: SchemaArg | None = None,
    layout: str | None = None,
    image_key: str | None = None,
    label_key: str | None = None,
    # Order and output
    shuffle: bool | None = None,
    seed: int = 0,
    split: SplitArg | None = None,
    stratify: str | None = None,
    split_by: str | int | None = None,
    compression: str | None = None,
    shard_size: int | str | None = None,
    part: str | tuple[int, int] | None = None,
    force: bool = False,
    resume: bool = False,
    dry_run: bool = False,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Created:
    """Build records: `create(images, labels, output)`, or `create(source, output)`.

    `source` may be a table, arrays or `-`, whose rows keep their order unless `shuffle` is true.

    `labels` is a label list, COCO JSON, a folder of Pascal VOC XML, or a CSV of boxes. Without it,
    each subfolder of `images` is a class. By default the images are shuffled, resized to 128x128
    and stored as raw RGB. The keywords are the flags of `tfrtool create`, and None stands for a
    flag's default; `size="none"` keeps each image's size. With an `executor`, each shard is a task
    that reads its images and writes its file where it runs, on `jobs` threads.
    """
    arguments = dict(locals())
    if output is None:
        labels, output = None, labels
    if output is None:
        raise UsageError("no output is named", hint="Give IMAGES, LABELS if any, and OUTPUT.")
    source, output = os.fspath(source), os.fspath(output)
    labels, classes = (None if path is None else os.fspath(path) for path in (labels, classes))
    check_choice("--on-error choice", on_error, ("raise", "skip"))
    worker_count(jobs)
    if split is not None and split_by is not None:
        raise UsageError("--split and --split-by cannot be combined", hint="Choose one.")
    if split is not None or split_by is not None:
        check_template(output, splitting=True)

    destination = Destination(
        path=output,
        inputs=[path for path in (source, labels, classes) if path],
        compression=choose_compression(output, compression),
        shard_size=None if shard_size is None else parse_size(shard_size),
        shares=None if split is None else parse_split(split),
        shuffle=shuffle,
        seed=seed,
        part=None if part is None else parse_part(part),
        force=force,
        resume=resume,
        dry_run=dry_run,
        jobs=jobs,
        executor=executor,
        progress=progress,
    )
    path_name, label_name, split_name = map(_column, (path_column, label_column, split_by))
    if labels is None and _is_table(source, schema):
        from tfrtool.building.table import TableFeed, create_from_table

        _refuse_image_options(source, arguments)
        feed = TableFeed(source, schema, encoding, split, split_name, stratify, seed)
        return create_from_table(feed, destination)
    if schema is not None:
        raise UsageError("--schema is for tables", hint="For images, choose a --layout.")
    if stratify is not None:
        raise UsageError("--stratify is for tables", hint="Images are stratified by their label.")
    reading = SourceOptions(
        encoding,
        ColumnOptions(path_name, label_name, split_name, unlabelled=label_type == "none"),
        LabelOptions(label_type, label_separator),
        classes,
        skip_errors=on_error == "skip",
    )
    recipe = {
        "fit": fit,
        "resample": resample,
        "threshold": threshold,
        "background": parse_colour(background),
        "dtype": dtype,
        "quality": quality,
        "max_pixels": max_pixels,
    }
    options = ImageOptions(layout, image_key, label_key, size, encode, mode, box_frame, recipe)
    return create_from_images(source, labels, reading, options, destination)


def _is_table(source: str, schema: SchemaArg | None) -> bool:
    if storage.is_folder(source):
        return False
    from tfrtool.sources.tables.opening import is_table

    found = storage.info(source)
    if is_table(source) or schema is not None or (found and found.size is None):
        return True
    if found:
        raise UsageError(f"{source} is not a folder of images or a table", hint=_advice(source))
    return False


def _advice(file: str) -> str:
    head = storage.read_bytes(file, 1024)
    if is_workbook(head):
        return "Save the spreadsheet as CSV."
    if looks_like_text(head):
        return (
            "If it lists images, name their folder first: IMAGES LABELS OUTPUT. "
            "If it is a table, end its name in .csv, .tsv or .jsonl."
        )
    if image_format(head):
        return "Name the folder that holds the images."
    return "To make records from other records, use `tfrtool repack`."


def _refuse_image_options(source: str, arguments: dict[str, object]) -> None:
    defaults = create.__kwdefaults__ or {}
    for name in _IMAGE_OPTIONS:
        if arguments[name] != defaults[name]:
            raise UsageError(
                f"--{name.replace('_', '-')} is for images, and {source} is read as a table",
                hint="If it lists images, name their folder first: IMAGES LABELS OUTPUT.",
            )


def _column(given: str | int | Sequence[str | int] | None) -> str | None:
    if given is None:
        return None
    return str(given) if isinstance(given, str | int) else ",".join(map(str, given))
