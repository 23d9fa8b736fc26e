"""`load` on datasets of episodes, whose steps are nested in each record."""

import json

import numpy as np
import pytest

import tfrtool
from tests.pictures import png
from tests.prepared import (
    corrected_rlds,
    group,
    image,
    prepare,
    sequence,
    tensor,
)
from tests.support import ROOT, example, floats, strings
from tfrtool import DataLossError, Dataset, ParseError, UsageError

pytestmark = pytest.mark.usefixtures("workdir")


def test_keep(episodes):
    (steps,) = next(iter(tfrtool.load(episodes, keep=["steps/seen", "*/action"]))).values()
    assert (list(steps), list(steps["seen"])) == (["action", "seen"], ["camera", "depth"])
    with pytest.raises(UsageError, match="Did you mean 'steps/action'"):
        tfrtool.load(episodes, keep=["steps/actions"])


def test_steps_are_decoded_after_a_shuffle(episodes):
    features = tfrtool.dataset_info(episodes).features
    data = tfrtool.load(episodes, decode=False, keep=["steps/action", "steps/seen/camera"])
    steps = data.flat_map(lambda episode: Dataset.from_tensor_slices(episode["steps"]))
    batches = steps.shuffle(9, seed=1).batch(6)
    (batch,) = batches.decode(features["steps"])
    assert batch["seen"]["camera"].shape == (6, 4, 6, 3)
    assert batch["seen"]["camera"][:, 3, 5, :1].tolist() == batch["action"].tolist()
    with pytest.raises(UsageError, match=r'such as features\["steps"\]'):
        list(batches.decode(features))


def test_decoders_are_not_taken_for_true(episodes):
    with pytest.raises(UsageError, match="decode must be True or False, not dict"):
        tfrtool.load(episodes, decode={"steps/seen/camera": {"decode": "image"}})


def test_mistakes_with_episodes_say_what_to_do(episodes):
    features = tfrtool.dataset_info(episodes).features
    data = tfrtool.load(episodes, decode=False, keep="steps/seen/camera")
    with pytest.raises(UsageError, match="from_tensor_slices"):
        list(data.flat_map(lambda episode: episode["steps"]))
    with pytest.raises(UsageError, match="They have steps/seen/camera"):
        list(data.decode(features["steps"]))
    with pytest.raises(ParseError, match="decode before padded_batch, or use ragged_batch"):
        list(data.padded_batch(9).decode(features))
    (padded,) = data.decode(features).padded_batch(9)
    (ragged,) = data.ragged_batch(9).decode(features)
    pictures = ragged["steps"]["seen"]["camera"].to_padded()
    assert np.array_equal(pictures, padded["steps"]["seen"]["camera"])


def test_real_rlds_shard(corpus, workdir):
    with pytest.raises(DataLossError, match=r"it has 5 records, but .* says 25"):
        list(tfrtool.load(corpus / "records/tfds-octo"))
    for episode in (episodes := list(tfrtool.load(corrected_rlds(corpus, workdir)))):
        steps = episode["steps"]
        assert steps["action"].shape == (len(steps["observation"]["image_0"]), 7)
        assert steps["is_first"].tolist() == [True] + [False] * (len(steps["action"]) - 1)
    assert len(episodes) == 5


def test_robotics_recipe_of_the_manual():
    def episode(first):
        actions = range(first, first + 5)
        frames = [png(np.full((226, 230, 3), action, np.uint8)) for action in actions]
        return example(
            {"steps/action": floats(*actions), "steps/observation/image_0": strings(*frames)}
        )

    step = group(action=tensor("float32", 1), observation=group(image_0=image()))
    for name, first in (("bridge_dataset", 0), ("my_robot", 100)):
        shards = [[episode(first + 10 * n)] * 10 for n in range(2)]
        prepare(f"{name}/1.0.0", group(steps=sequence(step, "Dataset")), {"train": shards})
    page, found = (ROOT / "docs/tfds.md").read_text("utf-8"), {}
    exec(page.partition('title="robots.py"')[2].partition("```")[0], found)

    pictures, actions = found["batch"]["image"], found["batch"]["action"][..., 0]
    assert pictures.shape == (64, 2, 224, 224, 3)
    assert pictures[:, :, 0, 0, 0].tolist() == actions.tolist()
    assert (actions[:, 1] - actions[:, 0] == (actions[:, 1] % 10 > 0)).all()
    assert 32 < (actions[:, 0] < 100).sum() < 58
    resumed = iter(found["batches"])
    resumed.set_state(json.loads(json.dumps(found["state"])))
    assert next(resumed)["action"].tolist() == next(found["iterator"])["action"].tolist()
