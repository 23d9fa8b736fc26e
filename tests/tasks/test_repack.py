import gzip
import json
import os
import pickle
import random
from collections import Counter, defaultdict
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path

import pytest

import tfrtool
from tests.support import (
    contents,
    example,
    field,
    flipped,
    floats,
    framed,
    ints,
    sequence_example,
    strings,
)
from tfrtool import DataError, DataLossError, ParseError, TfrtoolWarning, UsageError, repack

pytestmark = pytest.mark.usefixtures("workdir")


def write(name, payloads):
    tfrtool.write_records(name, payloads)
    return name


def read(files):
    return list(tfrtool.read_records(files))


def labelled(count, first=0):
    return [
        example(
            {"id": ints(number), "label": ints(number % 4), "pad": strings(b"x" * (number % 97))}
        )
        for number in range(first, first + count)
    ]


@pytest.fixture
def parts():
    """Three files, one of them empty and one compressed, and their records."""
    records = labelled(3000)
    names = [write("a", records[:1700]), write("b", []), write("c.gz", records[1700:])]
    return names, records


def test_merging_keeps_order_and_bytes_whatever_the_payload():
    result = repack([write("a.gz", [b"one", b""]), write("b", [b"\xff"])], "out")
    assert Path("out").read_bytes() == framed(b"one", b"", b"\xff")
    assert result.to_dict() == {
        "read": 3,
        "records": 3,
        "edited": 0,
        "dropped": {"range": 0, "where": 0, "sample": 0, "duplicate": 0},
        "lost_bytes": 0,
        "lost": [],
        "splits": {},
        "files": [{"path": "out", "records": 3, "bytes": 3 * 16 + 4, "split": None}],
    }


def test_a_gz_name_compresses():
    repack(write("a", [b"one"]), "out.gz")
    assert gzip.decompress(Path("out.gz").read_bytes()) == framed(b"one")


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize(("count", "sizes"), [(10, [4, 3, 3]), (2, [1, 1, 0]), (0, [0, 0, 0])])
def test_shards_are_even(shuffle, count, sizes):
    result = repack(write("a", labelled(count)), "out@3", shuffle=shuffle)
    assert [len(read(file.path)) for file in result.files] == sizes
    assert sorted(read("out@3")) == sorted(labelled(count))


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("size", [100, 5000, 10**9])
def test_shard_size_cuts_where_the_record_writer_does(shuffle, size, parts):
    names, flags = parts[0], {"shuffle": shuffle, "memory": "100kB"}
    flags["range"] = ":100" if size == 100 else None  # some of these are larger than a shard
    repack(names, "whole", **flags)
    with tfrtool.RecordWriter("expected/out", shard_size=size) as writer:
        writer.write_many(read("whole"))
    repack(names, "got/out", shard_size=size, **flags)
    assert contents("got") == contents("expected")


@pytest.mark.parametrize("shuffle", [False, True])
def test_shards_hold_the_records_in_the_order_of_one_file(shuffle, parts):
    names, records = parts
    repack(names, "whole", shuffle=shuffle)
    repack(names, "out@7", shuffle=shuffle, memory="100kB")
    assert read("out@7") == read("whole")
    assert sorted(read("whole")) == sorted(records)
    assert (read("whole") == records) != shuffle


