"""Which mask a picture gets, and which ids its record then holds."""

import multiprocessing
import shutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import tfrtool
from tests.pictures import build, encoded, marked, opened, records_in, save, save_images
from tfrtool import DataError, UsageError

pytestmark = [pytest.mark.usefixtures("workdir"), pytest.mark.filterwarnings("ignore")]

MASK = "image/segmentation/class/encoded"


def corner(inside=1, outside=0, dtype=np.uint8):
    """Values for the picture `marked()`: one for its red corner, and one for the rest."""
    values = np.full((20, 40, *np.shape(inside)), outside, dtype)
    values[:10, :10] = inside
    return values


def file_of(values, format="PNG", **options):
    return encoded(Image.fromarray(values), format, **options)


def with_palette(values, format="PNG", **options):
    image = Image.fromarray(values)
    image.putpalette([level for index in range(256) for level in (200, index, 7)])
    return encoded(image, format, **options)


def save_masks(masks):
    for name, number in masks.items():
        save(name, file_of(corner(number)))


def ids_of(record):
    return np.asarray(opened(record[MASK][0]))


def pairs(records):
    """Each picture's name, with the id in its mask's corner."""
    return {each["image/filename"][0].decode(): ids_of(each)[0, 0] for each in records}


def build_one(mask, name="a.png", **options):
    save_images("a.png")
    save(f"masks/{name}", mask)
    (record,), said = build(masks="masks", **options)
    return ids_of(record), said


def test_the_layout_has_deeplabs_keys_and_the_original_picture():
    save("images/a.jpg", picture := encoded(marked(), "JPEG"))
    save("masks/a.png", with_palette(corner(3, 255)))
    (record,), said = build(masks="masks")
    mask = opened(record.pop(MASK)[0])
    assert (mask.format, mask.mode, said) == ("PNG", "L", "")
    assert np.array_equal(mask, corner(3, 255))
    assert record == {
        "image/encoded": [picture],
        "image/format": [b"jpeg"],
        "image/filename": [b"a.jpg"],
        "image/height": [20],
        "image/width": [40],
        "image/channels": [3],
        "image/segmentation/class/format": [b"png"],
    }


FORMS = {
    "grey": ("a.png", file_of(corner(150)), corner(150)),
    "palette of 2 bits": ("a.png", with_palette(corner(2), bits=2), corner(2)),
    "palette with transparency": ("a.png", with_palette(corner(2), transparency=0), corner(2)),
    "GIF": ("a_mask.gif", with_palette(corner(1), "GIF", optimize=False), corner(1)),
    "1 bit": ("a.png", file_of(corner(True, False, bool)), corner(1)),
    "16 bits": ("a.png", file_of(corner(26001, 7, np.uint16)), corner(26001, 7, np.uint16)),
    "32-bit TIFF": ("a.tif", file_of(corner(300, 0, np.int32), "TIFF"), corner(300, 0, np.uint16)),
    "grey as RGB": ("a.png", file_of(corner((4, 4, 4))), corner(4)),
    "grey with alpha": ("a.png", file_of(corner((4, 255), (0, 255))), corner(4)),
    "lossless WebP": ("a.webp", file_of(corner(4), "WEBP", lossless=True), corner(4)),
}


@pytest.mark.parametrize("form", FORMS)
def test_ids_are_stored_unchanged(form):
    name, mask, expected = FORMS[form]
    ids, said = build_one(mask, name)
    assert (ids.dtype, ids.tolist(), said) == (expected.dtype, expected.tolist(), "")


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (file_of(corner((128, 0, 0))), "is RGB.*--classes"),
        (file_of(corner((0, 0, 0, 255), 0)), "transparency alone"),
        (file_of(corner(-1, 0, np.int32), "TIFF"), "the value -1 is no class id"),
        (file_of(corner(0.5, 0, np.float32), "TIFF"), "the value 0.5 is no class id"),
        (file_of(corner()[:10, :20]), "it has 20x10 pixels, but the picture has 40x20"),
        (file_of(corner())[:-20], "cut short"),
    ],
    ids=["RGB", "alpha", "negative", "fraction", "size", "cut"],
)
def test_a_bad_mask_is_refused_with_its_picture_or_skipped(mask, message):
    save_images("b.png")
    save_masks({"masks/b.png": 2})
    with pytest.raises(DataError, match=f"images/a.png: its mask masks/a.png: .*{message}"):
        build_one(mask)
    created = tfrtool.create("images", "out", masks="masks", on_error="skip")
    assert [each.path for each in created.skipped] == ["a.png"]
    assert pairs(records_in("out")) == {"b.png": 2}


