from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.pictures import build, save, save_images
from tfrtool import DataError, TfrtoolWarning
from tfrtool.sources.class_forms import parse_classes
from tfrtool.sources.classes import format_classes, number_classes, read_classes

pytestmark = pytest.mark.usefixtures("workdir")

FROM_0 = {0: "stoat", 1: "pine marten"}
FROM_1 = {1: "stoat", 2: "pine marten"}


def read(text, name="classes.txt", first=0):
    save(name, text)
    return read_classes(name, first)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("n09000003 1 stoat\nn09000001 2 pine marten", FROM_1),
        ("1 n09000003 stoat\n2 n09000001 pine marten", FROM_1),
        ("n09000003 stoat\nn09000001 pine marten", FROM_0),
        ("n09000003\tstoat\nn09000001\tpine marten", FROM_0),
        ("n09000003 stoat, ermine\nn09000001 mink", {0: "stoat, ermine", 1: "mink"}),
        ("n09000003\nn09000001", {0: "n09000003", 1: "n09000001"}),
        ("n09000003 1\nn09000001 0", {0: "n09000001", 1: "n09000003"}),
        ('/m/01x,stoat\n/m/0_2,"pine marten"', FROM_0),
        ("LabelName,DisplayName\n/m/01x,stoat\n/m/0_2,pine marten", FROM_0),
        ('index,mid,display_name\n1,/m/01x,"stoat"\n2,/t/dd02,"pine marten"', FROM_1),
        ("/b/boatyard 0\n/m/mill/indoor 1", {0: "/b/boatyard", 1: "/m/mill/indoor"}),
        ("/m/marsh 0\n/m/motel 1", {0: "/m/marsh", 1: "/m/motel"}),
        ("1 001.Stoat\n2 002.Pine_Marten", {1: "001.Stoat", 2: "002.Pine_Marten"}),
        ("     1\tstoat\n     2\tpine marten", FROM_1),
        ("0: stoat\n1: pine marten", FROM_0),
        ("0: 'stoat',\n1: 'pine marten',", FROM_0),
        ("stoat,1\npine marten,2", FROM_1),
        ('"pine marten";"2";\n"stoat";"1";\n;;', FROM_1),
        ("stoat: 1\npine marten: 2", FROM_1),
        ("name,id\nstoat,1\npine marten,2", FROM_1),
        ("id,name\n1,stoat\n2,pine marten", FROM_1),
        ('id,name\n1.0,stoat\n2.0,"pine\nmarten"', FROM_1),
        ("stoat,1.0\npine marten,2.0", FROM_1),
        ("id name\n1 stoat\n2 pine marten", FROM_1),
        (",label\n0,stoat\n1,pine marten", FROM_0),
        ("ClassId;SignName\n1;stoat\n2;pine marten", FROM_1),
        ("family,name,label,count\nx,stoat,1,70\nx,pine marten,2,9", FROM_1),
        ("# Small hunters\nstoat\npine marten", FROM_0),
        ("c0\tstoat\nc1\tpine marten", FROM_0),
        ("stoat, ermine\nmink, vison", {0: "stoat, ermine", 1: "mink, vison"}),
        ("Boeing 737\nglider\nkite", {0: "Boeing 737", 1: "glider", 2: "kite"}),
        ("[unknown]\nstoat", {0: "[unknown]", 1: "stoat"}),
        ('{"0": ["n09000003", "stoat"], "1": ["n09000001", "pine marten"]}', FROM_0),
        ('{"n09000003": "stoat", "n09000001": "pine marten"}', FROM_0),
        ('{"size": 7, "id2label": {"1": "stoat", "2": "pine marten"}, "label2id": {}}', FROM_1),
        ('{"label2id": {"stoat": "1", "pine marten": "2"}}', FROM_1),
        ('{"categories": [{"id": 1, "supercategory": "x", "name": "stoat"}]}', {1: "stoat"}),
        ('[{"name": "stoat", "id": 1}, {"name": "pine marten", "id": 2}]', FROM_1),
        ('[["n09000003", "stoat"], ["n09000001", "pine marten"]]', FROM_0),
        ("{1: 'stoat',\n 2: \"pine marten\"}", FROM_1),
        ("# The classes\nNAMES = ('stoat', 'pine marten')", FROM_0),
        ("train: images/train\nnc: 2\nnames: ['stoat', 'pine marten']", FROM_0),
        ("train: images/train\nnames:\n  0: stoat\n  1: pine marten # shy", FROM_0),
        ("names: [no, on, 007, 1.10, null]", {0: "no", 1: "on", 2: "007", 3: "1.10", 4: "null"}),
        (
            "item { id: 1 name: \u2018stoat\u2019 }\nitem { name: \u201cpine marten\u201d id: 2 }",
            FROM_1,
        ),
        ("item {\n id: 1\n name: \u2018hens\u2019 egg\u2019\n}", {1: "hens\u2019 egg"}),
    ],
)
def test_forms_that_leave_no_doubt(text, names):
    assert read(text).names() == names


