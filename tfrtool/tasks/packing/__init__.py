"""The end of a job that makes records: shuffling, splitting, sharding and compressing them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tfrtool.errors import Place
from tfrtool.parallel import Progress
from tfrtool.records.storage import PathArg
from tfrtool.tasks.packing.packer import DEFAULT_MEMORY, Packer, Written
from tfrtool.tasks.packing.routing import Router
from tfrtool.tasks.packing.sinks import Sink
from tfrtool.tasks.splits import SplitArg

__all__ = ["Written", "write_batches"]


@dataclass(frozen=True)
class _Batch:
    first: int
    items: Sequence[bytes]

    def __len__(self) -> int:
        return len(self.items)

    def payloads(self) -> list[bytes]:
        return list(self.items)

    def place(self, row: int) -> Place:
        return Place(record=self.first + row)


def write_batches(
    batches: Iterable[Sequence[bytes]],
    output: PathArg,
    *,
    shuffle: bool = False,
    seed: int = 0,
    memory: int | str = DEFAULT_MEMORY,
    split: SplitArg | None = None,
    stratify: str | None = None,
    split_by: str | None = None,
    shard_size: int | str | None = None,
    compression: str | None = None,
    force: bool = False,
    inputs: Iterable[str] = (),
    jobs: int | None = None,
) -> Written:
    """Write batches of payloads as `repack` would, whose keywords these are.

    The arguments and outputs are checked before the first batch is asked for, and an error from
    `batches` leaves nothing behind. The bytes do not depend on how the records were batched.
    `inputs` are the paths that must not be replaced.
    """
    router = Router(split, stratify, split_by, seed)

    def feed(sink: Sink, progress: Progress | None) -> None:
        first = 0
        for payloads in filter(len, batches):
            sink.add(payloads, router.route(_Batch(first, payloads)))
            first += len(payloads)

    with Packer(
        output,
        router,
        seed=seed if shuffle else None,
        memory=memory,
        shard_size=shard_size,
        compression=compression,
        force=force,
        inputs=inputs,
        jobs=jobs,
        executor=None,
    ) as packer:
        list(packer.feed([feed], None, local=True))
        return packer.finish()
