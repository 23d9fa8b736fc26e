"""repack --set."""

import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest

import tfrtool
from tests.support import example, floats, ints, sequence_example, strings
from tfrtool import DataError, TfrtoolWarning, UsageError, repack

pytestmark = [pytest.mark.usefixtures("workdir"), pytest.mark.filterwarnings("error")]

CLASSES = (b"cat", b"dog", b"owl")


def pet(number):
    return example(
        {
            "weight": floats(1.5),
            "filename": strings(b"%03d" % number),
            "label": ints(number % 3),
            "label_text": strings(CLASSES[number % 3]),
            "tags": strings(b"a", b"b"),
            "code": strings(b"x"),
        }
    )


PETS = [pet(number) for number in range(9)]


def values(payload):
    return {name: each.tolist() for name, each in tfrtool.decode_example(payload).items()}


def fixed(table, records=PETS, name="fixes.csv", key="filename", **flags):
    tfrtool.write_records("in.tfrecord", records)
    Path(name).write_bytes(table if isinstance(table, bytes) else table.encode())
    repack("in.tfrecord", "out.tfrecord", set=name, key=key, **flags)
    return list(tfrtool.read_records("out.tfrecord"))


def refusal(table, error=DataError, **flags):
    with pytest.raises(error) as caught:
        fixed(table, **flags)
    assert {path.name for path in Path().iterdir()} == {"in.tfrecord", "fixes.csv"}
    return str(caught.value)


def test_listed_records_change_in_their_stored_kinds_and_the_others_keep_their_bytes():
    out = fixed('filename,weight,code,tags\n007,2,042,\n001,,,"[""z""]"\n002,1.5,x, \n')

    assert values(out[7]) == values(PETS[7]) | {"weight": [2.0], "code": [b"042"]}
    assert tfrtool.decode_example(out[7])["weight"].dtype == "float32"
    assert values(out[1]) == values(PETS[1]) | {"tags": [b"z"]}
    assert [out[n] == PETS[n] for n in range(9)] == [n not in (1, 7) for n in range(9)]


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("fixes.csv", "filename;weight\r\n007;2,5\r\n".encode("utf-16")),
        ("fixes.tsv", b"\xef\xbb\xbffilename\tweight\n007\t2.5\n\n"),
        ("fixes.jsonl", b'{"filename": "007", "weight": 2.5, "code": null}\n'),
    ],
)
def test_tables_are_read_as_create_reads_them(name, table):
    with warnings.catch_warnings(action="ignore"):
        out = fixed(table, name=name)

    assert values(out[7]) == values(PETS[7]) | {"weight": [2.5]}


def test_a_parquet_table_is_read():
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(arrow.table({"filename": ["007", "001"], "weight": [3, None]}), "t.pq")

    out = fixed(Path("t.pq").read_bytes(), name="fixes.parquet")

    assert (values(out[7])["weight"], out[1]) == ([3.0], PETS[1])


def test_a_new_column_adds_a_feature_that_later_steps_can_use():
    with pytest.warns(TfrtoolWarning, match="adds 'wieght', which no record had.*mean 'weight'"):
        out = fixed("filename,wieght\n000,4\n001,\n", rename="wieght=mass")

    assert values(out[0])["mass"] == [4]
    assert out[1:] == PETS[1:]


@pytest.mark.parametrize(
    ("cells", "ending"),
    [
        (("[1]", "[1.5]"), "and each keeps its own kind."),
        (("0.1234567890123", "0.5"), "the only float that an Example has."),
    ],
)
def test_warnings_about_the_table_do_not_advise_a_flag_that_repack_lacks(cells, ending):
    table = "".join(f'{{"filename": ["00{n}"], "new": {cell}}}\n' for n, cell in enumerate(cells))

    with pytest.warns(TfrtoolWarning) as caught:
        fixed(table, name="fixes.jsonl")

    assert str(caught[0].message).endswith(ending)


def test_a_key_may_be_several_features_and_every_record_with_it_changes():
    out = fixed("label,code,weight\n1,x,9\n", key="label,code")

    assert [values(each)["weight"] for each in out] == [[1.5], [9], [1.5]] * 3


def test_a_record_without_the_key_is_left_alone():
    odd = example({"weight": floats(1)})

    assert fixed("filename,weight\n000,2\n", [odd, *PETS])[0] == odd


