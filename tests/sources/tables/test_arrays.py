import numpy as np
import pytest

from tests.support import flipped
from tfrtool import DataError
from tfrtool.sources.tables.array_files import open_arrays

pytestmark = pytest.mark.usefixtures("workdir")

CUBE = np.arange(24).reshape(4, 3, 2)


def read(path, start=0):
    with open_arrays(path) as arrays:
        return {name: rows.tolist() for name, rows in arrays.read(start, arrays.length).items()}


@pytest.mark.parametrize("array", [CUBE, np.asfortranarray(CUBE), CUBE.astype(">f4")])
def test_rows_are_the_same_in_any_layout(array):
    np.save("a.npy", array)
    np.savez_compressed("a.npz", value=array)
    assert read("a.npy", 1) == read("a.npz", 1) == {"value": CUBE[1:].tolist()}


def test_structured_array_gives_a_column_a_field():
    np.save("a.npy", np.array([(1, "é", "2024-01-02")], [("n", "i1"), ("s", "U3"), ("d", "M8[D]")]))
    assert read("a.npy") == {"n": [1], "s": ["é".encode()], "d": [b"2024-01-02"]}


def test_batches_cover_the_rows_once():
    np.save("a.npy", np.arange(20_000))
    with open_arrays("a.npy") as arrays:
        batches = list(arrays.batches(5))
    assert len(batches) > 1
    assert [n for numbers, _ in batches for n in numbers] == list(range(5, 20_000))
    assert all(rows["value"].tolist() == list(numbers) for numbers, rows in batches)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": np.array([{}, 1], object)}, "pickled"),
        ({"a": [1, 2], "b": [1, 2, 3]}, "a has 2, b has 3"),
        ({"a": 1}, "no first axis"),
        ({}, "no arrays"),
    ],
)
def test_unusable_arrays_are_refused(arrays, message):
    np.savez("a.npz", **arrays)
    with pytest.raises(DataError, match=message):
        read("a.npz")


@pytest.mark.parametrize(("name", "save"), [("a.npy", np.save), ("a.npz", np.savez)])
def test_file_cut_anywhere_is_an_error(workdir, name, save):
    save(name, CUBE)
    data = (workdir / name).read_bytes()
    for size in range(len(data)):
        (workdir / name).write_bytes(data[:size])
        with pytest.raises(DataError):
            read(name)


def test_flipped_bit_in_an_archive_is_an_error(workdir):
    np.savez("a.npz", np.arange(5000))
    (workdir / "a.npz").write_bytes(flipped((workdir / "a.npz").read_bytes(), 20_000))
    with pytest.raises(DataError, match="CRC"):
        read("a.npz")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[[1, 2], [3, 4]]", {"value": [[1, 2], [3, 4]]}),
        ('\ufeff{"a": [[1], []],\r\n "b": ["x", "1"]}', {"a": [[1], []], "b": [b"x", b"1"]}),
        ('[{"a": {"b": 1}}, {"a": {"b": 2}}]', {"a/b": [1, 2]}),
    ],
)
def test_json_lists(workdir, text, expected):
    (workdir / "a.json").write_bytes(text.encode())
    assert read("a.json") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[1, "2"]', "numbers and text"),
        ("[1, null]", "null and numbers"),
        (f"[{2**63}]", "too large"),
        ('{"a": [1], "a": [2]}', "appears twice"),
        ('[{"a": 1}, {"b": 1}]', "record 1: its keys differ"),
        ('{"a": 1}\n{"a": 2}', "line 2: .*tfrtool create"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_json_that_is_no_array_is_refused(workdir, text, message):
    (workdir / "a.json").write_text(text)
    with pytest.raises(DataError, match=f"a.json: .*{message}"):
        read("a.json")