COLOURS = {
    "CVAT": "# label:color_rgb:parts:actions\nsky:0,0,0::\nred car:128,0,64::\n",
    "CSV": "sky,0,0,0\nred car,128,0,64\n",
    "CSV with a header": '\ufeffname, r, g, b\r\nsky, 0, 0, 0\r\n"red car", 128, 0, 64\r\n',
    "blue first": "name;b;g;r\nsky;0;0;0\nred car;64;0;128\n",
    "ids": "id,name,r,g,b\n1,red car,128,0,64\n0,sky,0,0,0\n",
    "more columns": "group,name,R,G,B,note\nair,sky,0,0,0,\nroad,red car,128,0,64,new\n",
    "CamVid": "0 0 0\t\tsky\n128 0 64\tred car\n",
    "hex": "name,color\nsky,#000000\nred car,#800040\n",
}


@pytest.mark.parametrize("form", COLOURS)
def test_colours_become_the_ids_of_their_classes(form):
    save("colours", COLOURS[form])
    ids, _ = build_one(file_of(corner((128, 0, 64))), classes="colours")
    assert np.array_equal(ids, corner(1))
    assert Path("out.classes.txt").read_text() == "sky\nred car\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sky,0,0,0\ncar,1,2,3\n", "no class has its colour 128,0,64, at x=0, y=0"),
        ("sky,0,0,0\ncar,0,0,0\n", "line 2: 'car' has the same colour as 'sky'"),
        ("sky,0,0,0\ncar,1,2,300\n", "line 2: this is not a class and its colour"),
        ("sky\ncar\n", "is RGB.*--classes"),
    ],
)
def test_colours_that_do_not_settle_the_ids_are_refused(text, message):
    save("colours", text)
    with pytest.raises(DataError, match=message):
        build_one(file_of(corner((128, 0, 64))), classes="colours")


def test_colours_leave_indexes_and_grey_ids_alone():
    save("colours", "sky,0,0,0\ncar,200,2,7\n")
    assert np.array_equal(build_one(file_of(corner(2)), classes="colours")[0], corner(2))
    ids, said = build_one(with_palette(corner(2)), classes="colours")
    assert np.array_equal(ids, corner(2))
    assert "palette that disagrees" in said


@pytest.mark.parametrize(("format", "warning"), [("PNG", "0 and 255"), ("JPEG", "lossy")])
def test_black_and_white_is_pointed_out_and_greys_in_classes_settle_it(format, warning):
    mask = file_of(corner(255), format)
    ids, said = build_one(mask)
    assert np.array_equal(ids, opened(mask))
    assert warning in said
    save("greys", "background,0,0,0\nobject,255,255,255\n")
    ids, said = build_one(mask, classes="greys")
    assert (ids.tolist(), said) == (corner(1).tolist(), "")


@pytest.mark.parametrize(("number", "is_named"), [(2, True), (255, True), (3, False)])
def test_an_id_without_a_name_is_pointed_out(number, is_named):
    save("names", "1:sky\n2:car\n")
    values = corner(number)
    values[-1] = 1
    ids, said = build_one(file_of(values), classes="names")
    assert np.array_equal(ids, values)
    assert ("--classes does not name" not in said) == is_named


def test_a_mask_at_another_scale_is_taken_only_where_both_are_scaled():
    half = file_of(corner(9)[::2, ::2])
    with pytest.raises(DataError, match="or give --size"):
        build_one(half)
    ids, said = build_one(half, size=40, fit="shrink")
    assert np.array_equal(ids, corner(9))
    assert "at another size" in said
    for cropped in (corner()[:, :39], corner()[:10, :10]):
        with pytest.raises(DataError, match=r"Save both at one size\."):
            build_one(file_of(cropped), size=40)


def test_a_list_of_stems_needs_no_warning():
    save_images("a.jpg")
    save_masks({"masks/a.png": 1})
    save("list", "a\n")
    records, said = build("list", masks="masks")
    assert (pairs(records), said) == ({"a.jpg": 1}, "")


def assert_marks_the_red(record):
    pixels = np.asarray(opened(record["image/encoded"][0])).astype(int)
    is_red = pixels[..., 0] - pixels[..., 2] > 0
    assert is_red.any()
    assert np.array_equal(ids_of(record) == 9, is_red)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("fit", ["stretch", "crop", "pad", "shorter", "shrink"])
