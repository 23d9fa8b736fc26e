import sys
from functools import partial
from typing import Any

import click

from tfrtool.cli import console, options, outcome
from tfrtool.cli.cluster import on_cluster
from tfrtool.cli.command import choice, combine, command, option
from tfrtool.cli.picture_flags import picture_flags

_for_labels = partial(option, group="Labels")
_for_records = partial(option, group="Records")
_for_order = partial(option, group="Order and splits")

_label_flags = combine(
    _for_labels(
        "--encoding",
        metavar="NAME",
        help="The text encoding of a list or table.  [default: detected]",
    ),
    _for_labels(
        "--path-column", metavar="COLUMN", help="The paths' column: a heading, or a number from 1."
    ),
    _for_labels(
        "--label-column", metavar="COLUMN", help="The labels' column, or several joined by commas."
    ),
    choice(
        "--label-type",
        "int float name text none",
        "What the labels are: `name` for classes, `text` for captions.  [default: detected]",
        "Labels",
    ),
    _for_labels(
        "--label-separator",
        metavar="TEXT",
        help="What divides a cell into several labels, or `none`.  [default: detected]",
    ),
    _for_labels(
        "--classes",
        metavar="FILE",
        help="Take the class ids from this file, such as the classes.txt of an earlier build.",
    ),
    choice(
        "--box-frame",
        "stored upright",
        "Whether boxes or masks were drawn before or after an EXIF turn.  [default: detected]",
        "Labels",
    ),
    _for_labels("--masks", metavar="FOLDER", help="Pair each image with a mask of the same stem."),
    _for_labels(
        "--mask-suffix", metavar="TEXT", help="What a mask's stem ends in.  [default: detected]"
    ),
)
_image_flags = combine(
    picture_flags(size="128", mode="rgb", encode="raw"),
    choice("--dtype", "uint8 uint16", "The type of a pixel's values.  [default: uint8]", "Images"),
    choice(
        "--on-error",
        "raise skip",
        "Stop at a bad image or line, or leave it out.  [default: raise]",
        "Images",
    ),
)
_record_flags = combine(
    choice(
        "--layout",
        "default minimal imagenet tfds detection segmentation",
        "The features to write. The last four keep the original images unless told otherwise."
        "  [default: `default`, or the one that boxes or masks imply]",
        "Records",
    ),
    _for_records("--image-key", metavar="NAME", help="Rename the image feature."),
    _for_records("--label-key", metavar="NAME", help="Rename the label feature."),
    options.schema("Set the types of a table's columns.  [default: inferred]", group="Records"),
)
_order_flags = combine(
    _for_order(
        "--shuffle/--no-shuffle",
        default=None,
        help="Shuffle all records.  [default: for images, not for tables]",
    ),
    options.seed("For the shuffle and the splits.", group="Order and splits"),
    _for_order(
        "--split",
        metavar="SHARES",
        help="Split each label in these shares, such as train=0.8,val=0.2.",
    ),
    _for_order(
        "--stratify",
        metavar="COLUMN",
        help="The column of a table that --split keeps in proportion.  [default: label]",
    ),
    _for_order("--split-by", metavar="COLUMN", help="A split for each value of a column."),
    options.holding_splits("COLUMN", "Order and splits"),
    _for_order("--key", metavar="COLUMNS", help="What --stable hashes.  [default: the path]"),
)
_output_flags = combine(
    options.compression,
    options.shard_size,
    options.for_output(
        "--part",
        metavar="I/N",
        help="Build only part I of N, counted from 0, of the output's shards.",
    ),
    options.force,
    options.for_output(
        "--resume", is_flag=True, help="Keep the shards that a stopped build finished."
    ),
    options.for_output(
        "--dry-run",
        is_flag=True,
        help="Check the labels and estimate the sizes, but write nothing.",
    ),
    options.as_json,
)


@command
@click.argument("paths", nargs=-1, metavar="IMAGES [LABELS] OUTPUT")
@_label_flags
@_image_flags
@_record_flags
@_order_flags
@_output_flags
@options.jobs
@on_cluster
def create(paths: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Build records from images and labels, or from tables.

    IMAGES is a folder, a zip or tar, WebDataset's shards, or YOLO's data.yaml. LABELS is a list
    with a path and a label on each line, COCO JSON, a CSV of boxes, or a folder of Pascal VOC XML,
    YOLO labels or masks. Without LABELS, YOLO's labels or Hugging Face's metadata in IMAGES are
    used, or else each subfolder is a class. By default, images become 128x128 raw RGB.

    In place of IMAGES and LABELS, give tables: CSV, TSV, JSON, JSON Lines, .npy, .npz or Parquet
    files, a glob or folder of them, or `-` for JSON Lines on stdin. Each row becomes a record.

    OUTPUT is a file, or name@N for N shards. For splits, put {split} in its name.

    \b
    Examples:
      tfrtool create images/ labels.txt out.tfrecords
      tfrtool create images/ train@16.tfrecord --size 224 --fit crop --encode jpeg
      tfrtool create images/ labels.csv '{split}.tfrecord' --split train=0.9,val=0.1
      tfrtool create images/ instances.json coco.tfrecord
      tfrtool create images/ --masks masks/ segmentation.tfrecord
      tfrtool create images/ captions.tsv captions.tfrecord --label-type text
      tfrtool create rows.csv rows.tfrecord --schema zip:bytes
      tfrtool create 'data/train-*.parquet' train@16.tfrecord --size 224 --encode jpeg
    """
    if len(paths) < 2:
        raise click.UsageError("Give IMAGES, LABELS if there are any, and OUTPUT.")
    if as_json and paths[-1] == "-" and not flags["dry_run"]:
        raise click.UsageError("--json and the records cannot both go to standard output.")
    if "-" in paths[:-1] and sys.stdin and sys.stdin.isatty():
        raise click.UsageError("`-` reads standard input, and nothing is piped in.")
    from tfrtool.cli.views.created import show_created
    from tfrtool.tasks.create import create as build

    given = {name: value for name, value in flags.items() if value is not None}
    with console.progress("records", show=not flags["dry_run"]) as progress:
        if len(paths) > 3:
            created = build(paths[:-1], paths[-1], **given, progress=progress)
        else:
            created = build(*paths, **given, progress=progress)
    outcome.report(created, as_json, show_created)
