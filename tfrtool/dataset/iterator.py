"""The Iterator, which serves as a Python iterator and as each of TensorFlow 1's four kinds."""

import os
import weakref
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from threading import RLock
from typing import Any, Self

from tfrtool import kernel
from tfrtool.dataset import state as states
from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.failures import make_final
from tfrtool.dataset.items import Item
from tfrtool.dataset.placeholder import bind
from tfrtool.dataset.specs import require_declared, spec_of, specs_from
from tfrtool.dataset.step import Cursor, State, Step, UnknownSpec
from tfrtool.errors import FailedPreconditionError, OutOfRangeError, StateError, UsageError

_handles: "weakref.WeakValueDictionary[str, Iterator]" = weakref.WeakValueDictionary()
_handle_numbers = count()
_holding_spares: "weakref.WeakSet[Step]" = weakref.WeakSet()
_iterators: "weakref.WeakSet[Iterator]" = weakref.WeakSet()


class _OpenPipeline:
    """A pipeline being read. Its threads and files are released however the reading ends."""

    def __init__(self, step: Step, context: IteratorContext, cursor: Cursor) -> None:
        self.step, self._context, self._cursor = step, context, cursor
        self._takes = _takes(cursor)
        self._descriptions: dict[states.Described, str] = {}
        self._last_state: State | None = None  # kept once the cursor is closed
        self._failure: BaseException | None = None
        self._ended = False
        _hold_spares_for(step)
        self._release = weakref.finalize(self, _release, context, cursor)

    def next(self) -> Any:
        if self._ended:
            raise StopIteration
        if isinstance(self._failure, Exception):  # never let a failure look like the end
            raise self._failure
        if not self._release.alive:
            raise FailedPreconditionError("the iterator was closed or interrupted")
        try:
            items = next(self._takes)
        except BaseException as error:
            make_final(error)
            self._failure = error
            self._release()
            raise
        if items:
            return items[0][0]
        self._ended = True
        self.close()
        raise StopIteration

    def state(self) -> State:
        if self._failure:
            raise StateError("an iterator that has failed has no state", hint="Use an earlier one.")
        state = self._last_state or states.save_pipeline(self.step, self._context, self._cursor)
        return states.export(state, self._descriptions)

    def close(self) -> None:
        if self._release.alive:
            self._last_state = states.save_pipeline(self.step, self._context, self._cursor)
            self._release()

    def abandon(self) -> None:
        """Never touch the cursor again: a fork caught another thread in the middle of using it."""
        self._release.detach()
        self._failure = UsageError(
            "another thread was using this iterator at a fork, so it cannot go on in the child",
            hint="Make the iterator in the process that uses it.",
        )


def _hold_spares_for(step: Step) -> None:
    """Have the kernel keep its freed memory while the dataset lives, for the next epoch too."""
    if step not in _holding_spares:
        _holding_spares.add(step)
        kernel.hold_spares(1)
        weakref.finalize(step, kernel.hold_spares, -1)


def _takes(cursor: Cursor) -> Generator[Sequence[Item], None, None]:
    """Take one item at a time, from a frame that forgets its caller at each `yield`.

    An error that waits in a cursor keeps all its callers' frames. Through them, it would keep a
    dropped iterator alive, with its threads and files.
    """
    while True:
        yield cursor.take(1)


def _release(context: IteratorContext, cursor: Cursor) -> None:
    context.cancelled.set()
    cursor.close()