def test_a_sequence_examples_context_changes_and_its_lists_stay():
    clip = sequence_example({"id": ints(5), "score": floats(0)}, {"steps": [ints(1), ints(2, 3)]})

    (out,) = fixed("id,score\n5,0.5\n", [clip], key="id")

    context, lists = tfrtool.decode_sequence_example(out)
    assert context["score"].tolist() == [0.5]
    assert [step.tolist() for step in lists["steps"]] == [[1], [2, 3]]
    Path("out.tfrecord").unlink()
    assert "it is a feature list" in refusal("id,steps\n5,1\n", records=[clip], key="id")


def test_rows_with_one_key_are_joined():
    out = fixed("filename,weight,code\n000,2,\n000,2,y\n")

    assert values(out[0]) == values(PETS[0]) | {"weight": [2], "code": [b"y"]}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("filename,label\n7,1\n000,1\nb,1\n", "matches 2 keys:\n  filename '7'\n  filename 'b'\n"),
        ("filename,label\n000,1\n000,2\n", "'label': filename '000' is listed twice, with 1 and 2"),
        ("filename,label\n000,1\n001,dog\n", "line 3: feature 'label': 'dog' is not a number. The"),
        ("filename,label\n000,1.5\n", "line 2: feature 'label': 1.5 is not a whole number"),
        ("filename,label\n000,1\n,2\n", "row 2 of its data has values, but no 'filename'"),
        ("filename\n000\n", "it has no column but the key"),
        ('filename,tags\n000,a\n001,"[""b""]"\n', "'001' has a list, but not all"),
        ("filename,tags\n001,\"['b', 'c']\"\n", "'001' has a list, but not all"),
        ("filename,label\n7,1\n", "The first record has filename '000'."),
        ("filename,label\ne\u0301,1\n", "NFC and NFD"),
        ("filename,label\n000,7\n", "'000', no record tells which label_text goes with label 7"),
        ("filename,label_text\n000,dgo\n", "goes with label_text 'dgo'. Did you mean 'dog'?"),
        ("filename,label,label_text\n000,1,owl\n", "conflict, since 1 is 'dog'"),
        ("filename,label,label_text\n000,7,owl\n", "conflict, since 2 is 'owl'"),
        ("filename,label,label_text\n000,7,emu\n001,7,yak\n", "conflict, since 7 is 'emu'"),
    ],
)
def test_a_faulty_table_is_refused_and_nothing_is_written(table, message):
    found = refusal(table)

    assert message in found
    assert "schema" not in found


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (None, "--set needs --key"),
        ("file_name", "no record has the feature 'file_name'. Did you mean 'filename'?"),
        ("code", "fixes.csv has no column 'code'"),
    ],
)
def test_a_wrong_key_is_wrong_usage(key, message):
    assert message in refusal("filename,label\n000,1\n", UsageError, key=key)


def test_a_word_for_no_value_is_set_as_text_with_a_warning():
    with pytest.warns(TfrtoolWarning, match="'#N/A' in 'code' is set as text"):
        out = fixed("filename,code\n000,#N/A\n")

    assert values(out[0])["code"] == [b"#N/A"]


def test_a_new_column_that_ends_a_features_name_gets_a_hint():
    records = [example({"filename": strings(b"a"), "image/class/label": ints(1)})]

    with pytest.warns(TfrtoolWarning, match="adds 'label'.*Did you mean 'image/class/label'"):
        fixed("filename,label\na,2\n", records)


@pytest.mark.parametrize(
    ("name", "stored"), [("img_raw", bytes(768)), ("mask", b"\x89PNG\r\n\x1a\n")]
)
def test_a_path_does_not_replace_a_picture(name, stored):
    records = [example({"filename": strings(b"a"), name: strings(stored)})]

    found = refusal(f"filename,{name}\na,new/a.png\n", records=records)

    assert f"record 0 at byte 0: feature '{name}': --set would replace the picture" in found


def test_a_path_replaces_a_path():
    records = [example({"filename": strings(b"a"), "image": strings(b"old/a.png")})]

    assert values(fixed("filename,image\na,b.png\n", records)[0])["image"] == [b"b.png"]


