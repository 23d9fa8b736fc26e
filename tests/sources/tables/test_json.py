import gzip
import json
import math

import pytest

from tests.support import example, floats, ints, sequence_example, strings
from tfrtool.errors import DataError
from tfrtool.sources.tables import table
from tfrtool.textio import json_scanner

ROWS = [{"n": 1, "s": "a"}, {"n": 2, "s": "b"}]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
RECORDS = [example({"n": ints(1), "s": strings(b"a")}), example({"n": ints(2), "s": strings(b"b")})]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.jsonl", LINES),
        ("t.json", LINES),
        ("t", LINES),
        ("t.ndjson.gz", gzip.compress(LINES.encode())),
        ("-", gzip.compress(LINES.encode())),
        ("-", LINES.replace("\n", "\r\n\r\n").encode("utf-16")),
        ("-", "\n".join(json.dumps(row, indent=2) for row in ROWS)),
        ("-", LINES.replace("\n", "")),
        ("t.json", json.dumps(ROWS, indent=1)),
        ("t.json", json.dumps({"version": 2, "data": ROWS})),
        ("t.json", '{"n": [1, 2], "s": ["a", "b"]}'),
        ("t.json", '{"n": {"0": 1, "1": 2}, "s": {"0": "a", "1": "b"}}'),
        ("t.json", json.dumps(dict(enumerate(ROWS)))),
        ("t.json", '{"columns": ["n", "s"], "index": [0, 1], "data": [[1, "a"], [2, "b"]]}'),
    ],
)
def test_every_layout_gives_the_same_records(read, name, content):
    assert read(name, content).payloads == RECORDS


@pytest.mark.parametrize(
    "text",
    [
        '[1.5e+3, "é\\u00e9", {"a": [true, null]},\n -12]',
        '{"a": 1}\n\n{"a":\n "x y"}\n{"a": 2}\n{"a": 3} {"a": 4}',
    ],
)
def test_values_do_not_depend_on_where_the_text_is_cut(text):
    whole = list(json_scanner.JsonScanner("t", [text]).items())
    cut = json_scanner.JsonScanner("t", text).items()
    assert len(whole) in (4, 5)
    assert [item[:2] for item in cut] == [item[:2] for item in whole]


def test_tags_base64_and_null_say_what_json_cannot(read):
    line = (
        '{"a": {"bytes": []}, "b": [{"base64": "/wA="}, "x"], "c": null, '
        '"d": {"float": [1.5, "-Infinity"]}, "e": ["NaN"], "f": true}'
    )
    expected = {"a": strings(), "b": strings(b"\xff\0", b"x"), "c": b""}
    expected |= {"d": floats(1.5, -math.inf), "e": strings(b"NaN"), "f": ints(1)}
    assert read("-", line).payloads == [example(expected)]


def test_a_tag_keeps_its_kind_whatever_the_column_has(read):
    result = read("-", '{"x": [0.5]}\n{"x": {"int64": [1]}}\n{"x": []}\n{}')
    assert result.payloads == [
        *(example({"x": feature}) for feature in (floats(0.5), ints(1), floats())),
        example({}),
    ]


def test_a_late_float_widens_the_column_of_a_file_and_stops_a_stream(read, monkeypatch):
    monkeypatch.setattr(table, "STREAM_SAMPLE_SIZE", 100)
    text = '{"x": 1}\n' * 3000 + '{"x": 2.5, "late": "a"}\n'
    assert read("t.jsonl", text).payloads[0] == example({"x": floats(1)})
    with pytest.raises(DataError, match=r"standard input: line 3001.*2\.5 is a float.*'x:float'"):
        read("-", text)
    assert read("-", text, schema="x:float").rows[-1] == {"x": [2.5], "late": [b"a"]}


@pytest.mark.parametrize("name", ["t.jsonl", "-"])
@pytest.mark.parametrize("order", [1, -1])
def test_lists_as_parse_prints_them_keep_their_kinds_with_a_warning(read, monkeypatch, name, order):
    monkeypatch.setattr(table, "STREAM_SAMPLE_SIZE", 100)
    (usual, first), (late, last) = [("[1]", ints(1)), ("[0.5]", floats(0.5))][::order]
    text = f'{{"x": {usual}}}\n' * 1500 + f'{{"x": {late}}}\n'
    result = read(name, text)
    assert result.payloads == [example({"x": first})] * 1500 + [example({"x": last})]
    assert result.said("jq turned 1.0 into 1")
    pinned = read(name, text, schema="x:float[]")
    assert set(pinned.payloads) == {example({"x": floats(1)}), example({"x": floats(0.5)})}
    assert pinned.notices == []


@pytest.mark.parametrize("other", ['"id": 7', '"box": [1, 2.5]', '"m": [[1], [2]]'])
def test_lists_that_parse_did_not_print_are_widened(read, other):
    result = read("-", f'{{"x": [1]}}\n{{"x": [0.5], {other}}}')
    assert result.payloads[0] == example({"x": floats(1)})
    assert result.said("all are stored as floats")


