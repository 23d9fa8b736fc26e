"""Lists in the forms of public datasets. The rows are invented."""

import math
from pathlib import Path

import pytest

from tests.pictures import build, save, save_images
from tfrtool import DataError

pytestmark = [pytest.mark.usefixtures("workdir"), pytest.mark.filterwarnings("ignore")]

BIRDS = ["1.Heron/a.jpg", "1.Heron/b.jpg", "2.Wren/c.jpg"]
MANY = [f"p{number}.jpg" for number in range(30)]


def read(text, names=("a.jpg", "b.jpg", "c.jpg"), **options):
    save_images(*names)
    save("list.txt", text)
    return build("list.txt", **options)


def labels(records):
    return [
        [text.decode() for text in record["label_text"]]
        if "label_text" in record
        else record["label"]
        for record in records
    ]


def many(pattern):
    return "".join(pattern.format(n=n, path=p, half=n % 2) + "\n" for n, p in enumerate(MANY))


FOLDER_LISTS = {
    "CUB": "1 1.Heron/a.jpg\n2 1.Heron/b.jpg\n3 2.Wren/c.jpg\n",
    "part of CUB": "7 1.Heron/a.jpg\n3 1.Heron/b.jpg\n90 2.Wren/c.jpg\n",
    "Food-101": "1.Heron/a\n1.Heron/b\n2.Wren/c\n",
    "DTD": "\n".join(BIRDS),
    "a leading slash": "".join(f"/{path}\n" for path in BIRDS),
    "pandas": ",path\n0,1.Heron/a.jpg\n1,1.Heron/b.jpg\n2,2.Wren/c.jpg\n",
    "pandas twice": ",Unnamed: 0,path\n0,4,1.Heron/a.jpg\n1,9,1.Heron/b.jpg\n2,5,2.Wren/c.jpg\n",
    "splits": "1.Heron/a.jpg train\n1.Heron/b.jpg test\n2.Wren/c.jpg train\n",
}


@pytest.mark.parametrize("form", FOLDER_LISTS)
def test_the_folder_is_the_label_where_a_list_has_none(form):
    records, said = read(FOLDER_LISTS[form], BIRDS)
    assert labels(records) == [["1.Heron"], ["1.Heron"], ["2.Wren"]]
    assert "folder is its label" in said


def test_nested_folders_are_one_class_and_match_a_class_file():
    names = ["train/a/abbey/1.jpg", "train/m/mill/indoor/2.jpg", "train/m/mill/outdoor/3.jpg"]
    records, _ = read("\n".join(names), names)
    assert labels(records) == [["a/abbey"], ["m/mill/indoor"], ["m/mill/outdoor"]]
    save("classes.txt", "/m/mill/outdoor\n/m/mill/indoor\n/a/abbey\n")
    records, _ = read("\n".join(names), names, classes="classes.txt")
    assert [record["label"] for record in records] == [[2], [1], [0]]


def test_one_folder_is_a_class_only_if_asked_for():
    text = "1 1.Heron/a.jpg\n2 1.Heron/b.jpg\n"
    with pytest.raises(DataError, match="--label-type name"):
        read(text, BIRDS)
    assert labels(read(text, BIRDS, label_type="name")[0]) == [["1.Heron"]] * 2
    assert labels(read(text, BIRDS, label_column=1)[0]) == [[1], [2]]


def test_a_picture_outside_the_class_folders_is_reported_or_skipped():
    names = ["d.jpg", *BIRDS]
    with pytest.raises(DataError, match=r"line 1: d\.jpg: no label"):
        read("\n".join(names), names)
    records, _ = read("\n".join(names), names, on_error="skip")
    assert labels(records) == [["1.Heron"], ["1.Heron"], ["2.Wren"]]


