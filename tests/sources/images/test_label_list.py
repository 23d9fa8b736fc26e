import os
import re
import shutil
import unicodedata
from pathlib import Path

import pytest

import tfrtool
from tests.pictures import build, save, save_images
from tfrtool import DataError, MissingFileError, UsageError

pytestmark = [pytest.mark.usefixtures("workdir"), pytest.mark.filterwarnings("ignore")]

NAMES = ["a.jpg", "sub/my cat 1.jpg", "sub/c.png"]


def read(text, **options):
    save("list.txt", text)
    return build("list.txt", size=2, **options)


def pairs(records, feature="label"):
    return [(record["filename"][0].decode(), *record[feature]) for record in records]


def lines(pattern, names=NAMES):
    rows = enumerate(zip(names, (9, 3, 3), strict=True))
    return "".join(pattern.format(path=p, label=n, row=row) + "\n" for row, (p, n) in rows)


PLAIN = lines("{path} {label}")
SAME_LIST = {
    "plain": PLAIN,
    "blank lines": "\n" + PLAIN.replace("\n", "\n \n") + "\n",
    "byte order mark, space and CRLF": "\ufeff" + lines("{path} {label} \r"),
    "UTF-16": lines("{path}\t{label}").encode("utf-16"),
    "padded": lines("  {path:20}   {label}"),
    "tabs and spaces mixed": PLAIN.replace("a.jpg ", "a.jpg\t"),
    "commas": lines("{path}, {label}"),
    "semicolons and empty rows": "sep=;\nfile;label;;\n" + lines("{path};{label};;") + ";;;\n",
    "quoted": '"image","label"\n' + lines('"{path}","{label}"'),
    "quoted between spaces": lines('"{path}" {label}'),
    "header between spaces": "filename label\n" + PLAIN,
    "unusual header": "Datei,Klasse\n" + lines("{path},{label}"),
    "title": "My pets 2024\n\n" + PLAIN,
    "title and header": "Pets,\nExported today,\nfile,label\n" + lines("{path},{label}"),
    "units below the header": "file,label\n,-\n" + lines("{path},{label}"),
    "an empty column": "file,,label\n" + lines("{path},,{label}"),
    "an empty column and no header": lines("{path},,{label}"),
    "an empty first column": ",file,label\n" + lines(",{path},{label}"),
    "comments": "# path label\n#old.jpg 1\n" + lines("{path} {label} # seen") + "# end\n",
    "joined files": lines("\ufefffile,label\n{path},{label}"),
    "spreadsheet floats": lines("{path},{label}.0"),
    "label first": lines("{label} {path}"),
    "pandas index": ",path,y\n" + lines("{row},{path},{label}"),
    "MXNet": lines("{row}\t{label}.000000\t{path}"),
    "backslashes": lines(".\\{path} {label}").replace("/", "\\"),
    "dot prefix": lines("./{path} {label}"),
    "Windows prefix": lines("C:\\My Data\\{path}\t{label}"),
    "absolute prefix with a space": lines("/home/a user/{path} {label}"),
    "folder prefix": lines("images/{path} {label}"),
    "no extension": lines("{path},{label}", [name[:-4] for name in NAMES]),
    "no extension between spaces": lines("{path} {label}", [name[:-4] for name in NAMES]),
    "upper case": PLAIN.upper(),
    "names only": lines("{path} {label}", ["a.jpg", "my cat 1.jpg", "c.png"]),
}


@pytest.mark.parametrize("form", SAME_LIST)
def test_each_way_to_save_a_list_gives_the_same_records(form):
    save_images(*NAMES)
    assert pairs(read(SAME_LIST[form])[0]) == list(zip(NAMES, (9, 3, 3), strict=True))


def test_a_clean_list_is_read_in_silence_and_a_guess_is_told_once():
    save_images(*NAMES)
    assert read(PLAIN)[1] == ""
    said = read("id,label\n" + SAME_LIST["no extension"])[1]
    assert said == "list.txt: assuming that line 1 is a header; paths lack their extension."


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
@pytest.mark.parametrize("locale", [{}, {"LC_ALL": "C", "PYTHONUTF8": "0"}])
def test_chinese_paths_work_in_any_locale(run, encoding, locale):
    save_images("猫/一.jpg")
    save("list.txt", "猫/一.jpg 0\n".encode(encoding))
    run("create", "images", "list.txt", "out.tfrecord", env=locale)
    (payload,) = tfrtool.read_records("out.tfrecord")
    assert tfrtool.decode_example(payload)["filename"][0].decode() == "猫/一.jpg"


def test_another_unicode_form_finds_the_file():
    save_images(name := unicodedata.normalize("NFD", "café.jpg"))
    assert pairs(read("café.jpg 1".encode("cp1252"))[0]) == [(name, 1)]


