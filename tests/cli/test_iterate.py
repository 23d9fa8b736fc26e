import re
import signal
import subprocess

import numpy as np
import pytest

import tfrtool
from tests.support import example, flipped, framed, ints, sequence_example, strings

FIVE = framed(*(example({"n": ints(n), "x": ints(*range(n))}) for n in range(5)))


@pytest.fixture(autouse=True)
def five(workdir):
    (workdir / "five").write_bytes(FIVE)


def numbers(result):
    return [batch["n"] for batch in result.json_lines]


def test_prints_shapes_and_ends_with_the_rate(run):
    result = run("iterate", "five", "--batch", 3)
    assert result.out == "batch 0: n int64[3], x int64[3, ?]\nbatch 1: n int64[2], x int64[2, ?]\n"
    assert re.fullmatch(r"5 records in 2 batches, [\d.]+ s, [\d,]+ records/s\n", result.err)


@pytest.mark.parametrize("buffer", ["5", "all"])
def test_shuffle_then_repeat_then_batch_in_tensorflows_order(run, buffer):
    flags = ["--batch", 4, "--repeat", 2, "--shuffle", buffer, "--seed", 7, "--drop-remainder"]
    assert numbers(run("iterate", "five", *flags, "--format", "jsonl")) == [
        [2, 4, 0, 3],
        [1, 4, 3, 1],
    ]


def test_bare_flags_never_swallow_the_file_name(run):
    result = run(
        "iterate", "--take", 2, "--schema", "n:int64", "--batch", "--shuffle", "--repeat", "five"
    )
    assert result.out == "batch 0: n int64[128]\nbatch 1: n int64[128]\n"


def test_standard_input_is_read_once(run):
    result = run("iterate", "-", "--format", "jsonl", stdin=FIVE)
    assert result.json_lines == [{"n": n, "x": list(range(n))} for n in range(5)]
    assert "only once" in run("iterate", "-", "--repeat", 2, stdin=FIVE, code=2).err
    assert "cannot resume" in run("iterate", "-", "--state", "s", stdin=FIVE, code=1).err


def test_two_state_files_keep_two_streams_apart(run):
    def step(state, take, *flags, **options):
        flags = ("--shuffle", "--seed", 7, "--repeat", "--format", "jsonl", *flags)
        return run("iterate", "five", *flags, "--state", state, "--take", take, **options)

    seen = [numbers(step(state, take)) for state, take in (("a", 2), ("b", 1), ("a", 5), ("b", 1))]
    assert seen == [[2, 4], [2], [0, 3, 1, 4, 3], [4]]
    assert "a: the state is from another pipeline" in step("a", 1, "--batch", code=1).err


def test_file_that_is_no_state_is_left_alone(run, workdir):
    assert "not an iterator's state" in run("iterate", "five", "--state", "five", code=1).err
    assert (workdir / "five").read_bytes() == FIVE


def test_npz_files_go_on_counting_after_a_state(run, workdir):
    for _ in range(2):
        run(
            "iterate",
            "five",
            "--batch",
            3,
            "--take",
            1,
            "--state",
            "s",
            "--format",
            "npz",
            "-o",
            "d",
        )
    second = np.load(workdir / "d/batch-00001.npz")
    assert (second["n"].tolist(), second["x/row_splits"].tolist()) == ([3, 4], [0, 3, 7])


def test_lines_and_fixed_length_records(run, workdir):
    (workdir / "text").write_bytes(b"a\r\nb\n")
    assert run("iterate", "text", "--lines", "--batch", "--format", "jsonl").json == {
        "line": ["a", "b"]
    }
    (workdir / "bin").write_bytes(b"H" + bytes(range(10)))
    flags = ["bin", "--record-bytes", 5, "--header-bytes", 1, "--format", "jsonl", "--schema"]
    assert run("iterate", *flags, "label:raw-uint8,image:raw-uint8[2,2]", "--batch").json == {
        "label": [0, 5],
        "image": [[[1, 2], [3, 4]], [[6, 7], [8, 9]]],
    }
    assert "covers 1 bytes of a record's 5" in run("iterate", *flags, "a:raw-uint8", code=2).err


