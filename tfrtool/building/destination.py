"""Where and how records are written, whatever they are made from."""

import re
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from fractions import Fraction

from tfrtool import storage
from tfrtool.errors import UsageError
from tfrtool.images.formats import image_format
from tfrtool.packing.splits import SplitKey, split_path
from tfrtool.parallel import Progress
from tfrtool.records import shards
from tfrtool.records.file_types import holds_records
from tfrtool.records.output import Output
from tfrtool.records.replacing import refuse_other_file, refuse_other_format, refuse_terminal
from tfrtool.records.sniff import looks_like_text
from tfrtool.records.split_names import PLACEHOLDER
from tfrtool.sources.tables.opening import is_table
from tfrtool.storage import STANDARD_STREAM

_TEXT_NAME = re.compile(r"\.(txt|csv|tsv|lst|jsonl?)(\.gz)?$", re.IGNORECASE)
_SPLIT_IN_NAME = re.compile(r"\{split\}[/\\]|[-_.]\{split\}|\{split\}[-_]?")


@dataclass(frozen=True)
class Destination:
    path: str  # may hold {split}
    inputs: Sequence[str]
    compression: str
    shard_size: int | None
    split_shares: dict[str, Fraction] | None
    split_key: SplitKey
    shuffle: bool | None  # None shuffles images, but not tables
    seed: int
    part: tuple[int, int] | None
    force: bool
    resume: bool
    dry_run: bool
    jobs: int | None
    executor: Executor | None
    progress: Progress | None

    def __post_init__(self) -> None:
        if self.part and not shards.parse_spec(self.path):
            raise UsageError("--part needs a set number of shards", hint="Name the output name@N.")
        if self.path == STANDARD_STREAM and (self.resume or self.executor):
            raise UsageError(
                "standard output cannot be resumed, or written by an executor", hint="Name a file."
            )
        if not self.dry_run:
            refuse_terminal(self.path)
        if not storage.is_stream(self.path):
            _refuse_forgotten_output(self.path)

    def split_path(self, split: str | None) -> str:
        return self.path if split is None else split_path(self.path, split)

    def output(self, split: str | None, token: str | None = None) -> Output:
        """A split's output. One that exists is refused, except with --force or in a dry run."""
        return Output(
            self.split_path(split),
            force=self.force or self.dry_run,
            inputs=self.inputs,
            sharded=True if self.shard_size else None,
            token=token,
            holds_records=True,
            share=self.own_shards(),
        )

    def builds_shard(self, index: int) -> bool:
        own = self.own_shards()
        return own is None or index in own

    def own_shards(self) -> range | None:
        """The shards that --part gives this run, or None if it builds them all."""
        if not self.part or not (shard_set := shards.parse_spec(self.path)):
            return None
        index, count = self.part
        return shards.shard_range(shard_set.total, count, index)

    def beside(self, ending: str) -> str:
        """A path that goes with the output: `train@4.tfrecord` gives `train.classes.txt`."""
        shard_set = shards.parse_spec(self.path)
        stem = shard_set.prefix[:-1] if shard_set else self.path
        stem = _SPLIT_IN_NAME.sub("", shards.split_extension(stem)[0]).replace(PLACEHOLDER, "")
        return f"{stem}.{ending}" if storage.split(stem)[1] else stem + ending


def _refuse_forgotten_output(path: str) -> None:
    hint = "Was OUTPUT forgotten? It comes last: tfrtool create IMAGES LABELS OUTPUT"
    head = storage.read_bytes(path, 1024) if storage.size_of(path) else b""
    if looks_like_text(head) or image_format(head) or _TEXT_NAME.search(path):
        kind = "an image" if image_format(head) else "a text file"
        raise UsageError(f"the output {path} is {'' if head else 'named like '}{kind}", hint=hint)
    refuse_other_file(path, hint)
    if head and is_table(path) and not holds_records(path):  # such as gzipped text
        raise UsageError(f"the output {path} is a table", hint=hint)
    refuse_other_format(path)
