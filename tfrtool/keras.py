"""Datasets for Keras 3, on any backend. Importing this module imports Keras."""

import inspect
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import keras
import numpy as np

from tfrtool.dataset.arguments import integer_argument
from tfrtool.dataset.counting import count_elements
from tfrtool.dataset.dataset import Dataset
from tfrtool.dataset.methods.base import step_of
from tfrtool.dataset.probe import spec_if_harmless
from tfrtool.dataset.specs import TensorSpec
from tfrtool.dataset.structure import map_leaves, writable
from tfrtool.errors import StructureError, UsageError, check_choice, warn
from tfrtool.example.ragged import Ragged
from tfrtool.text import counted

__all__ = ["PyDataset"]

# Keras looks at a few batches before it trains. Up to this many are kept, to be served again.
_MOST_PROBED = 8


class PyDataset(keras.utils.PyDataset):  # type: ignore[misc]
    """A dataset of batches, for a model's `fit`, `evaluate` and `predict`.

    `x`, `y` and `sample_weight` take a feature's name, a list of names, or a dict from the model's
    names to the features'. Without `x`, the input is a dict of all other features. Tuples of
    `(x, y)` need no names.

    The constructor counts the batches, and each epoch is one pass. With `steps`, an epoch is that
    many batches, and the next epoch goes on from there. Batches come in the pipeline's order,
    whichever index is asked for.
    """

    def __init__(
        self,
        dataset: Dataset,
        x: Any = None,
        y: Any = None,
        *,
        sample_weight: Any = None,
        steps: int | None = None,
    ) -> None:
        super().__init__()
        step = step_of("dataset", dataset)
        if sample_weight is not None and y is None:
            raise UsageError("sample_weight needs y")
        self._names, self._goes_on = (x, y, sample_weight), steps is not None
        self._steps = count_elements(step) if steps is None else integer_argument("steps", steps, 1)
        if self._steps < 0:
            raise UsageError("the dataset is endless", hint="Pass steps=, or remove its repeat().")
        self._dataset = dataset
        self._iterator = iter(dataset)
        self._is_filling = False  # whether the iterator replaces one that ended in mid-epoch
        self._waiting: deque[Any] = deque()  # batches to serve before the iterator's
        self._waiting.append(self._next_batch())  # so that wrong names are refused now

        # A sweep is one trip of Keras through the indices. It may be a probe, or span epochs.
        self._indices: set[int] = set()  # those of the current sweep
        self._probed: list[Any] = []  # its batches, while they are few
        self._is_in_epoch = self._began_in_epoch = False
        self._saw_hook = self._saw_num_batches = False  # since the last batch

    def __len__(self) -> int:
        return self._steps

    @property
    def num_batches(self) -> int:
        self._saw_num_batches = True
        return self._steps

    def on_epoch_begin(self) -> None:
        self._refuse_division_by_index()
        self._saw_hook = self._is_in_epoch = True

    def on_epoch_end(self) -> None:
        self._saw_hook, self._is_in_epoch = True, False

    def __iter__(self) -> Iterator[Any]:
        self._start_sweep()
        return map(self.__getitem__, range(self._steps))

    def __getitem__(self, index: int) -> Any:
        index = range(self._steps)[index]
        # Keras reads num_batches when it starts over. Under fit's steps_per_epoch it does not, and
        # one sweep goes on past the hooks.
        starts_over = self._saw_hook and (self._saw_num_batches or not self._began_in_epoch)
        if starts_over or index in self._indices:
            self._start_sweep()
        self._saw_hook = self._saw_num_batches = False
        batch = self._waiting.popleft() if self._waiting else self._next_batch()
        self._indices.add(index)
        self._probed = [*self._probed, batch] if len(self._indices) <= _MOST_PROBED else []
        if len(self._indices) == self._steps and not self._goes_on:
            self._finish_pass()
        return self._showing_what_varies(batch, index) if _is_shape_probe() else batch

    def _showing_what_varies(self, batch: Any, index: int) -> Any:
        """A stand-in for the batch, in which each axis that can vary has a size of its own."""

        def stand_in(array: Any, spec: TensorSpec) -> Any:
            if spec.shape is None or None not in spec.shape[1:]:
                return array
            sizes = [index + 1 if size is None else size for size in spec.shape[1:]]
            return np.zeros((len(array), *sizes), array.dtype)

        specs = spec_if_harmless(step_of("dataset", self._dataset))
        if specs is None:
            return batch
        return map_leaves(stand_in, batch, _arranged(specs, *self._names))

    def _start_sweep(self) -> None:
        # TensorFlow probes two batches before the first epoch, which can be as many as `steps`.
        is_early_probe = self._goes_on and self._is_in_epoch and not self._began_in_epoch
        if len(self._indices) < self._steps or is_early_probe:
            if len(self._probed) == len(self._indices):
                self._waiting.extendleft(reversed(self._probed))
            elif not self._goes_on:
                self._start_pass()
        self._indices, self._probed, self._began_in_epoch = set(), [], self._is_in_epoch

    def _start_pass(self) -> None:
        self._iterator, self._is_filling = iter(self._dataset), False
        self._waiting.clear()

    def _finish_pass(self) -> None:
        """Look for the dataset's end, which also completes a cache."""
        if self._is_filling:
            self._warn_of_length("fewer", "the next pass filled the epoch")
        elif next(self._iterator, None) is not None:
            self._warn_of_length("more", "the rest were left out")
        self._start_pass()

    def _next_batch(self) -> Any:
        if (batch := next(self._iterator, None)) is None:
            self._iterator, self._is_filling = iter(self._dataset), True
            if (batch := next(self._iterator, None)) is None:
                raise UsageError("the dataset has no batches", hint="Check its files and filters.")
        return map_leaves(_as_array, _arranged(batch, *self._names))

    def _warn_of_length(self, comparison: str, outcome: str) -> None:
        warn(
            f"a pass had {comparison} than the {counted(self._steps, 'batch', 'batches')} that "
            f"were counted, so {outcome}. Pass steps= if the number varies."
        )

    def _refuse_division_by_index(self) -> None:
        """Processes that each ask for some of the indices would all get the same batches."""
        if self.workers > 1 or self.use_multiprocessing:
            raise UsageError(
                "Keras's workers cannot share a pipeline",
                hint="Leave them off. parse() has threads already, and prefetch() adds one.",
            )
        distribution = keras.distribution.distribution()
        if getattr(distribution, "auto_shard_dataset", False) and distribution.num_data_shards > 1:
            raise UsageError(
                "Keras cannot divide a pipeline among processes",
                hint="Set auto_shard_dataset=False, and use dataset.partition(count, index).",
            )