def test_sequence_examples(run, workdir):
    (workdir / "s").write_bytes(framed(sequence_example({"id": ints(1)}, {"w": [strings(b"a")]})))
    assert run("iterate", "s", "--batch").out == "batch 0: id int64[1], w bytes[1, ?]\n"


def test_damage_stops_the_stream_after_the_good_batches(run, workdir):
    (workdir / "five").write_bytes(flipped(FIVE, -1))
    result = run("iterate", "five", "--batch", 2, "--format", "jsonl", code=1)
    assert numbers(result) == [[0, 1], [2, 3]]
    assert "five: record 4 at byte" in result.err


def test_feature_that_appears_after_the_inferred_sample_is_an_error(run):
    tfrtool.write_records(
        "late", [example({"n": ints(1)})] * 1000 + [example({"n": ints(1), "m": b""})]
    )
    message = run("iterate", "late", "--batch", code=1).err
    assert re.search(r"record 1000 .*'m': not in the schema.*--write-schema", message)


@pytest.mark.parametrize(
    "flags",
    [
        "--batch 0",
        "--shuffle 1.5",
        "--drop-remainder",
        "--format npz",
        "--repeat --format npz -o d",
    ],
)
def test_wrong_usage(run, flags):
    assert run("iterate", "five", *flags.split(), code=2).err.count("\n") == 1


@pytest.mark.skipif(not hasattr(signal, "SIGPIPE"), reason="needs POSIX signals")
@pytest.mark.parametrize(("stop", "code"), [("close", 141), ("interrupt", 130)])
def test_endless_stream_ends_quietly(executable, stop, code):
    command = [executable, "iterate", "five", "--repeat", "--batch", "--quiet"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        if stop == "close":
            process.stdout.close()
        else:
            process.send_signal(signal.SIGINT)
            process.stdout.read()
        assert (process.stderr.read().strip(), process.wait()) == (b"", code)


def test_force_leaves_no_batch_of_an_earlier_stream(run, workdir):
    for size in (1, 5):
        run("iterate", "five", "--batch", size, "--format", "npz", "-o", "d", "--force")
    assert [path.name for path in (workdir / "d").iterdir()] == ["batch-00000.npz"]


@pytest.mark.parametrize(
    ("flags", "parts"),
    [
        ([], [[[0, 2], [4]], [[1, 3]]]),
        (["--even", "drop"], [[[0, 1]], [[2, 3]]]),
        (["--even", "pad"], [[[0, 1], [2]], [[3, 4], [0]]]),
    ],
)
def test_partition(run, flags, parts):
    flags = ["--batch", 2, "--format", "jsonl", *flags]
    assert [
        numbers(run("iterate", "five", "--partition", f"{i}/2", *flags)) for i in (0, 1)
    ] == parts


def test_partition_resumes_only_its_own_state(run):
    flags = ["five", "--take", 1, "--state", "state", "--format", "jsonl", "--partition"]
    assert [numbers(run("iterate", *flags, "1/2")) for _ in range(3)] == [[1], [3], []]
    assert "another pipeline" in run("iterate", *flags, "0/2", code=1).err


def test_partition_of_a_stream_beside_a_file(run):
    flags = ["-", "five", "--format", "jsonl", "--partition"]
    parts = [numbers(run("iterate", *flags, f"{i}/2", stdin=FIVE)) for i in (0, 1)]
    assert parts == [[0, 2, 4, 1, 3], [1, 3, 0, 2, 4]]
    refused = run("iterate", *flags, "0/2", "--even", "pad", stdin=FIVE, code=2)
    assert "cannot be counted" in refused.err


@pytest.mark.parametrize(
    "flag", ["--partition=2/2", "--partition=0/0", "--partition=1", "--even=pad"]
)
def test_wrong_partition(run, flag):
    assert "--partition" in run("iterate", "five", flag, code=2).err