CORNERS = [f"image/object/bbox/{corner}" for corner in ("xmin", "ymin", "xmax", "ymax")]
BOX_LABEL = "image/object/class/label"
TWO_BOXES = example(
    {"filename": strings(b"a"), BOX_LABEL: ints(1, 2), **dict.fromkeys(CORNERS, floats(0, 0.5))}
)


@pytest.mark.parametrize("columns", [[BOX_LABEL], CORNERS[2:], CORNERS])
def test_a_box_cannot_leave_only_some_of_its_lists(columns):
    table = f"filename,{','.join(columns)}\na{',1' * len(columns)}\n"

    assert "after --set it would have" in refusal(table, records=[TWO_BOXES])


def test_a_box_can_leave_all_of_its_lists():
    columns = [*CORNERS, BOX_LABEL]

    (out,) = fixed(f"filename,{','.join(columns)}\na,1,1,1,1,1\n", [TWO_BOXES])

    assert values(out) == {"filename": [b"a"], **{name: [1] for name in columns}}


def test_a_feature_of_two_kinds_is_refused():
    records = [*PETS, example({"weight": ints(1)})]

    assert "as float, and others as int64" in refusal("filename,weight\n000,1\n", records=records)


def test_label_and_name_follow_each_other_and_a_row_with_both_brings_a_new_class():
    out = fixed("filename,label,label_text\n000,2,\n001,,cat\n002,7,\n003,7,emu\n004,-1,\n")

    pairs = [(*values(each)["label"], *values(each)["label_text"]) for each in out[:5]]
    assert pairs == [(2, b"owl"), (0, b"cat"), (7, b"emu"), (7, b"emu"), (-1, b"")]


def imagenet(number, synset, text):
    names = {"image/class/synset": strings(synset), "image/class/text": strings(text)}
    return example({"id": ints(number), "image/class/label": ints(number), **names})


def test_imagenets_synset_follows_and_a_name_of_two_classes_is_refused():
    records = [imagenet(1, b"n01", b"crane"), imagenet(2, b"n02", b"crane")]
    records.append(imagenet(3, b"n03", b"tench"))
    message = refusal("id,image/class/text\n3,crane\n", records=records, key="id")
    assert "'crane' goes with more than one image/class/label (1, 2)" in message

    out = fixed("id,image/class/synset\n3,n02\n", records, key="id")

    assert values(out[2]) == values(records[1]) | {"id": [3]}


def test_where_sees_the_old_values_and_relabel_the_new_ones():
    with pytest.warns(TfrtoolWarning, match="dropped 'label_text'"):
        out = fixed(
            "filename,label\n000,1\n001,0\n",
            where="label == 0",
            relabel={"label": {1: 10}},
            rename="filename=name",
        )

    found = [(*values(each)["name"], *values(each)["label"]) for each in out]
    assert found == [(b"000", 10), (b"003", 0), (b"006", 0)]


def test_a_pair_from_a_later_file_gives_the_same_bytes_at_any_jobs_and_on_an_executor():
    files = [f"{number}.tfrecord" for number in range(3)]
    for number, name in enumerate(files):
        tfrtool.write_records(name, PETS[number::3])
    Path("fixes.csv").write_text("filename,label\n000,2\n008,0\n")
    outputs = []
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        for how in ({"jobs": 1}, {"jobs": 3}, {"executor": pool}):
            result = repack(files, "o@2", set="fixes.csv", key="filename", force=True, **how)
            outputs.append(list(tfrtool.read_records("o@2")))

    assert outputs[0] == outputs[1] == outputs[2]
    assert (values(outputs[0][0])["label_text"], result.edited) == ([b"owl"], 2)


def test_the_command_writes_nothing_to_a_pipe_when_a_key_is_unknown(run):
    tfrtool.write_records("in.tfrecord", PETS)
    Path("fixes.csv").write_text("filename,label\n000,1\n999,1\n")
    flags = ("-o", "-", "--set", "fixes.csv", "--key", "filename")

    result = run("repack", "in.tfrecord", *flags, code=1)

    assert (result.data, "filename '999'" in result.err) == (b"", True)
    piped = run("repack", "-", *flags, stdin=Path("in.tfrecord").read_bytes(), code=2)
    assert "cannot come from a pipe" in piped.err
