import numpy as np

from tests.support import example, framed, ints

RECORDS = [example({"n": ints(n), "a": ints(1), "b": ints(2)}) for n in range(6)]


def test_negative_range_works_from_pipe_to_pipe(run):
    result = run("slice", "-", "--range", "-2:", "-o", "-", stdin=framed(*RECORDS))
    assert result.data == framed(*RECORDS[-2:])


def test_without_an_output_it_prints_as_parse_does(run):
    flags = ["--where", "n > 4", "--drop", "a", "--drop", "b"]
    assert run("slice", "-", *flags, stdin=framed(*RECORDS)).out == '{"n":[5]}\n'


def test_summary_says_what_was_left_out(run):
    result = run("slice", "-", "--where", "n < 2", "-o", "o", stdin=framed(*RECORDS))
    assert result.err == "Wrote 2 records to o (108 B). Left out 4 failing --where.\n"


def test_json_report(run):
    result = run("slice", "-", "--sample", 2, "-o", "o", "--json", stdin=framed(*RECORDS))
    assert result.json == {
        "records": 2,
        "edited": 0,
        "dropped": {"range": 0, "where": 0, "sample": 4},
        "files": [{"path": "o", "records": 2, "bytes": len(framed(*RECORDS[:2]))}],
    }


def test_arrays_print_their_elements(run):
    np.savez("a.npz", a=[0.1, 1 / 3], b=[[1, 2], [3, 4]])
    assert run("slice", "a.npz").json_lines == [{"a": 0.1, "b": [1, 2]}, {"a": 1 / 3, "b": [3, 4]}]
