import pytest

from tests.support import ROOT
from tests.test_docs import EXAMPLE, run_examples


@pytest.mark.parametrize("packages", ["keras", "torch torchdata", "jax"])
def test_training_recipe(packages, workdir, sample_data, executable, monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    blocks = EXAMPLE.findall((ROOT / "docs/training.md").read_text("utf-8"))
    examples = [(kind, code) for kind, needs, code in blocks if needs in packages.split()]
    assert len(examples) == len(packages.split())
    run_examples(examples, workdir, sample_data, executable)
