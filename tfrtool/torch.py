"""Datasets for PyTorch's DataLoader. Importing this module imports PyTorch."""

from collections.abc import Iterator as PythonIterator
from typing import Any

import numpy as np
import torch
import torch.distributed
import torch.utils.data

from tfrtool.dataset.arguments import integer_argument
from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.dataset import Dataset
from tfrtool.dataset.iterator import Iterator
from tfrtool.dataset.partition import Partition, WorkerSlot
from tfrtool.dataset.structure import map_leaves
from tfrtool.errors import StructureError, UsageError, warn

__all__ = ["IterableDataset"]

# Every worker and rank must shuffle alike, or some would get the same records.
_SEEDS_FOR_UNSEEDED = (0, 1)


class IterableDataset(torch.utils.data.IterableDataset):  # type: ignore[misc]
    """Splits a dataset over workers and ranks, so that each record arrives once per epoch.

    `rank` and `world_size` default to those of `torch.distributed`. `even` gives every rank the
    same number of batches: "drop" leaves out a few records and "pad" repeats a few, always fewer
    than there are ranks. With `even`, the constructor counts the records.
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
        return {**self.__dict__, "_ranks": self._rank_and_world_size()}

    def __iter__(self) -> PythonIterator[Any]:
        worker, epoch = torch.utils.data.get_worker_info(), int(self._epoch)
        rank, ranks = self._rank_and_world_size() or (0, 1)
        if ranks > 1 and self._partition.shards_itself(ranks):
            warn(
                f"the dataset has shard({ranks}, ...), and is split among {ranks} ranks again, so "
                "most records are never read. Remove the shard, or pass rank=0, world_size=1."
            )
        worker_id, workers = (worker.id, worker.num_workers) if worker else (0, 1)
        slot = WorkerSlot(rank, ranks, worker_id, workers)
        # Each epoch has its own range of pass numbers, since a repeat uses several.
        context = IteratorContext(first_pass=epoch << 32, default_seeds=_SEEDS_FOR_UNSEEDED)
        with Iterator._over(self._partition.step_for(slot, epoch), context) as elements:
            for element in elements:
                yield map_leaves(_writable, element)


def _writable(leaf: Any) -> Any:
    """PyTorch converts only plain arrays, and warns of read-only ones."""
    return np.require(np.asarray(leaf), None, "W") if isinstance(leaf, np.ndarray) else leaf