def test_every_order_of_neighbours_is_as_likely_and_the_seed_changes_it():
    names = [
        write(name, [b"%d %s" % (n // 2, name.encode()) for n in range(3000)]) for name in "ab"
    ]
    repack(names, "out", shuffle=True)
    fours = defaultdict(bytes)  # each has two neighbours from either file
    for record in read("out"):
        fours[record[:-2]] += record[-1:]
    orders = Counter(fours.values())
    assert len(orders) == 6
    assert sum((n - 250) ** 2 / 250 for n in orders.values()) < 20.5  # chi-squared, p = 0.001
    repack(names, "other", shuffle=True, seed=1)
    assert sum(a == b for a, b in zip(read("out"), read("other"), strict=True)) < 20


def test_shuffle_mixes_a_sorted_file_fully():
    repack(write("a", [b"%d" % (n // 500) for n in range(5000)]), "out", shuffle=True, memory=10**5)
    mixed = read("out")
    for start in range(0, 5000, 1000):
        assert all(60 < count < 140 for count in Counter(mixed[start : start + 1000]).values())
    assert 400 < sum(a == b for a, b in pairwise(mixed)) < 600


class Retrying(Executor):
    """Runs each task twice, as a cluster may, and notes how much crosses to and from it."""

    def __init__(self):
        self.largest = self.most_files = 0

    def submit(self, function, /, *args):
        future = Future()
        for result in (function(*args), pickle.loads(pickle.dumps(function))(*args)):
            self.largest = max(self.largest, *(len(pickle.dumps(each)) for each in (args, result)))
        self.most_files = max(self.most_files, len(list(Path().glob("*/.tfrtool-scratch*"))))
        future.set_result(function(*args))
        return future


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, mp_context=get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("out.gz", {}),
        ("out@5.gz", {"shuffle": True}),
        ("out", {"shuffle": True, "shard_size": "30kB", "where": "label != 1", "drop": "pad"}),
        ("{split}@2", {"split": "a=0.7,b=0.3", "stratify": "label", "shuffle": True}),
        ("{split}", {"split_by": "label", "relabel": {"label": {3: 0}}, "rename": "id=n"}),
        ("out@2", {"dedupe": "pad", "range": "5:", "sample": 500}),
    ],
)
def test_any_executor_jobs_or_memory_gives_the_same_bytes(name, flags, parts, workdir, processes):
    names = [workdir / each for each in parts[0]]
    ways = [{"jobs": 1}, {"jobs": 3}, {"memory": "100kB"}]
    ways += [{"executor": processes}, {"executor": Retrying(), "memory": "200kB"}]
    outcomes = []
    for way in ways:
        result = repack(names, workdir / "to" / name, force=True, **flags, **way)
        outcomes.append((result.to_dict(), contents("to")))
    assert all(outcome == outcomes[0] for outcome in outcomes)
    assert sorted(contents("to")) == sorted(Path(file.path).name for file in result.files)
    assert result.read == result.records + sum(result.dropped.values())


def test_records_stay_out_of_tasks_and_scratch_files_stay_few():
    noise = random.Random(0)
    names = [write(f"in/{n}", [noise.randbytes(8000)]) for n in range(30)]
    executor = Retrying()
    repack(names, "to/out@30", shuffle=True, executor=executor, jobs=1)
    assert sorted(read("to/out@30")) == sorted(read(names))
    assert executor.largest < 4000
    assert 0 < executor.most_files <= 3 * 5  # three attempts at four feeds and one cutting


def test_a_spoilt_scratch_file_is_an_error_and_not_a_lost_record():
    class Spoiling(Retrying):
        def submit(self, function, /, *args):
            for path in Path("to").glob(".tfrtool-scratch*"):
                path.write_bytes(path.read_bytes()[:-4] + bytes(4))
            return super().submit(function, *args)

    with pytest.raises(tfrtool.StorageError, match="no longer holds what was written"):
        repack(write("in", labelled(9)), "to/out", shuffle=True, executor=Spoiling())
    assert os.listdir("to") == []


def test_split_shares_are_exact_and_keep_the_order():
    records = labelled(200)
    result = repack(write("a", records), "{split}/data", split="train=80%,val=20%")
    train, val = read("train/data"), read("val/data")
    assert result.to_dict()["splits"] == {"train": 160, "val": 40}
    assert [record for record in records if record not in val] == train
    assert [record for record in records if record not in train] == val


def test_stratified_split_keeps_the_shares_in_each_class_even_of_a_dropped_feature():
    repack(write("a", labelled(200)), "{split}", split="x=0.9,y=0.1", stratify="label", keep="id")
    ids = [tfrtool.decode_example(record)["id"][0] for record in read("y")]
    assert Counter(number % 4 for number in ids) == {0: 5, 1: 5, 2: 5, 3: 5}


def test_an_empty_split_is_written_with_a_warning():
    with pytest.warns(TfrtoolWarning, match="got no records"):
        repack(write("a", [b"only"]), "{split}", split="x=0.5,y=0.5")
    assert read(["x", "y"]) == [b"only"]


def test_split_by_names_the_files_after_the_values():
    records = [example({"fold": strings(name)}) for name in (b"val", b"train", b"val")]
    repack(write("a", records), "to/{split}", split_by="fold")
    assert contents("to") == {"train": framed(records[1]), "val": framed(*records[::2])}


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        (strings(b"../up"), "record 1 .*cannot name a split"),
        (strings(b"A"), "would share a file"),
        (strings(b"a", b"b"), "record 1 .*this one has 2"),
        (strings(), "record 1 .*this one has none"),
    ],
)
def test_split_by_refuses_values_that_cannot_name_a_file(feature, message):
    write("in", [example({"fold": strings(b"a")}), example({"fold": feature})])
    with pytest.raises(DataError, match=message):
        repack("in", "{split}", split_by="fold")
    assert os.listdir() == ["in"]


def test_dedupe_compares_content_and_keeps_the_first_as_it_was():
    unpacked = example({"b": field(3, b"\x08\x01\x08\x02"), "a": strings(b"x")})
    packed, other = (example({"a": strings(b"x"), "b": ints(1, n)}) for n in (2, 3))
    names = [write("a", [unpacked, b"\xff", other]), write("b", [packed, b"\xff", b"\xfe"])]
    assert repack(names, "out", dedupe=True).dropped["duplicate"] == 2
    assert read("out") == [unpacked, b"\xff", other, b"\xfe"]


def test_dedupe_by_features_may_use_one_that_is_dropped():
    repack(write("a", labelled(9)), "out", dedupe="label", keep="id")
    assert read("out") == [example({"id": ints(number)}) for number in range(4)]


def test_whole_records_are_compared_after_editing():
    result = repack(write("a", labelled(9)), "out", dedupe=True, keep="label")
    assert (result.records, result.edited, result.dropped["duplicate"]) == (4, 4, 5)


def test_dedupe_by_a_missing_feature_is_an_error_and_not_one_record():
    with pytest.raises(ParseError, match="Did you mean 'label'"):
        repack(write("a", labelled(3)), "out", dedupe="lable")


def test_rename_swaps_and_leaves_other_records_their_bytes():
    untouched = example({"z": ints(1), "c": ints(2)})
    write("in", [example({"a": ints(1), "b": floats(2)}), untouched])
    assert repack("in", "out", rename="a=b,b=a").edited == 1
    assert read("out") == [example({"a": floats(2), "b": ints(1)}), untouched]


def test_rename_can_join_two_spellings_but_never_overwrites():
    write("in", [example({"y": ints(1)}), example({"label": ints(2)})])
    repack("in", "out", rename={"y": "label"})
    assert read("out") == [example({"label": ints(n)}) for n in (1, 2)]
    with pytest.raises(ParseError, match=r"record 1 .*both 'label' and 'y'"):
        repack(
            write("both", [b"", example({"y": ints(1), "label": ints(2)})]), "x", rename="y=label"
        )


def test_edits_reach_feature_lists_and_keep_unset_kinds():
    lists = {"empty": [], "tag": [ints(1, 2), b"", ints()], "x": [floats(1.5)]}
    write("in", [sequence_example({"n": b"", "s": strings(b"a")}, lists)])
    repack("in", "out", rename="x=y", relabel={"tag": {1: 7}})
    lists = {"empty": [], "tag": [ints(7, 2), b"", ints()], "y": [floats(1.5)]}
    assert read("out") == [sequence_example({"n": b"", "s": strings(b"a")}, lists)]


@pytest.mark.parametrize(
    ("old", "mapping", "new"),
    [
        (ints(1, 2, 3), "1,2\n2,1", ints(2, 1, 3)),
        (ints(0, 1), "0,cat\n1,dog", strings(b"cat", b"dog")),
        (strings(b"cat", b"dog"), "cat,0\ndog,1", ints(0, 1)),
        (strings(b"cat", b"dog"), "cat,猫", strings("猫".encode(), b"dog")),
        (strings(b"01", b"1"), "01,02", strings(b"02", b"1")),
    ],
)
def test_relabel_maps_each_value_once(old, mapping, new):
    Path("map").write_text(mapping, "utf-8")
    untouched = example({"z": ints(1), "c": ints(2)})
    assert (
        repack(write("in", [example({"label": old}), untouched]), "out", relabel="map").edited == 1
    )
    assert read("out") == [example({"label": new}), untouched]


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ("0,1\n1,4O", "map: line 2: '4O' is not a whole number"),
        ("0,1\n00,2", "map: line 2: 00 is mapped to both 1 and 2"),
        ("#DIV/0!,1\n1,2", "map: line 1: '#DIV/0!' is not a whole number"),
        ("0,cat", "record 1 .*no entry for 1"),
    ],
)
def test_relabel_refuses_a_faulty_mapping(mapping, message):
    Path("map").write_text(mapping)
    with pytest.raises(DataError, match=message):
        repack(write("in", labelled(2)), "out", relabel="label=map")


def test_relabel_warns_of_entries_that_match_nothing():
    with pytest.warns(TfrtoolWarning, match="no record's 'label' is '9'"):
        repack(write("in", labelled(2)), "out", relabel={"label": {0: 1, 9: 1}})


def test_every_record_is_accounted_for():
    write("in", labelled(100))
    result = repack("in", "out", range="20:", where="label < 2", sample=30, dedupe="label")
    assert result.dropped == {"range": 20, "where": 40, "sample": 10, "duplicate": 28}
    assert (result.read, result.records) == (100, 2)


def test_a_feature_that_only_one_file_has_is_no_misspelling():
    rare = example({"rare": ints(1)})
    repack([write("a", labelled(5)), write("b", [rare])], "out@2", where="rare == 1")
    assert read("out@2") == [rare]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"where": "lable == 1"}, "Did you mean 'label'"),
        ({"keep": "lable", "range": ":2"}, "Did you mean 'label'"),
        ({"rename": "lable=y"}, "Did you mean 'label'"),
        ({"relabel": {"lable": {1: 2}}}, "Did you mean 'label'"),
        ({"relabel": {1: 2}}, "a dict such as"),
        ({"rename": "label"}, "Write OLD=NEW"),
        ({"rename": ["id=a", "id=b"]}, "two new names"),
        ({"stratify": "label"}, "needs --split"),
        ({"split": "a=1"}, "has no {split}"),
        ({"split": "a=1", "split_by": "label"}, "cannot be combined"),
        ({"memory": 512}, "Give a unit"),
        ({"shard_size": "1MB"}, "cannot be combined"),
    ],
)
def test_wrong_usage_leaves_nothing(flags, message):
    with pytest.raises(UsageError, match=message):
        repack(write("in", labelled(5)), "out@2", **flags)
    assert os.listdir() == ["in"]


