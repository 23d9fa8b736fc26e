"""What `parse` writes reads back."""

import json
import math
import shutil
import subprocess
from itertools import islice

import pytest

from tests.support import example, floats, framed, ints, sequence_example, strings
from tfrtool import kernel
from tfrtool.kernel.types import Verdict
from tfrtool.records.reader import read_records
from tfrtool.tasks.export import export

AWKWARD = [
    example({"b": strings(b"\xff", b"", "\u2028".encode()), "f": floats(1, 1e30), "n": ints(-1)}),
    example({"b": strings(), "f": floats(math.inf, -0.0, 1e-45, 2**40), "n": ints(2**63 - 1)}),
    example({"b": b"", "context": strings(b"NaN"), "f": floats(3.4028234e38, 123456792)}),
    example({"n": strings(b"another kind")}),
    example({}),
    sequence_example({"n": ints()}, {"empty": [], "x": [floats(math.nan), b"", floats(2)]}),
]
REGULAR = [
    example({"blob": strings(b"\xff\0"), "ids": ints(1, 2), "s": strings(b"a,b"), "x": floats(1)}),
    example({"blob": strings(b"ok"), "ids": ints(), "s": strings(b"c\nd"), "x": floats(0.1)}),
]


@pytest.mark.parametrize("format", ["jsonl", "proto-json"])
def test_awkward_records_come_back_equal(run, read, workdir, format):
    (workdir / "in.tfrecord").write_bytes(framed(*AWKWARD))
    assert read("-", run("parse", "in.tfrecord", "--format", format).data).payloads == AWKWARD


@pytest.mark.skipif(not shutil.which("jq"), reason="jq is not installed")
@pytest.mark.parametrize(("format", "schema"), [("jsonl", "x:float"), ("proto-json", None)])
def test_records_survive_jq(run, read, workdir, format, schema):
    (workdir / "in.tfrecord").write_bytes(framed(REGULAR[0]))
    text = run("parse", "in.tfrecord", "--format", format).data
    edited = subprocess.run(["jq", "."], input=text, capture_output=True, check=True).stdout
    assert read("-", edited, schema=schema).payloads == REGULAR[:1]


@pytest.mark.parametrize("format", ["csv", "npz", "parquet"])
def test_tables_come_back_equal(read, workdir, format):
    (workdir / "in.tfrecord").write_bytes(framed(*REGULAR))
    export("in.tfrecord", f"t.{format}")
    assert read(f"t.{format}").payloads == REGULAR


@pytest.mark.parametrize("format", ["csv", "npz", "parquet", "jsonl"])
def test_a_schema_brings_feature_lists_back(read, workdir, format):
    records = [sequence_example({"n": ints(n)}, {"x": [ints(1), ints(2, n)]}) for n in (3, 4)]
    schema = {"features": {"n": "int64"}, "feature_lists": {"x": "int64[]"}}
    (workdir / "in.tfrecord").write_bytes(framed(*records))
    export("in.tfrecord", f"t.{format}", schema=schema)
    assert read(f"t.{format}", schema=schema).payloads == records


@pytest.mark.parametrize("format", ["jsonl", "proto-json"])
def test_the_start_of_each_corpus_file_comes_back_equal(read, corpus, format):
    checked = 0
    for name in json.loads((corpus / "records/expected.json").read_text()):
        path = str(corpus / "records" / name)
        records = list(map(kernel.decode, islice(read_records(path), 100)))
        if all(verdict in (Verdict.EXAMPLE, Verdict.SEQUENCE) for verdict, _, _ in records):
            export(path, "t.jsonl", format=format, limit=100, force=True)
            result = read("t.jsonl")
            assert list(map(kernel.decode, result.payloads)) == records, name
            assert result.notices == [], name
            checked += 1
    assert checked >= 20
