"""From the samples in WebDataset's shards to pictures with labels, captions and further files."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

from tfrtool import storage
from tfrtool.conventions.annotation import Annotation
from tfrtool.errors import DataError, Place, UsageError, warn
from tfrtool.records.split_names import are_several_splits, named_splits
from tfrtool.sources.images.collector import Collector, FirstFew
from tfrtool.sources.images.folder import ImageFolder, name_as_text
from tfrtool.sources.images.label_guesser import LabelGuesser
from tfrtool.sources.images.label_source import LabelSource
from tfrtool.sources.images.labels import NEXT_FIELD, LabelNoteReader
from tfrtool.sources.images.listing import LabelledImages
from tfrtool.sources.images.side_files import read_each
from tfrtool.sources.images.webdataset import shards
from tfrtool.sources.images.webdataset.shards import CAPTION, LABEL, Sample
from tfrtool.text import counted, listed
from tfrtool.textio.text_file import read_short_text

_LONGEST_LABEL = 4096  # characters


def matches(source: LabelSource) -> bool:
    root = source.root
    if len(source.roots) > 1 or (storage.has_archive_name(root) and shards.is_pattern(root)):
        return True
    if source.options.wants_masks:
        return False
    if source.has_labels:  # a shell's pattern that matches two shards reads as IMAGES LABELS
        return shards.is_shard(source.path) and shards.is_shard(root)
    if storage.archive_around(root) or storage.is_web(root):
        return False
    return bool(shards.shards_in(root)) if storage.is_folder(root) else shards.is_shard(root)


def read(source: LabelSource) -> LabelledImages:
    options = source.options
    if options.wants_boxes or options.wants_masks or any(options.columns):
        hint = "A sample's label is its .cls file."
        raise UsageError("WebDataset's shards have no columns, boxes or masks", hint=hint)
    named = [*source.roots, source.path] if source.has_labels else source.roots
    paths = shards.find_shards(named)
    root = shards.common_folder(paths)
    origin = named[0] if len(named) == 1 else f"{named[0]} to {named[-1]}"
    collector = Collector(ImageFolder(root, is_listed=False), origin, options.skip_errors)
    storage.side_by_side(storage.open_archive, paths)
    has_labels = options.type not in ("none", "text") and (
        options.type is not None or any(map(_has_labels, paths))
    )
    gatherer = _Gatherer(collector, has_labels, options.encoding)
    splits = _splits_of(paths)
    for path, split in zip(paths, splits, strict=True):
        gatherer.add(path, split)
    gatherer.report()
    if not (has_labels or options.type):
        warn(f"{origin} is read as WebDataset, and has no .cls files, so there are no labels.")
    guesser = LabelGuesser(collector, source.numbering(options.first_class))
    labels, listing = guesser.settle(options.type if has_labels else "none", options.separator)
    listing = replace(listing, note_reader=SampleNoteReader(labels, root))
    collector.check(listing)
    return LabelledImages(listing, labels.names, collector.skipped, has_splits=any(splits))


def _splits_of(paths: list[str]) -> list[str]:
    """Each shard's split, if the name or folder of every shard says one."""
    names = named_splits(paths)
    found = [name for name in names if name]
    if len(found) == len(paths):
        return found
    if are_several_splits(found):
        warn(
            f"shards of the splits {listed(sorted(set(found)))} are mixed, since there is no "
            f"split in the name of {paths[names.index(None)]}."
        )
    return [""] * len(paths)


@dataclass
class SampleNoteReader:
    """A note is that of a label list, and then JSON: the captions, the key and other extensions."""

    labels: LabelNoteReader
    root: str

    def annotation(self, note: str) -> Annotation:
        label_note, _, members = note.rpartition(NEXT_FIELD)
        captions, key, *extensions = json.loads(members)
        paths = {_feature(each): storage.join(self.root, f"{key}.{each}") for each in extensions}
        return self.labels.annotation(label_note)._replace(captions=captions, attachments=paths)

    def stratum(self, note: str) -> str | None:
        return self.labels.stratum(note)

    def split(self, note: str) -> str:
        return self.labels.split(note)

    def saved_form(self) -> str:
        return f"WebDataset({self.labels.saved_form()})"


