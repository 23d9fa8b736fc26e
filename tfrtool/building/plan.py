"""Which pictures go to which split, and in which order."""

from array import array
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfrtool.building.destination import Destination
from tfrtool.building.split_keys import assign_by_key
from tfrtool.errors import DataError, Place, UsageError, warn
from tfrtool.packing.splits import Assigner, check_template, fault_in_names
from tfrtool.records.split_names import PLACEHOLDER
from tfrtool.sources.images.listing import LabelledImages, Listing
from tfrtool.text import listed

Plan = dict[str | None, Listing]  # each split's pictures in order; None if there are no splits

_MOST_SPLITS = 100


def make_plan(images: LabelledImages, destination: Destination) -> Plan:
    plan = _split(images, destination)
    for name, listing in plan.items():
        if not len(listing):
            warn(f"the split {name!r} is empty.")
        if destination.shuffle is not False:
            # Unlike NumPy's newer generators, this one is promised never to change.
            generator = np.random.RandomState(np.random.MT19937(destination.seed % 2**64))
            plan[name] = replace(listing, rows=generator.permutation(listing.rows))
    return plan


def _split(images: LabelledImages, destination: Destination) -> Plan:
    listing, shares = images.listing, destination.split_shares
    split_of = listing.note_reader.split
    names = sorted(set(map(split_of, listing.iter_notes()))) if images.has_splits else []
    keeps_own_splits = images.has_splits and not shares and PLACEHOLDER in destination.path
    if len(names) > 1 and not keeps_own_splits:  # a lone `train` folder is the whole dataset
        hint = f"Put {PLACEHOLDER} in the output's name, and leave out --split."
        raise UsageError(f"{listing.origin} is already split into {listed(names)}", hint=hint)
    check_template(destination.path, splitting=keeps_own_splits or bool(shares))
    if shares and (key := destination.split_key).is_used:
        names, chosen = list(shares), assign_by_key(images, shares, key, destination.seed)
    elif shares:
        assigner = Assigner(shares, destination.seed)
        names, chosen = assigner.names, _assign(listing, assigner)
    elif keeps_own_splits:
        too_many = len(names) > _MOST_SPLITS and f"has {len(names):,} different splits"
        if fault := too_many or fault_in_names(names):
            raise DataError(fault, Place(listing.origin), hint="Check --split-by.")
        chosen = np.asarray(array("H", map(names.index, map(split_of, listing.iter_notes()))))
    else:
        return {None: listing}
    return {name: listing.select(chosen == index) for index, name in enumerate(names)}


def _assign(listing: Listing, assigner: Assigner) -> NDArray[Any]:
    """The index of each row's split. A picture that is listed twice is never in two splits."""
    later, firsts = listing.repeats()
    # The shares are of pictures, however many captions each has. Any other repeat counts.
    repeated = map(listing.note_reader.annotation, listing.select(later).iter_notes())
    is_counted = np.ones(len(listing), bool)
    is_counted[later] = [not each.captions for each in repeated]
    strata = map(listing.note_reader.stratum, listing.select(is_counted).iter_notes())
    chosen = np.zeros(len(listing), np.uint16)
    chosen[is_counted] = array("H", map(assigner.assign, strata))
    chosen[later] = chosen[firsts]
    return chosen
