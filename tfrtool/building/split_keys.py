"""The split of each listed picture under --group and --stable."""

from array import array
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfrtool.errors import DataError, Place, UsageError
from tfrtool.packing.balancing import Cohort, balance
from tfrtool.packing.splits import SplitKey
from tfrtool.packing.stable import StableAssigner, key_bytes
from tfrtool.sources.images.folder import name_as_text
from tfrtool.sources.images.further_columns import THE_PATH
from tfrtool.sources.images.listing import LabelledImages, ListedImage, Listing
from tfrtool.text import listed, suggestion


def assign_by_key(
    images: LabelledImages, shares: Mapping[str, Fraction], by: SplitKey, seed: int
) -> NDArray[Any]:
    """The index of each row's split."""
    listing = images.listing
    features = [images.column_features.get(name, name) for name in by.names]
    keys = _keys(listing, features or [THE_PATH], by.flag)
    if by.stable:
        return np.asarray(array("H", map(StableAssigner(shares, seed).assign, keys)))
    numbers: dict[Cohort, int] = {}
    labels = map(listing.note_reader.stratum, listing.iter_notes())
    cohorts = (Cohort(group, label) for (group,), label in zip(keys, labels, strict=True))
    rows = np.fromiter((numbers.setdefault(each, len(numbers)) for each in cohorts), np.uint32)
    sizes = dict(zip(numbers, np.bincount(rows).tolist(), strict=True))
    split_of = balance(sizes, shares.values(), seed)
    return np.array([split_of[cohort.group] for cohort in numbers], np.uint16)[rows]


def _keys(listing: Listing, names: Sequence[str], flag: str) -> Iterator[list[bytes]]:
    if names == [THE_PATH]:  # much quicker, since no note is read
        yield from ([key_bytes(name_as_text(entry.name))] for entry in listing)
        return
    for entry in listing:
        values = {**_values(listing, entry), THE_PATH: name_as_text(entry.name)}
        key = [_single(values.get(name)) for name in names]
        if not all(key):
            raise _without_key(listing, entry, names[key.index(b"")], flag)
        yield key


def _values(listing: Listing, entry: ListedImage) -> dict[str, Any]:
    """What is known of a picture before it is read, under the default layout's names."""
    said = listing.note_reader.annotation(entry.note)
    ours = {"filename": name_as_text(entry.name), "label": said.label, "label_text": said.text}
    return {name: value for name, value in ours.items() if value is not None} | dict(said.extras)


def _single(value: Any) -> bytes:
    """Empty unless there is exactly one value."""
    if isinstance(value, list | np.ndarray):
        value = value[0] if len(value) == 1 else None
    return b"" if value is None else key_bytes(int(value) if isinstance(value, bool) else value)


def _without_key(listing: Listing, entry: ListedImage, name: str, flag: str) -> Exception:
    known: dict[str, Any] = {}
    for each in listing:
        known |= _values(listing, each)
        if name in known:
            return DataError(
                f"{flag} needs one {name!r} for each image, and {entry.name} has none or several",
                Place(listing.origin, line=entry.line or None),
                hint="Fill it in, or leave the image out.",
            )
    hint = f"{suggestion(name, known)}It gives {listed(known, 20)}."
    hint += " To add one, build without splits, then use repack --set, and split with repack."
    return UsageError(f"{flag}: {listing.origin} gives no column {name!r}", hint=hint)