def test_paths_outside_the_folder_are_used_as_written(workdir):
    save_images("a.jpg", "../other/b.jpg", "../other/c.jpg")
    records, _ = read(f"{workdir}/images/a.jpg 1\n{workdir}/other/b.jpg 2\n../other/c.jpg 3")
    assert [record["label"] for record in records] == [[1], [2], [3]]


def test_a_missing_file_is_never_taken_for_a_namesake():
    save_images("1.jpg", "2.jpg")
    with pytest.raises(MissingFileError, match=r"line 3: val/1\.jpg: no such file"):
        read("train/1.jpg 0\ntrain/2.jpg 0\nval/1.jpg 1\n")


def test_a_first_row_whose_file_is_missing_is_no_header():
    save_images("12.jpg", "13.jpg")
    for text in ("11,dog\n12,cat\n13,dog\n", "11,fox\n12,cat\n13,dog\n", "11 0\n12 1\n13 0\n"):
        with pytest.raises(MissingFileError, match="line 1: 11: no such file"):
            read(text)


def test_a_mistyped_first_line_is_no_title():
    save_images("b.jpg", "c.jpg")
    with pytest.raises(MissingFileError, match=r"line 1: a\.jgp: no such file"):
        read("a.jgp 1\nb.jpg 2\nc.jpg 3\n")


def test_a_path_that_fits_two_files_is_refused():
    save_images("a.jpg", "a.png", "b.jpg")
    with pytest.raises(DataError, match="line 1: a: several files match"):
        read("a,1\nb,2\n")


def test_all_bad_lines_and_missing_files_are_reported_together():
    save_images(*NAMES)
    text = "a.jpg 1\ngone.jpg 2\nsub/c.png\nsub/my cat 1.jpg O\na.jpg 1\n"
    with pytest.raises(DataError) as caught:
        read(text)
    assert caught.value.details == (
        "line 2: gone.jpg: no such file",
        "line 3: sub/c.png: no label",
        "line 4: sub/my cat 1.jpg: the label 'O' is not a whole number that fits int64",
    )
    assert pairs(read(text, on_error="skip")[0]) == [("a.jpg", 1)] * 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the list is empty"),
        ("file,label\n", "names no images"),
        ('file,label,note\na.jpg,1,"open\nb.jpg,2,x\n', "line 2: a quote is not closed"),
        ("file,label\na.jpg,1\nb.jpg,2,3\n", "line 3: b.jpg: 3 cells, where 2"),
        (f"a.jpg {2**63}\n", "fits int64"),
        ("a.jpg\t1,5\nb.jpg\t2\n", "one number or two"),
        ("a.jpg;0,5\nb.jpg;1.234\n", "line 2: b.jpg: .* write 1234 or 1,234"),
        ("file,age,city\na.jpg,31,Oslo\nb.jpg,40,Rome\n", "--label-column"),
        ("a.jpg,b.jpg,1\nb.jpg,a.jpg,2\n", "--path-column"),
    ],
)
def test_what_cannot_be_known_is_refused(text, message):
    save_images("a.jpg", "b.jpg")
    with pytest.raises((DataError, MissingFileError), match=message):
        read(text)


@pytest.mark.parametrize(
    ("first", "second", "options", "labels"),
    [
        (" 0.5", " 2", {}, [[0.5], [2.0]]),
        (";0,5", ";2", {}, [[0.5], [2.0]]),
        (";1.234,5", ";2", {}, [[1234.5], [2.0]]),
        (";-1 234,5", ";0,25", {}, [[-1234.5], [0.25]]),
        (";1.250,3", ";0.5,3", {}, [[1.25, 3.0], [0.5, 3.0]]),
        (" 1 2 3", " 4", {}, [[1, 2, 3], [4]]),
        (",1 2 3", ",4", {}, [[1, 2, 3], [4]]),
        (',"[1, 2]"', ",[]", {}, [[1, 2], []]),
        (" 1,5", " 2", {"label_separator": ","}, [[1, 5], [2]]),
        (" dog", " cat", {}, [[1], [0]]),
        (" hot dog", " dog", {}, [[1], [0]]),
        (" hot dog", " dog", {"label_separator": " "}, [[1, 0], [0]]),
        (",dog|cat", ",dog", {}, [[1, 0], [1]]),
        (",dog,cat", ",dog", {}, [[1, 0], [1]]),
        (" 10", " 2", {"label_type": "name"}, [[0], [1]]),
        (" 4 red fox", " 7 owl", {}, [[4], [7]]),
        (" fox train", " owl test", {}, [[0], [1]]),
    ],
)
def test_kinds_of_label(first, second, options, labels):
    save_images("a.jpg", "b.jpg")
    records, _ = read(f"a.jpg{first}\nb.jpg{second}\n", **options)
    assert repr([record["label"] for record in records]) == repr(labels)


