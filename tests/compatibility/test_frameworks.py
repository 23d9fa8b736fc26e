"""The names and saved states of `tfrtool.torch` and `tfrtool.keras`. `make interop` runs it."""

import json
from importlib import import_module

import pytest

from tests.compatibility import surface
from tfrtool import Dataset

RECORDED = surface.RECORDED.with_name("frameworks.txt")


def names(framework):
    module = import_module(f"tfrtool.{framework}")
    for name in module.__all__:
        yield from surface._parameters(f"{framework}.{name}", getattr(module, name).__init__)
        yield from surface._members(f"{framework}.{name}", getattr(module, name))


@pytest.mark.parametrize("framework", ["torch", "keras"])
def test_nothing_released_is_gone_and_all_that_is_new_is_recorded(framework):
    pytest.importorskip(framework)
    recorded = [line for line in RECORDED.read_text().splitlines() if line.startswith(framework)]
    assert sorted(names(framework)) == sorted(recorded)


def test_state_dict_of_a_torch_dataset():
    """It was saved on rank 1 of 2, after two of the odd numbers."""
    pytest.importorskip("torch")
    data = import_module("tfrtool.torch").IterableDataset(Dataset.range(9), rank=1, world_size=2)
    data.load_state_dict(json.loads((surface.SAMPLES / "torch.json").read_text()))
    assert [int(each) for each in data] == [5, 7]
