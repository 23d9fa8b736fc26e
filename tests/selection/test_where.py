import pytest

from tests.support import example, floats, ints, sequence_example, strings
from tfrtool.errors import ParseError, UsageError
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
    ],
)
def test_condition_matches(text, expected):
    assert rows(text) == expected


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
        ("image/label == 3", "backticks"),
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