def _is_shape_probe() -> bool:
    """Whether Keras's TensorFlow backend is asking for a batch only to learn its shapes.

    It looks at two batches, and from then on refuses any other size of an axis on which they
    agree. It has no hook for declaring shapes, and only the caller's name tells this look from a
    user's `data[0]`.
    """
    frame = inspect.currentframe()
    for _ in range(3):  # __getitem__, a comprehension before Python 3.12, and Keras's method
        frame = frame and frame.f_back
        if frame and frame.f_code.co_name == "get_tf_dataset":
            return True
    return False


def _arranged(batch: Any, x: Any, y: Any, sample_weight: Any) -> tuple[Any, ...]:
    """The batch as Keras takes it: `(x,)`, `(x, y)` or `(x, y, sample_weight)`."""
    if not isinstance(batch, Mapping):
        if x is not None or y is not None:
            raise StructureError(
                "x and y name features, but the batches are not dicts",
                hint="Call parse() first. For tuples, leave the names out.",
            )
        if isinstance(batch, tuple) and len(batch) > 3:
            raise StructureError(
                f"the batches are tuples of {len(batch)}", hint="Map them to (inputs, targets)."
            )
        return tuple(batch) if isinstance(batch, tuple) else (batch,)
    unused = dict(batch)

    def pick(names: Any) -> Any:
        if isinstance(names, list | tuple):
            return tuple(map(pick, names))
        if isinstance(names, Mapping):
            return {key: pick(name) for key, name in names.items()}
        check_choice("feature", names, batch)
        unused.pop(names, None)
        return batch[names]

    targets = [pick(names) for names in (y, sample_weight) if names is not None]
    return (unused if x is None else pick(x), *targets)


def _as_array(leaf: Any) -> Any:
    if isinstance(leaf, Ragged):
        raise StructureError(
            "Keras cannot take a feature whose length varies",
            hint="Use padded_batch(), or map it through to_padded().",
        )
    if np.ndim(leaf) == 0:
        raise StructureError("Keras needs batches, not single records", hint="Call batch() first.")
    return writable(leaf)
