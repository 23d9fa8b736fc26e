"""Other ways to spell the 40-feature pipeline, each as a share of the plain one's rate."""

import statistics

from benchmarks.contenders import ROUNDS, TABLE_SCHEMA, drain
from benchmarks.data import path_of
from tfrtool import Dataset, TFRecordDataset


def _pipelines(files, n=1024, s=TABLE_SCHEMA):
    records = TFRecordDataset(files)
    in_turn = TFRecordDataset(files, num_parallel_reads=4)
    interleaved = Dataset.list_files(files).interleave(TFRecordDataset, cycle_length=4)
    plain = records.shuffle(1000).batch(n).parse(s).prefetch(2)
    return {
        "shuffle(1000).batch(n).parse(s).prefetch(2)": plain,
        "num_parallel_reads=4": in_turn.shuffle(1000).batch(n).parse(s),
        "list_files(glob).interleave(TFRecordDataset, 4)": (
            interleaved.shuffle(1000).batch(n).parse(s)
        ),
        "shard(2, 0).shuffle(1000).repeat(2).batch(n).prefetch(2).parse(s)": (
            records.shard(2, 0).shuffle(1000).repeat(2).batch(n).prefetch(2).parse(s)
        ),
        "parse(s).shuffle(1000).batch(n)": records.parse(s).shuffle(1000).batch(n),
        'shuffle("all").batch(n).parse(s)': records.shuffle("all").batch(n).parse(s),
        "plain.unbatch().batch(500)": plain.unbatch().batch(500),
    }


def _rate(dataset):
    seconds, records, _ = drain(lambda: dataset)
    return records / seconds


def report():
    """The pipelines take turns in each round, so that a busy moment slows them all."""
    pipelines = _pipelines(f"{path_of('table_shards')}/*")
    rounds = [[_rate(each) for each in pipelines.values()] for _ in range(ROUNDS)]
    rates = [statistics.median(each) for each in zip(*rounds, strict=True)]
    print("\n| 40 features in 8 shards | Records a second | Share of the first |")
    print("| --- | --- | --- |")
    for name, rate in zip(pipelines, rates, strict=True):
        print(f"| `{name}` | {round(rate, -3):,.0f} | {rate / rates[0]:.0%} |")
