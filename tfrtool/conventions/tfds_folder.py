"""Finding a prepared TFDS folder, and the files that hold one of its splits."""

import os
import re
from typing import Any, NamedTuple

from tfrtool import storage
from tfrtool.conventions.tfds_info import INFO_NAME, Info, read_info
from tfrtool.conventions.tfds_slices import parse_slices
from tfrtool.errors import MissingFileError, UsageError
from tfrtool.records.inputs import Files, Inputs, as_names, gap_in_words, resolve_inputs
from tfrtool.records.spans import cut_spans, is_partial, span_of, with_span
from tfrtool.storage import PathArg
from tfrtool.storage.pins import Span

_VERSION = re.compile(r"[0-9]{1,18}\.[0-9]{1,18}\.[0-9]{1,18}")
_MOST_LEVELS_ABOVE = 3  # the folders of a config, of its dataset and of all datasets
_FORMAT_NAMES = {"array_record": "ArrayRecord", "parquet": "Parquet", "riegeli": "Riegeli"}


class Folder(NamedTuple):
    """The folder of one version."""

    path: str
    info: Info

    def inputs(self, split: str | None) -> Inputs:
        """The split's shards in file order, each with its span. No other shard is touched."""
        if "tfrecord" not in (formats := self.info.file_formats):
            raise UsageError(
                f"{self.path} holds {_FORMAT_NAMES.get(formats[0], repr(formats[0]))} files, "
                "not TFRecords",
                hint='Prepare the dataset again with file_format="tfrecord".',
            )
        lengths = {name: [each.length for each in s] for name, s in self.info.splits.items()}
        wanted = [
            path
            for name, start, stop in parse_slices(split, lengths)
            for path in cut_spans(self._whole_shards(name), start, stop)
        ]
        paths = storage.pin_all(wanted)
        if missing := [path for path in paths if not getattr(path, "version", None)]:
            raise MissingFileError(
                gap_in_words(missing),
                hint="Restore them, or choose a slice that leaves them out, such as [:2shard].",
            )
        spans = filter(None, map(span_of, wanted))
        return Inputs(tuple(map(with_span, paths, spans)))

    def _whole_shards(self, split: str) -> list[str]:
        return [
            with_span(storage.pinned(storage.join(self.path, name)), Span(0, length, length))
            for name, length in self.info.splits[split]
        ]


def open_folder(folder: PathArg) -> Folder:
    """The version's folder itself, or the latest version below one that leaves no doubt."""
    given = os.path.expanduser(os.fspath(folder))
    found = [given] if _has_info(given) else _latest_versions(given, _MOST_LEVELS_ABOVE)
    if not found:
        raise MissingFileError(
            f"{given}: {_why_unprepared(given)}",
            hint="Name a folder that TFDS has prepared, such as tensorflow_datasets/mnist/3.0.1.",
        )
    if len(found) > 1:
        raise UsageError(
            f"{given} holds several datasets or configs", details=found, hint="Name one."
        )
    return Folder(found[0], read_info(storage.join(found[0], INFO_NAME)))


def _why_unprepared(path: str) -> str:
    if not (found := storage.probe(path)):
        return "no such folder"
    return f"no {INFO_NAME} here" if found.is_folder else "this is a file, not a folder"


def _has_info(folder: str) -> bool:
    return storage.probe(storage.join(folder, INFO_NAME)) is not None


def _latest_versions(folder: str, levels: int) -> list[str]:
    """The latest version in this folder, and in each of those below it."""
    if not levels or storage.is_web(folder) or not storage.is_folder(folder):
        return []
    below = {
        storage.split(entry.path.rstrip("/"))[1]: entry.path
        for entry in storage.list_folder(folder)
        if entry.is_folder
    }
    versions = sorted(filter(_VERSION.fullmatch, below), key=lambda v: [*map(int, v.split("."))])
    others = (path for name, path in below.items() if name not in versions and name[:1] != ".")
    deeper = [found for path in others for found in _latest_versions(path, levels - 1)]
    return [below[name] for name in versions[-1:]] + deeper


def resolve_split(files: Files, from_split: str | None, **options: Any) -> Inputs:
    """`resolve_inputs`, for a command that takes --from-split."""
    if from_split is None:
        return resolve_inputs(files, **options)
    if isinstance(files, Inputs) or len(names := as_names(files)) != 1:
        raise UsageError("--from-split takes one folder", hint="Name the folder, not its files.")
    inputs = resolve_inputs(open_folder(names[0]).inputs(from_split), **options)
    if inputs.on_damage == "skip":  # a lost record would move the bounds
        require_whole_shards(inputs, "getting past damage")
    return inputs


def require_whole_shards(inputs: Inputs, purpose: str) -> None:
    if partial := next(filter(is_partial, inputs.paths), None):
        raise UsageError(
            f"{purpose} needs whole shards, and the split has only part of {partial}",
            hint="Slice by shards, as in train[:2shard].",
        )
