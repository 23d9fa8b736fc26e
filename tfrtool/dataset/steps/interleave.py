"""interleave and flat_map: a function makes an inner dataset per element, and they take turns."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import field
from functools import cached_property, reduce
from typing import Any

import numpy as np

from tfrtool.dataset.context import (
    DrawSeeding,
    InnerSeeding,
    IteratorContext,
    Seeding,
    warn_if_unseeded,
)
from tfrtool.dataset.failures import failure_at
from tfrtool.dataset.items import Item, joined, woven
from tfrtool.dataset.probe import trial_elements
from tfrtool.dataset.random import pass_seeds
from tfrtool.dataset.specs import common_spec
from tfrtool.dataset.state import open_pipeline, save_pipeline, shorter_input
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
from tfrtool.dataset.steps.combine import reopens_a_shuffle
from tfrtool.dataset.steps.files import FileSource
from tfrtool.dataset.steps.memory import Range, Slices
from tfrtool.dataset.steps.prefetch import Prefetch
from tfrtool.dataset.structure import call_with
from tfrtool.errors import StructureError, UsageError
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
            raise StructureError(
                f"the function must return a Dataset, not {type(result).__name__}",
                hint="For the rows of arrays, return Dataset.from_tensor_slices(arrays).",
            )
        return Prefetch(step, AUTOTUNE) if self.parallel else step

    def spec(self, probe: bool) -> Any:
        steps = map(self.inner_step, trial_elements(self.input, probe))
        return reduce(common_spec, (step.spec(probe) for step in steps))

    def cardinality(self) -> int:
        return UNKNOWN_CARDINALITY

    def can_fail(self) -> bool:
        return True


class _Slot:
    """An open inner dataset, with the items that have been taken from it before their turn."""

    def __init__(self, source: State, step: Step, cursor: Cursor) -> None:
        self.source = source  # the input's state just before the element that made this dataset
        self.step, self.cursor = step, cursor
        # Out of turn, a function would be called, or a shuffle's passes numbered, in another order.
        is_nested = any(isinstance(each, Interleave) for each in step.upstream())
        self.may_look_ahead = step.may_read_extra() and not (is_nested or reopens_a_shuffle(step))
        self._ahead: Sequence[Item] = []
        self._used = 0
        self._before: State = {}  # the cursor's state before `_ahead`
        self._failure: Exception | None = None  # met while looking ahead, and raised in its turn

    def ready(self, wanted: int) -> int:
        """How many items the next `take` can give, after reading up to `wanted` if it has none."""
        if self._used == len(self._ahead) and not self._failure:
            self._before, self._ahead, self._used = self.cursor.state(), [], 0
            try:
                self._ahead = self.cursor.take(wanted)
            except Exception as error:
                self._failure = error
        return len(self._ahead) - self._used

    def take(self, count: int) -> Sequence[Item]:
        if failure := self._failure:
            self._failure = None
            raise failure
        if self._used == len(self._ahead):
            return self.cursor.take(count)
        items = self._ahead[self._used : self._used + count]
        self._used += len(items)
        return items

    def state(self, context: IteratorContext) -> State:
        state = {"source": self.source, **save_pipeline(self.step, context, self.cursor)}
        if self._failure or self._used < len(self._ahead):
            state.update(position=self._before, skip=self._used)
        return state


class _InterleaveCursor(InputCursor):
    def __init__(self, step: Interleave, context: IteratorContext, state: State | None) -> None:
        super().__init__(step.open_input(context, state))
        self._pass = context.begin_pass(step.seeding, state)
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
                    raise shorter_input()
                step = self._inner_step(items[0])
                cursor = open_pipeline(step, self._context, saved)
                self._slots[index] = _Slot(saved["source"], step, cursor)
                cursor.skip(saved.get("skip", 0))
        self.skip(state.get("replay", 0))

    def _inner_step(self, item: Item) -> Step:
        try:
            return self._step.inner_step(item[0])
        except Exception as error:
            failure = failure_at(item, error)
        raise failure

    def take(self, count: int) -> Sequence[Item]:
        if failure := self._failure:
            self._failure = self._state_at_failure = None
            raise failure
        before = self.state() if count > 1 else None
        parts: list[Sequence[Item]] = []
        taken = 0
        try:
            while taken < count and (
                items := self._whole_rounds(count - taken) or self._next_turn(count - taken)
            ):
                parts.append(items)
                taken += len(items)
        except Exception as error:
            if not taken or before is None:
                raise
            self._failure = error  # raised by the next call, after these items
            self._state_at_failure = {**before, "replay": taken}
        return joined(parts)

    def _whole_rounds(self, count: int) -> Sequence[Item]:
        """Up to `count` items, as many rounds of turns at once, if no dataset ends within them."""
        block_length, turn = self._step.block_length, self._turn
        if self._taken or count < 2 * block_length * len(self._slots):
            return []
        slots = list(filter(None, self._slots[turn:] + self._slots[:turn]))
        is_settled = self._input_ended or len(slots) == len(self._slots)
        if len(self._slots) == 1 or not (is_settled and all(each.may_look_ahead for each in slots)):
            return []
        wanted = count // max(len(slots), 1)
        ready = min(wanted, min((slot.ready(wanted) for slot in slots), default=0))
        if not (each := ready - ready % block_length):
            return []
        return woven([slot.take(each) for slot in slots], block_length)

    def _next_turn(self, count: int) -> Sequence[Item]:
        """Up to `count` items of the dataset whose turn it is, or none once all have ended."""
        slots, block_length = self._slots, self._step.block_length
        if len(slots) > 1:  # a lone slot has no turns to keep to
            count = min(count, block_length - self._taken)
        while (slot := slots[self._turn] or self._open_slot()) or any(slots):
            items = slot.take(count) if slot else []
            self._taken += len(items)
            if slot and not items:
                slot.cursor.close()
                slots[self._turn] = None
            if not items or self._taken >= block_length:
                self._turn, self._taken = (self._turn + 1) % len(slots), 0
            if items:
                return items
        return []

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
        # Draws get theirs even with a seed, or every dataset and every pass would draw the same.
        made = [each for each in step.seedings() if each.serial > before]
        derived = [each for each in made if each.seed is None or isinstance(each, DrawSeeding)]
        for number, seeding in enumerate(derived):
            seeds = self._context.seeds_of(self._step.seeding if seeding.seed is None else seeding)
            parts = self._step.part_numbers() if isinstance(seeding, DrawSeeding) else []
            path = self._pass, self._opened, number, *parts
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
        return {
            "input": self.input.state(),
            "pass": self._pass,
            "opened": self._opened,
            "slots": [slot and slot.state(self._context) for slot in self._slots],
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