class Iterator:
    """A position in a dataset. Get one from `iter(dataset)` or the `make_..._iterator` methods."""

    def __init__(self) -> None:
        self._pipeline: _OpenPipeline | None = None
        self._initial_step: Step | None = None  # what `initialize` starts
        self._declared_spec: Any = None  # the specs that `from_structure` was given
        self._feedable = False
        self._handle = ""
        self._lock = RLock()
        _iterators.add(self)

    @classmethod
    def _over(cls, step: Step, context: IteratorContext | None) -> Self:
        """An iterator over `step`, started in `context`. With None, it waits for `initialize`."""
        iterator = cls()
        if context is None:
            iterator._initial_step = step
        else:
            iterator._start(step, context)
        return iterator

    @classmethod
    def from_structure(cls, output_types: Any, output_shapes: Any = None) -> Self:
        """An iterator for any dataset of this structure. See `make_initializer`."""
        iterator = cls()
        iterator._declared_spec = specs_from(output_types, output_shapes)
        return iterator

    @classmethod
    def from_string_handle(cls, output_types: Any, output_shapes: Any = None) -> Self:
        """An iterator whose `get_next(handle)` reads from the iterator with that handle."""
        iterator = cls.from_structure(output_types, output_shapes)
        iterator._feedable = True
        return iterator

    def _start(self, step: Step, context: IteratorContext, cursor: Cursor | None = None) -> None:
        with self._lock:
            started = _OpenPipeline(step, context, cursor or step.open(context, None))
            self.close()
            self._pipeline = started

    def _started(self) -> _OpenPipeline:
        if self._pipeline is None:
            how = "initialize()" if self._initial_step else "what make_initializer(dataset) returns"
            hint = "Pass a handle to get_next()." if self._feedable else f"Call {how} first."
            raise FailedPreconditionError("the iterator is not initialised", hint=hint)
        return self._pipeline

    def initialize(self, **values: Any) -> None:
        """Start from the beginning, with a value for each placeholder."""
        if self._initial_step is None:
            raise UsageError(
                "this iterator has no initializer", hint="Use make_initializable_iterator()."
            )
        self._restart(self._initial_step, **values)

    def make_initializer(self, dataset: Any) -> Callable[..., None]:
        """A function that points this iterator at the start of `dataset`. It takes placeholders."""
        if self._declared_spec is None or self._feedable:
            raise UsageError("make_initializer needs an iterator from Iterator.from_structure")
        self._check_dataset(dataset._step)
        return partial(self._restart, dataset._step)

    def _restart(self, step: Step, /, **values: Any) -> None:
        self._start(bind(step, values), IteratorContext(first_pass=0))

    def _check_dataset(self, step: Step) -> None:
        with suppress(UnknownSpec):  # __next__ checks each element anyway
            require_declared(self._declared_spec, step.spec(probe=False))

    def string_handle(self) -> str:
        """A name for this iterator, to pass to a feedable one."""
        self._handle = self._handle or f"iterator-{next(_handle_numbers)}"
        _handles[self._handle] = self
        handle = _Handle(self._handle)
        handle.iterator = self
        return handle

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        with self._lock:
            element = self._started().next()
        if self._declared_spec is not None:
            require_declared(self._declared_spec, spec_of(element))
        return element

    def get_next(self, handle: str | None = None) -> Any:
        """The next element, or OutOfRangeError at the end. A feedable iterator needs a handle."""
        if handle is None:
            try:
                return next(self)
            except StopIteration:
                raise OutOfRangeError("the dataset has no more elements") from None
        if not self._feedable:
            raise UsageError("only an iterator from Iterator.from_string_handle takes a handle")
        if (source := _handles.get(handle)) is None:
            raise UsageError(f"{handle!r} is not the handle of an iterator")
        self._check_dataset(source._started().step)
        element = source.get_next()
        require_declared(self._declared_spec, spec_of(element))
        return element

    def get_state(self) -> dict[str, Any]:
        """The position, as a small dict that JSON can hold."""
        with self._lock:
            return self._started().state()

    def set_state(self, state: dict[str, Any]) -> None:
        """Go on from a state of the same pipeline over the same files, or raise StateError."""
        step, context = self._started().step, IteratorContext()
        self._start(step, context, states.restore(step, context, state))

    def close(self) -> None:
        """Stop threads and close files now. Dropping the iterator does the same."""
        with self._lock:
            if self._pipeline:
                self._pipeline.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _free_locks() -> None:
    """In a forked child, replace the locks that the parent's other threads held."""
    for iterator in _iterators:
        if iterator._lock.acquire(blocking=False):
            iterator._lock.release()
            continue
        iterator._lock = RLock()
        if iterator._pipeline:
            iterator._pipeline.abandon()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_free_locks)


class _Handle(str):
    """A handle that keeps its iterator alive, since callers often keep only the handle."""

    iterator: Iterator