@pytest.mark.parametrize(
    ("text", "names", "words"),
    [
        ("class 0\nclass 1", ["class 0", "class 1"], "all of 'class 0' is a name"),
        ("Boeing 737\nAirbus 320", ["Boeing 737", "Airbus 320"], "is a name"),
        ("1 star\n2 stars\n3 stars", ["1 star", "2 stars", "3 stars"], "is a name"),
        ("30 km/h\n50 mph", ["30 km/h", "50 mph"], "is a name"),
        ("0,a\n1,b\nc", ["0,a", "1,b", "c"], "is a name"),
        ("b 1\na 0", ["a", "b"], "the number in 'b 1' is its id"),
        ("name,count\na,70\nb,9", ["a", "b"], "the ids are by line, not from 'count'"),
        ("Nummer,Tier\n0,a\n1,b", ["a", "b"], "'Nummer,Tier' is a header"),
        ("a,NaN\nb,2\nc,3", ["a,NaN", "b,2", "c,3"], "is a name"),
        ("name\na", ["name", "a"], "If it is a heading, remove it"),
        ("crane\nemu\ncrane", ["crane (0)", "emu", "crane (2)"], r"share a name \('crane'\)"),
    ],
)
def test_a_guess_is_said_aloud(text, names, words):
    with pytest.warns(TfrtoolWarning, match=words):
        assert read(text).names() == dict(enumerate(names))


def test_ids_may_have_gaps():
    with pytest.warns(TfrtoolWarning, match="the number in '0  a' is its id"):
        assert read("0  a\n1  b\n3  c").names() == {0: "a", 1: "b", 3: "c"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("n09000003 1 crane\nn09000001 2 crane", {"n09000003": 1, "n09000001": 2}),
        ("n09000003 stoat, ermine\nn09000001 mink", {"n09000003": 0, "n09000001": 1}),
        ('{"4": ["n09000003", "stoat"]}', {"n09000003": 4}),
        ('{"4": ["n09000003", "stoat"]}', {"stoat": 4}),
        ("item { id: 3 name: '/m/01x' display_name: 'stoat' }", {"/m/01x": 3}),
        ("c0,safe driving\nc1,texting", {"c0": 0, "c1": 1}),
        ("Apollo 1\nGemini 2", {"Apollo 1": 0, "Gemini 2": 1}),
        ("3 bears\n4 seasons", {"3 bears": 0, "4 seasons": 1}),
        ("16:9\n4:3", {"16:9": 0, "4:3": 1}),
    ],
)
def test_labels_that_are_names_show_how_to_read_the_file(text, ids):
    assert read(text).assign(ids, "labels") == ids


def test_labels_that_are_names_cannot_confirm_the_ids():
    with pytest.warns(TfrtoolWarning, match="the number in 'a,70' is its id"):
        assert read("a,70\nb,9").assign("ab", "labels") == {"a": 70, "b": 9}
    with pytest.raises(DataError, match="lacks: 'b'"):
        read("a,x\nb,5\nc,7").assign("b", "labels")


def test_folders_match_by_synset_and_the_saved_file_serves_the_next_set():
    save_images("n09000001/a.jpg")
    save("synsets.txt", "n09000003 stoat, ermine\nn09000001 mink\n")
    records, said = build(classes="synsets.txt")
    assert (records[0]["label"], said) == ([1], "")
    assert Path("out.classes.txt").read_text() == "n09000003\nn09000001\n"


def test_a_label_that_two_classes_share_is_refused():
    with pytest.raises(DataError, match=r"classes\.txt: has the class 'crane' twice"):
        read("crane\nemu\ncrane").assign(["crane"], "labels")


