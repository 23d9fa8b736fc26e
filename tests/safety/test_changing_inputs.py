"""A reader gets one version of its input, whole, or else an error that names the file."""

import gzip
import os
import pickle
import time
from pathlib import Path

import pytest

import tfrtool
from tests.support import example, framed, ints
from tfrtool import RecordFile, StorageError, TFRecordDataset

OLD, NEW = ([word + b"%d" % number for number in range(6)] for word in (b"old", b"new"))
READERS = {
    "read_records": tfrtool.read_records,
    "dataset": TFRecordDataset,
    "parallel reads": lambda files: TFRecordDataset(files, num_parallel_reads=2),
    "shuffle all": lambda files: TFRecordDataset(files).shuffle("all", seed=1),
    "record file": RecordFile,
    "by number": lambda files: map(RecordFile(files).__getitem__, range(6)),
    "pickled": lambda files: pickle.loads(pickle.dumps(RecordFile(files))),
}
each_reader = pytest.mark.parametrize("reader", READERS.values(), ids=READERS)


@each_reader
def test_a_set_that_is_replaced_during_the_read_is_an_error(reader):
    tfrtool.write_records("x@3", OLD)
    records = iter(reader("x@3"))
    got = [next(records)]
    tfrtool.write_records("x@3", NEW)
    with pytest.raises(StorageError, match=r"x-0000\d-of-00003 changed while it was being read"):
        got.extend(records)
    assert set(got) <= set(OLD)


@pytest.mark.parametrize("settled", [False, True])
def test_a_replacement_with_the_same_size_and_time_is_noticed(settled, monkeypatch):
    if settled:
        monkeypatch.setattr("tfrtool.storage.local._CLOCK_TICK_NS", 0)
    tfrtool.write_records("x", OLD)
    records, before = RecordFile("x"), os.stat("x")
    time.sleep(0.02)
    os.chmod("x", 0o600)
    os.link("x", "backup")
    assert records[0] == OLD[0]  # neither changed its content
    tfrtool.write_records("x", NEW)
    os.utime("x", ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(StorageError, match="x changed"):
        records[0]


@pytest.mark.parametrize("on_damage", ["raise", "skip"])
@pytest.mark.parametrize("change", ["cut", "overwritten", "extended"])
def test_a_file_that_changes_in_place_is_an_error(change, on_damage):
    old = bytes(1008)  # 1 KiB with its frame, so that reads end at a record's end
    tfrtool.write_records("x", [old] * 3000)
    records = tfrtool.read_records("x", on_damage=on_damage)
    got = [next(records)]
    time.sleep(0.02)  # a tick of the file system's clock
    with open("x", "r+b") as file:
        file.seek(1024 * (3000 if change == "extended" else 1024))
        file.truncate() if change == "cut" else file.write(framed(b"n" * 1008))
    with pytest.raises(StorageError, match="x changed while it was being read"):
        got.extend(records)
    assert set(got) == {old}


def test_lines_are_one_version_too():
    Path("a").write_text("old\n")
    lines = tfrtool.TextLineDataset("a")
    Path("a").write_text("newer\n")
    with pytest.raises(StorageError, match="a changed"):
        list(lines)


@pytest.mark.parametrize(
    ("command", "name", "old", "new"),
    [
        (("rows.csv", "out"), "rows.csv", "a,b\n1,2\n", "b,a\n2,1\n"),
        (("rows.jsonl", "out"), "rows.jsonl", '{"a": 1}\n', '{"a": 2}\n'),
        (("images", "list.txt", "out"), "list.txt", "0.png 1\n", "1 0.png\n"),
    ],
)
def test_a_file_that_is_replaced_between_the_passes_of_create(command, name, old, new, script):
    os.mkdir("images")
    Path("images/0.png").touch()
    Path(name).write_text(old)
    Path("new").write_text(new)
    printed = script(f"""
        opened = []
        def replace(event, arguments):
            if event == "open" and str(arguments[0]).endswith({name!r}):
                opened.append(1)
                if len(opened) == 2:
                    os.replace("new", {name!r})
        sys.addaudithook(replace)
        try:
            tfrtool.create(*{command!r})
        except tfrtool.StorageError as error:
            print(error)
    """)
    assert printed.startswith(f"{name} changed while it was being read")
    assert not Path("out").exists()


def test_a_file_that_is_replaced_between_the_passes_of_parse():
    def replace(amount, _):
        if amount and Path("new").exists():
            os.replace("new", "x")

    tfrtool.write_records("x", [example({"a": ints(1)})])
    tfrtool.write_records("new", [example({"b": ints(1)})])
    with pytest.raises(StorageError, match="x changed"):
        tfrtool.export("x", "out.csv", progress=replace)


@each_reader
def test_a_relative_path_keeps_its_meaning_after_chdir(reader):
    tfrtool.write_records("x@2", OLD)
    tfrtool.write_records("elsewhere/x@2", [record * 2 for record in NEW])
    tfrtool.index("elsewhere")
    records = reader("x@2")
    os.chdir("elsewhere")
    assert sorted(records) == OLD


def test_results_hold_plain_paths():
    tfrtool.write_records("x", [example({"a": ints(1)})])
    results = tfrtool.summarize("x"), tfrtool.validate("x"), tfrtool.repack("x", "y")
    assert [type(result.files[0].path) for result in results] == [str] * 3


@pytest.mark.parametrize("files", ["d", "d/*"])
def test_shards_whose_names_start_with_an_underscore_are_read(files):
    os.mkdir("d")
    contents = {
        "_0.tfrecord": framed(b"0"),
        "__.tfrecord": framed(b"1"),
        "_a": gzip.compress(framed(b"2")),
        "a0.tfrecord": framed(b"3"),
        "_SUCCESS": b"",
        "_committed_123": b'{"added": []}',
        "_metadata": b"PAR1\0\0",
        "_0.tfrecord.crc": b"crc\0",
        "._0.tfrecord": b"\0\5\x16\7",
    }
    for name, data in contents.items():
        Path("d", name).write_bytes(data)
    assert list(tfrtool.read_records(files)) == [b"0", b"1", b"2", b"3"]
    Path("d/_0.tfrecord").write_bytes(b"\xff" * 30)
    assert not tfrtool.validate(files)


@pytest.mark.parametrize(
    ("other", "named"), [("x", "x"), ("./x", "./x (the same file as x)"), ("*", "x")]
)
def test_a_file_that_is_named_twice_gets_a_warning(run, other, named):
    tfrtool.write_records("x", OLD)
    result = run("inspect", "x", other, "--count")
    assert result.out == "12\n"
    assert result.err == f"warning: named twice, and so read twice: {named}.\n"
