"""Commands that people know from other tools, and what does their job here."""

from tfrtool.errors import UsageError

# Each word's job, and a command line that does it.
_HABITS = {
    "head": ("see the first records", "slice in.tfrecord --limit 10"),
    "tail": ("see the last records", "slice in.tfrecord --range -10:"),
    "sample": ("see records at random", "slice in.tfrecord --sample 100"),
    "filter": ("choose records", "slice in.tfrecord --where 'label == 3' -o out.tfrecord"),
    "count": ("count records", "inspect in.tfrecord --count"),
    "cat": ("print records", "parse in.tfrecord"),
    "merge": ("merge files", "repack a.tfrecord b.tfrecord -o all.tfrecord"),
    "split": (
        "split a dataset",
        "repack in.tfrecord -o '{split}.tfrecord' --split train=0.8,val=0.2",
    ),
    "shuffle": ("shuffle a dataset", "repack in.tfrecord -o shuffled.tfrecord --shuffle"),
    "convert": ("turn records into a table", "parse in.tfrecord -o out.csv"),
    "stats": ("see statistics", "inspect in.tfrecord"),
}
# Words that may also mean a second job.
_OTHER_MEANINGS = {
    "cat": _HABITS["merge"],
    "split": ("cut it into shards", "repack in.tfrecord -o part@8.tfrecord"),
    "convert": ("turn a table into records", "create in.csv out.tfrecord"),
}


def refuse_habit(word: str) -> None:
    """If the word is such a command, raise an error that shows ours."""
    if ways := [table[word] for table in (_HABITS, _OTHER_MEANINGS) if word in table]:
        raise UsageError(
            f"unknown command {word!r}",
            hint=" ".join(f"To {job}, run `tfrtool {line}`." for job, line in ways),
        )