def test_a_whole_dictionary_for_a_few_classes_is_pointed_out():
    words = read("".join(f"n{number:08}\tword {number}x\n" for number in range(11_000)))
    with pytest.warns(TfrtoolWarning, match="uses 1 of the 11,000 classes .* up to 10,500"):
        words.assign(["n00010500"], "images")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("id,name", "no column of names"),
        ("0: a\n0: b", "has the id 0 twice"),
        ("id,name\n0,a\nx,b", "the id 'x' is not a whole number"),
        ("id,name\n0,a\n1,b, c", "more cells than the header"),
        ("id,name\n0,a\n1,", "id 1 has no name"),
        ('{"0": "a", "0": "b"}', "appears twice"),
        ("{0: 'a', 0: 'b'}", "appears twice"),
        ("names:\n  0: a\n  0: b", "line 3: .* appears twice"),
        ("{0: 'a',\n 1: 'b'", "not valid Python"),
        ("{0: 'a', 1: open('made', 'w')}", "not one plain list or dict"),
        ("names: !!python/object/apply:open [made, w]", "not valid YAML"),
        ("names: !!int x", "not valid YAML"),
        ('{"model_type": "vit"}', "no `names` or `id2label`"),
        ('["a", null]', "entry 2 is not a name"),
        ("names: data/obj.names", "neither a list nor a map"),
        ("classes = 2\nnames = data/obj.names", "Pass data/obj.names instead"),
        ("item { id: 1 name: 'a }\nitem { id: 2 name: 'b' }", "line 1 .* ends in the quote"),
        ("item { id: 1 name: 'a' parents: [1\nitem { id: 2 name: 'b' }", "a } before this item"),
        ("item { id: 1 name: 'a' note:\nitem { id: 2 name: 'b' }", "a } before this item"),
        ("item { id: 1 name: \u2018a }", "not UTF-8 text in quotes"),
    ],
)
def test_a_file_that_would_be_misread_is_refused(text, words):
    with pytest.raises(DataError, match=words):
        read(text)
    assert not Path("made").exists()


def test_yolos_names_count_from_0_in_every_layout():
    assert read("names: [a, b]", "data.yaml", first=1).pinned == {"a": 0, "b": 1}


def test_for_boxes_id_0_is_moved_up_unless_it_is_the_background():
    with pytest.warns(TfrtoolWarning, match="gives 'a' the id 0"):
        assert read("0:a\n4:b").for_boxes().pinned == {"a": 1, "b": 5}
    assert read("0:__background__\n1:b").for_boxes().pinned == {"__background__": 0, "b": 1}


@pytest.mark.parametrize("cell", ["b", "1"])
def test_boxes_never_get_the_id_0(cell):
    save_images("a.jpg")
    save("boxes.csv", f"filename,class,xmin,ymin,xmax,ymax\na.jpg,{cell},1,1,9,9")
    save("map", "item { id: 0 name: 'a' }\nitem { id: 1 name: 'b' }")
    (record,), said = build("boxes.csv", classes="map")
    assert (record["image/object/class/label"], record["image/object/class/text"]) == ([2], [b"b"])
    assert "detectors keep id 0 for the background" in said


def test_a_lists_label_may_be_a_whole_line_that_ends_in_a_number():
    save_images("a.jpg")
    save("list.csv", "file,label\na.jpg,Gemini 2")
    save("classes.txt", "Apollo 1\nGemini 2")
    assert build("list.csv", classes="classes.txt")[0][0]["label"] == [1]


@pytest.mark.parametrize(
    "names",
    [
        ["a 0", "b 1"],
        ["id,name", "x,y"],
        ["n09000001 mink"],
        ["# a", "b"],
        ["1=a", "2=b"],
        ["1.0 a", "2.0 b"],
        ["1 a", "2 b", "4 c"],
    ],
)
def test_a_file_that_create_wrote_has_a_whole_name_on_each_line(names):
    assert list(read("\n".join(names), "out.classes.txt").pinned) == names


PIECES = st.sampled_from([*"01 ,:\t'\"#[{=", "a", "id", "name", "names", "n09000001", "item"])
NAMES = st.lists(PIECES, min_size=1, max_size=4).map("".join).map(str.strip).filter(bool)


@given(
    st.lists(NAMES, min_size=1, max_size=3, unique=True), st.sampled_from(["x", "x.classes.txt"])
)
def test_any_saved_names_read_back(names, path):
    saved = parse_classes(format_classes(dict(enumerate(names)), 0), path)
    assert number_classes(saved, path, 0).pinned == {name: n for n, name in enumerate(names)}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a 0\nb 1\n", {0: "a 0", 1: "b 1"}),
        ("Apollo 1\nGemini 2\n", {0: "Apollo 1", 1: "Gemini 2"}),
        ("#\n+\n", {0: "#", 1: "+"}),
    ],
)
def test_the_class_file_of_splits_keeps_its_names_whole(text, names):
    assert read(text, "classes.txt").names() == names


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text",
    [
        'item { name: "stoat" label: 0 }\nitem { name: "pine marten" label: 1 }',
        'label {\n name: "stoat"\n label_id: 0\n}\nlabel {\n name: "pine marten"\n label_id: 1\n}',
        "stoat,/m/01x\npine marten,/m/02y",
        "#\n# Weasels\n#\nstoat\npine marten",
    ],
)
def test_other_tools_spellings_of_ids_and_comments(text):
    assert read(text).names() == FROM_0
