import json
import random
from array import array
from itertools import accumulate, product

import pytest

from tfrtool import kernel
from tfrtool.kernel import twin
from tfrtool.kernel.types import CellForm

MARKS = [b'{"a":', b',"b":', b"}\n"]


def cells_in(text, marks=MARKS, find=kernel.find_cells):
    if (found := find(text, marks)) is None:
        return None
    starts, stops = (array("q", bytes(each)) for each in found)
    return [text[start:stop] for start, stop in zip(starts, stops, strict=True)]


def test_a_cell_ends_where_the_next_mark_first_occurs():
    text = b'{"a":1,"b":2}\n{"a":[3,"b"],"b":4,"b":{}}\nunfinished'
    assert cells_in(text) == [b"1", b"2", b'[3,"b"]', b'4,"b":{}']
    assert cells_in(b"") == []


@pytest.mark.parametrize(
    "line",
    [b"", b'{"a":1}', b'{"a":,"b":2}', b'{"a":1,"b":}', b'{"a":1,"b":2} ', b' {"a":1,"b":2}'],
)
def test_one_line_of_another_form_leaves_all_uncut(line):
    usual = b'{"a":1,"b":2}\n'
    assert cells_in(usual + line + b"\n" + usual) is None


def test_the_last_mark_must_end_the_line():
    assert cells_in(b"(1)\n", [b"(", b")"]) is None


@pytest.mark.parametrize("marks", [[], [b"\n"], [b"(", b""]])
def test_missing_or_empty_marks_are_refused(marks):
    with pytest.raises(ValueError, match="mark"):
        kernel.find_cells(b"(1\n", marks)


def test_cells_are_found_as_the_twin_finds_them():
    noise, marks = random.Random(0), [b"(", b",,;", b")\n"]
    texts = [b"(%b)\n" % bytes(noise.choices(b",,,;;x)\n", k=n % 12)) for n in range(5000)]
    expected = [cells_in(text, marks, twin.find_cells) for text in texts]
    assert [cells_in(text, marks) for text in texts] == expected
    assert sum(map(bool, expected)) > 100


def form_and_value(cell):
    try:
        value = json.loads(cell)
    except ValueError:
        return CellForm.OTHER, 0.0
    if type(value) is str:
        return CellForm.STRING if cell == f'"{value}"' else CellForm.OTHER, 0.0
    if cell == "-0" or "e" in cell or sum(map(str.isdigit, cell)) > 15:
        return CellForm.OTHER, 0.0
    return CellForm.INTEGER if type(value) is int else CellForm.DECIMAL, float(value)


def test_short_numbers_and_plain_strings_are_read_as_json_reads_them():
    noise = random.Random(0)
    cells = ["".join(each) for size in range(6) for each in product("09-.e/:", repeat=size)]
    cells += (f'"{"".join(each)}' for n in range(5) for each in product('"\\n\x1f é', repeat=n))
    for sign, whole, part, _ in product(["", "-"], range(1, 19), range(19), range(4)):
        digits = "".join(noise.choices("0123456789", k=whole + part))
        cells.append(f"{sign}{digits[:whole]}.{digits[whole:]}".rstrip("."))
    # The cells lie end to end, so a read past one would take digits from the next.
    bounds = array("q", accumulate(map(len, map(str.encode, cells)), initial=0))
    forms, values = kernel.read_cells("".join(cells).encode(), bounds[:-1], bounds[1:])
    for cell, form, value in zip(cells, bytes(forms), array("d", bytes(values)), strict=True):
        assert repr((CellForm(form), value)) == repr(form_and_value(cell)), cell


@pytest.mark.parametrize(("starts", "stops"), [([-1], [1]), ([2], [1]), ([0], [4]), ([0], [])])
def test_bounds_outside_the_text_are_refused(starts, stops):
    with pytest.raises(ValueError, match="outside"):
        kernel.read_cells(b"123", array("q", starts), array("q", stops))
