import pytest

import tfrtool
from tests.support import example, floats, framed, ints, sequence_example, strings
from tfrtool.errors import ParseError, TfrtoolWarning, UsageError
from tfrtool.example.columns import parse_columns
from tfrtool.selection.where import Condition

RECORDS = [
    example({"n": ints(0), "x": floats(0.1), "s": strings(b"cat"), "a/b": ints(1, 9)}),
    example({"n": ints(1), "x": floats(0.5), "s": strings(b"cat\0"), "a/b": ints(5)}),
    example({"n": ints(2), "x": floats(float("nan")), "s": strings("é".encode()), "a/b": ints()}),
    example({"n": ints(2**62 + 1), "x": b""}),
]


def rows(text, records=RECORDS):
    return Condition(text).matches(parse_columns(records)).nonzero()[0].tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("n == 1", [1]),
        ("n>=-1 and n<1.5", [0, 1]),
        (f"n == {2**62}", []),
        (f"n in [{2**62 + 1}, 0,]", [0, 3]),
        ("n not in (0, 1)", [2, 3]),
        ("x == 0.1", [0]),
        ("x in [0.1]", [0]),
        ("x != 0.1", [1, 2, 3]),
        ("x < 1e99", [0, 1]),
        ("s == 'cat'", [0]),
        (r's == "cat\x00"', [1]),
        ("s in ['é']", [2]),
        ("9 in `a/b`", [0]),
        ("2 < `a/b` < 8", [1]),  # one value has to lie between, not one on each side
        ("`a/b` > n", [0, 1]),
        ("n in `a/b`", []),
        ("len(`a/b`) == 0", [2, 3]),
        ("size(s) == 4", [1]),
        ("n == 0 or n == 1 and x > 0.2", [0, 1]),
        ("(n == 0 or n == 1) and x > 0.2", [1]),
        ("not n == 0 and not not n < 2", [1]),
        ("s like 'cat'", [0]),
        ("s like 'c*'", [0, 1]),
        ("s like '?'", [2]),
        ("s like '[c]at'", []),
        ("s not like '*a*'", [2, 3]),
        ("s matches 'at'", [0, 1]),
        (r"s matches '^\w+$'", [0, 2]),
        ("s not matches '(?i)^CAT'", [2, 3]),
        ("1 + n * 2 == 5", [2]),
        ("(1 + n) * 2 == 4", [1]),
        ("((n + 1)) * 2 == 4 or ((n) == 0)", [0, 1]),
        ("6 - n - 1 == 3 and 8 / n / 2 == 2", [2]),
        ("n -1*2 == 0 and n-1 == +1 and n - -1 == 3", [2]),
        ("-n > -2 and -(n - 1) == 0", [1]),
        ("0 < n / 4 < 1/2", [1]),
        ("n * 2 in [2, 4]", [1, 2]),
        ("n + 4 in `a/b`", [1]),
        ("size(s) / len(s) == 4", [1]),
        ("x * 100 == 10 and x == 1 / 10 and x - 0.1 == 0", [0]),
        ("x + 1 != 1.5", [0, 2, 3]),
        ("x * n == 0.5", [1]),
        (f"n - 1 == {2**62}", [3]),
        (f"n * 6 / 6 - {2**62} == 1", [3]),
        ("n * 4 == 4", [1]),  # in int64, the last record's would wrap round to 4
        ("n * n > 1e37", [3]),
        ("2 / n >= 0", [1, 2, 3]),
        ("2 / n != 1", [1, 3]),
        ("2 / n not in [1] or n != 0 and n != 2", [1, 3]),
        ("not 2 / n == 1", [0, 1, 3]),
        ("x / 0 > 0 or n < 1 / 0", []),
        ("len(`a/b`) == 1 and `a/b` * 2 == 10", [1]),
    ],
)
def test_condition_matches(text, expected):
    assert rows(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "like == -1",
        "not like>-1",
        "like<matches",
        "-1 in like",
        "like not in(-2,+1)",
        "(like) == -1",
        "-2<like<-.5 and matches>1e-5",
        "`like-matches` == 1 and 1e-5 < matches",
        "matches == 2 and (like == -1)",
    ],
)
def test_new_words_and_signs_leave_names_and_negative_numbers_alone(text):
    names = ("like", "matches", "like-matches", "1e-5")
    values = [(-1, 2, 1, 0), (1, 0, 0, 0)]
    records = [example(dict(zip(names, map(ints, row), strict=True))) for row in values]
    assert rows(text, records) == [0]


