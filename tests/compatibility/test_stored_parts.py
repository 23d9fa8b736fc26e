"""Positions in a part of a dataset. parts.json has each one's state after two elements."""

import json

import pytest

from tests.compatibility.surface import SAMPLES
from tfrtool import Dataset
from tfrtool.dataset.partition import Partition, WorkerSlot


def second_worker_of_two(dataset):
    return Dataset(Partition(dataset._step, "pad").step_for(WorkerSlot(0, 1, 1, 2), 0))


PIPELINES = {
    "part": (lambda: Dataset.range(9).partition(2, 1, "pad"), [5, 7, 0]),
    "worker": (lambda: second_worker_of_two(Dataset.range(9)), [5, 7]),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_state_of_a_part(name):
    make, rest = PIPELINES[name]
    iterator = iter(make())
    iterator.set_state(json.loads((SAMPLES / "parts.json").read_text())[name])
    assert list(iterator) == rest
