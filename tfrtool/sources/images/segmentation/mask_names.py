"""What the names of files and folders say about which pictures are masks."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import accumulate, islice

from tfrtool.records.split_names import is_split_name
from tfrtool.sources.images.folder import ImageFolder, PathRule, has_image_name, name_as_text

PICTURE_SUFFIX = re.compile(r"[_.-](leftImg8bit|image|img|rgb|sat)$", re.IGNORECASE)
MASK_SUFFIX = re.compile(
    r"[_. -](mask|seg|segmentation|labels?|gt|gt(Fine|Coarse)_label(Train)?Ids)$", re.IGNORECASE
)
# The group is what two folders that belong together have in common, as train in train_masks.
_PICTURES_FOLDER = re.compile(r"(?:(.+)[_ -])?(?:images?|imgs?|JPEGImages|leftImg8bit)", re.I)
_MASKS_FOLDER = re.compile(
    r"(?:(.+?)[_ -])?(?:masks?|SegmentationClass|gtFine|annotations?|labels?|gt|ground.?truth)",
    re.I,
)
_FILES_SAMPLED = 1000


def mask_folders(names: Iterable[str]) -> dict[str, str]:
    """Each folder of masks among these files' folders, with the folder of pictures beside it."""
    parents = {name_as_text(n).rpartition("/")[0] for n in names if has_image_name(n)}
    folders = {each for path in parents for each in accumulate(path.split("/"), "{}/{}".format)}
    pictures: dict[tuple[str, str | None], list[str]] = defaultdict(list)
    masks = {}
    for folder in sorted(folders):
        parent, _, name = folder.rpartition("/")
        if match := _MASKS_FOLDER.fullmatch(name):
            masks[folder] = parent, match[1]
        elif match := _PICTURES_FOLDER.fullmatch(name):
            pictures[parent, match[1]].append(folder)
        elif is_split_name(name):
            pictures[parent, name].append(folder)
    return {folder: pictures[key][0] for folder, key in masks.items() if key in pictures}


def moved(folder: str, moves: Mapping[str, str]) -> str:
    """Replace the start of a folder's path, if `moves` has that start."""
    starts = accumulate(folder.split("/"), "{}/{}".format)
    return next((moves[each] + folder[len(each) :] for each in starts if each in moves), folder)


def mask_beside_picture(folder: ImageFolder) -> str | None:
    """An example such as a_mask.png beside a.jpg, if about every second picture is one."""
    sample = list(map(name_as_text, islice(filter(has_image_name, folder.names), _FILES_SAMPLED)))
    stems = {name: name.rpartition(".")[0] for name in sample}
    twins = {n: MASK_SUFFIX.sub("", stem) for n, stem in stems.items() if MASK_SUFFIX.search(stem)}
    found = folder.find(list(twins.values()), PathRule())
    masks = [name for name, file in zip(twins, found, strict=True) if file >= 0]
    return min(masks) if 3 * len(masks) > len(sample) else None
