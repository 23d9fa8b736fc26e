"""What all of Dataset's methods share."""

import functools
import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ParamSpec

from tfrtool.dataset.arguments import check_name
from tfrtool.dataset.placeholder import Unbound, placeholder_names
from tfrtool.dataset.step import Step, UnknownSpec
from tfrtool.errors import StructureError

if TYPE_CHECKING:
    from tfrtool.dataset.dataset import Dataset

P = ParamSpec("P")


class Methods:
    """A group of Dataset's methods. Dataset inherits from every group."""

    _step: Step


def dataset_of(step: Step) -> "Dataset":
    from tfrtool.dataset.dataset import Dataset  # not at the top, since Dataset imports its groups

    return Dataset(step)


def checked_dataset(step: Step) -> "Dataset":
    """The step as a Dataset. A misfit of shapes or types that is known already is raised now."""
    with suppress(UnknownSpec):
        step.spec(probe=False)
    return dataset_of(step)


def step_of(name: str, dataset: Any) -> Step:
    """The step of an argument that must be a Dataset."""
    if not isinstance(dataset, Methods):
        raise StructureError(f"{name} must be a Dataset, not {type(dataset).__name__}")
    return dataset._step


def deferrable(make: Callable[P, "Dataset"]) -> Callable[P, "Dataset"]:
    """Decorate a dataset's maker, so that a call with placeholders waits for their values.

    It also checks `name`, which tf.data's steps take for its profiler and which has no effect here.
    """
    positional = inspect.getfullargspec(inspect.unwrap(make)).args

    @functools.wraps(make)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> "Dataset":
        if placeholder_names((args, kwargs)):
            return dataset_of(Unbound(make, args, kwargs))
        check_name(dict(zip(positional, args, strict=False), **kwargs).get("name"))
        return make(*args, **kwargs)

    return wrapper
