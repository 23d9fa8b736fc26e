"""prefetch: reading the input ahead, on a thread."""

import os
import threading
from collections.abc import Sequence
from queue import SimpleQueue

from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.failures import is_element_failure
from tfrtool.dataset.items import Item
from tfrtool.dataset.step import AUTOTUNE, Cursor, State, Transformation
from tfrtool.parallel import refuse_after_fork

_AUTOTUNED_DEPTH = 2
# Records and small batches are too cheap to pass between threads one by one.
_MOST_IN_A_GROUP = 256
# How long `close` waits. A thread that is still busy then is left to end by itself.
_JOIN_SECONDS = 5
_JOIN_SECONDS_ON_A_STREAM = 0.5  # it may be waiting for data that never comes


class Prefetch(Transformation):
    saved_name = "Prefetch"
    buffer_size: int

    def open(self, context: IteratorContext, state: State | None) -> Cursor:
        depth = _AUTOTUNED_DEPTH if self.buffer_size == AUTOTUNE else self.buffer_size
        group = _MOST_IN_A_GROUP if self.input.works_in_groups() else 1
        return _PrefetchCursor(self.open_input(context, state), depth, group, context)


class _PrefetchCursor(Cursor):
    """Once the thread has started, only it touches the input."""

    def __init__(self, input: Cursor, depth: int, group: int, context: IteratorContext) -> None:
        self._input, self._group = input, group
        self._reads_a_stream = context.reads_a_stream
        self._ready: SimpleQueue[tuple[Sequence[Item] | Exception, State] | BaseException]
        self._ready = SimpleQueue()
        self._room = depth  # for elements. A group may be larger, and then makes it negative.
        self._freed: SimpleQueue[int] = SimpleQueue()  # the room that the consumer has made
        self._closing = False
        self._thread: threading.Thread | None = None
        self._owner = 0  # the process that started the thread
        self._items: Sequence[Item] = []
        self._used = 0
        self._before = self._after = input.state()  # the input's states around `_items`
        self._ended = False

    def _produce(self) -> None:
        try:
            while not self._closing:
                if self._room <= 0:
                    self._room += self._freed.get()
                    continue
                try:
                    items = self._input.take(self._group)
                except Exception as failure:
                    if not is_element_failure(failure):
                        raise
                    self._room -= 1
                    self._ready.put((failure, self._input.state()))
                    continue
                self._room -= len(items)
                self._ready.put((items, self._input.state()))
                if not items:
                    break
        except BaseException as error:
            self._ready.put(error)
        finally:
            self._input.close()

    def take(self, count: int) -> Sequence[Item]:
        if self._used == len(self._items) and not self._ended:
            if self._thread is None:
                self._thread = threading.Thread(target=self._produce, name="tfrtool", daemon=True)
                self._owner = os.getpid()
                self._thread.start()
            refuse_after_fork(self._owner)
            ready = self._ready.get()
            if isinstance(ready, BaseException):
                self._ready.put(ready)  # so that every later call raises it too
                raise ready
            self._before, (result, self._after) = self._after, ready
            if isinstance(result, Exception):
                self._freed.put(1)
                raise result
            self._freed.put(len(result))
            self._items, self._used, self._ended = result, 0, not result
        items = self._items[self._used : self._used + count]
        self._used += len(items)
        return items

    def state(self) -> State:
        if self._used == len(self._items):
            return {"input": self._after}
        return {"input": self._before, "skip": self._used}

    def close(self) -> None:
        if self._thread and os.getpid() != self._owner:  # the input is the parent's thread's
            return
        self._closing = True
        self._freed.put(0)
        if self._thread is None:
            self._input.close()
        elif self._thread is not threading.current_thread():
            may_idle = self._reads_a_stream.is_set()
            self._thread.join(_JOIN_SECONDS_ON_A_STREAM if may_idle else _JOIN_SECONDS)
