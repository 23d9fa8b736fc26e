"""Label lists, tables and mapping files read a cell alike."""

import numpy as np
import pytest

from tests.pictures import build, records_in, save, save_images
from tfrtool import DataError, create, encode_example, repack, write_records

pytestmark = [pytest.mark.usefixtures("workdir"), pytest.mark.filterwarnings("ignore")]

MINUS = "\N{MINUS SIGN}"


def as_label(cell):
    save_images("a.jpg")
    save("list.csv", f"file;label\na.jpg;{cell}\n")
    return build("list.csv", label_type="int")[0][0]["label"][0]


def as_further_column(cell):
    save_images("a.jpg")
    save("list.csv", f"file;label;x\na.jpg;1;{cell}\n")
    return build("list.csv")[0][0]["x"][0]


def in_a_table(cell, schema=None):
    save("table.csv", f"name;x\na;{cell}\n")
    create("table.csv", "table.tfrecord", schema=schema, force=True)
    return records_in("table.tfrecord")[0]["x"][0]


def in_an_int64_column(cell):
    return in_a_table(cell, "x:int64")


def in_a_mapping(cell):
    write_records("in.tfrecord", [encode_example({"label": 1})])
    save("map", f"1\t{cell}\n2\t2\n")
    repack("in.tfrecord", "mapped.tfrecord", relabel="map")
    return records_in("mapped.tfrecord")[0]["label"][0]


@pytest.mark.parametrize("read", [as_label, in_an_int64_column, in_a_mapping])
@pytest.mark.parametrize(
    ("cell", "number"),
    [
        *((cell, 3) for cell in ("3", "03", "+3", "3.", "3.0", "3,0", "0" * 19 + "3")),
        (".0", 0),
        (str(2**63 - 1), 2**63 - 1),
        (str(-(2**63)), -(2**63)),
    ],
)
def test_a_whole_number_is_the_same_everywhere(read, cell, number):
    assert read(cell) == number


@pytest.mark.parametrize("read", [as_label, in_an_int64_column, in_a_mapping])
@pytest.mark.parametrize("cell", ["3.5", "1_0", "nan", str(2**63), str(-(2**63) - 1)])
def test_what_is_no_int64_is_refused_everywhere(read, cell):
    with pytest.raises(DataError):
        read(cell)


@pytest.mark.parametrize("read", [as_label, as_further_column, in_a_table, in_a_mapping])
def test_a_unicode_minus_is_a_minus(read):
    assert read(f"{MINUS}3") == -3


@pytest.mark.parametrize("read", [as_further_column, in_a_table])
@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("0,5", 0.5),
        (f"{MINUS}0.5", -0.5),
        (str(-(2**63)), -(2**63)),
        ("3.4028235e38", float(np.finfo(np.float32).max)),
        *((cell, cell.encode()) for cell in ("007", "-07", f"{MINUS}07", "+4930123456")),
        *((cell, cell.encode()) for cell in (str(2**63), f"{MINUS}{2**63 + 1}")),
    ],
)
def test_a_column_gets_the_same_type_in_a_label_list_and_a_table(read, cell, value):
    found = read(cell)
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(("cell", "number"), [("+49", 49), ("1E5", 100_000)])
def test_what_may_be_an_id_stays_text_where_no_schema_can_say_so(cell, number):
    assert (in_a_table(cell), as_further_column(cell)) == (number, cell.encode())


@pytest.mark.parametrize("cell", ["3.000", "3,000", "1E5"])
def test_a_mapping_does_not_guess_at_a_doubtful_number(cell):
    with pytest.raises(DataError, match="not a whole number"):
        in_a_mapping(cell)
