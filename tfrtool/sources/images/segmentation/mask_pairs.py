"""Finding each picture's mask by its name."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tfrtool import storage
from tfrtool.errors import DataError, Place, warn
from tfrtool.sources.images.folder import ImageFolder, has_image_name, name_as_text
from tfrtool.sources.images.listing import Listing
from tfrtool.sources.images.segmentation.mask_names import (
    MASK_SUFFIX,
    PICTURE_SUFFIX,
    mask_folders,
    moved,
)
from tfrtool.text import listed

_SEPARATOR = re.compile("[_. -]")


class _File(NamedTuple):
    number: int  # its index in the folder's names
    name: str
    folder: str
    stem: str
    extension: str  # with its dot

    @classmethod
    def named(cls, number: int, name: str) -> "_File":
        folder, _, last = name_as_text(name).rpartition("/")
        stem, dot, extension = last.rpartition(".")
        return cls(number, name, folder, stem or last, dot + extension if stem else "")


class _Candidate(NamedTuple):
    mask: _File
    suffix: str  # what the mask's stem has after the picture's

    @property
    def is_usual(self) -> bool:
        return not self.suffix or MASK_SUFFIX.fullmatch(self.suffix) is not None


_Folder = ImageFolder | Listing  # each has a root, and the names below it
_Candidates = dict[str, list[_Candidate]]  # by the picture's name


class MaskPairs:
    """The masks of a folder's pictures. `pictures` has the indexes of its names that are no masks.

    One rule for folders and one for suffixes hold for all pictures, so that one whose mask is
    missing never gets another's.
    """

    def __init__(self, images: _Folder, masks: _Folder, suffix: str | None) -> None:
        self.root, self._suffix = masks.root, suffix
        self._mask_folders: dict[str, str] = {}  # such as train/masks, for train/images
        if storage.identity(images.root) == storage.identity(masks.root):
            self._mask_folders = mask_folders(masks.names)
            pictures, self._masks = self._told_apart(_files(images.names))
        else:
            pictures = _files_outside(images, masks.root)
            self._masks = _files_outside(masks, images.root)
        self.pictures = [each.number for each in pictures]
        in_place, anywhere = (self._candidates(pictures, by_folder) for by_folder in (True, False))
        self._by_folder = 2 * len(in_place) > len(anywhere)
        if not (candidates := in_place if self._by_folder else anywhere):
            raise self._no_pairs(pictures)
        every = [each for found in candidates.values() for each in found]
        self._taken = self._with_right_suffix(every)
        kept = set(self._taken)
        self._found = {name: [c for c in found if c in kept] for name, found in candidates.items()}
        self._with_picture = {each.mask for each in every}

    def masks_of(self, picture: str) -> list[str]:
        return [each.mask.name for each in self._found.get(picture, ())]

    def expected(self, picture: str) -> str:
        """The path that a picture's mask would have, going by the first pair."""
        file, (mask, suffix) = _File.named(0, picture), self._taken[0]
        stem = PICTURE_SUFFIX.sub("", file.stem) if suffix else file.stem
        to_masks = {pictures: masks for masks, pictures in self._mask_folders.items()}
        folder = moved(file.folder, to_masks) if self._by_folder else ""
        return storage.join(self.root, f"{folder}/{stem}{suffix}{mask.extension}".lstrip("/"))

    def masks_without_picture(self) -> Iterator[str]:
        """Those that are named like the masks in use, and pair with nothing."""
        endings = tuple({each.suffix for each in self._taken})
        others = (mask for mask in self._masks if mask not in self._with_picture)
        return (name_as_text(mask.name) for mask in others if mask.stem.endswith(endings))

    def _told_apart(self, files: list[_File]) -> tuple[list[_File], list[_File]]:
        """The pictures and the masks, where one folder holds both."""
        photos = {(each.folder, each.stem) for each in files if each.extension.lower() != ".png"}

        def is_mask(file: _File) -> bool:
            if self._mask_folders:
                return moved(file.folder, self._mask_folders) != file.folder
            if self._suffix and _ends_in(file, self._suffix):
                return True
            has_twin = file.extension.lower() == ".png" and (file.folder, file.stem) in photos
            return has_twin or MASK_SUFFIX.search(file.stem) is not None

        return [each for each in files if not is_mask(each)], list(filter(is_mask, files))

    def _candidates(self, pictures: list[_File], by_folder: bool) -> _Candidates:
        """Give each mask to the picture whose stem is the longest start of its own."""
        owners: dict[tuple[str, str], list[_File]] = defaultdict(list)
        for each in pictures:
            for start in {each.stem, PICTURE_SUFFIX.sub("", each.stem)}:
                owners[each.folder if by_folder else "", start].append(each)
        candidates: _Candidates = defaultdict(list)
        for mask in self._masks:
            folder = moved(mask.folder, self._mask_folders) if by_folder else ""
            stem = next((stem for stem in self._starts(mask) if (folder, stem) in owners), None)
            if stem is None:
                continue
            found = owners[folder, stem]
            found = [each for each in found if each.stem == stem] or found
            if len({each.folder for each in found}) == 1:
                for each in found:
                    candidates[each.name].append(_Candidate(mask, mask.stem[len(stem) :]))
        return candidates

    def _starts(self, mask: _File) -> list[str]:
        """The stems that this mask's picture may have, the likeliest first."""
        cuts = [len(mask.stem), *reversed([at.start() for at in _SEPARATOR.finditer(mask.stem)])]
        if self._suffix and _ends_in(mask, self._suffix):
            cuts.insert(0, len(mask.stem) - len(self._suffix.removesuffix(mask.extension)))
        return [mask.stem[:cut] for cut in cuts]

    def _with_right_suffix(self, every: list[_Candidate]) -> list[_Candidate]:
        """The candidates with the suffix that was given, or a usual one, or else the only one."""
        if (given := self._suffix) is None:
            sure, possible = [each for each in every if each.is_usual], every
        else:
            sure = [each for each in every if given in _spellings(each)]
            possible = [each for each in every if given and _ends_in(each.mask, given)]
        suffixes, taken = _suffixes(every), _suffixes(sure or possible)
        if not sure and len(taken) != 1:
            fault = "has several kinds of masks" if taken else f"no mask has the suffix {given!r}"
            hint = f"Choose one of {listed(suffixes)} with --mask-suffix."
            raise DataError(fault, Place(self.root), hint=hint)
        if given is None and (others := [each for each in suffixes if each not in taken]):
            warn(
                f"{self.root}: passed over the suffix {listed(others, 5)} in favour of "
                f"{listed(taken)}. --mask-suffix chooses."
            )
        elif given is None and not sure:
            warn(f"{self.root}: assuming that the masks have the suffix {taken[0]}.")
        return sure or possible

    def _no_pairs(self, pictures: list[_File]) -> DataError:
        if not self._masks:
            reason, hint = "holds no masks", "Name their folder in --masks."
        elif not pictures:
            reason, hint = "there are masks, but no images", "The folder of images comes first."
        else:
            names = (name_as_text(files[0].name) for files in (self._masks, pictures))
            reason = "no mask is named after one image: compare {} with {}".format(*names)
            hint = "Give --mask-suffix, or a list with an image and its mask on each line."
        return DataError(reason, Place(self.root), hint=hint)


