"""Two TFDS folders, which are written here without TFDS."""

import numpy as np
import pytest

from tests.pictures import png
from tests.prepared import (
    group,
    image,
    label,
    numbered,
    prepare,
    sequence,
    tensor,
)
from tests.support import example, floats, ints, strings


@pytest.fixture
def numbers():
    """Records 0 to 49 in train's shards of 20, 3 and 27, and 100 to 103 in test."""
    train = [numbered(*range(*bounds)) for bounds in ((0, 20), (20, 23), (23, 50))]
    splits = {"train": train, "test": [numbered(*range(100, 104))]}
    keys = {"input": "id", "output": "label"}
    features = group(id=tensor("int32"), label=label(2))
    return prepare("data/1.0.0", features, splits, supervisedKeys=keys)


@pytest.fixture
def episodes():
    """Three episodes of 1, 2 and 3 steps. Each pixel of a picture is its step's action."""
    step = group(
        action=tensor("float32", 1),
        skill=label(3),
        seen=group(camera=image(), depth=image("float32", 1)),
    )
    rows = [
        example(
            {
                "steps/action": floats(*actions),
                "steps/skill": ints(*[len(actions) - 1] * len(actions)),
                "steps/seen/camera": strings(
                    *(png(np.full((4, 6, 3), a, np.uint8)) for a in actions)
                ),
                "steps/seen/depth": strings(*[png(np.zeros((2, 2, 4), np.uint8))] * len(actions)),
            }
        )
        for actions in ([10], [20, 21], [30, 31, 32])
    ]
    folder = prepare("robot", group(steps=sequence(step, "Dataset")), {"train": [rows]})
    (folder / "steps-skill.labels.txt").write_text("pick\nplace\npush\n")
    return folder
