"""interleave and flat_map: a function makes an inner dataset per element, and they take turns."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import field
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from tfrtool.dataset.context import InnerSeeding, IteratorContext, Seeding, warn_if_unseeded
from tfrtool.dataset.items import Item
from tfrtool.dataset.probe import trial_elements
from tfrtool.dataset.random import pass_seeds
from tfrtool.dataset.state import open_pipeline, save_pipeline
from tfrtool.dataset.step import (
    AUTOTUNE,
    UNKNOWN_CARDINALITY,
    Cursor,
    InputCursor,
    State,
    Step,
    Transformation,
    closed_on_error,
)
from tfrtool.dataset.steps.files import FileSource
from tfrtool.dataset.steps.mapping import failure_at
from tfrtool.dataset.steps.memory import Range, Slices
from tfrtool.dataset.steps.prefetch import Prefetch
from tfrtool.dataset.structure import call_with, common_spec
from tfrtool.errors import StateError, StructureError, UsageError
from tfrtool.records.inputs import listed_files
from tfrtool.storage.pins import folder_of


class Interleave(Transformation):
    saved_name = "Interleave"
    function: Callable[..., Any]
    cycle_length: int
    block_length: int
    parallel: bool
    seeding: Seeding = field(default_factory=InnerSeeding, compare=False, kw_only=True)

    def seedings(self) -> list[Seeding]:
        return [*super().seedings(), self.seeding]

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        cursor = _InterleaveCursor(self, context, state)
        if state:
            with closed_on_error(cursor):
                cursor.resume(state)
        return cursor

    @cached_property
    def _listed_files(self) -> dict[str, str]:
        """The paths that a `list_files` before this step pinned, by name."""
        found: dict[str, str] = {}
        for step in self.upstream():
            for path in step.listed if isinstance(step, Slices) else ():
                if folder_of(found.setdefault(str(path), path)) != folder_of(path):
                    hint = "Give list_files absolute patterns."
                    raise UsageError(f"{path} was listed from two working folders", hint=hint)
        return found

    def inner_step(self, element: Any) -> Step:
        token = listed_files.set(self._listed_files)
        try:
            result = call_with(self.function, element)
        finally:
            listed_files.reset(token)
        step = getattr(result, "_step", result)
        if not isinstance(step, Step):
            raise StructureError(f"the function must return a Dataset, not {type(result).__name__}")
        return Prefetch(step, AUTOTUNE) if self.parallel else step

    def spec(self, probe: bool) -> Any:
        steps = map(self.inner_step, trial_elements(self.input, probe))
        return reduce(common_spec, (step.spec(probe) for step in steps))

    def cardinality(self) -> int:
        return UNKNOWN_CARDINALITY


class _Slot(NamedTuple):
    """An open inner dataset."""

    source: State  # the input's state just before the element that this dataset was made from
    step: Step
    cursor: Cursor


class _InterleaveCursor(InputCursor):
    def __init__(self, step: Interleave, context: IteratorContext, state: State | None) -> None:
        super().__init__(step.open_input(context, state))
        self._pass = context.begin_pass(step.seeding, state["pass"] if state else None)
        self._opened: int = state["opened"] if state else 0  # inner datasets so far
        self._step, self._context = step, context
        self._slots: list[_Slot | None] = [None] * step.cycle_length
        self._turn = self._taken = 0  # the slot whose turn it is, and its items in this turn
        self._input_ended = False
        self._failure: Exception | None = None
        self._state_at_failure: State | None = None

    def resume(self, state: State) -> None:
        self._turn, self._taken = state["turn"], state["taken"]
        for index, saved in enumerate(state["slots"]):
            if saved:  # make the inner dataset again, from the element that it was made from
                input = self._step.input.open(self._context.with_own_passes(), saved["source"])
                with closing(input):
                    items = input.take(1)
                if not items:
                    raise StateError("the input is shorter than when the state was saved")
                step = self._inner_step(items[0])
                cursor = open_pipeline(step, self._context, saved)
                self._slots[index] = _Slot(saved["source"], step, cursor)
        self.skip(state.get("replay", 0))

    def _inner_step(self, item: Item) -> Step:
        try:
            return self._step.inner_step(item[0])
        except Exception as error:
            failure = failure_at(item, error)
        raise failure

    def take(self, count: int) -> Sequence[Item]:
        if self._failure:
            raise self._failure
        before = self.state() if count > 1 else None
        items: list[Item] = []
        try:
            self._gather(items, count)
        except Exception as error:
            if not items or before is None:
                raise
            self._failure = error  # raised by the next call, after these items
            self._state_at_failure = {**before, "replay": len(items)}
        return items

    def _gather(self, items: list[Item], count: int) -> None:
        slots, block_length = self._slots, self._step.block_length
        while len(items) < count:
            slot = slots[self._turn] or self._open_slot()
            if slot is None and not any(slots):
                return
            if slot:
                wanted = count - len(items)
                if len(slots) > 1:  # a lone slot has no turns to keep to
                    wanted = min(wanted, block_length - self._taken)
                more = slot.cursor.take(wanted)
                items += more
                self._taken += len(more)
                if not more:
                    slot.cursor.close()
                    slots[self._turn] = None
                elif self._taken < block_length:
                    continue
            self._turn, self._taken = (self._turn + 1) % len(slots), 0

    def _open_slot(self) -> _Slot | None:
        if self._input_ended:
            return None
        source = self.input.state()
        if not (items := self.input.take(1)):
            self._input_ended = True
            return None
        # Derive seeds for the unseeded shuffles that the function makes, so a replay repeats them.
        before = Seeding.next_serial()
        step = self._inner_step(items[0])
        unseeded = [s for s in step.seedings() if s.seed is None and s.serial > before]
        for number, seeding in enumerate(unseeded):
            seeds = self._context.seeds_of(self._step.seeding)
            path = self._pass, self._opened, number
            self._context.seeds[seeding] = reduce(pass_seeds, path, seeds)
        self._check_seeds(step)
        self._opened += 1
        slot = self._slots[self._turn] = _Slot(source, step, step.open(self._context, None))
        return slot

    def _check_seeds(self, inner: Step) -> None:
        """Warn of the function's unseeded shuffles, which a later `shard` could not see."""
        sharded = self._context.sharded
        if self._step.seeding in sharded:
            if warn_if_unseeded(inner.seedings()):
                sharded.discard(self._step.seeding)  # once is enough
            else:
                sharded.update(inner.seedings())

    def state(self) -> State:
        if self._state_at_failure:
            return self._state_at_failure
        slots = [
            slot and {"source": slot.source, **save_pipeline(slot.step, self._context, slot.cursor)}
            for slot in self._slots
        ]
        return {
            "input": self.input.state(),
            "pass": self._pass,
            "opened": self._opened,
            "slots": slots,
            "turn": self._turn,
            "taken": self._taken,
        }

    def close(self) -> None:
        for slot in filter(None, self._slots):
            slot.cursor.close()
        super().close()


class FilesInTurn(Interleave):
    """A file source with `num_parallel_reads`."""

    saved_name = "FilesInTurn"
    source: FileSource

    def spec(self, probe: bool) -> Any:
        return self.source.spec(probe)

    def describe(self) -> str:
        return f"{self.source.describe()} > FilesInTurn({self.cycle_length})"


def files_in_turn(source: FileSource, cycle_length: int) -> Step:
    """Take a record from each of `cycle_length` files in turn. For 1, that is just `source`."""
    count = len(source.files.paths)
    if (cycle_length := min(cycle_length, count)) <= 1:
        return source
    numbers = Range(range(count), np.dtype(np.int64))
    return FilesInTurn(numbers, source.one_file, cycle_length, 1, False, source)
