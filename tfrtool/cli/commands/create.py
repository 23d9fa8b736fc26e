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
    _for_labels("--path-column", metavar="COLUMN", help="A heading, or a number from 1."),
    _for_labels("--label-column", metavar="COLUMN", help="A heading or number, or several."),
    choice(
        "--label-type",
        "int float name text none",
        "What the labels are.  [default: detected]",
        "Labels",
    ),
    _for_labels(
        "--label-separator",
        metavar="TEXT",
        help="What divides a cell into several labels, or `none`.  [default: detected]",
    ),
    _for_labels("--classes", metavar="FILE", help="Take the class ids from this list of names."),
    choice(
        "--box-frame",
        "stored upright",
        "Whether boxes were drawn before or after an EXIF turn.  [default: detected]",
        "Labels",
    ),
    _for_labels("--masks", metavar="FOLDER", help="Pair each image with a mask of the same stem."),
    _for_labels(
        "--mask-suffix", metavar="TEXT", help="What a mask's stem ends in.  [default: detected]"
    ),
)
_image_flags = combine(
    picture_flags(size="128", mode="rgb", encode="raw"),
    choice("--dtype", "uint8 uint16", "The type of a value.  [default: uint8]", "Images"),
    choice("--on-error", "raise skip", "At a bad image or line.  [default: raise]", "Images"),
)
_record_flags = combine(
    choice(
        "--layout",
        "default minimal imagenet tfds detection segmentation",
        "The features to write. The last four keep the original images unless told otherwise.",
        "Records",
    ),
    _for_records("--image-key", metavar="NAME", help="Rename the image feature."),
    _for_records("--label-key", metavar="NAME", help="Rename the label feature."),
    options.schema("Set the types of a table's columns.  [default: inferred]", group="Records"),
)
_order_flags = combine(
    _for_order(
        "--shuffle/--no-shuffle", default=None, help="Mix the order.  [default: images only]"
    ),
    options.seed("For the shuffle and the splits.", group="Order and splits"),
    _for_order("--split", metavar="SHARES", help="Such as train=0.8,val=0.2, within each label."),
    _for_order(
        "--stratify", metavar="COLUMN", help="What counts as a table's label.  [default: label]"
    ),
    _for_order("--split-by", metavar="COLUMN", help="A split for each value of a column."),
    options.holding_splits("COLUMN", "Order and splits"),
    _for_order("--key", metavar="COLUMNS", help="What --stable hashes.  [default: the path]"),
)
_output_flags = combine(
    options.compression,
    options.shard_size,
    options.for_output(
        "--part", metavar="I/N", help="Build share I, from 0, of a name@N output's shards."
    ),
    options.force,
    options.for_output(
        "--resume", is_flag=True, help="Keep the shards that a stopped build finished."
    ),
    options.for_output("--dry-run", is_flag=True, help="Show the plan and the likely size."),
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

    LABELS is a list with a path and a label on each line, COCO JSON, a folder of Pascal VOC XML,
    or a CSV of boxes. Without it, each subfolder of IMAGES is a class. In place of both, give a
    table (CSV, TSV, JSON, JSON Lines, .npy, .npz, Parquet), or `-` for JSON Lines on stdin.
    Several tables, a glob or a folder of them are read as one.

    \b
    Examples:
      tfrtool create images/ labels.txt out.tfrecords
      tfrtool create images/ train@16.tfrecord --size 224 --fit crop --encode jpeg
      tfrtool create images/ labels.csv '{split}.tfrecord' --split train=0.9,val=0.1
      tfrtool create images/ instances.json coco.tfrecord --layout detection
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
