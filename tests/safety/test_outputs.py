"""An output never destroys something else."""

import gzip
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

import tfrtool
from tests.support import example, flipped, framed, ints

RECORD = example({"n": ints(1)})
WRITERS = {
    "create": lambda output: tfrtool.create("rows.csv", output, force=True),
    "repack": lambda output: tfrtool.repack("in", output, force=True),
    "slice": lambda output: tfrtool.slice_records("in", output, force=True),
    "repair": lambda output: tfrtool.repair("in", output, force=True),
}


@pytest.fixture(autouse=True)
def inputs(workdir):
    Path("in").write_bytes(framed(RECORD))
    Path("rows.csv").write_text("n\n1\n")


def save(kind):
    """Make a file of this kind, and return its name."""
    path = f"data.{kind}"
    if kind in ("zip", "tar", "gztar"):
        return shutil.make_archive("data", kind, base_dir="rows.csv")
    if kind in ("npy", "npz"):
        (np.save if kind == "npy" else np.savez)(path, np.arange(3))
    elif kind == "parquet":
        pyarrow.parquet.write_table(pa.table({"n": [1]}), path)
    elif kind == "feather":
        pyarrow.feather.write_feather(pa.table({"n": [1]}), path)
    else:
        text = b"a note that someone typed\n"
        Path(path).write_bytes(gzip.compress(text) if kind.endswith("gz") else text)
    return path


KINDS = ["parquet", "npy", "npz", "zip", "tar", "gztar", "feather", "md", "md.gz"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_that_is_plainly_not_records_is_never_replaced(kind):
    path = Path(save(kind))
    before = path.read_bytes()
    shutil.copy(path, "misnamed")
    writers = [WRITERS["create"], WRITERS["repack"], WRITERS["repair"]]
    if not kind.startswith("md"):
        writers.append(tfrtool.RecordWriter)
    for name in (path, Path("misnamed")):
        for write in writers:
            with pytest.raises(tfrtool.UsageError):
                write(name)
        assert name.read_bytes() == before
    with pytest.raises(tfrtool.UsageError, match="which records never replace"):
        WRITERS["slice"]("misnamed")


def test_a_forgotten_output_is_named_as_the_likely_cause(run):
    shutil.copy(save("parquet"), "first.parquet")
    error = run("create", "first.parquet", "data.parquet", "--force", code=2).err
    assert "Was OUTPUT forgotten?" in error


@pytest.mark.parametrize(
    "old",
    [
        b"",
        flipped(framed(RECORD), 1),
        gzip.compress(framed(RECORD))[:-9],
        framed(b"x" * 0x4B50),  # its length starts as a zip file does
        b"version https://git-lfs.github.com/spec/v1\n",
    ],
    ids=["empty", "damaged", "cut gzip", "PK", "pointer"],
)
def test_damaged_records_and_their_stand_ins_are_replaced(old):
    Path("out.tfrecord").write_bytes(old)
    WRITERS["repack"]("out.tfrecord")
    assert Path("out.tfrecord").read_bytes() == framed(RECORD)


OTHER_NAMES = ["x.arrow", "x.feather", "x.h5", "x.array_record", "x@2.arrow", "x.array_record@2"]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (command, name)
        for command in WRITERS
        for name in OTHER_NAMES
        if not (command == "slice" and name.endswith(".arrow"))  # which writes Arrow there
    ],
)
def test_records_are_not_written_under_another_formats_name(command, name):
    with pytest.raises(tfrtool.UsageError, match="its name says"):
        WRITERS[command](name)
    assert sorted(os.listdir()) == ["in", "rows.csv"]


def test_slice_writes_arrow_under_its_name():
    arrow = pytest.importorskip("pyarrow")
    WRITERS["slice"]("x.arrow")
    assert arrow.ipc.open_stream("x.arrow").read_all().num_rows == 1