def test_star_crosses_slashes_lines_and_bytes_that_are_not_text():
    assert rows("like like 'a*z'", [example({"like": strings(b"no", b"a/b\n\xff/z")})]) == [0]


def test_percent_sign_in_like_gives_a_warning():
    with pytest.warns(TfrtoolWarning, match="Write \\*"):
        assert rows("s like 'c%'") == []


@pytest.mark.parametrize("count", [1, 1001])
@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("image/class/label == 3", "image/class/label"),
        ("image/clas/label == 3", "image/clas/label"),
        ("image/width*2 > 3", "image/width"),  # though `image` and `width` are numbers too
        ("width-1 == 3", "width-1"),
    ],
)
def test_name_without_its_backticks_is_refused(workdir, text, name, count):
    names = ("image/class/label", "image/width", "image", "width", "width-1")
    (workdir / "in").write_bytes(framed(example(dict.fromkeys(names, ints(3)))) * count)
    with pytest.raises(UsageError, match=f"backticks round such a name: '`{name}`'"):
        tfrtool.count_records("in", where=text)
    assert tfrtool.count_records("in", where="width/image == image / width") == count


@pytest.mark.parametrize("text", ["s + 1 > 0", "`a/b` * 2 > 0", "n like '1'", "n + 1 == 'a'"])
def test_operand_of_the_wrong_kind_names_its_record(text):
    with pytest.raises(ParseError, match=r"record 0: .*number"):
        rows(text)


def test_whole_number_past_all_floats_is_refused():
    with pytest.raises(UsageError, match="1e308"):
        rows("n * " * 20 + "0.5 > 0")


def test_name_with_dots_needs_no_backticks():
    assert rows("a.b.0 == 2", [example({"a.b.0": ints(n)}) for n in (1, 2)]) == [1]


def test_feature_list_is_tested_across_steps_and_len_counts_steps():
    records = [
        sequence_example({}, {"t": steps}) for steps in ([ints(1, 2, 3)], [ints(4), ints(5)])
    ]
    assert rows("t == 5", records) == rows("len(t) == 2", records) == [1]


@pytest.mark.parametrize("text", ["n == '1'", "s == 1", "s in ['a', 1]", "s < n", "size(n) == 1"])
def test_text_against_numbers_is_an_error(text):
    with pytest.raises(ParseError, match="number"):
        rows(text)


def test_lists_of_unequal_length_are_an_error_unless_guarded():
    records = [example({"a": ints(1, 5), "b": ints(*b)}) for b in ([2, 4], [1, 2, 3], [2, 6])]
    with pytest.raises(ParseError, match=r"record 1: .* a has 2 and b has 3"):
        rows("a > b", records)
    assert rows("len(a) == len(b) and a > b", records) == [0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "found the end"),
        ("n = 1", "Write =="),
        ("n == 1 && x > 0", "Write `and`"),
        ("n == 1 AND x > 0", "Write `and` in lower case"),
        ("s LIKE 'a*'", "Write `like` in lower case"),
        ("n is null", "A missing feature has no values"),
        ("n % 2 == 0", "Arithmetic has only"),
        ("n // 2 == 0", "Arithmetic has only"),
        ("n ** 2 == 0", "Arithmetic has only"),
        ("len(image/label) == 3", "backticks"),
        ("3 in image/label", "backticks"),
        ("image/name like 'a*'", "backticks"),
        ("image/in == 3", "backticks"),
        ("s like 3", "a pattern in quotes"),
        ("s matches '*.jpg'", "use `like`"),
        ("s in @", "Name a file"),
        ("n + 's' > 1", "arithmetic needs numbers"),
        ("1 + 2 == 3", "constants only"),
        ("n == " + "-" * 5000 + "n", "nested more than 50"),
        ("s == 'cat", "never closed"),
        ("'n' == 'a'", "constants only"),
        ("n", "expected a comparison"),
        (f"n == {2**64}", "fits int64"),
        ("print('x') == 1", "character 6"),
        ("(" * 5000, "nested more than 50"),
        ("not " * 5000, "nested more than 50"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_syntax_says_what_to_write(text, message):
    with pytest.raises(UsageError, match=message):
        Condition(text)
