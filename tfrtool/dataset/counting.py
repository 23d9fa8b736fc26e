"""Counting a pipeline's elements while running as little of it as possible."""

from contextlib import closing
from dataclasses import replace
from functools import reduce

import numpy as np

from tfrtool.dataset.context import IteratorContext
from tfrtool.dataset.step import INFINITE_CARDINALITY, Step, Transformation
from tfrtool.dataset.steps.batching import Batch
from tfrtool.dataset.steps.cache import Cache
from tfrtool.dataset.steps.choosing import Choose
from tfrtool.dataset.steps.combine import Repeat
from tfrtool.dataset.steps.decode import Decode
from tfrtool.dataset.steps.files import FileSource
from tfrtool.dataset.steps.interleave import FilesInTurn
from tfrtool.dataset.steps.mapping import Map
from tfrtool.dataset.steps.memory import Range
from tfrtool.dataset.steps.parse import Parse
from tfrtool.dataset.steps.prefetch import Prefetch
from tfrtool.dataset.steps.select import Take, TakeWhile
from tfrtool.dataset.steps.shuffle import Shuffle
from tfrtool.dataset.steps.tfds_parse import ParseFeatures
from tfrtool.errors import UsageError

# Steps whose number of elements follows from that of their input, whatever the elements are.
COUNT_KEEPING = (Map, Parse, ParseFeatures, Decode, Batch, Shuffle, Repeat, Prefetch)
# Steps that can end before their input does.
_STOPPING = (Take, TakeWhile)


def peel(step: Step, kinds: tuple[type[Transformation], ...]) -> tuple[Step, list[Transformation]]:
    """Take the last steps off while they are of these kinds. Return the rest, and those steps."""
    steps: list[Transformation] = []
    while isinstance(step, kinds) and not isinstance(step, FilesInTurn):
        steps.insert(0, step)
        step = step.input
    return step, steps


def chain(base: Step, steps: list[Transformation]) -> Step:
    """Put steps that were peeled off onto another base."""
    return reduce(lambda input, step: replace(step, input=input), steps, base)


def count_after(count: int, steps: list[Transformation]) -> int:
    """How many elements these count-keeping steps make of `count`."""
    return chain(Range(range(count), np.dtype(np.int64)), steps).cardinality()


def is_endless(step: Step) -> bool:
    """Whether the input never ends. Unlike `cardinality`, this sees past a filter."""
    if step.cardinality() == INFINITE_CARDINALITY:
        return True
    if isinstance(step, Choose):
        if step.reads_everything:
            return any(map(is_endless, step.parts))
        return all(map(is_endless, step.inputs()))
    reads_all = isinstance(step, Transformation) and not isinstance(step, _STOPPING)
    return reads_all and all(map(is_endless, step.inputs()))


def _uses_up_a_stream(step: Step) -> bool:
    if isinstance(step, FileSource):
        return step.is_stream
    return not isinstance(step, Cache) and any(map(_uses_up_a_stream, step.inputs()))


def count_elements(step: Step) -> int:
    """The number of elements, or INFINITE_CARDINALITY. It reads the input once, if it must."""
    if (known := step.cardinality()) >= 0:
        return known
    if is_endless(step):
        return INFINITE_CARDINALITY
    if _uses_up_a_stream(step):
        raise UsageError(
            "a stream can be read only once, so its records cannot be counted first",
            hint="Save it to a file.",
        )
    base, steps = peel(step, COUNT_KEEPING)
    with closing(base.open(IteratorContext(first_pass=0), None)) as cursor:
        return count_after(cursor.skip(2**62), steps)
