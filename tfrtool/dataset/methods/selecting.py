"""The methods that leave elements out."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tfrtool.dataset.arguments import function_argument, integer_argument
from tfrtool.dataset.context import warn_if_unseeded
from tfrtool.dataset.methods.base import Methods, dataset_of, deferrable
from tfrtool.dataset.partition import Part, Partition
from tfrtool.dataset.steps.ignoring import IgnoreErrors
from tfrtool.dataset.steps.select import Filter, Stride, Take, TakeWhile
from tfrtool.errors import UsageError

if TYPE_CHECKING:
    from tfrtool.dataset.dataset import Dataset


class SelectingMethods(Methods):
    @deferrable
    def filter(self, predicate: Callable[..., Any], name: str | None = None) -> "Dataset":
        """The elements for which `predicate` is true."""
        return dataset_of(Filter(self._step, function_argument("predicate", predicate)))

    @deferrable
    def take(self, count: int, name: str | None = None) -> "Dataset":
        """The first `count` elements, or all for -1."""
        count = integer_argument("count", count)
        return dataset_of(Take(self._step, count) if count >= 0 else self._step)

    @deferrable
    def skip(self, count: int, name: str | None = None) -> "Dataset":
        """All but the first `count` elements, or none for -1."""
        count = integer_argument("count", count)
        return dataset_of(Stride(self._step, count, 1) if count >= 0 else Take(self._step, 0))

    @deferrable
    def shard(self, num_shards: int, index: int, name: str | None = None) -> "Dataset":
        """The elements whose position is `index` modulo `num_shards`."""
        shards = integer_argument("num_shards", num_shards, 1)
        first = integer_argument("index", index, 0)
        if first >= shards:
            raise UsageError(f"index must be below num_shards, which is {shards}, not {first}")
        if shards > 1:
            warn_if_unseeded(self._step.seedings())
        return dataset_of(Stride(self._step, first, shards))

    @deferrable
    def partition(
        self, count: int, index: int, even: str | None = None, name: str | None = None
    ) -> "Dataset":
        """Host number `index`'s part, so that each record comes once over `count` hosts.

        Call it last: the records are still divided before they are parsed, and a shuffle without
        a seed gets a fixed one. `even` counts the records now, and gives each host the same number
        of batches. "drop" leaves out, and "pad" repeats, fewer records than there are hosts.
        """
        count, index = integer_argument("count", count, 1), integer_argument("index", index, 0)
        if index >= count:
            raise UsageError(f"index must be below count, which is {count}, not {index}")
        return dataset_of(Part(self._step, count, index, even, Partition(self._step, even)))

    @deferrable
    def ignore_errors(self, log_warning: bool = False, name: str | None = None) -> "Dataset":
        """Drop each element on which parsing or one of your functions failed. It always warns.

        Damage to a file is still raised: for that, give the file dataset `on_damage="skip"`.
        """
        return dataset_of(IgnoreErrors(self._step))

    @deferrable
    def take_while(self, predicate: Callable[..., Any], name: str | None = None) -> "Dataset":
        """The elements before the first for which `predicate` is false."""
        return dataset_of(TakeWhile(self._step, function_argument("predicate", predicate)))
