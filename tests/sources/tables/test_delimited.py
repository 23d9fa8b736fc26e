import gzip
import math
import struct

import pytest

from tests.support import example, floats, ints, strings
from tfrtool.errors import DataError, SchemaError

CLEAN = "id,name,score\n1,Zoë,0.5\n2,Bob,1.25\n3,Cy,2\n"
RECORDS = [
    example({"id": ints(number), "name": strings(name.encode()), "score": floats(score)})
    for number, name, score in [(1, "Zoë", 0.5), (2, "Bob", 1.25), (3, "Cy", 2)]
]


def test_a_clean_file_is_read_without_a_word(read):
    result = read("t.csv", CLEAN)
    assert result.payloads == RECORDS
    assert result.kinds == {"id": "int64", "name": "bytes", "score": "float"}
    assert (result.table.row_count, result.notices) == (3, [])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.tsv", CLEAN.replace(",", "\t")),
        ("t.csv", CLEAN.replace(",", "\t").encode("utf-16")),
        ("t.csv", CLEAN.encode("cp1252")),
        ("t.csv", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("t.csv", CLEAN.replace(",", ";").replace(".", ",")),
        ("t.csv", "sep=;\n" + CLEAN.replace(",", ";")),
        ("t.csv", CLEAN.replace(",", ", ")),
        ("t.csv", CLEAN.replace("\n", ",,\n") + ",,,,\n\n"),
        ("t.csv", "Scores\nExported by Al, today\n\n" + CLEAN),
        ("t.csv", "Scores,,\n,,\n" + CLEAN),
        ("t.csv", "# " + CLEAN + "# the end\n"),
        ("t.csv", CLEAN.replace("2,Bob", "id,name,score\n2,Bob")),
        ("t.CSV.gz", gzip.compress(CLEAN.encode())),
        ("t.txt", CLEAN.replace(",", "|")),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_records(read, name, content):
    assert read(name, content).payloads == RECORDS


def test_a_change_of_type_in_the_last_row_decides_the_whole_column(read):
    result = read("t.csv", "a,b\n" + "1,2\n" * 100_000 + "1.5,x\n")
    assert result.payloads[0] == example({"a": floats(1), "b": strings(b"2")})
    assert result.said("'b' (line 100002 has 'x') are stored as text")


@pytest.mark.parametrize(
    ("value", "words"),
    [("007", "leading 0"), ("+4915112345", "leading 0"), (str(2**63), "does not fit int64")],
)
def test_digits_that_a_number_would_change_stay_text(read, value, words):
    result = read("t.csv", f"id,n\n12,1\n{value},2\n")
    assert result.column("id") == [[b"12"], [value.encode()]]
    assert result.said(words)


def test_amounts_stay_text_with_a_warning_and_names_without(read):
    result = read("t.csv", "price,mass,code\n$12.50,3 kg,3D\n$8,1.5 kg,12ab\n")
    assert result.column("mass") == [[b"3 kg"], [b"1.5 kg"]]
    assert result.said("'price' (line 2 has '$12.50'), 'mass' (line 2 has '3 kg') are stored as")
    assert not result.said("'code'")


def test_the_ends_of_int64_are_exact(read):
    assert read("t.csv", f"n\n{2**63 - 1}\n{-(2**63)}\n").column("n") == [[2**63 - 1], [-(2**63)]]


def test_empty_cells_and_na_words_leave_the_feature_out_but_namibia_stays(read):
    result = read("t.csv", "n,country\n1,NA\n,FR\nN/A,\n4,DE\n")
    assert result.column("n") == [[1], None, None, [4]]
    assert result.column("country") == [[b"NA"], [b"FR"], None, [b"DE"]]
    assert result.said("'n' (first at line 3), 'country' (first at line 4)")
    assert result.said("'N/A'")


def test_a_spreadsheet_error_is_no_value_and_a_total_is_pointed_out(read):
    result = read("t.csv", "land,n\nFR,#DIV/0!\nDE,2\nTotal,2\n")
    assert result.column("n") == [None, [2], [2]]
    assert result.said("(line 4) starts with 'Total'")


def test_a_default_fills_empty_cells(read):
    result = read("t.csv", "n,s\n1,\n,b\n", schema="n:int64=-1,s:bytes=x,w:float=2")
    assert result.rows == [
        {"n": [1], "s": [b"x"], "w": [2.0]},
        {"n": [-1], "s": [b"b"], "w": [2.0]},
    ]


def test_nan_infinity_and_booleans(read):
    result = read("t.csv", "x,ok\nNaN,TRUE\n-inf,false\n1,True\n")
    assert math.isnan(result.column("x")[0][0])
    assert result.column("x")[1:] == [[-math.inf], [1.0]]
    assert result.column("ok") == [[1], [0], [1]]


@pytest.mark.parametrize(
    ("cells", "values"),
    [(["1.234,5", "2"], [1234.5, 2]), (["1,234.5", "2"], [1234.5, 2]), (["1,234,567"], [1234567])],
)
def test_separators_are_read_when_they_can_mean_one_thing(read, cells, values):
    result = read("t.tsv", "k\tx\n" + "".join(f"a\t{cell}\n" for cell in cells))
    assert result.column("x") == [[value] for value in values]
    assert result.said("are read as numbers with")


def test_an_ambiguous_comma_stops_and_the_schema_settles_it(read):
    with pytest.raises(DataError, match=r"line 3.*'1,250' could be 1250 or 1\.250.*'x:int64'"):
        read("t.csv", "k;x\na;7\nb;1,250\n")
    assert read("t.csv", schema="x:int64").column("x") == [[7], [1250]]
    assert read("t.csv", schema="x:float").column("x") == [[7], [1.25]]


@pytest.mark.parametrize("title", ["", "Results\n"])
def test_decimal_commas_between_text_do_not_make_the_header_a_title(read, title):
    found = read("t.csv", f"{title}n;x;y;w\n" + "8;1,5;-2,5;a\n9;0,5;3,25;b\n" * 50)
    assert found.kinds == {"n": "int64", "x": "float", "y": "float", "w": "bytes"}
    assert found.column("y") == [[-2.5], [3.25]] * 50


def test_a_point_is_ambiguous_beside_decimal_commas(read):
    with pytest.raises(DataError, match=r"'1\.250' could be 1250"):
        read("t.csv", "x;y\n1.250;0,5\n")


def test_a_long_integer_among_floats_stops_and_the_schema_settles_it(read):
    with pytest.raises(DataError, match=r"line 3.*16777217 would become 16777216.*'x:float'"):
        read("t.csv", "x\n0.5\n16777217\n")
    assert read("t.csv", schema="x:float").column("x") == [[0.5], [2**24]]
    assert read("t.csv", schema="x:raw-float64").column("x")[1] == [struct.pack("<d", 2**24 + 1)]


def test_rounding_is_mentioned_only_where_digits_are_lost(read):
    result = read("t.csv", "a,b,c\n0.1,0.123456789012,1e-60\n")
    assert result.said("in 'b' are rounded to float32")
    assert result.said("a value in 'c' (line 2: 1e-60 is now 0)")


def test_blank_and_repeated_headers_get_names(read):
    result = read("t.csv", ",a,a,a_2,\n0,1,2,3,4\n")
    assert result.rows == [{"index": [0], "a": [1], "a_3": [2], "a_2": [3], "column_5": [4]}]
    assert result.said("column 1 is 'index'")


@pytest.mark.parametrize(
    ("content", "names", "count"),
    [
        ("5.1,setosa\n4.9,setosa\n", ["column_1", "column_2"], 2),
        ("0,1,2\n7,8,9\n", ["0", "1", "2"], 1),
        ("land,2020,2021\nFR,1,2\n", ["land", "2020", "2021"], 1),
        ('"a","b"\n"1",5,6\n"2",7,8\n', ["index", "a", "b"], 2),
        ("text\nyes; no\nso; so\n", ["text"], 2),
        ("a,b\n", ["a", "b"], 0),
    ],
)
def test_the_header_is_told_from_data(read, content, names, count):
    result = read("t.csv", content)
    assert (list(result.kinds), len(result.payloads)) == (names, count)


def test_cells_keep_quotes_breaks_and_padding(read):
    result = read("t.csv", 'a,b\n"x,""y""\nz", w \n' + "k" * 200_000 + ",v\n")
    assert result.rows[0] == {"a": [b'x,"y"\nz'], "b": [b" w "]}
    assert result.rows[1]["a"] == [b"k" * 200_000]


def test_tsv_without_quoting_keeps_its_quotes(read):
    result = read("t.tsv", 'text\tn\n"Hi" she said\t1\n"open\t2\n')
    assert result.column("text") == [[b'"Hi" she said'], [b'"open']]


def test_json_lists_in_cells_are_lists_and_other_brackets_are_text(read):
    result = read("t.csv", 'v,t\n"[1,2]",[deleted]\n[0.5],[x]\n[],[y]\n')
    assert result.column("v") == [[1, 2], [0.5], []]
    assert result.column("t")[0] == [b"[deleted]"]


@pytest.mark.parametrize(
    ("content", "schema", "message"),
    [
        ("a,b\n1,2\n3,4\n5,6,7\n", None, "line 4: '5,6,7' has 3 cells"),
        ('a,b\n"x\ny",2\n3,4\n5\n', None, "line 5: '5' has 1 cell,"),
        ('a,b\n1,2\n"3,4\n5,6\n', None, "line 3: a quote is never closed"),
        ("a\n1.5\n1e39\n", None, "line 3.*too large for float32"),
        ("a\n1.5\n1e999\n", None, "line 3.*too large"),
        ("a\n1\nx\n", "a:int64", "line 3.*'x' is not a number"),
        ("a\n1\n2.5\n", "a:int64", "line 3.*2.5 is not a whole number"),
        (f"a\n1\n{2**63}\n", "a:int64", "line 3.*does not fit int64"),
        ("a\n256\n", "a:raw-uint8", "line 2.*256 does not fit uint8"),
        ("\n", None, "no rows"),
    ],
)
def test_bad_rows_stop_with_their_line(read, content, schema, message):
    with pytest.raises(DataError, match=message):
        read("t.csv", content, schema=schema)


def test_a_schema_pins_only_what_it_names(read):
    result = read("t.csv", "a,b,c\n007,1,2\n3.0,2,3\n", schema="a:int64,b:bytes")
    assert result.rows[0] == {"a": [7], "b": [b"1"], "c": [2]}
    with pytest.raises(SchemaError, match="Did you mean 'score'"):
        read("t.csv", CLEAN, schema="scroe:float")


def test_a_named_encoding_is_used(read):
    result = read("t.csv", "a,b\nЖизнь,1\n".encode("cp1251"), encoding="cp1251")
    assert result.column("a") == [["Жизнь".encode()]]


def test_a_column_without_values_is_named(read):
    result = read("t.csv", "a,b\n1,\n2,\n")
    assert result.rows == [{"a": [1]}, {"a": [2]}]
    assert result.said("there are no values in 'b'")
