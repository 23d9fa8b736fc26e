"""--group: dealing whole groups out, as near as can be to the shares and each label's proportions.

Each group is a vector, with the fraction that it holds of each label and of all records. A split's
error is the sum of its groups' vectors, less its share of the sum of them all. What is made small
is the errors' squared length, added over the splits. The fraction of all records is multiplied by
the number of labels, or else many labels that cannot be divided would all go to the largest split.

A few groups are tried in every way. More are dealt out largest first, then moved and swapped.
Nothing here multiplies matrices: that rounds differently on different CPUs, and the machines that
build the parts of one dataset must agree.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeAlias

import numpy as np

from tfrtool.example.arrays import Array

_Vector: TypeAlias = list[tuple[int, float]]  # each axis on which it is not 0, and its value there

_ALL_RECORDS = 0  # the axis; those of the labels follow
_MOST_WAYS = 200_000  # to try them all
_WINDOW = 128  # groups that are moved and swapped among each other
_MOST_WINDOWS = 32
_ATTEMPTS = 16  # where one window holds all groups
_LEAST_GAIN = 1e-13  # less may be rounding


class Cohort(NamedTuple):
    """The records of one group that have one label."""

    group: bytes
    label: Hashable


def balance(sizes: Mapping[Cohort, int], shares: Iterable[Fraction], seed: int) -> dict[bytes, int]:
    """The index of each group's split. None is left empty if there are enough groups."""
    vectors, totals = _vectors(sizes)
    fractions, draw = np.array([float(share) for share in shares]), random.Random(f"group {seed}")
    groups = sorted(vectors, key=lambda _: draw.random())  # the seed settles ties
    ordered = [vectors[group] for group in groups]
    if len(groups) < 64 and len(fractions) ** len(groups) <= _MOST_WAYS:
        chosen = _Deal(ordered, totals, fractions).best_of_all_ways()
    else:
        attempts = range(_ATTEMPTS if len(groups) <= _WINDOW else 1)
        deals = (_Deal(ordered, totals, fractions).search(draw) for _ in attempts)
        chosen = min(deals, key=_Deal.cost).chosen
    return dict(zip(groups, chosen.tolist(), strict=True))


def _vectors(sizes: Mapping[Cohort, int]) -> tuple[dict[bytes, _Vector], Array]:
    """Each group's vector, which starts with _ALL_RECORDS, and their sum."""
    by_group, by_label = Counter[bytes](), Counter[Hashable]()
    for (group, label), size in sizes.items():
        by_group[group] += size
        by_label[label] += size
    axes = {label: axis for axis, label in enumerate(by_label, 1)}
    scale = len(axes) / max(by_label.total(), 1)
    vectors = {group: [(_ALL_RECORDS, size * scale)] for group, size in by_group.items()}
    for (group, label), size in sizes.items():
        vectors[group].append((axes[label], size / by_label[label]))
    return vectors, np.array([len(axes), *[1.0] * len(axes)])


class _Deal:
    """One attempt. It starts with no group in any split."""

    def __init__(self, vectors: Sequence[_Vector], totals: Array, shares: Array) -> None:
        self._vectors, self._shares = vectors, shares
        self._errors = -np.outer(totals, shares)  # by axis and split
        self.chosen = np.zeros(len(vectors), np.int64)

    def cost(self) -> float:
        return float(np.square(self._errors).sum())

    def best_of_all_ways(self) -> Array:
        count, splits = len(self._vectors), len(self._shares)
        products, pulls = self._products(range(count))
        ways = np.arange(splits**count) // splits ** np.arange(count)[:, None] % splits
        costs = np.zeros(ways.shape[1])  # less what all ways have in common, and halved
        for group in range(count):
            costs += pulls[group, ways[group]]
            for other in range(group):
                costs += products[group, other] * (ways[group] == ways[other])
        if count >= splits:
            costs[~np.all([(ways == split).any(axis=0) for split in range(splits)], 0)] = np.inf
        return ways[:, np.argmax(costs <= costs.min() + _LEAST_GAIN)]

    def search(self, draw: random.Random) -> "_Deal":
        self._deal_in_proportion(draw)
        for start in range(0, min(len(self._vectors), _MOST_WINDOWS * _WINDOW), _WINDOW):
            self._improve(range(start, min(start + _WINDOW, len(self._vectors))))
        return self

    def _deal_in_proportion(self, draw: random.Random) -> None:
        """Give each group to the split that is least full of its kind, so each gets large ones."""
        vectors, shares = self._vectors, self._shares.tolist()
        held = [[0.0] * len(self._errors) for _ in shares]
        order = sorted(range(len(vectors)), key=lambda g: -vectors[g][0][1] * (1 + draw.random()))
        empty = set(range(len(shares)))
        for left, group in zip(range(len(order), 0, -1), order, strict=True):
            best, least = 0, np.inf
            for split in sorted(empty) if left <= len(empty) else range(len(shares)):
                fullness = 0.0
                for axis, value in vectors[group]:
                    fullness += value * (held[split][axis] + value / 2) / shares[split]
                if fullness < least:
                    best, least = split, fullness
            for axis, value in vectors[group]:
                held[best][axis] += value
            self.chosen[group] = best
            empty.discard(best)
        self._errors += np.array(held).T

    def _improve(self, window: range) -> None:
        """Make the best move of one group, or swap of two, for as long as one helps."""
        products, pulls = self._products(window)
        chosen, rows = self.chosen[window.start : window.stop], np.arange(len(window))
        counts, squares = np.bincount(self.chosen, minlength=len(self._shares)), products.diagonal()
        while True:
            # Half of what the cost would change by.
            moves = pulls - pulls[rows, chosen, None] + squares[:, None]
            swaps = moves[:, chosen] + moves[:, chosen].T - 2 * products
            moves[counts[chosen] == 1] = np.inf
            if min(moves.min(), swaps.min()) > -_LEAST_GAIN:
                return
            if moves.min() <= swaps.min():
                steps = [divmod(int(moves.argmin()), len(counts))]
            else:
                one, other = divmod(int(swaps.argmin()), len(rows))
                steps = [(one, chosen[other]), (other, chosen[one])]
            for row, target in steps:
                for split, sign in ((chosen[row], -1), (target, 1)):
                    pulls[:, split] += sign * products[row]
                    counts[split] += sign
                    for axis, value in self._vectors[window[row]]:
                        self._errors[axis, split] += sign * value
                chosen[row] = target

    def _products(self, window: range) -> tuple[Array, Array]:
        """The dot products of these groups with each other, and with each split's error."""
        on_axis = defaultdict[int, dict[int, float]](dict)
        for row, group in enumerate(window):
            for axis, value in self._vectors[group]:
                on_axis[axis][row] = value
        products = np.zeros((len(window), len(window)))
        pulls = np.zeros((len(window), len(self._shares)))
        for axis, members in on_axis.items():
            rows, values = list(members), list(members.values())
            products[np.ix_(rows, rows)] += np.outer(values, values)
            pulls[rows] += np.outer(values, self._errors[axis])
        return products, pulls
