from functools import partial
from typing import TYPE_CHECKING, Any

import click

from tfrtool.cli import console, options, outcome, selection
from tfrtool.cli.cluster import on_cluster
from tfrtool.cli.command import combine, command, option
from tfrtool.cli.picture_flags import picture_flags
from tfrtool.text import counted

if TYPE_CHECKING:
    from tfrtool.tasks.repack import Repacked

_ORDER = "Shuffling and splitting"
_for_order = partial(option, group=_ORDER)
_for_editing = partial(option, group="Editing")

_order_flags = combine(
    _for_order("--shuffle", is_flag=True, help="Shuffle the whole dataset uniformly."),
    options.seed("The seed for --shuffle, --split and --sample.", group=_ORDER),
    _for_order(
        "--memory",
        type=options.SIZE,
        default="512MB",
        show_default=True,
        help="How much to hold at a time. The rest waits on disk, beside the output.",
    ),
    _for_order(
        "--split",
        metavar="SHARES",
        help="Such as train=0.8,val=0.2. The output's name needs {split} in it.",
    ),
    _for_order(
        "--stratify",
        metavar="FEATURE",
        help="Keep the shares of --split within each value of this feature.",
    ),
    _for_order("--split-by", metavar="FEATURE", help="A split for each value of a feature."),
    options.holding_splits("FEATURE", _ORDER),
)
_editing_flags = combine(
    _for_editing(
        "--dedupe",
        is_flag=False,
        flag_value="",
        metavar="[NAMES]",
        help="Keep the first of equal records, or of those equal in these features.",
    ),
    _for_editing(
        "--similar",
        is_flag=True,
        help="With --dedupe, compare images, whatever their size or compression.",
    ),
    _for_editing("--rename", metavar="OLD=NEW", multiple=True, help="Rename a feature."),
    _for_editing(
        "--relabel",
        metavar="[FEATURE=]FILE",
        multiple=True,
        help="Replace the values of a feature, by default label. FILE has OLD,NEW on each line.",
    ),
    _for_editing(
        "--set",
        metavar="TABLE",
        help="Replace the features that its columns name, in the records whose --key it lists.",
    ),
    _for_editing("--key", metavar="NAMES", help="The features that tell records apart."),
    _for_editing("--encoding", metavar="NAME", help="Of the --relabel or --set file, such as gbk."),
)


@command
@click.argument("files", nargs=-1, metavar="FILES...")
@options.output("A file, name@N for N shards, or - for standard output.", required=True)
@options.shard_size
@options.compression
@options.force
@options.as_json
@_order_flags
@_editing_flags
@picture_flags(size="unchanged", mode="unchanged", encode="unchanged")
@selection.record_flags
@selection.feature_flags
@options.reading
@options.jobs
@on_cluster
def repack(
    files: tuple[str, ...], output: str, dedupe: str | None, as_json: bool, **flags: Any
) -> None:
    """Merge, reshard, shuffle, split or edit records.

    \b
    Examples:
      tfrtool repack 'parts/*' -o train@16.tfrecord.gz --shuffle
      tfrtool repack all/ -o '{split}.tfrecord' --split train=0.9,val=0.1
      tfrtool repack old.tfrecord -o new.tfrecord --dedupe --rename img=image
      tfrtool repack old.tfrecord -o new.tfrecord --relabel merge.csv
      tfrtool repack old.tfrecord -o new.tfrecord --set fixes.csv --key filename
      tfrtool repack old.tfrecord -o new.tfrecord --size 256 --fit shorter --encode jpeg
    """
    from tfrtool import storage
    from tfrtool.tasks.repack import repack as run

    if dedupe and not files:  # `--dedupe FILE`: the flag took the file for its optional value
        files, dedupe = (dedupe,), ""
    if dedupe and storage.exists(dedupe) and not storage.is_folder(dedupe):
        # Refuse, since the order of the files decides which duplicates stay, and click lost it.
        raise click.UsageError(
            f"--dedupe took {dedupe} for a feature. Put the flag after the files"
        )
    if not files:
        raise click.UsageError("Missing argument 'FILES...'", click.get_current_context())
    outcome.refuse_json_with("-o", output, as_json)
    with console.progress() as progress:
        result = run(files, output, dedupe=dedupe or dedupe == "", progress=progress, **flags)
    outcome.report(result, as_json, _describe)


def _describe(result: "Repacked") -> None:
    lines = [f"Read {counted(result.read, 'record')}.{selection.left_out(result.dropped)}"]
    if duplicates := result.dropped["duplicate"]:
        lines[0] += f" Dropped {counted(duplicates, 'duplicate')}."
    if result.edited:
        lines[0] += f" Edited {result.edited:,}."
    lines[0] += outcome.lost(result.lost)
    groups = list(result.splits.values()) or [result.files]
    lines += [outcome.wrote(files) for files in groups[:20] if files]
    if rest := groups[20:]:
        records = sum(file.records for files in rest for file in files)
        lines.append(f"Wrote {counted(records, 'record')} to {counted(len(rest), 'more split')}.")
    console.note(*lines)
