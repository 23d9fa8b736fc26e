import io

import pyarrow.parquet as pq

from tests.support import example, framed, ints, strings

RECORDS = [example({"n": ints(n), "s": strings(b"\x1b[2Jcat")}) for n in range(25)]


def test_records_before_damage_come_out_even_while_inferring(run):
    result = run("parse", "-", "--schema", "auto", stdin=framed(*RECORDS[:3])[:-5], code=1)
    assert [line["n"] for line in result.json_lines] == [0, 1]
    assert "record 2" in result.err


def test_records_before_a_misfit_come_out(run):
    result = run("parse", "-", stdin=framed(RECORDS[0], b"plain text"), code=1)
    assert result.json_lines == [{"n": [0], "s": ["\x1b[2Jcat"]}]
    assert "record 1" in result.err


def test_parquet_goes_from_pipe_to_pipe(run):
    result = run("parse", "-", "--format", "parquet", stdin=framed(*RECORDS))
    assert pq.read_table(io.BytesIO(result.data))["n"].to_pylist() == list(range(25))


def test_json_reports_on_the_file(run):
    result = run("parse", "-", "-o", "a.CSV", "--limit", 2, "--json", stdin=framed(*RECORDS))
    assert result.json == {"output": "a.CSV", "format": "csv", "records": 2, "pictures": 0}


def test_terminal_gets_a_screenful_as_a_table_and_never_binary(run_in_terminal, workdir):
    (workdir / "a").write_bytes(framed(*RECORDS))
    lines = run_in_terminal("parse", "a", env={"NO_COLOR": "1"}).splitlines()
    assert lines[:2] == ["record   n  s", r"     0   0  \x1b[2Jcat"]
    assert "first 20 records" in lines[21]
    assert "binary" in run_in_terminal("parse", "a", "--format", "npz", code=2)


def test_narrow_terminal_gets_a_line_a_feature(run_in_terminal, workdir):
    (workdir / "a").write_bytes(framed(RECORDS[7]))
    shown = run_in_terminal("parse", "a", columns=20, env={"NO_COLOR": "1"})
    assert shown.splitlines() == ["record 0", "  n  7", r"  s  \x1b[2Jcat"]


def test_picture_names_that_the_locale_cannot_spell(run, workdir):
    record = example({"img_raw": strings(bytes(192)), "filename": strings("a猫.jpg".encode())})
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    run("parse", "-", "--images", "d", stdin=framed(record), env=ascii_only)
    assert len(list(workdir.glob("d/*_a*.png"))) == 1


def test_csv_has_plain_cells_where_a_value_is_only_sometimes_unset(run):
    records = [example({"a": ints(1), "b": ints(2)}), example({"a": b"", "b": ints()})]
    lines = run("parse", "-", "--format", "csv", stdin=framed(*records)).out.splitlines()
    assert lines == ["a,b", "1,[2]", ",[]"]
