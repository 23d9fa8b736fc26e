import base64

import numpy as np
import pytest

import tfrtool
from tests.pictures import png
from tests.support import field, sequence_example, strings
from tfrtool.conventions.boxes import StoredBox
from tfrtool.conventions.features import read_record
from tfrtool.conventions.roles import find_roles

ROWS, COLUMNS = np.indices((16, 16))
SQUARE = np.stack([ROWS * 15, COLUMNS * 15, 250 - ROWS * 7], axis=-1).astype(np.uint8)
WIDE = SQUARE[:12]
SIZES = {"height": 12, "width": 16}
NOISE = np.random.default_rng(0)


def tensor(pixels):
    shape = (field(2, bytes([8, size])) for size in pixels.shape)
    return b"\x08\x04" + field(2, *shape) + field(4, pixels.tobytes())


def layout_of(features, schema=None):
    record = read_record(tfrtool.encode_example(features))
    return find_roles([record], schema and tfrtool.Schema.load(schema)), record


@pytest.mark.parametrize(
    ("features", "expected", "guessed"),
    [
        ({"v": png(WIDE)}, WIDE, False),
        ({"v": base64.b64encode(png(WIDE))}, WIDE, False),
        ({"v": tensor(WIDE)}, WIDE, False),
        ({"v": WIDE.tobytes(), **SIZES, "depth": 3}, WIDE, False),
        ({"v": WIDE[..., 1].tobytes(), **SIZES}, WIDE[..., 1], False),
        ({"v": base64.urlsafe_b64encode(WIDE.tobytes()), **SIZES}, WIDE, False),
        ({"v": (WIDE / 255).astype("<f4").tobytes(), **SIZES, "depth": 3}, WIDE, False),
        ({"v": (WIDE.astype("<u2") * 257).tobytes(), **SIZES, "depth": 3}, WIDE, False),
        ({"v": SQUARE.tobytes()}, SQUARE, True),
        ({"v": SQUARE.transpose(2, 0, 1).tobytes()}, SQUARE, True),
        ({"pixels": SQUARE[..., 0].ravel() / 255 - 0.5}, SQUARE[..., 0], True),
        ({"image": SQUARE.ravel()}, SQUARE, True),
    ],
    ids=range(12),
)
def test_a_picture_comes_out_as_it_went_in(features, expected, guessed):
    layout, record = layout_of(features)
    assert np.array_equal(layout.image.picture(record), expected)
    assert layout.image.guessed == guessed


@pytest.mark.parametrize(
    "features",
    [
        {"image_embedding": NOISE.normal(size=768)},
        {"mask": [1] * 100 + [0] * 156},
        {"signature": NOISE.bytes(256)},
        {"sha": b"0123456789abcdef" * 4},
        {"image/encoded": b"", "image/height": 5, "image/width": 10},
    ],
    ids=lambda features: next(iter(features)),
)
def test_other_values_of_a_square_size_are_not_taken_for_pictures(features):
    assert layout_of(features)[0].image is None


def test_a_schema_overrides_a_guess():
    layout, record = layout_of({"img_raw": SQUARE.tobytes()}, "img_raw:raw-uint8[8,32,3]")
    assert (layout.image.picture(record).size, layout.image.guessed) == ((32, 8), False)


def test_the_steps_of_a_feature_list_are_a_records_pictures():
    frames = [strings(png(SQUARE)), strings(png(WIDE))]
    record = read_record(sequence_example({}, {"frames": frames}))
    image = find_roles([record]).image
    assert (image.count(record), image.picture(record, 1).size) == (2, (16, 12))


def test_a_record_of_the_wrong_size_is_an_error():
    layout, _ = layout_of({"img_raw": WIDE.tobytes(), **SIZES, "depth": 3})
    _, short = layout_of({"img_raw": WIDE.tobytes()[:192], **SIZES, "depth": 3})
    with pytest.raises(tfrtool.ParseError, match=r"192 bytes do not fill the shape \[12, 16, 3\]"):
        layout.image.picture(short)


def test_boxes_of_both_conventions_come_out_x_first():
    corners = {"xmin": 0.125, "ymin": 0.25, "xmax": 0.5, "ymax": 0.75}
    detection = {f"image/object/bbox/{name}": [value] for name, value in corners.items()}
    detection |= {"image/object/class/text": ["cat"], "image/object/class/label": [4]}
    tfds = {"objects/bbox": [0.25, 0.125, 0.75, 0.5], "objects/label": [4]}
    for features, name in ((detection, "cat"), (tfds, "4")):
        layout, record = layout_of(features)
        assert layout.boxes.read(record) == [StoredBox(**corners, name=name, label="4")]
        assert layout.label is None
