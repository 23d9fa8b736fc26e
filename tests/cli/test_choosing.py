"""--range, --where and --limit choose the same records on every command."""

import pickle
import subprocess
from concurrent.futures import Executor, Future

import pytest

import tfrtool
from tests.support import example, flipped, framed, ints, strings

RECORDS = [example({"id": ints(n), "label": ints(n % 3)}) for n in range(30)]
CHOICES = {
    "--where=label==1": list(range(1, 30, 3)),
    "--range=8:25:4": [8, 12, 16, 20, 24],
    "--range=-12: --where=label==0": [18, 21, 24, 27],
    "--range=::-2 --where=label==2": [29, 23, 17, 11, 5],
}
each_choice = pytest.mark.parametrize("flags", CHOICES)


@pytest.fixture(autouse=True)
def shards(workdir):
    for n in range(3):
        (workdir / f"in-0000{n}-of-00003").write_bytes(framed(*RECORDS[n * 10 : n * 10 + 10]))


def streamed(run, *arguments, **options):
    lines = run("iterate", *arguments, "--format=jsonl", **options).json_lines
    return [line["id"] for line in lines]


@each_choice
def test_parse_and_iterate_give_the_chosen_records(run, flags):
    rows = run("parse", "in@3", *flags.split(), "--schema=auto", "--limit=3").json_lines
    assert [row["id"] for row in rows] == CHOICES[flags][:3]
    assert streamed(run, "-", *flags.split(), stdin=framed(*RECORDS)) == CHOICES[flags]


@each_choice
def test_iterate_resumes_among_the_chosen_records(run, flags):
    arguments = ["in@3", *flags.split(), "--repeat=2", "--state=state"]
    assert streamed(run, *arguments, "--take=3") + streamed(run, *arguments) == CHOICES[flags] * 2


@pytest.mark.parametrize("shuffle", ["4", "all"])
def test_shuffled_parts_share_the_chosen_records_and_resume(run, shuffle):
    common = ["in@3", "--range=5:", "--where=label==1", "--schema=id:int64", f"--shuffle={shuffle}"]
    first, second = (streamed(run, *common, f"--partition={n}/2", "--even=drop") for n in (0, 1))
    assert (len(first), sorted(first + second)) == (4, list(range(7, 30, 3)))
    resumed = [*common, "--partition=0/2", "--even=drop", "--state=state"]
    assert streamed(run, *resumed, "--take=1") + streamed(run, *resumed) == first


def test_state_of_another_condition_is_refused(run):
    run("iterate", "in@3", "--where=label==1", "--take=1", "--state=state")
    assert "another pipeline" in run("iterate", "in@3", "--where=id>1", "--state=state", code=1).err


def test_resuming_behind_the_only_record_with_a_feature_is_no_error(run, workdir):
    (workdir / "rare").write_bytes(framed(example({"id": ints(9), "rare": ints(1)}), *RECORDS[:2]))
    arguments = ["rare", "--where=rare!=5", "--schema=id:int64", "--state=state"]
    assert streamed(run, *arguments, "--take=1") + streamed(run, *arguments) == [9, 0, 1]


@pytest.mark.parametrize("command", ["parse", "iterate"])
def test_error_names_the_records_number_in_the_input(run, workdir, command):
    (workdir / "odd").write_bytes(framed(example({"id": strings(b"x"), "label": ints(1)})))
    result = run(command, "in@3", "odd", "--where=label==1", "--schema=id:int64", code=1)
    assert "record 30" in result.err


@pytest.mark.parametrize("command", ["inspect", "parse", "iterate"])
def test_misspelled_name_is_refused_and_no_match_is_said(run, command):
    assert "Did you mean 'label'" in run(command, "in@3", "--where=lable==1", code=2).err
    assert run(command, "in@3", "--where=label==7").err.count("no record was selected") == 1


def test_inspect_reports_on_the_chosen_records(run):
    arguments = ["inspect", "in@3", "--range=5:", "--where=label==1", "--limit=4"]
    report = run(*arguments, "--json").json
    assert (report["records"], report["complete"], report["head_numbers"]) == (4, False, [7, 10])
    assert [each["records"] for each in report["files"]] == [1, 3]
    text = run(*arguments).out
    assert "the first 4 chosen Examples" in text
    assert "record 7\n" in text


@pytest.mark.parametrize("command", ["inspect", "slice"])
def test_count_prints_only_the_number(run, command):
    result = run(command, "-", "--range=5:", "--where=label==1", "--count", stdin=framed(*RECORDS))
    assert (result.out, result.err) == ("8\n", "")


@pytest.mark.parametrize(
    "arguments",
    ["slice --count -o out", "inspect --code=tfrtool --range=:5", "iterate --lines --range=:5"],
)
def test_flags_that_would_be_ignored_are_refused(run, arguments):
    run(*arguments.split(), "in@3", code=2)


class Pickling(Executor):
    def submit(self, function, /, *arguments):
        function, arguments = pickle.loads(pickle.dumps((function, arguments)))
        future = Future()
        future.set_result(function(*arguments))
        return future


def test_selection_travels_to_an_executor():
    settings = {"range": "5:", "where": "label == 1", "executor": Pickling()}
    assert tfrtool.summarize("in@3", **settings).records == 8
    assert tfrtool.count_records("in@3", **settings) == 8


@pytest.mark.parametrize(
    ("settings", "numbers", "dropped"),
    [
        ({"where": "label == 1", "range": "::2", "limit": 2}, [4, 10], (5, 4, 0)),
        ({"where": "label == 1", "limit": 99}, range(1, 30, 3), (0, 20, 0)),
        ({"range": "::-1", "limit": 2}, [29, 28], (0, 0, 0)),
        ({"sample": 30, "limit": 2}, [0, 1], (0, 0, 0)),
    ],
)
def test_slice_limit_counts_what_is_chosen(settings, numbers, dropped):
    result = tfrtool.slice_records("in@3", "out", **settings)
    assert list(tfrtool.read_records("out")) == [RECORDS[n] for n in numbers]
    assert tuple(result.dropped.values()) == dropped


def test_limit_does_not_reach_later_damage(workdir):
    (workdir / "bad").write_bytes(flipped(framed(*RECORDS), -1))
    assert tfrtool.slice_records("bad", where="label == 1", limit=10, count=True).records == 10


@pytest.mark.parametrize("command", ["slice", "parse", "inspect"])
def test_limit_ends_on_a_pipe_that_stays_open(executable, command):
    arguments = [executable, command, "-", "--where=label==1", "--limit=10"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(framed(*RECORDS))
        process.stdin.flush()
        assert process.wait(timeout=120) == 0


def test_second_where_is_not_taken_in_silence(run):
    done = run("slice", "in@3", "--where=id<5", "--where=label==1", "--count")
    assert done.out == "10\n"
    assert "only the last --where counts" in done.err


def test_iterate_says_what_it_has_in_place_of_limit(run):
    assert "--take N" in run("iterate", "in@3", "--limit=3", code=2).err
