"""Blocks that are read a column at a time give what the row-by-row readers give."""

import csv
import json
import random
from contextlib import contextmanager
from itertools import product

import numpy as np
import pytest

from tfrtool.errors import TfrtoolError
from tfrtool.sources.tables import delimited, json_encoder, table
from tfrtool.sources.tables.text_column import TextColumn
from tfrtool.textio import cell_grid
from tfrtool.textio import cells as rule
from tfrtool.textio.cell_grid import CellGrid, PaddedText

EDGES = [
    *("0", "-0", "-0.0", "0.0", "007", "-01", "00.5", "+5", "+4915112345678", "5.", ".5", "-.5"),
    *("1e5", "1E-7", "2.5e+3", "1e39", "1e999", "1e-60", "1e", "1.2.3", "1-2", "--1", "-", "."),
    *("16777217", "16777217.0", "999999999999999", "9007199254740993", "0.30000000000000004"),
    *(str(2**63 - 1), str(2**63), str(-(2**63)), str(-(2**63) - 1), str(2**64), "9" * 400),
    *("1,234", "1.234", "1,5", "1 000", " 7", "7 ", "", " ", "NaN", "-Infinity", "true", "null"),
    *("[1]", "[1, 2.5]", "[]", "[1", "2]", "{}", '{"base64":"/wA="}', '{"a" :1,"a" :2}', "3}"),
]
CSV_EDGES = [*EDGES, "NA", "\N{MINUS SIGN}3", "'=1", "a\n'=1", 'a"b', "\u3000", "é", "c0", "# x"]
JSON_EDGES = [
    *EDGES,
    '"7"',
    '"a\\":b"',
    '"\\ud800"',
    '"a\tb"',
    '"x',
    '"',
    '"a"b"',
    '"a\\"',
    '{"k": 1}',
    '1, "c0": 2',
]
COLUMNS = [
    lambda noise: str(noise.randrange(-(10 ** noise.randrange(19)), 10 ** noise.randrange(19))),
    lambda noise: str(noise.randrange(100)),
    lambda noise: str(np.float32(noise.gauss(0, 1))),
    lambda noise: repr(noise.gauss(0, 1) * 10 ** noise.randrange(-6, 6)),
    lambda noise: f"{noise.uniform(1, 999):.3f}",
    lambda noise: noise.choice(["1", "2.5", "-30", "1200.25"]),
    lambda noise: noise.choice(["true", "false"]),
    lambda noise: json.dumps([noise.randrange(9)] * noise.randrange(3)),
    lambda noise: json.dumps(noise.choice(["a", "b, c", "12:30", "é字", "x" * 60, "d\ne"])),
    lambda noise: json.dumps(noise.choice(["", "a", "7", "é字", " b, c"]), ensure_ascii=False),
]
PINS = ["int64", "float", "bytes", "raw-float64", "raw-uint8", "float=1.5", "int64[]"]


def awkward_cells(noise, edges):
    makers = noise.choices(COLUMNS, k=noise.randint(1, 4))
    rows = [[make(noise) for make in makers] for _ in range(60)]
    for _ in range(noise.randrange(4)):
        noise.choice(rows)[noise.randrange(len(makers))] = noise.choice(edges)
    return [f"c{index}" for index in range(len(makers))], rows


def awkward_csv(noise):
    names, rows = awkward_cells(noise, CSV_EDGES)
    delimiter, quoted_share = noise.choice(",,;\t"), noise.choice([0, 0, 0.3])
    empty_share = noise.choice([0, 0, 0.1])

    def written(cell):
        cell = json.loads(cell) if cell.startswith('"') else cell
        cell = "" if noise.random() < empty_share else cell
        if {delimiter, '"', "\n"} & {*cell} or noise.random() < quoted_share:
            return '"' + cell.replace('"', '""') + '"'
        return cell

    header = delimiter.join(names)
    lines = [delimiter.join(map(written, row)) for row in rows]
    odd = ["", header, delimiter * (len(names) - 1), lines[0] + delimiter, "# note", "1", '"a"b']
    odd += ['"open', f'5" disk{delimiter}6"', delimiter.join(" " * len(names)), "\0"]
    if noise.random() < 0.4:
        lines.insert(noise.randrange(61), noise.choice(odd))
    return "t.csv", [header, *lines]


def awkward_json(noise):
    names, rows = awkward_cells(noise, JSON_EDGES)
    comma, colon = noise.choice([(",", ":"), (", ", ": ")])

    def line(keys, row):
        return "{" + comma.join(f'"{k}"{colon}{v}' for k, v in zip(keys, row, strict=True)) + "}"

    lines = [line(names, row) for row in rows]
    odd = ["", "{}", "3", lines[0] * 2, lines[0][:-1], lines[0] + " ", "x" + lines[0]]
    odd += [line(names[::-1], rows[0]), line(["c0"] * len(names), rows[0])]
    odd += [lines[0].replace("c0", "d0"), lines[0].replace(colon, f"{colon}\n")]
    if noise.random() < 0.4:
        at = noise.randrange(61)
        lines[at:at] = [noise.choice(odd)] * noise.choice([1, 12])
    return noise.choice(["t.jsonl", "t.jsonl", "t.json", "-"]), lines


