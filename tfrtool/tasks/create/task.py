"""`create`: check the arguments, and decide whether the source is images or a table."""

import os
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import fields

from tfrtool import storage
from tfrtool.building.destination import Destination, parse_part
from tfrtool.building.result import Created
from tfrtool.errors import UsageError, check_choice
from tfrtool.images.formats import image_format
from tfrtool.images.recipe import Colour, SizeArg
from tfrtool.packing.splits import SplitArg, check_template, parse_split
from tfrtool.parallel import Progress, worker_count
from tfrtool.records.compression import choose_compression
from tfrtool.records.sniff import looks_like_text
from tfrtool.schema.schema import SchemaArg
from tfrtool.sizes import parse_size
from tfrtool.storage import PathArg
from tfrtool.tasks.create.images import ImageFlags, column_text, create_from_images
from tfrtool.textio.text_file import is_workbook

_FOLDER_FIRST = "If it lists images, name their folder first: IMAGES LABELS OUTPUT."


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
    fit: str = ImageFlags.fit,
    resample: str = ImageFlags.resample,
    mode: str | None = None,
    threshold: int = ImageFlags.threshold,
    background: str | Colour = ImageFlags.background,
    dtype: str = ImageFlags.dtype,
    encode: str | None = None,
    quality: int = ImageFlags.quality,
    max_pixels: int = ImageFlags.max_pixels,
    on_error: str = ImageFlags.on_error,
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
        split_shares=None if split is None else parse_split(split),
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
    arguments = locals()  # each field of ImageFlags is named after one of them
    flags = ImageFlags(**{field.name: arguments[field.name] for field in fields(ImageFlags)})
    split_by = column_text(split_by)
    if labels is None and _is_table(source, schema):
        from tfrtool.building.table import TableFeed, build_table, estimate_table

        _refuse_image_flags(source, flags, destination)
        feed = TableFeed(source, schema, encoding, split, split_by, stratify, seed)
        return estimate_table(feed, destination) if dry_run else build_table(feed, destination)
    if schema is not None:
        raise UsageError("--schema is for tables", hint="For images, choose a --layout.")
    if stratify is not None:
        raise UsageError("--stratify is for tables", hint="Images are stratified by their label.")
    return create_from_images(source, labels, encoding, split_by, flags, destination)


def _is_table(source: str, schema: SchemaArg | None) -> bool:
    if storage.is_folder(source):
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
        reason = f"--{'part' if destination.part else 'resume'} is for images only"
        hint = "Leave it out: a table is written in one pass."
        raise UsageError(reason, hint=hint)
