"""Pictures whose class is the name of the folder that they are in."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import repeat

from tfrtool import storage
from tfrtool.errors import DataError, Place, UsageError, warn
from tfrtool.records.split_names import SPLIT_WORD, USUAL_SPLITS
from tfrtool.sources.images.collector import FirstFew
from tfrtool.sources.images.folder import ImageFolder, name_as_text
from tfrtool.sources.images.label_guesser import LabelGuesser
from tfrtool.sources.images.label_source import LabelSource
from tfrtool.sources.images.labels import NEXT_FIELD, folder_as_label
from tfrtool.sources.images.listing import LabelledImages
from tfrtool.text import counted, listed


def matches(source: LabelSource) -> bool:
    return not source.has_labels


def read(source: LabelSource) -> LabelledImages:
    """Read `root/CLASS/**/picture`, or `root/SPLIT/CLASS/**/picture`."""
    folder, collector, options = source.folder, source.collector, source.options
    if options.wants_boxes or any(options.columns):
        raise UsageError("these flags need LABELS", hint="Name the labels before the output.")
    numbering = source.numbering(options.first_class)
    pictures = list(_picture_indexes(folder))
    parents = {folder.names[index].rpartition("/")[0] for index in pictures} - {""}
    top_folders = {parent.partition("/")[0] for parent in parents}
    unlabelled = options.type == "none"
    are_split_names = all(top.lower() in USUAL_SPLITS for top in top_folders)
    has_splits = are_split_names and not unlabelled and any("/" in parent for parent in parents)

    groups: dict[tuple[str, ...], list[int]] = defaultdict(list)
    depth = 0 if unlabelled else 2 if has_splits else 1
    loose = FirstFew()
    for index in pictures:
        parts = name_as_text(folder.names[index]).split("/")
        if len(parts) > depth:
            groups[tuple(parts[:depth])].append(index)
        else:
            loose.add("/".join(parts))
    if not groups:
        if not loose.count:
            raise DataError("holds no images", Place(folder.root), hint=_hint_for_none(folder))
        hint = "Name a label list before the output, or pass --label-type none."
        raise DataError("has images but no class folders", Place(folder.root), hint=hint)
    if loose.count:
        warn(f"left out {counted(loose.count, 'image')} in no class folder: {loose}.")
    for group, indexes in sorted(groups.items()):
        split, name = ("", "", *group)[-2:]
        note = f"{folder_as_label(name)}{NEXT_FIELD}{split}"
        files = folder.in_name_order(indexes)
        collector.add_found(files, repeat(0, len(files)), repeat(note, len(files)))

    guesser = LabelGuesser(collector, numbering)
    reader, listing = guesser.settle(options.type or "name", options.separator or "none")
    collector.check(listing)
    if not numbering.pinned and not unlabelled:
        if empty := sorted(set(folder.subfolders()) - top_folders):
            warn(f"no class was made for folders without images: {listed(empty)}. See --classes.")
        if are_split_names and not has_splits:
            warn(
                f"the classes are {listed(sorted(top_folders))}, which look like splits. If the "
                "labels lie elsewhere, name them before the output."
            )
        elif not has_splits:
            _warn_of_deeper_classes(folder.root, parents)
        if not options.type:
            _warn_of_renumbering(reader.ids)
    return LabelledImages(listing, reader.names, collector.skipped, has_splits=has_splits)


def _picture_indexes(folder: ImageFolder) -> Iterator[int]:
    others: Counter[str] = Counter()
    for index, name in enumerate(folder.names):
        if folder.is_picture(name):
            yield index
        else:
            _, dot, ending = name.rpartition("/")[2].rpartition(".")
            others[dot + ending.lower() if dot else "without extension"] += 1
    if others:
        kinds = (f"{count:,} {extension}" for extension, count in sorted(others.items()))
        advice = " To read the tables instead, name them by a glob." * (".parquet" in others)
        warn(f"left out {counted(others.total(), 'file')} of other kinds: {listed(kinds)}.{advice}")


def _hint_for_none(folder: ImageFolder) -> str:
    archives = (name for name in folder.names if storage.has_archive_name(name.removesuffix(".gz")))
    if archive := min(archives, default=None):
        return (
            f"Archives in it, such as {archive}, are not opened. Name one, or unpack them. "
            "WebDataset's shards may be named by a glob."
        )
    tar = storage.archive_around(folder.root)
    if tar and storage.has_extension(tar, ".tar"):
        return f"If it holds tables, end its name with a slash: {tar}/"
    return "Check the path."


def _warn_of_deeper_classes(root: str, parents: set[str]) -> None:
    """Warn if the top folders seem to wrap the classes, as in `seg_train/sea/1.jpg`."""
    tops = sorted({parent.partition("/")[0] for parent in parents})
    suspects = [top for top in tops if len(tops) == 1 or SPLIT_WORD.search(top)]
    inner = sorted(each for each in parents if each.partition("/")[0] in suspects and "/" in each)
    if len(inner) > 1 and 2 * len(suspects) > len(tops):
        warn(
            f"the classes are the top folders: {listed(tops)}. If they should be the folders "
            f"further down, name the one that holds them, such as "
            f"{storage.join(root, inner[0].rpartition('/')[0])}."
        )


def _warn_of_renumbering(ids: dict[str, int]) -> None:
    """Warn if the folders are named by numbers, and these differ from their class ids."""
    if all(map(str.isdecimal, ids)) and (moved := [n for n in ids if int(n) != ids[n]]):
        warn(
            f"folder names are sorted as text, so {moved[0]!r} is class {ids[moved[0]]}. "
            "To use the numbers themselves, pass --label-type int."
        )