def test_a_long_job_warns_early_of_a_name_that_it_has_not_met():
    names = [write("a", labelled(1000)), write("b", [example({"rare": ints(1)})])]
    with pytest.warns(TfrtoolWarning, match="none of the first records has the feature 'rare'"):
        assert repack(names, "out", rename="rare=x").edited == 1


@pytest.mark.parametrize("flags", [{}, {"shuffle": True}])
def test_damage_is_numbered_across_inputs_and_spares_the_old_output(flags):
    Path("b").write_bytes(flipped(framed(b"x", b"y"), 17 + 12))
    with pytest.raises(DataLossError) as caught:
        repack([write("a", [b"1", b"2", b"3"]), "b"], write("out", [b"old"]), force=True, **flags)
    assert (caught.value.path, caught.value.record, caught.value.offset) == ("b", 4, 17)
    assert (sorted(os.listdir()), read("out")) == (["a", "b", "out"], [b"old"])


def test_an_input_or_an_existing_split_is_not_replaced():
    write("val", [b"old"])
    with pytest.raises(UsageError, match="both an input and the output"):
        repack("val", "{split}", split="train=0.5,val=0.5", force=True)
    with pytest.raises(UsageError, match="already exists"):
        repack(write("in", [b"new"]), "{split}", split="train=0.5,val=0.5")
    assert contents(".") == {"in": framed(b"new"), "val": framed(b"old")}


