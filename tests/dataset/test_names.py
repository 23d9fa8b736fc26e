import inspect

import pytest

import tfrtool
from tfrtool import Dataset, UsageError
from tfrtool.dataset.methods.base import Methods

MAKERS = [
    *(
        getattr(Dataset, name)
        for group in Methods.__subclasses__()
        for name in vars(group)
        if not name.startswith("_")
    ),
    tfrtool.TFRecordDataset,
    tfrtool.TextLineDataset,
    tfrtool.FixedLengthRecordDataset,
]


@pytest.mark.parametrize("maker", MAKERS, ids=lambda maker: maker.__name__)
def test_every_step_takes_a_name(maker):
    assert inspect.signature(maker).parameters["name"].default is None


def test_a_name_changes_neither_the_elements_nor_the_saved_state():
    named = iter(Dataset.range(5, name="numbers").skip(1, "rest").map(abs, name="size"))
    assert next(named) == 1
    plain = iter(Dataset.range(5).skip(1).map(abs))
    plain.set_state(named.get_state())
    assert list(plain) == [2, 3, 4]


@pytest.mark.parametrize(
    "build",
    [
        lambda: Dataset.range(5).take(1, 3),
        lambda: Dataset.range(5, name=3),
        lambda: tfrtool.TextLineDataset(__file__, name=3),
    ],
)
def test_a_name_must_be_text(build):
    with pytest.raises(UsageError, match="name must be text, not 3"):
        build()