PETS_HEAD = "#Image CLASS-ID SPECIES BREED ID\n#ID: 1:4 Class ids\n#SPECIES: 1:Cat 2:Dog\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (PETS_HEAD + "a 3 2 2\nb 1 1 1\n", [[3], [1]]),
        ("0 a.jpg\n1 b.jpg\n2 c.jpg\n", [[0], [1], [2]]),
        ("a.jpg owl\nb.jpg fox\nc.jpg elk\n", [["owl"], ["fox"], ["elk"]]),
        ("a.jpg train\nb.jpg train\n", [["train"], ["train"]]),
        ("a.jpg 1 4 7\nb.jpg 2 3 5\n", [[1, 4, 7], [2, 3, 5]]),
        ("a.jpg 0 1 1\nb.jpg 1 0 0\n", [[0, 1, 1], [1, 0, 0]]),
        ("a 707-320\nb Boeing 717\nc Cessna 172\n", [["707-320"], ["Boeing 717"], ["Cessna 172"]]),
        ("a.jpg,Acme GT Coupe 2012\n", [["Acme GT Coupe 2012"]]),
        ("a.jpg,bird of paradise\nb.jpg,Canis sp.\n", [["bird of paradise"], ["Canis sp."]]),
        ("a.jpg\tn01\t0\t3\t9\t8\nb.jpg\tn02\t1\t1\t5\t5\n", [["n01"], ["n02"]]),
        ("a.jpg,10,5,30,15,stoat\nb.jpg,1,2,3,4,elk\n", [["stoat"], ["elk"]]),
        ("name,tags\na,mist wood\nb,sun wood bog\n", [["mist", "wood"], ["sun", "wood", "bog"]]),
        ("name,labels\na,red fox\nb,grey fox\n", [["red fox"], ["grey fox"]]),
        ("image,MEL,NV\na,1.0,0.0\nb,0.0,1.0\n", [[1, 0], [0, 1]]),
        ("file,id,breed\na.jpg,1,pug\nb.jpg,2,pug\n", [["pug"], ["pug"]]),
        ("a.jpg 1,234.5\nb.jpg 2,000\nc.jpg 7\n", [[1234.5], [2000.0], [7.0]]),
        ('a.jpg,"-1,234,567.5"\n', [[-1234567.5]]),
    ],
)
def test_the_label_is_found(text, expected):
    assert labels(read(text)[0]) == expected


@pytest.mark.parametrize(
    ("text", "flag"),
    [
        ("a 3 2 2\nb 3 2 2\nc 3 2 2\n", "--label-column"),
        ("image,caption\na.jpg,Wet dog\n", "--label-type text"),
        ("a.jpg#0\tA dog ; wet .\na.jpg#1\tTwo dogs run on grass\n", "--label-type text"),
        ("a.jpg a wet dog is looking at a boat\n", "--label-type text"),
        ("ImageId,PredictionString\na,n01 1 2 9 9 n01 3 3 8 8\n", "--layout detection"),
        ("a.jpg 1,2,9,9,0 3,3,8,8,1\nb.jpg 1,2,9,9,0\n", "--layout detection"),
        ("image,caption\na.jpg,Dog\nb.jpg,Dog\n", "--label-type text"),
        ("image_id,partition\na.jpg,0\nb.jpg,2\n", "--label-type none"),
        ("a.jpg,x y\nb.jpg,y z\nc.jpg,x z\na.jpg,x y z\n", "--label-separator"),
        ("a.jpg 1,234,567\n", "--label-type float"),
        ("Path,Sex,Age,Edema\na.jpg,Male,41,1.0\nb.jpg,Female,50,\n", "--label-column"),
    ],
)
def test_a_doubtful_list_is_refused_with_the_flag_that_settles_it(text, flag):
    with pytest.raises(DataError, match=flag):
        read(text)
    assert not Path("out.tfrecord").exists()


def test_a_class_for_every_picture_is_refused_unless_it_is_meant():
    with pytest.raises(DataError, match=r"its own class.*--label-column"):
        read(many("{path} key{n}"), MANY)
    assert len(read(many("{path} key{n}"), MANY, label_type="name")[0]) == 30
    assert "its own class" in read("file,class\n" + many("{path},key{n}"), MANY)[1]


def test_serial_numbers_and_keys_are_passed_over():
    with pytest.raises(DataError, match="no label"):
        read(many("{n} {path}"), MANY)
    for pattern in ("{path},{n},c{half}", "key{n},{path},c{half}"):
        assert labels(read(many(pattern), MANY)[0]) == [["c0"], ["c1"]] * 15
    assert "serial numbers" in read(many("{path} {n}"), MANY)[1]


def test_floats_may_all_differ():
    records, said = read(many("{path} {n}.5"), MANY)
    assert labels(records) == [[number + 0.5] for number in range(30)]
    assert said == "list.txt: assuming that the labels are floats."


def test_labels_that_are_not_confirmed_are_mentioned():
    text = "ImageID,Source,LabelName,Confidence\na,check,/m/01,1\nb,check,/m/01,0\n"
    assert "even where column 'Confidence' is 0" in read(text)[1]


def test_a_further_column_with_gaps_has_numbers():
    text = "file,label,age,kg,note\na.jpg,0,41,2.5,-\nb.jpg,1,NA,NaN,none\n"
    (first, second), said = read(text)
    assert repr([first["age"], first["kg"], second["note"]]) == "[[41], [2.5], [b'none']]"
    assert "age" not in second
    assert math.isnan(*second["kg"])
    assert "'NA' in column 'age' is an empty cell" in said


@pytest.mark.parametrize("amount", ["$12.50", "3 kg", "12%", "4.5km", "9 €", "1,234.5"])
def test_a_further_column_of_amounts_is_text_with_a_warning(amount):
    (record,), said = read(f"file\tlabel\tsize\na.jpg\t0\t{amount}\n")
    assert record["size"] == [amount.encode()]
    assert f"column 'size' is text, since it holds {amount!r}" in said