class _Gatherer:
    """Hands the samples of one shard after another to the collector."""

    def __init__(self, collector: Collector, has_labels: bool, encoding: str | None) -> None:
        self._collector, self._has_labels = collector, has_labels
        self._read_text = partial(read_short_text, encoding=encoding)
        self._count = 0
        self._others: Counter[str] = Counter()  # how many samples have each further member
        self._strays, self._chosen = FirstFew(), FirstFew()

    def add(self, shard: str, split: str) -> None:
        prefix = f"{shard}/".removeprefix(self._collector.folder.root)
        samples = [each._replace(key=prefix + each.key) for each in shards.samples_in(shard)]
        usual = {name for each in samples if each.pictures() for name in each.extensions}
        complete = []
        for sample in samples:
            name = name_as_text(f"{sample.key}.{sample.extensions[0]}".rstrip("."))
            if not sample.pictures() and usual and usual.isdisjoint(sample.extensions):
                self._strays.add(name)
            elif fault := self._fault(sample):
                self._collector.refuse(0, fault, name)
            else:
                complete.append(sample)
        self._add_samples(complete, split)

    def report(self) -> None:
        origin = self._collector.origin
        if self._strays.count:
            warn(f"left out {counted(self._strays.count, 'file')} of no sample: {self._strays}.")
        if self._chosen.count:
            warn(
                f"{origin} has several pictures in {counted(self._chosen.count, 'sample')}. "
                f"These are the images, and the others are stored as bytes: {self._chosen}."
            )
        lacking = {name: self._count - count for name, count in sorted(self._others.items())}
        if gaps := [f"{count:,} without .{name}" for name, count in lacking.items() if count]:
            warn(f"{origin}: of {counted(self._count, 'sample')}, {listed(gaps)}.")

    def _fault(self, sample: Sample) -> str | None:
        if not sample.pictures():
            return "its sample has no picture"
        if len(set(map(_feature, sample.extensions))) < len(sample.extensions):
            return "its sample has two files whose extensions differ only in letter case"
        if self._has_labels and not sample.extension(LABEL):
            return "its sample has no .cls file"
        return None

    def _add_samples(self, samples: list[Sample], split: str) -> None:
        root = self._collector.folder.root
        label_paths = [each.path(root, LABEL) if self._has_labels else None for each in samples]
        labels = read_each(self._read_label, label_paths)
        captions = read_each(self._read_text, [each.path(root, CAPTION) for each in samples])
        for sample, label, caption in zip(samples, labels, captions, strict=True):
            if isinstance(label, DataError):
                self._refuse_file(label)
            elif isinstance(caption, DataError):
                self._refuse_file(caption)
            else:
                self._add_sample(sample, split, label or "", [] if caption is None else [caption])

    def _refuse_file(self, error: DataError) -> None:
        name = name_as_text(str(error.path).removeprefix(self._collector.folder.root))
        self._collector.refuse(0, error.reason, name, error.hint)

    def _add_sample(self, sample: Sample, split: str, label: str, captions: list[str]) -> None:
        names = self._collector.folder.names
        picture, *more = sample.pictures()
        if more:
            self._chosen.add(name_as_text(f"{sample.key}.{picture}"))
        others = sorted(set(sample.extensions) - {"", picture, sample.extension(LABEL)})
        self._count += 1
        self._others.update(map(_feature, others))
        attached = [each for each in others if each.lower() != CAPTION]
        members = json.dumps([captions, sample.key, *attached], ensure_ascii=False)
        note = NEXT_FIELD.join([label, split, members])
        self._collector.add_found([len(names)], [0], [note])
        names.extend([f"{sample.key}.{picture}"])

    def _read_label(self, path: str) -> str:
        text = self._read_text(path)
        if not (0 < len(text) <= _LONGEST_LABEL and text.isprintable()):
            raise DataError("it holds no label on one line", Place(path))
        return text


def _has_labels(shard: str) -> bool:
    return any(sample.extension(LABEL) for sample in shards.samples_in(shard))


def _feature(extension: str) -> str:
    return name_as_text(extension).lower().encode(errors="backslashreplace").decode()