def test_a_mask_follows_every_turn_and_fit(orientation, fit):
    picture = marked((80, 40), (16, 0, 32, 16))
    save("images/a.png", encoded(picture, orientation=orientation))
    save("masks/a.png", file_of(np.where(np.asarray(picture)[..., 0], 9, 2).astype(np.uint8)))
    (record,), said = build(masks="masks", size=20, fit=fit, encode="png")
    assert_marks_the_red(record)
    counts = dict(zip(*np.unique(ids_of(record), return_counts=True), strict=True))
    assert counts.pop(255, 0) == (200 if fit == "pad" else 0)
    assert set(counts) == {2, 9}
    assert ("--box-frame" in said) == (orientation in (2, 3, 4))


@pytest.mark.parametrize(
    ("orientation", "mask", "options"),
    [
        (6, file_of(np.rot90(corner(9), -1)), {}),
        (3, file_of(np.rot90(corner(9), 2)), {"box_frame": "upright"}),
        (3, file_of(corner(9), orientation=3), {}),
    ],
    ids=["by its size", "by the flag", "by its own EXIF"],
)
def test_a_mask_of_the_upright_picture_is_not_turned_again(orientation, mask, options):
    save("images/a.png", encoded(marked(), orientation=orientation))
    save("masks/a.png", mask)
    (record,), said = build(masks="masks", **options)
    assert_marks_the_red(record)
    assert said == ""


def test_records_are_read_back_by_auto_and_by_a_schema_that_follows():
    build_one(file_of(corner(300, 7, np.uint16)))
    (record,) = tfrtool.TFRecordDataset("out.tfrecord").parse("auto")
    assert np.array_equal(opened(record[MASK]), corner(300, 7, np.uint16))
    features = {
        "image/encoded": {"decode": "image", "shape": [10, 20, 3]},
        MASK: {"decode": "mask", "follows": "image/encoded"},
    }
    (record,) = tfrtool.TFRecordDataset("out.tfrecord").parse({"features": features})
    assert np.array_equal(record[MASK], corner(300, 7, np.uint16)[::2, ::2])


CITY = {
    "masks/ulm/u_1_gtFine_labelIds.png": 1,
    "masks/ulm/u_1_gtFine_color.png": 2,
    "masks/ulm/u_1_gtFine_instanceIds.png": 3,
}
CITY_PICTURE = "ulm/u_1_leftImg8bit.png"
TREES = {
    "stems": ({"masks/a.png": 1, "masks/a_b.png": 2}, {}, {"a.jpg": 1, "a_b.jpg": 2}),
    "mixed suffixes": ({"masks/a_mask.png": 1, "masks/b.png": 2}, {}, {"a.jpg": 1, "b.jpg": 2}),
    "one odd suffix": ({"masks/a_1stHO.png": 1}, {}, {"a.jpg": 1}),
    "no separator": ({"masks/aM.png": 1}, {"mask_suffix": "M"}, {"a.jpg": 1}),
    "no suffix": ({"masks/a.png": 1, "masks/a_mask.png": 2}, {"mask_suffix": ""}, {"a.jpg": 1}),
    "extension": ({"masks/a.png": 1, "masks/a.bmp": 2}, {"mask_suffix": ".png"}, {"a.jpg": 1}),
    "Cityscapes": (CITY, {}, {CITY_PICTURE: 1}),
    "chosen": (CITY, {"mask_suffix": "_gtFine_instanceIds"}, {CITY_PICTURE: 3}),
    "chosen by its end": (CITY, {"mask_suffix": "instanceIds.png"}, {CITY_PICTURE: 3}),
    "same stems": ({"masks/x/1.png": 1, "masks/y/1.png": 2}, {}, {"x/1.jpg": 1, "y/1.jpg": 2}),
    "other subfolders": ({"masks/all/a.png": 1}, {}, {"x/a.jpg": 1}),
    "within": ({"images/gt/a.png": 1}, {"masks": "images/gt"}, {"a.png": 1}),
    "around": ({"gt/a.png": 1}, {"masks": "."}, {"a.png": 1}),
    "among": (
        {"images/a_mask.png": 1, "images/b.png": 2},
        {"masks": "images"},
        {"a.png": 1, "b.jpg": 2},
    ),
    "by suffix": ({"images/a-x.png": 1}, {"masks": None, "mask_suffix": "-x"}, {"a.png": 1}),
    "as LABELS": ({"masks/a.png": 1}, {"masks": None, "labels": "masks"}, {"a.jpg": 1}),
}


@pytest.mark.parametrize("tree", TREES)
def test_each_picture_gets_its_own_mask(tree):
    masks, options, expected = TREES[tree]
    save_images(*expected)
    save_masks(masks)
    assert pairs(build(**{"masks": "masks", **options})[0]) == expected


