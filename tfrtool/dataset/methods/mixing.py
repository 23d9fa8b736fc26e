"""The static methods that take each element from one of several datasets."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import compress
from typing import TYPE_CHECKING

from tfrtool.dataset.arguments import seeding_argument
from tfrtool.dataset.methods.base import Methods, checked_dataset, dataset_of, deferrable, step_of
from tfrtool.dataset.specs import TensorSpec, admits
from tfrtool.dataset.step import Step, UnknownSpec
from tfrtool.dataset.steps.choosing import Choose, RandomChoices, checked_weights
from tfrtool.errors import StructureError
from tfrtool.example.arrays import Array

if TYPE_CHECKING:
    from tfrtool.dataset.dataset import Dataset


class MixingMethods(Methods):
    @staticmethod
    @deferrable
    def sample_from_datasets(
        datasets: Sequence["Dataset"],
        weights: "Sequence[float] | Array | Dataset | None" = None,
        seed: int | None = None,
        stop_on_empty_dataset: bool = False,
        rerandomize_each_iteration: bool | None = None,
        name: str | None = None,
    ) -> "Dataset":
        """Each element from a dataset picked at random. With a seed, the order is tf.data's.

        `weights` are the datasets' shares, or a dataset that gives such a vector for each pick.
        """
        parts = _steps_of(datasets)
        if isinstance(weights, Methods):
            shares: Step | Array = weights._step
            _require(weights._step, (len(parts),), "iuf", "weights must give a number per dataset")
        else:
            shares = checked_weights([1.0] * len(parts) if weights is None else weights, len(parts))
            parts, shares = tuple(compress(parts, shares)), shares[shares > 0]
            if len(parts) == 1:
                return dataset_of(parts[0])
        seeding, again = seeding_argument(seed), bool(rerandomize_each_iteration)
        choices = RandomChoices(len(parts), shares, seeding, again)
        return checked_dataset(Choose(choices, parts, bool(stop_on_empty_dataset)))

    @staticmethod
    @deferrable
    def choose_from_datasets(
        datasets: Sequence["Dataset"],
        choice_dataset: "Dataset",
        stop_on_empty_dataset: bool = True,
        name: str | None = None,
    ) -> "Dataset":
        """For each number in `choice_dataset`, the next element of the dataset with that index."""
        choices = step_of("choice_dataset", choice_dataset)
        _require(choices, (), "iu", "choice_dataset must give whole numbers")
        return checked_dataset(Choose(choices, _steps_of(datasets), bool(stop_on_empty_dataset)))


def _require(step: Step, shape: tuple[int, ...], kinds: str, rule: str) -> None:
    """Refuse a dataset that is known to give other than this shape, and these kinds of dtype."""
    with suppress(UnknownSpec):
        spec = step.spec(probe=False)
        if not (isinstance(spec, TensorSpec) and admits(spec, shape) and spec.dtype.kind in kinds):
            raise StructureError(f"{rule}, not {spec}")


def _steps_of(datasets: Sequence["Dataset"]) -> tuple[Step, ...]:
    if not isinstance(datasets, Sequence) or not datasets:
        raise StructureError("datasets must be a list of one or more datasets")
    return tuple(step_of("each of datasets", dataset) for dataset in datasets)
