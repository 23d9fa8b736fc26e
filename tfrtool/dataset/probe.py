"""Finding shapes and types by running the start of a pipeline, where a function decides them."""

from contextlib import closing
from functools import reduce
from typing import Any

from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.specs import DatasetSpec, TensorSpec, common_spec, spec_of
from tfrtool.dataset.step import Step, UnknownSpec
from tfrtool.dataset.steps.memory import Generated
from tfrtool.dataset.structure import map_leaves
from tfrtool.errors import StructureError
from tfrtool.example.arrays import filled, zero_of

_SAMPLE_SIZE = 4


def _reads_a_stream(step: Step) -> bool:
    return any(getattr(each, "is_stream", False) for each in step.upstream())


def is_rereadable(step: Step) -> bool:
    """Whether a trial run uses nothing up. A generator may be good for one pass only."""
    has_generator = any(isinstance(each, Generated) for each in step.upstream())
    return not (has_generator or _reads_a_stream(step))


def spec_if_harmless(step: Step) -> Any:
    """The step's specs, or None if finding them fails or could use up some of its elements."""
    try:
        return step.spec(probe=is_rereadable(step))
    except Exception:  # reading the pipeline raises it again, in its turn
        return None


def first_elements(step: Step, probe: bool) -> list[Any]:
    if not probe:
        raise UnknownSpec
    if _reads_a_stream(step):
        raise StructureError("finding the shapes and types would use up part of a stream")
    with closing(step.open(IteratorContext(first_pass=0), None)) as cursor:
        return [element for element, _, _ in cursor.take_fully(_SAMPLE_SIZE)]


def trial_elements(step: Step, probe: bool) -> list[Any]:
    """Elements to try a function on: the first ones or, when there are none, one of zeros."""

    def zeros(spec: TensorSpec) -> Any:
        if isinstance(spec, DatasetSpec):
            raise _empty()
        shape = [size or 1 for size in spec.shape or ()]
        return filled(shape, zero_of(spec.dtype), spec.dtype)[()]

    return first_elements(step, probe) or [map_leaves(zeros, step.spec(probe))]


def spec_covering(elements: list[Any]) -> Any:
    if not elements:
        raise _empty()
    return reduce(common_spec, map(spec_of, elements))


def _empty() -> StructureError:
    return StructureError("the dataset is empty, so its shapes and types cannot be found")