def test_masks_that_are_passed_over_are_named():
    save_images(CITY_PICTURE)
    save_masks({**CITY, "masks/ulm/u_2_gtFine_labelIds.png": 1})
    _, said = build(masks="masks")
    assert "'_gtFine_color', '_gtFine_instanceIds' in favour of '_gtFine_labelIds'" in said
    assert "left out 1 mask of no image in images: ulm/u_2_gtFine_labelIds.png" in said


@pytest.mark.parametrize(
    ("pictures", "masks", "message"),
    [
        ("a.jpg b.jpg", "a_mask.png", "b.jpg: there is no mask masks/b_mask.png"),
        ("a.jpg b.jpg", "a.png b_2.png", "b.jpg: there is no mask masks/b.png"),
        ("x/1.jpg y/1.jpg", "x/1.png", "y/1.jpg: there is no mask masks/y/1.png"),
        ("x/1.jpg y/1.jpg", "1.png", "no mask is named after one image"),
        (
            "a.jpg",
            "a.png a_mask.png",
            "(?s)several masks in masks: a.png, a_mask.png.*--mask-suffix",
        ),
        ("a.jpg", "a_x.png a_y.png", "Choose one of '_x', '_y' with --mask-suffix"),
    ],
)
def test_a_missing_or_doubtful_mask_is_refused(pictures, masks, message):
    save_images(*pictures.split())
    save_masks({f"masks/{name}": 1 for name in masks.split()})
    with pytest.raises(DataError, match=message):
        build(masks="masks")


@pytest.mark.parametrize(
    "folders", ["images masks", "Image Mask", "train_images train_masks", "train train_masks"]
)
@pytest.mark.parametrize("top", ["", "kit/"])
def test_a_datasets_root_is_not_taken_for_two_classes(folders, top):
    pictures, masks = (top + each for each in folders.split())
    save_images(f"{pictures}/a.jpg", f"{masks}/a.png")
    with pytest.raises(UsageError, match=f"Give images/{pictures} --masks images/{masks}"):
        build()
    assert len(build(label_type="name")[0]) == 2


@pytest.mark.parametrize("classes", ["mask no_mask", "face face_mask", "with_mask without_mask"])
def test_classes_may_be_about_masks(classes):
    first, second = classes.split()
    save_images(f"{first}/1.jpg", f"{second}/1.jpg", f"{second}/2_mask.jpg")
    assert sorted(each["label"] for each in build()[0]) == [[0], [1], [1]]


@pytest.mark.parametrize(
    ("picture", "mask"), [("images/1.jpg", "masks/1.png"), ("1.jpg", "1_mask.png")]
)
def test_splits_that_hold_their_own_masks_are_no_classes(picture, mask):
    save_images(f"train/{picture}", f"valid/{picture}")
    save_masks({f"images/train/{mask}": 1, f"images/valid/{mask}": 2})
    with pytest.raises(UsageError, match=r"such as train/.*--layout segmentation"):
        build()
    tfrtool.create("images", "{split}.tfrecord", layout="segmentation")
    assert pairs(records_in("train.tfrecord")) == {f"train/{picture}": 1}
    assert pairs(records_in("valid.tfrecord")) == {f"valid/{picture}": 2}
    save_images(f"valid/{picture.replace('1', '2')}")
    with pytest.raises(DataError, match=f"there is no mask images/valid/{mask.replace('1', '2')}"):
        build(layout="segmentation")


def test_train_and_val_folders_are_splits():
    save_images("train/x/a.jpg", "val/y/b.jpg")
    save_masks({"masks/train/x/a.png": 1, "masks/val/y/b.png": 2})
    tfrtool.create("images", "{split}.tfrecord", masks="masks")
    assert pairs(records_in("train.tfrecord")) == {"train/x/a.jpg": 1}
    assert pairs(records_in("val.tfrecord")) == {"val/y/b.jpg": 2}


LISTS = {
    "spaces": ("/photos/a.png /masks/a.png\n/photos/b.png /masks/b.png\n", {}),
    "CSV": ("photos/a.png,masks/a.png\nphotos/b.png,masks/b.png\n", {}),
    "mask first": ("mask;image\nmasks/a.png;photos/a.png\nmasks/b.png;photos/b.png\n", {}),
    "an id": ("id,image,mask\n7,photos/a.png,masks/a.png\n8,photos/b.png,masks/b.png\n", {}),
    "a note": ("image,mask,by\nphotos/a.png,masks/a.png,x\nphotos/b.png,masks/b.png,y\n", {}),
    "--masks": ("photos/a.png\ta.png\nphotos/b.png\tb.png\n", {"masks": "images/masks"}),
    "stems": ("a\r\nb\r\n", {"masks": "images/masks"}),
}