@pytest.mark.parametrize(
    "command",
    [
        "repack in -o /dev/stdout --force >> f",
        "slice in -o /dev/fd/3 3>> f",
        "repack in -o link >> f",
        "create rows.csv /dev/stdout --force >> f",
    ],
)
def test_a_descriptor_is_written_to_and_its_file_kept(executable, command):
    Path("f").write_bytes(framed(b"first"))
    os.symlink("/dev/stdout", "link")
    subprocess.run(f"{executable} {command}", shell=True, check=True)
    assert Path("f").read_bytes() == framed(b"first", RECORD)


def test_a_named_pipe_is_written_to(executable):
    os.mkfifo("pipe")
    with subprocess.Popen([executable, "repack", "in", "-o", "pipe", "--force"]):
        assert Path("pipe").read_bytes() == framed(RECORD)
    assert Path("pipe").is_fifo()


@pytest.mark.parametrize(
    "command", ["repack in -o -", "slice - -o - < in", "repair in -o /dev/stdout", "parse in"]
)
def test_appending_to_an_input_is_refused(executable, command):
    done = subprocess.run(f"{executable} {command} >> in", shell=True, stderr=subprocess.PIPE)
    assert (done.returncode, Path("in").read_bytes()) == (2, framed(RECORD))
    assert b"both an input and the output" in done.stderr


@pytest.mark.parametrize("command", WRITERS)
def test_sidecars_of_replaced_records_are_named(command):
    tfrtool.write_records("d/train@1", [RECORD])
    tfrtool.write_records("d/test", [RECORD])
    for format in ("dali", "manifest", "tfds"):
        tfrtool.index("d", format=format)
    tfrtool.index("d/test", "d/other.json", format="manifest")
    with pytest.warns(tfrtool.TfrtoolWarning) as warned:
        WRITERS[command]("d/train@1")
    names = "d/dataset_info.json, d/manifest.json, d/train-00000-of-00001.idx. "
    assert [names in str(each.message) for each in warned] == [True]


@pytest.mark.parametrize("size", [10, 2000])
def test_an_index_is_checked_before_it_is_believed(size):
    """The new file has the old one's size, time and all of its headers but two."""
    old = [bytes([n % 256]) * size for n in range(1000)]
    new = [*old[:3], old[3] + bytes(16) + old[4], *old[5:20], b"", b"x" * (size - 16), *old[21:]]
    if size < 16:
        new = [*old[:3], old[3][1:], old[4] + b"x", *old[5:]]
    tfrtool.write_records("a", old)
    tfrtool.index("a")
    before = os.stat("a")
    with pytest.warns(tfrtool.TfrtoolWarning, match=r"a\.idx"):
        tfrtool.write_records("a", new)
    os.utime("a", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert os.stat("a").st_size == before.st_size
    with pytest.warns(tfrtool.TfrtoolWarning, match="is stale and was not used"):
        assert tfrtool.RecordFile("a")[4] == new[4]


def test_a_writer_keeps_its_folder_after_chdir(workdir):
    os.mkdir("elsewhere")
    writers = [tfrtool.RecordWriter(path) for path in ("out", "set@2")]
    os.chdir("elsewhere")
    for writer in writers:
        writer.write_many([b"a", b"b"])
        writer.close()
    assert os.listdir() == []
    assert list(tfrtool.read_records([workdir / "out", workdir / "set@2"])) == [b"a", b"b"] * 2


@pytest.mark.parametrize("output", ["out", "out.gz"])
def test_slicing_a_huge_record_holds_two_copies_at_most(script, output):
    size = 100_000_000
    tfrtool.write_records("huge", [b"small", bytes(size), b"small"])
    peaks = script(f"""
        for name in ("in", "huge"):
            tfrtool.slice_records(name, {output!r}, force=True)
            print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """)
    idle, busy = (1024 * int(peak) for peak in peaks.split())
    assert busy - idle < 2.3 * size
    assert tfrtool.diff("huge", output).ok


@pytest.mark.parametrize("write", [tfrtool.export, tfrtool.slice_records])
def test_a_schema_file_is_an_input_too(write):
    tfrtool.Schema.load("n:int64").save("schema.json")
    with pytest.raises(tfrtool.UsageError, match="both an input and the output"):
        write("in", "schema.json", schema="schema.json", force=True)