def _files(names: Iterable[str]) -> list[_File]:
    files = (_File.named(number, name) for number, name in enumerate(names) if has_image_name(name))
    return sorted(files, key=lambda each: name_as_text(each.name))


def _files_outside(folder: _Folder, other: str) -> list[_File]:
    """The pictures in `folder`, without those of the folder `other`, if that lies within it."""
    files, identity = _files(folder.names), storage.identity(other)
    for parent in {each.folder for each in files}:
        for end in re.finditer("/", f"{parent}/"):
            inner = parent[: end.start()]
            if inner and storage.identity(storage.join(folder.root, inner)) == identity:
                return [each for each in files if not f"{each.folder}/".startswith(f"{inner}/")]
    return files


def _ends_in(file: _File, suffix: str) -> bool:
    return file.stem.endswith(suffix) or f"{file.stem}{file.extension}".endswith(suffix)


def _spellings(candidate: _Candidate) -> tuple[str, str]:
    """What --mask-suffix may be, to mean exactly this candidate."""
    return candidate.suffix, candidate.suffix + candidate.mask.extension


def _suffixes(candidates: list[_Candidate]) -> list[str]:
    """Their suffixes in quotes, the commonest first."""
    return [repr(suffix) for suffix, _ in Counter(c.suffix for c in candidates).most_common()]
