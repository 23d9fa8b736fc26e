import re

import pytest

from tests.prepared import group, prepare, tensor
from tests.support import example, floats, framed, ints, strings
from tfrtool.textio.widths import width_of

RECORDS = framed(
    *(example({"label": ints(n % 2), "x": floats(n, 0.5), "s": strings(b"a")}) for n in range(4))
)


@pytest.fixture(autouse=True)
def _records(workdir):
    (workdir / "a.tfrecord").write_bytes(RECORDS)


def test_a_pipe_gets_plain_lines(run):
    result = run("inspect", "a.tfrecord", "-n", "1")
    lines = [" ".join(line.split()) for line in result.out.splitlines()]
    assert lines[1].startswith(f"4 Examples, {len(RECORDS)} B")
    assert "x float[2] 0 to 3, mean 1, std 0.935" in lines
    assert lines[-2:] == ["record 0", 'label: 0 s: "a" x: [0.0, 0.5]']
    assert re.fullmatch(r"[ -~\n]*", result.out)


def test_standard_input_gives_the_same_features_as_a_file(run):
    piped = run("inspect", "-", "--json", stdin=RECORDS).json
    assert piped["features"] == run("inspect", "a.tfrecord", "--json").json["features"]
    assert piped["files"][0]["bytes"] == len(RECORDS)


def test_count_prints_just_the_number_and_takes_no_other_work(run):
    assert run("inspect", "a.tfrecord", "--count").out == "4\n"
    assert "--pixels" in run("inspect", "a.tfrecord", "--count", "--pixels", code=2).err


def test_a_schema_on_standard_output_comes_alone(run):
    schema = run("inspect", "a.tfrecord", "--write-schema", "-").json
    assert schema["features"]["x"] == {"type": "float", "shape": [2]}


def test_many_shards_and_classes_take_few_lines_unless_all_are_asked_for(run, workdir):
    for n in range(100):
        (workdir / f"s-{n:05}-of-00100").write_bytes(framed(example({"label": ints(n)})))
    assert len(run("inspect", "s@100").out.splitlines()) < 35
    assert "s-00099-of-00100" in run("inspect", "s@100", "--all").out


def test_a_terminal_gets_lines_that_fit_and_no_escapes_from_the_file(run_in_terminal, workdir):
    features = {"\x1b]0;x\x07": strings(b"\x1b[2J"), "名前": strings("猫".encode() * 80)}
    (workdir / "b.tfrecord").write_bytes(framed(example({**features, "x": floats(1, 2, 4)})))
    shown = re.sub(r"\x1b\[\d*m", "", run_in_terminal("inspect", "b.tfrecord", "-q", columns=80))
    assert "\x1b" not in shown
    assert r"\x1b]0;x\x07" in shown
    assert max(map(width_of, shown.splitlines())) <= 80


def test_uint64_of_a_tfds_folder_is_shown_unsigned_and_its_schema_still_fits(run):
    records = [example({"hash": ints(n), "plain": ints(n), "small": ints(7)}) for n in (-1, 5)]
    features = group(hash=tensor("uint64"), plain=tensor("int64"), small=tensor("uint64"))
    prepare("data", features, {"train": [records[:1], records[1:]]})
    report = run("inspect", "data", "--json", "--write-schema=s.json", "--ranges").json
    values = {name: each["values"] for name, each in report["features"].items()}
    assert (values["hash"]["min"], values["hash"]["max"]) == (5, 2**64 - 1)
    assert (values["plain"]["min"], values["plain"]["max"]) == (-1, 5)
    assert (report["features"]["hash"]["kind"], report["features"]["hash"]["type"]) == (
        "int64",
        "uint64",
    )
    assert report["head"][0] == {"hash": str(2**64 - 1), "plain": "-1", "small": "7"}
    assert [each["code"] for each in report["remarks"]] == ["unsigned"]
    assert "up in hash. " in run("inspect", "data").out
    run("validate", "data", "--schema=s.json", "--strict")
