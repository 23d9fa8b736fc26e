"""The cursors that compute one element from each element, on threads if asked."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from tfrtool.dataset.failures import failure_at, is_element_failure
from tfrtool.dataset.items import Item, joined
from tfrtool.dataset.step import AUTOTUNE, Cursor, InputCursor, State
from tfrtool.parallel import refuse_after_fork, worker_count

# The results for some items, and the error that stopped the rest.
Outcome: TypeAlias = tuple[Sequence[Item], Exception | None]
Work: TypeAlias = Callable[[Sequence[Item]], Outcome]
# Handing a task to a thread costs more than a small element does, so they go in groups.
MOST_IN_A_TASK = 32
# Each thread holds a batch in memory, and with more than this the GIL is the limit anyway.
_MOST_AUTOTUNED_THREADS = 8


def thread_count(num_parallel_calls: int | None) -> int:
    if num_parallel_calls == AUTOTUNE:
        return min(worker_count(), _MOST_AUTOTUNED_THREADS)
    return num_parallel_calls or 0


def apply_each(apply: Callable[[Item], Item | None], items: Sequence[Item]) -> Outcome:
    results: list[Any] = []
    try:
        for item in items:
            results.append(apply(item))
    except Exception as error:
        return results, failure_at(item, error)
    return results, None


class ApplyCursor(InputCursor):
    """Applies a function as items are asked for. Where it returns None, the item is dropped."""

    def __init__(self, input: Cursor, apply: Callable[[Item], Item | None]) -> None:
        super().__init__(input)
        self._apply = apply
        # After a failure: the items that were taken from the input and have not had their turn,
        # the number of those before them, and the input's state before those.
        self._rest: Sequence[Item] = ()
        self._used = 0
        self._before: State | None = None
        self._failure: Exception | None = None  # of the first of the rest, until it is raised

    def work_on(self, items: Sequence[Item]) -> Outcome:
        return apply_each(self._apply, items)

    def take(self, count: int) -> Sequence[Item]:
        while not (error := self._failure):
            if self._rest:
                items = self._rest
            else:
                self._before = self.input.state() if count > 1 else None
                self._used = 0
                if not (items := self.input.take(count)):
                    return []
            results, self._failure = self.work_on(items[:count] if self._rest else items)
            self._pass(items, len(results))
            if kept := list(filter(None, results)):
                return kept
        self._failure = None
        self._pass(self._rest, 1)
        raise error

    def _pass(self, items: Sequence[Item], count: int) -> None:
        """Count the first `count` of these items as used, and keep the others for later."""
        self._rest = items[count:] if count < len(items) else ()
        self._used += count

    def state(self) -> State:
        return {"input": self._before, "skip": self._used} if self._rest else super().state()


class MapCursor(ApplyCursor):
    """An ApplyCursor that drops nothing, so it can skip items without calling the function."""

    def skip(self, count: int) -> int:
        return super().skip(count) if self._rest else self.input.skip(count)


@dataclass(slots=True)
class _Group:
    """Items that were taken from the input together, and the work on them."""

    before: State  # the input's
    length: int
    input_error: Exception | None  # which came after the items
    work: Future[tuple[Outcome, Sequence[Item]]] | None  # None until the next of `rest` are begun
    done: int = 0  # items before those of `work`
    rest: Sequence[Item] = ()  # items after those of `work`


class ParallelCursor(InputCursor):
    """Works on groups of items in threads, a bounded distance ahead, and keeps their order."""

    def __init__(self, input: Cursor, work: Work, threads: int) -> None:
        super().__init__(input)
        self._work, self._threads = work, threads
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix="tfrtool")
        self._pending: deque[_Group] = deque()
        self._owner = 0  # the process that started the threads
        self._input_ended = False
        self._used = 0  # results already returned from the first pending group

    def group_sizes(self, count: int) -> tuple[int, int]:
        """The fewest and the most items for one task, when the consumer asks for `count`."""
        size = min(max(count // self._threads, 1), MOST_IN_A_TASK)
        return size, size

    def note_group(self, items: Sequence[Item]) -> None:
        """See a group before a thread gets it."""

    def is_full(self, latest: Sequence[Item], count: int) -> bool:
        """Whether a group must end early, now that `latest` has brought it to `count` items."""
        return False

    def wants_more(self) -> bool:
        """Whether to take another group from the input before returning any results."""
        return len(self._pending) <= self._threads

    def items_ahead(self) -> int:
        """How many items were taken from the input, and are not yet returned."""
        return sum(group.length - group.done for group in self._pending) - self._used

    def _submit(self, count: int) -> None:
        while not self._input_ended and self.wants_more():
            before, error = self.input.state(), None
            parts, taken, (fewest, most) = [], 0, self.group_sizes(count)
            try:
                while taken < fewest and (more := self.input.take(most - taken)):
                    parts.append(more)
                    taken += len(more)
                    if self.is_full(more, taken):
                        fewest = taken
            except Exception as failure:
                error = failure
            self._input_ended = taken < fewest and not is_element_failure(error)
            self.note_group(items := joined(parts))
            work = self._pool.submit(self._work_on, items)
            self._pending.append(_Group(before, len(items), error, work))

    def _work_on(self, items: Sequence[Item]) -> tuple[Outcome, Sequence[Item]]:
        """The outcome, and the items after the one that failed."""
        results, error = self._work(items) if items else ([], None)
        return (results, error), items[len(results) + 1 :] if error else ()

    def take(self, count: int) -> Sequence[Item]:
        self._owner = self._owner or os.getpid()
        refuse_after_fork(self._owner)
        while True:
            self._submit(count)
            if not self._pending:
                return []
            if items := self._take_from(self._pending[0], count):
                return items

    def _take_from(self, group: _Group, count: int) -> Sequence[Item]:
        """The first group's next results, or else its next error. It may have neither left."""
        if group.work is None:  # a few at a time, since each further failure spoils its task
            few, group.rest = group.rest[:MOST_IN_A_TASK], group.rest[MOST_IN_A_TASK:]
            group.work = self._pool.submit(self._work_on, few)
        (results, error), after = group.work.result()
        items = results[self._used : self._used + count]
        self._used += len(items)
        if items and (self._used < len(results) or error or group.input_error):
            return items
        self._used = 0
        if error or group.rest:
            group.work, group.rest = None, joined([after, group.rest])
            group.done += len(results) + (error is not None)
        else:
            self._pending.popleft()
            error = group.input_error
        if error:
            raise error
        return items

    def state(self) -> State:
        if not self._pending:
            return super().state()
        return {"input": self._pending[0].before, "skip": self._pending[0].done + self._used}

    def close(self) -> None:
        if os.getpid() == self._owner:  # in a forked child, the pool's locks may be held for ever
            self._pool.shutdown(cancel_futures=True)
        self._pending.clear()
        super().close()


def map_cursor(input: Cursor, apply: Callable[[Item], Item], calls: int | None) -> Cursor:
    """A cursor that applies a function to each item, on threads if `calls` asks for them."""
    if threads := thread_count(calls):
        return ParallelCursor(input, partial(apply_each, apply), threads)
    return MapCursor(input, apply)
