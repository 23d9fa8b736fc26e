"""What the cursors of one iterator share: the shuffles' seeds and pass numbers, and some flags.

A pass is one trip through a shuffle's input. Its order follows from the seeds and its number.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from threading import Event
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from tfrtool.dataset.random import Seeds, base_seeds, fresh_seeds, global_seeds, pass_seeds
from tfrtool.errors import warn


class Seeding:
    """One shuffle's seeds and pass counter, shared by all the datasets that are built on it."""

    next_serial = count().__next__  # serial numbers tell which Seedings a function call made

    def __init__(self, seed: int | None, given: Seeds | None) -> None:
        """`seed` is the user's argument. `given` follows from it and the global seed, if set."""
        self.seed, self.given = seed, given
        self.seeds = given or fresh_seeds()
        self.serial = Seeding.next_serial()
        self.next_pass = 0


class InnerSeeding(Seeding):
    """An interleave's seeds for the unseeded shuffles that its function builds."""

    def __init__(self) -> None:
        super().__init__(None, global_seeds())


class DrawSeeding(Seeding):
    """The seeds of a step that makes random draws for each record, and keeps their order."""

    def __init__(self, seed: int | None) -> None:
        super().__init__(seed, base_seeds(seed))


def warn_if_unseeded(seedings: list[Seeding]) -> bool:
    """Warn if any of these shuffles, which come before a `shard`, differs between processes."""
    shuffles = (each for each in seedings if not isinstance(each, InnerSeeding | DrawSeeding))
    if unseeded := any(not each.given for each in shuffles):
        warn(
            "a shuffle with no seed comes before shard, so each process divides another order, "
            "and records are lost and repeated. Give shuffle or list_files the same seed in every "
            "process, or shard first."
        )
    return unseeded


class Cancelled(BaseException):
    """Unwinds a background thread whose iterator was closed."""


@dataclass
class IteratorContext:
    # The number of each shuffle's first pass. None continues from the dataset's last iterator.
    first_pass: int | None = None
    default_seeds: Seeds | None = None  # for the shuffles that were given none
    seeds: WeakKeyDictionary[Seeding, Seeds] = field(default_factory=WeakKeyDictionary)  # overrides
    passes: WeakKeyDictionary[Seeding, int] = field(default_factory=WeakKeyDictionary)  # the next
    cancelled: Event = field(default_factory=Event)
    reads_a_stream: Event = field(default_factory=Event)  # set once a pipe is opened
    sharded: WeakSet[Seeding] = field(default_factory=WeakSet)  # those that come before a `shard`
    drops_failures: bool = False  # whether an `ignore_errors` comes later
    part: int = 0  # which worker's part this is. Shuffles are alike in all parts, and draws differ.

    def seeds_of(self, seeding: Seeding) -> Seeds:
        return self.seeds.get(seeding) or seeding.given or self.default_seeds or seeding.seeds

    def next_pass(self, seeding: Seeding) -> int:
        first = seeding.next_pass if self.first_pass is None else self.first_pass
        return self.passes.setdefault(seeding, first)

    def begin_pass(self, seeding: Seeding, state: Mapping[str, Any] | None) -> int:
        """Count a pass as begun and return its number: the next, or that of a cursor's state."""
        number: int = state["pass"] if state else self.next_pass(seeding)
        self.passes[seeding] = max(self.passes.get(seeding, 0), number + 1)
        if self.first_pass is None:
            seeding.next_pass = max(seeding.next_pass, number + 1)
        return number

    def begin_seeded_pass(
        self, seeding: Seeding, state: Mapping[str, Any] | None, varies: bool
    ) -> tuple[int, Seeds]:
        """Like `begin_pass`, and also return the seeds, which differ by pass if `varies`."""
        number, seeds = self.begin_pass(seeding, state), self.seeds_of(seeding)
        return number, pass_seeds(seeds, number) if varies else seeds

    def with_own_passes(self) -> "IteratorContext":
        """A copy that counts passes from 0 by itself, so that using it does not advance ours."""
        return replace(self, first_pass=0, passes=WeakKeyDictionary())

    def check_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise Cancelled
