import re
import shlex

import pytest

from tests.support import example, framed, ints

# What each command line that the hint shows must print, or write.
RESULTS = {
    "head": ['{"label":[9]}'],
    "tail": ['{"label":[19]}'],
    "sample": ['{"label":[19]}'],
    "filter": ["out.tfrecord"],
    "count": ["20\n"],
    "cat": ['{"label":[19]}', "all.tfrecord"],
    "merge": ["all.tfrecord"],
    "split": ["val.tfrecord", "part-00007-of-00008.tfrecord"],
    "shuffle": ["shuffled.tfrecord"],
    "convert": ["out.csv", "out.tfrecord"],
    "stats": ["20 Examples"],
}


@pytest.mark.parametrize("word", RESULTS)
def test_hint_shows_commands_that_run(run, workdir, word):
    records = framed(*(example({"label": ints(n)}) for n in range(20)))
    for name in ("in", "a", "b"):
        (workdir / f"{name}.tfrecord").write_bytes(records)
    (workdir / "in.csv").write_text("n\n1\n")
    shown = re.findall("`tfrtool (.*?)`", run(word, "-n", "3", "in.tfrecord", code=2).err)
    for line, result in zip(shown, RESULTS[word], strict=True):
        assert result in run(*shlex.split(line)).out or (workdir / result).exists()