@contextmanager
def blocks_of(size, min_grid_rows):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table, "STREAM_SAMPLE_SIZE", 3 * size)
        for module in (delimited, json_encoder):
            patch.setattr(module, "BLOCK_SIZE", size)
        patch.setattr(cell_grid, "_MIN_GRID_ROWS", min_grid_rows)
        yield


@pytest.mark.parametrize("awkward", [awkward_csv, awkward_json])
def test_both_paths_agree_on_awkward_tables(read, monkeypatch, awkward):
    said = []
    monkeypatch.setattr(table, "warn", said.append)
    for seed in range(120):
        noise = random.Random(seed)
        name, lines = awkward(noise)
        content = noise.choice(["\n", "\r\n"]).join(lines) + noise.choice(["", "\n"])
        schema = f"c0:{noise.choice(PINS)}" if noise.random() < 0.3 else None
        outcomes = []
        for min_grid_rows in (1, 10**9):
            with blocks_of(len(content) // 6, min_grid_rows):
                try:
                    found = read(name, content, schema=schema)
                    outcomes.append((found.kinds, found.payloads, *said))
                except TfrtoolError as error:
                    outcomes.append((type(error), str(error), *said))
            said.clear()
        assert outcomes[0] == outcomes[1], seed


def column_of(cells):
    text = PaddedText("".join(f"{cell}\n" for cell in cells))
    stops = text.find_all("\n")
    return CellGrid(text, np.append(0, stops[:-1] + 1)[:, None], stops[:, None]).columns()[0]


def test_an_ordinary_number_means_what_the_cell_rule_says():
    tiny = ("".join(each) for size in range(1, 5) for each in product("07-.e/", repeat=size))
    taken = set()
    for cell in {*tiny, *CSV_EDGES} - {"", "a\n'=1"}:
        if numbers := column_of([cell]).numbers:
            taken.add(cell)
            assert rule.FLOAT.fits([cell], f"{cell}\n"), cell
            assert not rule.ID.search(cell), cell
            assert rule.INTEGER.fits([cell], f"{cell}\n") == numbers.has_integers, cell
            expected = int(cell) if numbers.has_integers else float(cell)
            assert repr(numbers.values.tolist()) == repr([expected]), cell
    assert {"0", "-7", "-0.0", "7.07", "7e-7", str(2**63 - 1)} <= taken


def test_decimals_of_every_length_round_as_float_does():
    noise = random.Random(0)
    cells = [
        f"{noise.choice(['', '-'])}{noise.randrange(10**whole)}.{noise.randrange(10**part):0{part}}"
        for whole, part, _ in product(range(16), range(1, 20), range(20))
    ]
    expected = np.array(list(map(float, cells)))
    assert column_of(cells).numbers.values.tobytes() == expected.tobytes()


def ordinary_rows():
    return [{"id": 7 * i - 50, "score": i + 0.25, "name": f'a, "{i}"'} for i in range(300)]


def test_an_ordinary_csv_is_never_read_by_row_or_converted_by_cell(read, workdir, monkeypatch):
    with open(workdir / "t.csv", "w", newline="") as file:
        csv.writer(file).writerows([ordinary_rows()[0], *(r.values() for r in ordinary_rows())])
    monkeypatch.delattr(delimited, "_rows")
    monkeypatch.delattr(TextColumn, "_numbers")
    monkeypatch.delattr(TextColumn, "_texts")
    with blocks_of(2000, cell_grid._MIN_GRID_ROWS):
        found = read("t.csv")
    assert found.rows == [
        {"id": [row["id"]], "score": [row["score"]], "name": [row["name"].encode()]}
        for row in ordinary_rows()
    ]


def test_ordinary_json_lines_are_read_by_row_only_in_the_first_and_last_block(read, monkeypatch):
    by_row, add = set(), json_encoder.RowBlock.add

    def noting_add(block, row, place, size):
        by_row.add(place.line)
        add(block, row, place, size)

    monkeypatch.setattr(json_encoder.RowBlock, "add", noting_add)
    monkeypatch.setattr(json_encoder, "_MAX_ROWS", 40)
    found = read("t.jsonl", "".join(f"{json.dumps(row)}\n" for row in ordinary_rows()))
    assert by_row == {*range(1, 41), *range(281, 301)}
    assert found.column("score") == [[row["score"]] for row in ordinary_rows()]


@pytest.mark.parametrize("usual", ["7", "1.250", "0.5"])
@pytest.mark.parametrize("late", ["2.25", "1e-3"])
def test_a_late_float_decides_how_its_column_is_read(read, usual, late):
    cells = [*[usual] * 100, late, *[usual] * 100]
    with blocks_of(100, 1):
        found = read("t.csv", "\n".join(["x", *cells]))
    assert found.column("x") == [[np.float32(cell)] for cell in cells]


def test_a_key_that_is_repeated_in_every_line_of_a_block_is_refused(read):
    lines = '{"a":1,"b":2}\n' * 10 + '{"a":1,"a":2}\n' * 20
    with blocks_of(130, 1), pytest.raises(TfrtoolError, match=r"line 11.*'a' appears twice"):
        read("t.jsonl", lines)
