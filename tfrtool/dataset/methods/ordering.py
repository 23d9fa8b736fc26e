"""The methods that say in which order elements come, how often, and when they are made."""

import os
from typing import TYPE_CHECKING

from tfrtool import storage
from tfrtool.dataset.arguments import integer_argument, seeding_argument
from tfrtool.dataset.methods.base import Methods, checked_dataset, dataset_of, deferrable, step_of
from tfrtool.dataset.options import Options
from tfrtool.dataset.step import AUTOTUNE
from tfrtool.dataset.steps.cache import Cache
from tfrtool.dataset.steps.chosen import Chosen
from tfrtool.dataset.steps.combine import Concatenate, Repeat
from tfrtool.dataset.steps.files import Records
from tfrtool.dataset.steps.memory import IndexedSource
from tfrtool.dataset.steps.prefetch import Prefetch
from tfrtool.dataset.steps.select import Take
from tfrtool.dataset.steps.shuffle import WHOLE_INPUT, Shuffle, ShuffleAll
from tfrtool.errors import StructureError, UsageError
from tfrtool.records.offsets import require_seekable
from tfrtool.storage import PathArg

if TYPE_CHECKING:
    from tfrtool.dataset.dataset import Dataset

_MAX_SHUFFLE_BUFFER = 2**30


class OrderingMethods(Methods):
    @deferrable
    def shuffle(
        self,
        buffer_size: int | str,
        seed: int | None = None,
        reshuffle_each_iteration: bool | None = True,
        name: str | None = None,
    ) -> "Dataset":
        """Shuffle through a buffer. With a seed, the order is exactly tf.data's.

        `"all"` shuffles uncompressed record files fully, holding their offsets only.
        """
        seeding = seeding_argument(seed)
        step, reshuffle = self._step, reshuffle_each_iteration is not False
        if buffer_size == "all" and isinstance(step, Records | Chosen):
            for path in step.files.paths:
                require_seekable(path, "a full shuffle")
            return dataset_of(ShuffleAll(step, seeding, reshuffle))
        if buffer_size == "all" and not isinstance(step, IndexedSource):
            raise UsageError(
                'shuffle("all") must come right after TFRecordDataset or an in-memory source',
                hint="Move it there. A buffer_size of -2 holds any input in memory instead.",
            )
        if buffer_size in ("all", -2):
            return dataset_of(Shuffle(step, seeding, reshuffle, WHOLE_INPUT))
        if (size := integer_argument("buffer_size", buffer_size, 1)) > _MAX_SHUFFLE_BUFFER:
            raise UsageError("buffer_size is over 2**30", hint='For a full shuffle, pass "all".')
        return dataset_of(Shuffle(step, seeding, reshuffle, size))

    @deferrable
    def repeat(self, count: int | None = None, name: str | None = None) -> "Dataset":
        """`count` passes, or for ever when it is None or negative."""
        passes = -1 if count is None else integer_argument("count", count)
        if passes == 0:
            return dataset_of(Take(self._step, 0))
        return dataset_of(Repeat(self._step, None if passes < 0 else passes))

    @deferrable
    def concatenate(self, dataset: "Dataset", name: str | None = None) -> "Dataset":
        """This dataset, then another with the same nesting and dtypes."""
        return checked_dataset(Concatenate(self._step, step_of("dataset", dataset)))

    @deferrable
    @storage.takes_options
    def cache(
        self,
        filename: PathArg = "",
        name: str | None = None,
        *,
        storage_options: storage.StorageOptions | None = None,
    ) -> "Dataset":
        """Keep the first complete pass, in memory or in the named file, and replay it."""
        path = os.fsdecode(filename)
        return dataset_of(Cache(self._step, storage.pinned(path) if path else None))

    @deferrable
    def prefetch(self, buffer_size: int, name: str | None = None) -> "Dataset":
        """Prepare up to `buffer_size` elements ahead, on a thread."""
        size = integer_argument("buffer_size", buffer_size, AUTOTUNE)
        return dataset_of(Prefetch(self._step, size) if size else self._step)

    @deferrable
    def with_options(self, options: Options, name: str | None = None) -> "Dataset":
        """The same dataset. tf.data's options tune its runtime, and have no meaning here."""
        if type(options).__name__ != "Options":  # TensorFlow's own will do too
            raise StructureError(f"options must be an Options, not {type(options).__name__}")
        return dataset_of(self._step)
