import gzip
import pickle
from pathlib import Path

import pytest

import tfrtool
from tests.selection.test_where import RECORDS, rows
from tests.support import framed
from tfrtool.errors import DataError, TfrtoolWarning, UsageError
from tfrtool.example.columns import parse_columns
from tfrtool.selection.where import Condition

pytestmark = pytest.mark.usefixtures("workdir")


@pytest.mark.parametrize(
    "data",
    [
        "cat\né".encode(),
        "cat \r\n\r\n\té\r\n".encode("utf-8-sig"),
        "cat\r\né\r\n".encode("utf-16"),
        '"cat"\r"é"\r'.encode(),
        gzip.compress("cat\né\n".encode()),
    ],
)
def test_text_as_people_save_it(data):
    Path("my ids").write_bytes(data)
    assert rows('s in @"my ids"') == [0, 2]
    assert rows("(s not in @'my ids')") == [1, 3]


@pytest.mark.parametrize(
    ("text", "lines", "expected"),
    [
        ("n in @ids", f"n\n-1\n2.0\n{2**62}", [2]),
        ("(n in @ids)", f'"01"\n{2**62 + 1}', [1, 3]),
        ("n in @ids", "1.000000000000000000e+00", [1]),  # as np.savetxt writes it
        ("n in @ids", "N\n1", [1]),
        ("x in @ids", "0.1\n1e99", [0]),
        ("n / 2 in @ids", "0.5\n1", [1, 2]),
    ],
)
def test_lines_are_numbers_beside_numbers(text, lines, expected):
    Path("ids").write_text(lines)
    assert rows(text) == expected


@pytest.mark.parametrize("line", ["cat", "1.5", "1.23457E+15", "1.000", "1,000", "9" * 5000])
def test_line_that_is_no_whole_number_is_named(line):
    Path("ids").write_text(f"1\n\n{line}\n")
    with pytest.raises(DataError, match=r"ids.* line 3"):
        rows("n in @ids")


def test_other_encoding_is_refused():
    Path("ids").write_bytes("é\n".encode("latin-1"))
    with pytest.raises(DataError, match="Save it as UTF-8"):
        rows("s in @ids")


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("\n", "no values"),
        ("a,1\nb,2", "like a table"),
        ('["cat"]', "JSON"),
        ('[\n"cat",\n"a"\n]', "JSON"),
    ],
)
def test_file_that_can_hardly_match_gives_a_warning(lines, words):
    Path("ids").write_text(lines)
    with pytest.warns(TfrtoolWarning, match=words):
        assert rows("s in @ids") == []


def test_values_travel_without_their_file():
    Path("ids").write_text("cat")
    packed = pickle.dumps(Condition("s in @ids"))
    Path("ids").unlink()
    assert pickle.loads(packed).matches(parse_columns(RECORDS)).tolist() == [1, 0, 0, 0]


def test_output_never_replaces_the_values():
    Path("in").write_bytes(framed(*RECORDS))
    Path("ids.csv").write_text("1")
    for task in (tfrtool.export, tfrtool.slice_records):
        with pytest.raises(UsageError, match="both an input and the output"):
            task("in", "ids.csv", where="n in @ids.csv", force=True)


def test_standard_input_holds_the_values_or_the_records(run):
    Path("in").write_bytes(framed(*RECORDS))
    assert run("slice", "in", "--where=n in @-", "--count", stdin=b"1\n2\n").out == "2\n"
    assert "cannot both" in run("slice", "-", "--where=n in @-", stdin=b"1\n", code=2).err


def test_saved_state_is_refused_once_the_values_change(run):
    Path("in").write_bytes(framed(*RECORDS[:3]))
    for lines, code in (("0\n1", 0), ("0\n2", 1)):
        Path("ids").write_text(lines)
        run("iterate", "in", "--where=n in @ids", "--take=1", "--state=state", code=code)


def test_records_piped_in_place_of_the_values_get_a_hint(run):
    piped = run("slice", "-", "--where=n in @-", stdin=framed(*RECORDS), code=1)
    assert "give the records as files" in piped.err


def test_written_schema_never_replaces_the_values():
    Path("in").write_bytes(framed(*RECORDS))
    Path("ids").write_text("cat")
    with pytest.raises(UsageError, match="input"):
        tfrtool.summarize("in", where="s in @ids", write_schema="ids", force=True)
    assert Path("ids").read_text() == "cat"