SAME_BOX = {
    "corner and size": "filename,class,x1,y1,w,h\na.jpg,7,10,5,20,10\n",
    "and the picture's size": "file,width,height,class,xmin,ymin,w,h\na.jpg,40,20,7,10,5,20,10\n",
    "GTSRB": "Filename;Width;Height;Roi.X1;Roi.Y1;Roi.X2;Roi.Y2;ClassId\n"
    "a.jpg;40;20;10;5;30;15;7\n",
    "Stanford Cars": "bbox_x1,bbox_y1,bbox_x2,bbox_y2,class,fname\n10,5,30,15,7,a.jpg\n",
    "prefixed sizes": "file,label,width,height,bbox_x,bbox_y,bbox_width,bbox_height\n"
    "a.jpg,7,40,20,10,5,20,10\n",
    "centre": "file,label,x_center,y_center,width,height\na.jpg,7,20,10,20,10\n",
    "from 0": "file,label,x0,y0,x1,y1\na.jpg,7,10,5,30,15\n",
    "Open Images": "ImageID,LabelName,XMin,XMax,YMin,YMax\na,stoat,0.25,0.75,0.25,0.75\n",
    "class second": "a.jpg,stoat,10,5,30,15\n",
    "class second, between spaces": "a.jpg stoat 10 5 30 15\n",
    "class last, beside empty pictures": "a.jpg,10,5,30,15,stoat\nb.jpg,,,,,\nc.jpg,,,,,\n",
    "ImageNet": "ImageId,PredictionString\na,stoat 10 5 30 15 \n",
    "Keras YOLO": "a.jpg 10,5,30,15,7\n",
    "CelebA": "1\nimage_id x_1 y_1 width height\na.jpg    10   5  20  10\n",
}


@pytest.mark.parametrize("form", SAME_BOX)
def test_each_table_of_boxes_gives_the_same_box(form):
    text = SAME_BOX[form]
    (record, *_), _ = read(text, layout="detection")
    edges = [record[f"image/object/bbox/{edge}"] for edge in ("xmin", "ymin", "xmax", "ymax")]
    assert edges == [[0.25], [0.25], [0.75], [0.75]]
    name = b"stoat" if "stoat" in text else b"7" if "7" in text else b"object"
    assert record["image/object/class/text"] == [name]


def test_a_line_may_hold_all_the_boxes_of_its_picture():
    head = "ImageId,PredictionString\n"
    (record,), _ = read(head + "a,owl 0 0 10 5 elk 20 5 30 15\n", layout="detection")
    assert record["image/object/bbox/xmax"] == [0.25, 0.75]
    assert record["image/object/class/text"] == [b"owl", b"elk"]
    with pytest.raises(DataError, match="line 2: a: 'elk 20 5' is not a box"):
        read(head + "a,owl 0 0 10 5 elk 20 5\n", layout="detection")


@pytest.mark.parametrize(
    "rows", [["1 1 7"], ["0 0", "1 1", "0 2"], ["2 2 1 0", "0 1 1 0", "2 2 1 0"]]
)
def test_digits_counts_and_several_tasks_stay_a_list(rows):
    records, said = read("".join(f"{s}.jpg {row}\n" for s, row in zip("abc", rows, strict=False)))
    assert labels(records) == [list(map(int, row.split())) for row in rows]
    assert "--label-column" in str(said)


@pytest.mark.parametrize("name", ["End of no passing zone", "Acme Corp."])
def test_a_long_name_in_a_short_list_stays_a_class(name):
    records, said = read(f"a.jpg,{name}\n")
    assert labels(records) == [[name]]
    assert "--label-type text" in str(said)


def test_titles_that_share_their_words_stay_whole():
    names = ["Apple Red", "Apple Red 1", "Apple Red 2", "Pear Red", "Pear Red 1", "Pear Red 2"]
    records, _ = read("".join(map("{},{}\n".format, MANY, names)), MANY[:6])
    assert labels(records) == [[name] for name in names]


def test_the_end_of_a_bracketed_heading_is_no_label():
    records, _ = read("Image Index,Finding Labels,Spacing[x,y],\na.jpg,Mass,0.1,0.1,\n")
    assert labels(records) == [["Mass"]]


def test_numbers_that_count_through_synset_folders_are_no_labels():
    names = ["n09000003/a.jpg", "n09000003/b.jpg", "n09000001/c.jpg"]
    text = "n09000003/a 1\nn09000003/b 2\nn09000001/c 3\n"
    assert labels(read(text, names)[0]) == [["n09000003"], ["n09000003"], ["n09000001"]]


def test_run_length_masks_are_no_labels():
    with pytest.raises(DataError, match="run-length masks"):
        read("img,rle_mask\na.jpg,291 12 346 24\n")