def test_real_records_survive_being_encoded_again(corpus):
    for path in json.loads((corpus / "records" / "expected.json").read_text()):
        repack(corpus / "records" / path, "head", range=":20", force=True)
        summary = tfrtool.summarize("head")
        if names := [*summary.features, *summary.feature_lists]:
            repack("head", "there", rename={name: f"x{name}" for name in names}, force=True)
            repack("there", "back", rename={f"x{name}": name for name in names}, force=True)
            assert not tfrtool.diff("head", "there").ok, path
            assert tfrtool.diff("head", "back").ok, path


def test_no_old_split_is_left_when_the_first_new_one_appears(monkeypatch):
    repack(write("a", labelled(10)), "to/{split}@2", split="train=0.5,test=0.5")
    seen, rename = [], os.replace

    def watch(old, new):
        seen.append([path.name for path in Path("to").glob("*-of-00002")])
        rename(old, new)

    monkeypatch.setattr(os, "replace", watch)
    repack("a", "to/{split}@3", split="train=0.5,test=0.5", force=True)
    assert seen[-6:] == [[]] * 6


def test_a_split_that_a_new_division_leaves_behind_gets_a_warning():
    repack(write("a", labelled(10)), "to/{split}", split="train=0.8,val=0.2")
    with pytest.warns(TfrtoolWarning, match="the split 'val' was not replaced"):
        repack("a", "to/{split}", split="train=0.8,test=0.2", seed=1, force=True)
    assert len(read("to/val")) == 2


@pytest.mark.parametrize("task", [repack, tfrtool.repair])
@pytest.mark.parametrize("name", ["out.csv", "out.JSONL.gz", "out.parquet"])
def test_records_are_not_written_under_the_name_of_another_format(task, name):
    with pytest.raises(UsageError, match="tfrtool parse"):
        task(write("a", labelled(1)), name)
    assert not Path(name).exists()
