"""Pictures whose class is the name of the folder that they are in."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import repeat

from tfrtool import storage
from tfrtool.errors import DataError, Place, warn
from tfrtool.images.formats import image_format
from tfrtool.records.split_names import USUAL_SPLITS
from tfrtool.sources.images.collector import Collector, FirstFew
from tfrtool.sources.images.folder import ImageFolder, has_image_name, readable
from tfrtool.sources.images.label_list import without_faults
from tfrtool.sources.images.labels import NEXT_FIELD, LabelOptions, LabelReader
from tfrtool.sources.images.listing import LabelledImages
from tfrtool.text import counted, listed

# Any other file is opened to see whether it is a picture under an odd name.
_NOT_PICTURES = {".txt", ".xml", ".json", ".csv", ".md", ".npy", ".mat", ".yaml", ".html"}


def read_class_folders(collector: Collector, options: LabelOptions) -> LabelledImages:
    """`root/CLASS/**/picture`, or `root/SPLIT/CLASS/**/picture`."""
    folder = collector.folder
    pictures = list(_pictures(folder))
    tops = {folder.names[index].rpartition("/")[0].partition("/")[0] for index in pictures} - {""}
    is_nested = any(folder.names[index].count("/") > 1 for index in pictures)
    unlabelled = options.type == "none"
    has_splits = (
        is_nested and not unlabelled and {top.lower() for top in tops} <= USUAL_SPLITS.keys()
    )

    groups: dict[tuple[str, ...], list[int]] = defaultdict(list)
    depth = 0 if unlabelled else 1 + has_splits
    loose = FirstFew()
    for index in pictures:
        parts = readable(folder.names[index]).split("/")
        if len(parts) > depth:
            groups[tuple(parts[:depth])].append(index)
        else:
            loose.add("/".join(parts))
    if not groups:
        raise _no_classes(folder.root, loose.count)
    if loose.count:
        warn(f"left out {counted(loose.count, 'image')} in no class folder: {loose}.")
    for group, indexes in sorted(groups.items()):
        indexes.sort(key=lambda index: readable(folder.names[index]))
        split, name = ("", "", *group)[-2:]
        name = " ".join(name.encode(errors="backslashreplace").decode().splitlines())
        note = f"{name.replace(NEXT_FIELD, ' ')}{NEXT_FIELD}{split}"
        collector.add_found(indexes, repeat(0, len(indexes)), repeat(note, len(indexes)))

    asked = options._replace(type=options.type or "name", separator=options.separator or "none")
    notation, faults = LabelReader(collector.notes, asked, folder.root, "").read()
    listing = without_faults(collector.listing(notation), faults, collector)
    collector.check(listing)
    if not options.numbering.pinned and not unlabelled:
        _warn_of_surprising_ids(folder, tops, notation.ids, options)
    return LabelledImages(listing, notation.names, collector.skipped, has_splits=has_splits)


def _pictures(folder: ImageFolder) -> Iterator[int]:
    others: Counter[str] = Counter()
    for index, name in enumerate(folder.names):
        if has_image_name(name):
            yield index
            continue
        _, dot, ending = name.rpartition("/")[2].rpartition(".")
        extension = dot + ending.lower() if dot else "without extension"
        path = storage.join(folder.root, name)
        is_worth_a_look = extension not in _NOT_PICTURES and storage.size_of(path)
        if is_worth_a_look and image_format(storage.read_bytes(path, 32)):
            yield index
        else:
            others[extension] += 1
    if others:
        kinds = (f"{count:,} {extension}" for extension, count in sorted(others.items()))
        warn(f"left out {counted(others.total(), 'file')} of other kinds: {listed(kinds)}.")


def _no_classes(root: str, loose_count: int) -> DataError:
    if not loose_count:
        return DataError("holds no images", Place(root), hint="Check the path.")
    return DataError(
        "has images but no class folders",
        Place(root),
        hint="Name a label list before the output, or pass --label-type none.",
    )


def _warn_of_surprising_ids(
    folder: ImageFolder, tops: set[str], ids: dict[str, int], options: LabelOptions
) -> None:
    if empty := sorted(set(folder.subfolders()) - tops):
        warn(f"no class was made for folders without images: {listed(empty)}. See --classes.")
    if not options.type and all(map(str.isdecimal, ids)):
        moved = [
            f"{name!r} is class {number}" for name, number in ids.items() if int(name) != number
        ]
        if moved:
            warn(
                f"folder names are sorted as text, so {moved[0]}. "
                "To use the numbers themselves, pass --label-type int."
            )
