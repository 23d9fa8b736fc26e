"""What the steps of `repack` hand to the picture step, and get back from it."""

from collections import Counter
from typing import NamedTuple

from tfrtool.example.arrays import Array
from tfrtool.selection.batches import ExampleBatch


class Work(NamedTuple):
    stream: int  # for the sink
    batch: ExampleBatch
    edited: Array  # one bool per record: whether an earlier step changed it


class Redrawn(NamedTuple):
    """What became of a batch's pictures."""

    batch: ExampleBatch
    edited: Array  # one bool per record
    pictures: int  # how many records had one
    notes: Counter[str]  # how many records each warning is about
