import pytest

from tfrtool import DataError
from tfrtool.sources.mapping import read_mapping
from tfrtool.textio.cells import whole_number


def pairs(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "map"
    path.write_bytes(text.encode(encoding))
    return [(pair.old, pair.new) for pair in read_mapping(str(path))]


@pytest.mark.parametrize(
    "text",
    [
        "3,0\n4,1",
        "3 0\n4 \t 1\n\n",
        "3\t0\r\n4\t1\r\n",
        "\ufeffold;new\n3;0\n;\n4;1\n",
        "sep=;\nvorher;nachher\n3;0\n4;1",
        '"3", "0"\n"4", "1"',
        "# merge\n3 -> 0  # stars\n4 -> 1",
        "3: 0\n4: 1",
        "3=0\n4=1",
        "3,0\n#5,0\n4,1",
        "note,New label,Old label\nrare,0,3\n,1,4",
        ",3,0,\n,4,1,",
        '{"3": "0", "4": 1}',
    ],
)
def test_the_usual_ways_to_write_a_mapping_agree(tmp_path, text):
    assert pairs(tmp_path, text) == [("3", "0"), ("4", "1")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_names_keep_their_spaces_and_separators(tmp_path, encoding):
    text = 'sea lion,海狮\n"tench, Tinca",fish\nC#,a:b'
    expected = [("sea lion", "海狮"), ("tench, Tinca", "fish"), ("C#", "a:b")]
    assert pairs(tmp_path, text, encoding) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3,0\n4", "line 2: '4' is not two values"),
        ("3,0\n4,\n", "line 2"),
        ("3,0\n4,1,2", "line 2"),
        ("old,new\n3,0\n4,1,200", "line 3"),
        ("old,new", "empty"),
        ('{"3": [0]}', "neither a whole number nor text"),
        ('{"3": 0,\n}', "not valid JSON"),
    ],
)
def test_what_is_not_a_pair_is_named(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        pairs(tmp_path, text)


def test_whole_numbers_as_spreadsheets_write_them():
    texts = ["7", "+7", "07", "7.0", "7,00", "-7", "7.5", "7,000", "x", str(2**63)]
    assert list(map(whole_number, texts)) == [7, 7, 7, 7, 7, -7, None, None, None, None]