def test_further_columns_become_features_and_nothing_is_mangled():
    save_images("a.jpg", "b.jpg")
    text = 'file,label,zip,kg,width,note\na.jpg,1,007,2,50,"x,\n""y"""\nb.jpg,2,12,2.5,,\n'
    (first, second), _ = read(text)
    names = ("zip", "kg", "width", "source/width", "note")
    assert [first[name] for name in names] == [[b"007"], [2.0], [2], [50], [b'x,\n"y"']]
    assert [second.get(name) for name in names] == [[b"12"], [2.5], [2], None, [b""]]


def test_likely_slips_are_pointed_out():
    save_images("a.jpg", "b.jpg")
    said = read("file,label,kg\na.jpg,Cat.,2\nb.jpg,cat,2O\n")[1]
    assert "look alike: 'Cat.' and 'cat'" in said
    assert "column 'kg' is text, since it holds '2O'" in said


def test_columns_can_be_named():
    save_images("a.jpg", "b.jpg")
    text = "left,right,age,city\na.jpg,b.jpg,31,Oslo\nb.jpg,a.jpg,40,Rome\n"
    records, _ = read(text, path_column="right", label_column=4)
    assert pairs(records, "label_text") == [("b.jpg", b"Oslo"), ("a.jpg", b"Rome")]
    with pytest.raises(UsageError, match="Did you mean 'city'"):
        read(text, path_column=1, label_column="citty")


def test_repeats_conflicts_and_images_left_out_are_reported():
    save_images("a.jpg", "b.jpg", "c.jpg")
    records, said = read("a.jpg 1\nb.jpg 2\n./a.jpg 1\nb.jpg 3\n")
    assert len(records) == 4
    assert said.splitlines() == [
        "list.txt has 1 repeated path, all kept: a.jpg (lines 1 and 3).",
        "list.txt has 1 conflicting label, all kept: b.jpg (lines 2 and 4).",
        "list.txt leaves out 1 image in images: c.jpg.",
    ]


def test_planning_asks_the_system_nothing_about_each_line(monkeypatch):
    names = [f"{number}.png" for number in range(300)]
    save_images(*names)
    save("list.txt", "".join(f"{name} 1\n" for name in names))
    asked, stat = [], os.stat
    monkeypatch.setattr(os, "stat", lambda path, **_: asked.append(path) or stat(path))
    assert tfrtool.create("images", "list.txt", "out", dry_run=True).records == 300
    assert not [path for path in asked if str(path).endswith(".png")]


# The file, its number of rows, and the path and the start of the label in its first row.
CORPUS = [
    ("imagenet/val_full.txt", 40, "ILSVRC2012_val_00000001.JPEG", [65]),
    ("tfrecorder/data.csv", 6, "tfrecorder/test_data/images/TEST/cat/cat-800x600-3.jpg", [0]),
    ("datumaro-celeba/list_attr_celeba.txt", 2, "000001.jpg", [-1, 1, 1, -1, -1, -1, -1, -1]),
    ("datumaro-kaggle/ann_wo_ext.csv", 5, "1.jpg", [1]),
    ("datumaro-roboflow/_classes.csv", 2, "train_001.jpg", [1, 0]),
    ("deepweeds/labels.csv", 39, "20160928-140314-0.jpg", [0]),
    ("dali/image_list.txt", 40, "425/abandoned-2179173_1280.jpg", [425]),
    ("seefish/train.lst", 40, "Data/resized/train/chaetognath_non_sagitta/15711.jpg", [10]),
    ("hashnet/test.txt", 40, "data/nuswide_81/images/8228_2275882321_a4bf6754ba_m.jpg", [0, 0, 1]),
    ("cntk/ImageReaderSimple_map.txt", 4, "black.jpg", [0]),
]


@pytest.mark.parametrize(("name", "count", "path", "label"), CORPUS)
def test_lists_from_other_projects(corpus, name, count, path, label):
    text = Path(shutil.copy(corpus / "labels" / name, "list.txt")).read_text().replace("\\", "/")
    paths = re.findall(r"(?i)[^\s,]+\.jpe?g", text) or [f"{n}.jpg" for n in range(1, 6)]
    save_images(*(re.sub("^C:.*/", "", each) for each in paths))
    records, _ = build("list.txt", size=2)
    assert len(records) == count
    assert (records[0]["filename"], records[0]["label"][: len(label)]) == ([path.encode()], label)
    assert len(records[0]["label"]) == (81 if "hashnet" in name else len(label))


def test_an_mxnet_detection_list_is_refused_by_name():
    save_images("a.jpg")
    with pytest.raises(DataError, match="MXNet detection list"):
        read("0\t2\t5\t0.000\t0.1\t0.2\t0.5\t0.6\ta.jpg\n")
