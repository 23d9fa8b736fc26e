"""Plain lines are read by column, a block at a time. The result must be that of line by line."""

import random

import numpy as np
import pytest

import tfrtool
from tests.pictures import build, save, save_images
from tfrtool import DataError
from tfrtool.sources.images import label_guesser
from tfrtool.sources.images.compact_strings import AMBIGUOUS, MISSING, Lookup, Strings
from tfrtool.sources.images.lists import header
from tfrtool.sources.images.lists.dialect import ListDialect

pytestmark = [pytest.mark.usefixtures("workdir"), pytest.mark.filterwarnings("ignore")]

PIECES = ["a.jpg", "b", "1", ".png", " ", " ", "\t", ",", ",", '"', "'", "#", "\xa0", '"q,r"']
DIALECTS = [
    *map(ListDialect, ",\t"),
    *(ListDialect(" ", before, after) for before in (0, 1) for after in (None, 1)),
]


@pytest.mark.parametrize("dialect", DIALECTS, ids=str)
def test_columns_have_the_cells_that_each_line_has(dialect):
    chance, compared = random.Random(0), 0
    for _ in range(3000):
        width = chance.randint(1, 3)
        line = dialect.delimiter.join("".join(chance.choices(PIECES, k=2)) for _ in range(width))
        if columns := dialect.columns(f"{line}\n", width):
            cells = [cell for (cell,) in columns]
            if dialect.delimiter == " " and width > dialect.before + 1:
                cells[-1:] = cells[-1].split(" ")
            split = dialect.split(line)
            assert cells == split + [""] * (len(cells) - len(split))
            compared += 1
    assert compared > 30


@pytest.mark.parametrize("block", [1, 20, 40])
def test_odd_lines_keep_their_numbers_wherever_a_block_ends(monkeypatch, block):
    monkeypatch.setattr(header, "_BLOCK", block)
    save_images("a.jpg", "b.jpg", "c.jpg")
    head = "file,label,note\n"
    save("list.txt", f'{head}a.jpg,1,x\n\nb.jpg,2,"y\nz"\n# c\n{head}c.jpg,,x\nc.jpg,3,\nd.jpg,4,x')
    with pytest.raises(DataError) as caught:
        build("list.txt")
    assert caught.value.details == ("line 8: c.jpg: no label", "line 10: d.jpg: no such file")
    records, _ = build("list.txt", on_error="skip")
    assert [(*r["label"], *r["note"]) for r in records] == [(1, b"x"), (2, b"y\nz"), (3, b"")]


def test_a_bad_label_is_found_beyond_the_sample_of_floats(monkeypatch):
    monkeypatch.setattr(label_guesser, "_DISTINCT_KEPT", 10)
    save_images("a.jpg")
    save("list.txt", "".join(f"a.jpg {n}.5\n" for n in range(17_000)) + "a.jpg 1e99\n")
    with pytest.raises(DataError, match=r"line 17001: a\.jpg: the label '1e99'"):
        tfrtool.create("images", "list.txt", "out", dry_run=True)


@pytest.mark.parametrize("items", [["", ""], ["a", "", "猫\udce9"], ["a\0b", "c"], ["x" * 99, ""]])
def test_strings_come_back_as_they_were(items):
    strings = Strings(items)
    assert list(strings) == items
    assert strings.take(np.array([1, 0, 1])) == [items[1], items[0], items[1]]


def test_a_lookup_tells_missing_from_ambiguous():
    lookup = Lookup(Strings(["A", "b", "a", "c"]), lambda names: [n.lower() for n in names], 3)
    assert lookup.find(["b", "a", "c", "z"]).tolist() == [1, AMBIGUOUS, MISSING, MISSING]
