"""Datasets for PyTorch's DataLoader. Importing this module imports PyTorch."""

from collections.abc import Iterator as PythonIterator
from collections.abc import Mapping
from typing import Any

import torch
import torch.distributed
import torch.utils.data

from tfrtool.dataset.arguments import integer_argument
from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.dataset import Dataset
from tfrtool.dataset.iterator import Iterator
from tfrtool.dataset.partition import Partition, WorkerSlot, epoch_context
from tfrtool.dataset.state import restore
from tfrtool.dataset.structure import map_leaves, writable
from tfrtool.errors import StateError, StructureError, UsageError, warn

__all__ = ["IterableDataset"]


class IterableDataset(torch.utils.data.IterableDataset):  # type: ignore[misc]
    """Splits a dataset over workers and ranks, so that each record arrives once per epoch.

    `rank` and `world_size` default to those of `torch.distributed`. `even` gives every rank the
    same number of batches: "drop" leaves out a few records and "pad" repeats a few, always fewer
    than there are ranks. With `even`, the constructor counts the records, and `len` works.
    """

    def __init__(
        self,
        dataset: Dataset,
        *,
        even: str | None = None,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        if not isinstance(dataset, Dataset):
            raise StructureError(f"expected a tfrtool Dataset, not {type(dataset).__name__}")
        if (rank is None) != (world_size is None):
            raise UsageError("give both rank and world_size, or neither")
        self._ranks: tuple[int, int] | None = None
        if rank is not None:
            rank = integer_argument("rank", rank, 0)
            self._ranks = rank, integer_argument("world_size", world_size, rank + 1)
        self._partition = Partition(dataset._step, even)
        # In shared memory, where persistent workers see it change.
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()
        self._has_workers = torch.zeros((), dtype=torch.bool).share_memory_()
        self._reading: tuple[WorkerSlot, int, Iterator] | None = None  # the latest, with its epoch
        self._loaded: Mapping[str, Any] = {}  # the state that the next iteration starts from

    def set_epoch(self, epoch: int) -> None:
        """Choose the order. Call it on every rank before each epoch."""
        self._epoch.fill_(integer_argument("epoch", epoch, 0))

    def _rank_and_world_size(self) -> tuple[int, int] | None:
        in_group = torch.distributed.is_available() and torch.distributed.is_initialized()
        if self._ranks is None and in_group:
            return torch.distributed.get_rank(), torch.distributed.get_world_size()
        return self._ranks

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker is not part of the process group, so it must be told.
        return {**self.__dict__, "_ranks": self._rank_and_world_size(), "_reading": None}

    def __len__(self) -> int:
        """This rank's elements in an epoch, with any number of workers."""
        _, ranks = self._rank_and_world_size() or (0, 1)
        if (count := self._partition.cardinality(ranks)) < 0:
            raise StructureError(
                "the dataset has no length", hint='Pass even="pad", and do not repeat for ever.'
            )
        return count

    def __bool__(self) -> bool:
        return True

    def state_dict(self) -> dict[str, Any]:
        """This process's position. torchdata's StatefulDataLoader collects it from each worker."""
        if self._has_workers and not torch.utils.data.get_worker_info():
            raise StateError(
                "the position is in the loader's workers",
                hint="Use torchdata's StatefulDataLoader, and call the loader's state_dict().",
            )
        if self._loaded or not self._reading:
            return dict(self._loaded)
        slot, epoch, iterator = self._reading
        return {"reader": str(slot), "epoch": epoch, "iterator": iterator.get_state()}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Make the next iteration finish the saved epoch. Later ones follow `set_epoch` again."""
        keys = set(state_dict) if isinstance(state_dict, Mapping) else None
        if keys not in (set(), {"reader", "epoch", "iterator"}):
            raise StateError("this is not a dataset's state", hint="Pass what state_dict() gave.")
        self._loaded, self._reading = state_dict, None
        self._has_workers.fill_(bool(torch.utils.data.get_worker_info()))

    def __iter__(self) -> PythonIterator[Any]:
        # Not a generator, since StatefulDataLoader asks for the state before the first element.
        slot, saved, self._loaded = self._slot(), self._loaded, {}
        if saved and saved["reader"] != str(slot):
            raise StateError(
                f"the state is of {saved['reader']}, and this is {slot}",
                hint="Save a state on each rank, and keep the numbers of ranks and workers.",
            )
        self._has_workers.fill_(bool(torch.utils.data.get_worker_info()))
        epoch = saved["epoch"] if saved else int(self._epoch)
        swapped = slot._replace(rank=(slot.rank + epoch) % slot.ranks)  # a new part each epoch
        step = self._partition.step_for(swapped, epoch)
        context, iterator = epoch_context(IteratorContext(), epoch), Iterator()
        iterator._start(step, context, restore(step, context, saved["iterator"]) if saved else None)
        self._reading = slot, epoch, iterator
        return _elements(iterator)

    def _slot(self) -> WorkerSlot:
        rank, ranks = self._rank_and_world_size() or (0, 1)
        if ranks > 1 and self._partition.shards_itself(ranks):
            warn(
                f"the dataset has a shard or partition of {ranks}, and is split among {ranks} "
                "ranks again, so most records are never read. Remove the shard or partition, or "
                "pass rank=0, world_size=1."
            )
        worker = torch.utils.data.get_worker_info()
        return WorkerSlot(rank, ranks, *((worker.id, worker.num_workers) if worker else (0, 1)))


def _elements(iterator: Iterator) -> PythonIterator[Any]:
    with iterator:
        for element in iterator:
            yield map_leaves(writable, element)