@pytest.mark.parametrize("form", LISTS)
def test_a_list_chooses_the_pictures(form):
    save_images("photos/a.png", "photos/b.png", "photos/c.png")
    save_masks({"images/masks/a.png": 1, "images/masks/b.png": 2})
    text, options = LISTS[form]
    save("list", text)
    root = "images/photos" if form == "stems" else "images"
    tfrtool.create(root, "list", "out", **options)
    found = {name.removeprefix("photos/"): id for name, id in pairs(records_in("out")).items()}
    assert found == {"a.png": 1, "b.png": 2}


def test_a_listed_mask_that_is_missing_is_not_replaced_by_its_picture():
    save_images("a.png")
    save("list", "images/a.png masks/a.png\n")
    with pytest.raises(DataError, match=r"line 1: images/a.png: there is no mask masks/a.png"):
        build("list")


def test_a_label_list_with_a_second_path_stays_a_label_list():
    save_images("a.png", "b.png")
    save("list", "image,other,label\na.png,b.png,3\n")
    (record,), _ = build("list")
    assert (record["label"], record["other"]) == ([3], [b"b.png"])


def test_masks_join_labels_and_boxes():
    save_images("a.jpg")
    save_masks({"masks/a.png": 5})
    save("list", "a.jpg dog\n")
    (record,), _ = build("list", masks="masks")
    assert (pairs([record]), record["image/class/text"]) == ({"a.jpg": 5}, [b"dog"])
    save("list", "filename,class,xmin,ymin,xmax,ymax\na.jpg,dog,0,0,10,10\n")
    (record,), _ = build("list", masks="masks", layout="detection")
    assert (pairs([record]), record["image/object/bbox/xmax"]) == ({"a.jpg": 5}, [0.25])


def test_shrink_only_makes_larger_pictures_smaller():
    for name, size in {"large": (60, 90), "small": (12, 8)}.items():
        save(f"images/{name}/a.png", encoded(marked(size)))
    records, _ = build(size=30, fit="shrink")
    assert [each["width"] + each["height"] for each in records] == [[20, 30], [12, 8]]
    (large, small), _ = build(size=30, fit="shrink", encode="original")
    assert opened(large["image/encoded"][0]).size == (20, 30)
    assert small["image/encoded"] == [Path("images/small/a.png").read_bytes()]


def test_resuming_notices_a_changed_mask():
    save_images(*(f"{number}.png" for number in range(4)))
    save_masks({f"masks/{number}.png": number for number in range(4)})
    options = {"masks": "masks", "shuffle": False, "jobs": 1}
    done = []

    def stop_in_the_second_shard(amount, total):
        done.append(amount)
        if sum(done) % 3 == 0 and amount:
            raise KeyboardInterrupt

    for name in ("same@2", "changed@2"):
        with pytest.raises(KeyboardInterrupt):
            tfrtool.create("images", name, progress=stop_in_the_second_shard, **options)
    assert tfrtool.create("images", "same@2", resume=True, **options).resumed_shards == 1
    assert list(pairs(records_in("same@2")).values()) == [0, 1, 2, 3]
    save("masks/1.png", with_palette(corner(9)))
    with pytest.raises(UsageError, match="or its mask"):
        tfrtool.create("images", "changed@2", resume=True, **options)


def test_parts_processes_and_archives_give_the_same_bytes(sample_data):
    folders = [sample_data / "segmentation" / name for name in ("images", "masks")]
    options = {"split": "a=0.5,b=0.5"}
    tfrtool.create(*folders, "whole/{split}@2", **options)
    for part in ("0/2", "1/2"):
        tfrtool.create(*folders, "parts/{split}@2", part=part, **options)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        tfrtool.create(*folders, "sent/{split}@2", executor=executor, **options)
    zips = [shutil.make_archive(folder.name, "zip", folder) for folder in folders]
    tfrtool.create(*zips, "zips/{split}@2", **options)
    whole, *others = (
        {path.name: path.read_bytes() for path in Path(folder).glob("[ab]-*")}
        for folder in ("whole", "parts", "sent", "zips")
    )
    assert (len(whole), others) == (4, [whole] * 3)
    assert MASK in tfrtool.create(*folders, "dry", dry_run=True).features
