"""Finding WebDataset's shards, and the samples in each."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from tfrtool import storage
from tfrtool.errors import UsageError
from tfrtool.records.inputs import is_glob, match_files
from tfrtool.records.split_names import USUAL_SPLITS
from tfrtool.sources.images.folder import has_image_name, is_clutter, paths_in

LABEL, CAPTION = "cls", "txt"

_METADATA = re.compile(r"__[^/]*__($|/)")  # names that WebDataset itself passes over
_RANGE = re.compile(r"\{([0-9]{1,9})\.\.([0-9]{1,9})\}")


class Sample(NamedTuple):
    key: str  # the members' path up to the first dot in their name
    extensions: list[str]  # all that follows that dot, as it is written

    def pictures(self) -> list[str]:
        """The pictures' extensions. `jpg` comes before `png`, and that before `depth.png`."""
        found = (each for each in self.extensions if has_image_name(f".{each}"))
        return sorted(found, key=lambda each: ("." in each, each.lower()))

    def extension(self, wanted: str) -> str | None:
        return next((each for each in self.extensions if each.lower() == wanted), None)

    def path(self, root: str, wanted: str) -> str | None:
        """The path of the member with this extension in any letter case, if there is one."""
        extension = self.extension(wanted)
        return storage.join(root, f"{self.key}.{extension}") if extension else None


def samples_in(shard: str) -> list[Sample]:
    """In the shard's order. Unlike for WebDataset, a sample's members need not be neighbours."""
    members = defaultdict(list)
    for path in storage.walk(shard, is_clutter):
        if not _METADATA.match(path):
            folder, slash, name = path.rpartition("/")
            stem, _, extension = name.partition(".")
            members[folder + slash + stem].append(extension)
    return [Sample(*each) for each in members.items()]


def is_shard(path: str) -> bool:
    """Whether a tar holds samples, and not just a folder of pictures that was packed."""
    if not storage.has_extension(path, ".tar") or storage.as_folder(path) == path:
        return False
    # Count first, since grouping the members of a tar like ImageNet's would take much memory.
    pictures = others = labels = 0
    folders = set()
    for name in storage.walk(path, is_clutter):
        if has_image_name(name):
            pictures += 1
        else:
            others += 1
            labels += name.lower().endswith(f".{LABEL}")
        folders.add(name.rpartition("/")[0])
    if not (labels or (others and len(folders) == 1)):
        return False
    sizes = [len(sample.extensions) for sample in samples_in(path) if sample.pictures()]
    return pictures > 0 and (labels > 0 or sizes.count(1) < len(sizes) / 2)


def is_pattern(name: str) -> bool:
    return bool(_RANGE.search(name) or is_glob(name)) and not storage.probe(name)


def shards_in(folder: str) -> list[str]:
    """The tars of a folder and of its splits' folders, if the first is a shard.

    A folder that also holds pictures or other folders has none.
    """
    paths = list(paths_in(folder))
    for split in [path for path in paths if _is_split_folder(path)]:
        paths.remove(split)
        paths += paths_in(split)
    tars = sorted(path for path in paths if storage.has_extension(path, ".tar"))
    if not tars or any(map(has_image_name, paths)) or any(map(storage.is_folder, paths)):
        return []
    return tars if is_shard(tars[0]) else []


def _is_split_folder(path: str) -> bool:
    return storage.split(path)[1].lower() in USUAL_SPLITS and storage.is_folder(path)


def find_shards(names: Sequence[str]) -> list[str]:
    """Each shard once, for files, folders, globs and ranges such as `{000..127}`."""
    shards = []
    for name in names:
        if storage.is_web(name):
            hint = "Download the shards, or give a bucket's URL."
            raise UsageError(f"{name}: a tar on a web server cannot be read in place", hint=hint)
        if storage.is_folder(name):
            shards += shards_in(name)
        else:
            spelled = _spell_out(name) if is_pattern(name) else [name]
            shards += [path for each in spelled for path in match_files(each)]
    for shard in shards:
        if storage.as_folder(shard) == shard:
            raise UsageError(f"{shard} is not a tar file", hint="Name only the shards.")
    return list(dict.fromkeys(shards))


def common_folder(shards: Sequence[str]) -> str:
    """The deepest folder that holds the members of all the shards. It is empty or ends in `/`."""
    levels = zip(*(shard.split("/") for shard in shards), strict=False)
    return "".join(f"{names[0]}/" for names in takewhile(lambda n: len(set(n)) == 1, levels))


def _spell_out(name: str) -> Iterator[str]:
    if not (match := _RANGE.search(name)):
        yield name
        return
    first, last = sorted(match.groups(), key=int)
    for number in range(int(first), int(last) + 1):
        digits = str(number).zfill(len(first))
        yield from _spell_out(name[: match.start()] + digits + name[match.end() :])