def test_csv_in_a_pipe_is_told_to_be_a_file(read):
    with pytest.raises(DataError, match=r"not JSON Lines: it starts with 'a,b'.*\.csv"):
        read("-", "a,b\n1,2\n")


def test_nested_objects_become_paths(read):
    row = {"meta": {"id": 7}, "boxes": [{"x": 1, "tag": "a"}, {"x": 2, "tag": "b"}]}
    result = read("-", json.dumps({**row, "m": [[1, 2], [3, 4]]}))
    assert result.rows == [
        {"meta/id": [7], "boxes/x": [1, 2], "boxes/tag": [b"a", b"b"], "m": [1, 2, 3, 4]}
    ]
    assert result.said("'meta', 'boxes'")
    assert result.said("'m' are stored flat")


def test_a_schema_settles_what_would_stop(read):
    row = {"big": 2**70, "gaps": [1, None], "uneven": [[1], [2, 3]], "n": "12", "px": [[1], [2]]}
    schema = "big:bytes,gaps:float[],uneven:bytes,n:int64,px:raw-uint16[2,1]"
    assert read("-", json.dumps(row), schema=schema).payloads == [
        example(
            {
                "big": strings(str(2**70).encode()),
                "gaps": floats(1, math.nan),
                "n": ints(12),
                "px": strings(b"\1\0\2\0"),
                "uneven": strings(b"[[1],[2,3]]"),
            }
        )
    ]


def test_a_long_integer_stays_exact_beside_a_whole_float(read):
    result = read("-", f'{{"n": [{2**62 + 1}, 2.0]}}', schema="n:int64[2]")
    assert result.column("n") == [[2**62 + 1, 2]]


def test_sequence_examples_in_both_spellings(read):
    expected = sequence_example({"id": ints(7)}, {"none": [], "x": [floats(1, 2.5), b"", floats()]})
    ours = {"context": {"id": 7}, "feature_lists": {"x": [[1, 2.5], None, []], "none": []}}
    steps = [{"floatList": {"value": [1, 2.5]}}, {}, {"float_list": {}}]
    theirs = {
        "context": {"feature": {"id": {"int64List": {"value": ["7"]}}}},
        "featureLists": {"featureList": {"x": {"feature": steps}, "none": {}}},
    }
    for row in (ours, theirs):
        assert read("-", json.dumps(row)).payloads == [expected]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"x": "a"}', "line 1.*1 is a number, but line 2 has 'a'.*'x:bytes'"),
        (f'{{"x": {2**63}}}', f"line 2.*{2**63} does not fit int64"),
        (f'{{"x": {2**64 + 1}}}', f"line 2.*{2**64 + 1} does not fit int64"),
        ('{"y": [0.5, 16777217]}', "line 2.*16777217 would become 16777216"),
        ('{"y": 1e999}', "line 2.*too large"),
        ('{"y": 1e39}', "line 2.*too large for float32"),
        ('{"y": [1, null]}', r"line 2.*null.*'y:float\[\]'"),
        ('{"y": [1, "a"]}', "line 2.*1 is a number"),
        ('{"y": [[1], [2, 3]]}', "line 2.*differ in length"),
        ('{"y": [{"a": 1}, {"b": 2}]}', "line 2.*same keys"),
        ('{"y": {"base64": "!"}}', "line 2.*not base64"),
        ('{"y": "\\ud800"}', "line 2.*surrogate"),
        ('{"y": 1, "y": 2}', "line 2.*'y' appears twice"),
        ('{"y" : 1, "y": 2}', "line 2.*'y' appears twice"),
        ('{"a/b": 1, "a": {"b": 2}}', "line 2.*both a key and"),
        ('{"y": 1', "line 2.*ends in the middle"),
        ("{'y': 1}", "line 2: not valid JSON"),
        ("[1]", "line 2.*not a JSON object"),
        ('{"features": {"feature": {"y": {"intList": {}}}}}', "line 2.*proto-json"),
        pytest.param('{"y":' * 40 + "1" + "}" * 40, "line 2.*nested too deeply", id="deep"),
        pytest.param('{"y":' + "[" * 100_000, "line 2.*nested too deeply", id="deeper"),
    ],
)
def test_bad_lines_stop_with_their_number(read, line, message):
    with pytest.raises(DataError, match=message):
        read("t.jsonl", f'{{"x": 1}}\n{line}\n')


def test_a_length_that_the_schema_forbids_stops(read):
    with pytest.raises(DataError, match=r"line 2.*3 values, but the schema says \[2\]"):
        read("-", '{"x": [1, 2]}\n{"x": [1, 2, 3]}', schema="x:int64[2]")


def test_an_endless_line_is_refused(read, monkeypatch):
    monkeypatch.setattr(json_scanner, "MAX_LINE_LENGTH", 1000)
    with pytest.raises(DataError, match=r"line 2.*longer than"):
        read("-", '{}\n{"x": "' + "a" * 1_000_000)


def test_no_input_is_no_records(read):
    assert read("-", "").payloads == read("t.json", "[]").payloads == []
    with pytest.raises(DataError, match="it is empty"):
        read("t.json", "")
