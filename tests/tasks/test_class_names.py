"""A label keeps one name through `validate`, `repack` and `--relabel`."""

from pathlib import Path

import pytest

import tfrtool
from tests.support import example, floats, framed, ints, strings

pytestmark = [pytest.mark.usefixtures("workdir"), pytest.mark.filterwarnings("error")]


def named(label, name):
    return example({"label": ints(label), "label_text": strings(name)})


def boxed(labels, names):
    corners = {"xmin": 0, "ymin": 0, "xmax": 1, "ymax": 1}
    features = {f"bbox/{key}": floats(*[value] * len(labels)) for key, value in corners.items()}
    features |= {"class/label": ints(*labels), "class/text": strings(*names)}
    return example({f"image/object/{key}": value for key, value in features.items()})


def write(path, *payloads):
    Path(path).write_bytes(framed(*payloads))


def test_train_beside_test_must_agree(run):
    write("train.tfrecord", named(1, b"bird"), named(0, b"cat"))
    write("test.tfrecord", named(1, b"bird"), named(0, b"dog"))
    (problem,) = run("validate", ".", "--json", code=1).json["problems"]
    assert (problem["kind"], problem["feature"], problem["count"]) == ("class_names", "label", 1)
    assert problem["places"][0]["record"] == 3
    assert problem["places"][0]["message"].startswith("0 is 'cat' here, but 'dog' in ")


@pytest.mark.parametrize("output", ["out", "out@2"])
def test_a_merge_warns_of_a_conflict_far_into_a_file_and_does_not_validate(output):
    write("a", named(0, b"cat"))
    write("b", *[named(1, b"bird" * 40)] * 20_000, named(0, b"dog"))
    with pytest.warns(tfrtool.TfrtoolWarning, match="'label' 0 is 'cat' in a, but 'dog' in b"):
        assert tfrtool.repack(["a", "b"], output, jobs=2).records == 20_002
    assert [problem.kind for problem in tfrtool.validate(output).problems] == ["class_names"]


def test_the_labels_of_boxes_are_compared():
    write("a", boxed([], []), boxed([7], []), boxed([1, 2], [b"cat", b"dog"]))
    write("b", boxed([2, 1], [b"dog", b"cow"]))
    (problem,) = tfrtool.validate(["a", "b"]).problems
    assert problem.places[0].message.startswith("1 is 'cow' here, but 'cat' in a")


def test_shared_names_missing_names_and_unlabelled_records_are_no_conflict():
    write("a", named(0, b"crane"), named(1, b"crane"), named(-1, b"cat"))
    write("b", named(0, b""), example({"label": ints(1)}), named(-1, b"dog"))
    assert tfrtool.validate(["a", "b"]).problems == []
    assert tfrtool.repack(["a", "b"], "out").records == 6


def test_relabel_drops_the_old_names_from_every_record():
    write("a", named(0, b"cat"), named(1, b"dog"))
    with pytest.warns(tfrtool.TfrtoolWarning, match="dropped 'label_text'"):
        assert tfrtool.repack("a", "out", relabel={"label": {1: 0}}).edited == 2
    assert list(tfrtool.read_records("out")) == [example({"label": ints(0)})] * 2


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"relabel": {"label": {1: 0}, "label_text": {"dog": "cat"}}}, named(0, b"cat")),
        ({"relabel": {"label": {1: 5}}, "rename": "label_text=label_text"}, named(5, b"dog")),
        ({"relabel": {"label": {1: 0}}, "drop": "label_text"}, example({"label": ints(0)})),
    ],
    ids=["mapped", "kept", "dropped"],
)
def test_a_flag_settles_what_becomes_of_the_names(options, expected):
    write("a", named(1, b"dog"))
    tfrtool.repack("a", "out", **options)
    write("expected", expected)
    assert tfrtool.diff("out", "expected").ok
