"""Transforms and masks, against Pillow taking the same steps one at a time."""

import random
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

import tfrtool
from tests.pictures import encoded, noise, png
from tfrtool import Dataset, ParseError, Schema, SchemaError, encode_example
from tfrtool.parsing.canvases import ViewCanvas

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
NORMALIZE = {"normalize": {"mean": MEAN, "std": STD}}
PICTURE = noise((12, 8))
PIXELS = np.asarray(PICTURE)
RAW = {"decode": "raw", "dtype": "uint8", "shape": [8, 12, 3]}
MASK = {"decode": "mask", "follows": "x"}


def image(*steps, **keys):
    return {"decode": "image", "transform": list(steps), **keys}


def parsed(features, *records, seed=0):
    payloads = Dataset.from_tensor_slices([encode_example(each) for each in records])
    return next(iter(payloads.batch(len(records)).parse({"features": features}, seed=seed)))


def random_chain(chance, size):
    """Steps with no chance in them, and the same steps as functions of a Pillow image."""
    steps, actions = [], []
    for _ in range(chance.randint(1, 5)):
        kind = chance.choice(["resize", "center_crop", "pad", "flip"])
        width, height = size
        if kind == "flip":
            steps.append({"random_flip": 1})
            actions.append(lambda picture, *_: ImageOps.mirror(picture))
        elif kind == "resize":
            size = chance.randint(2, 20), chance.randint(2, 20)
            steps.append({"resize": [size[1], size[0]]})
            actions.append(lambda picture, how, _, size=size: picture.resize(size, how))
        elif kind == "pad":  # a crop of the whole padded picture has one place to go
            size = width + 4, height + 4
            steps.append({"random_crop": {"size": [size[1], size[0]], "padding": 2}})
            actions.append(lambda picture, _, fill: ImageOps.expand(picture, 2, fill))
        else:
            size = chance.randint(1, width), chance.randint(1, height)
            left, top = round((width - size[0]) / 2), round((height - size[1]) / 2)
            box = left, top, left + size[0], top + size[1]
            steps.append({"center_crop": [size[1], size[0]]})
            actions.append(lambda picture, *_, box=box: picture.crop(box))
    return steps, actions


@pytest.mark.parametrize("seed", range(4))
def test_any_chain_gives_what_pillow_gives_step_by_step(seed):
    chance = random.Random(seed)
    ids = Image.fromarray(np.arange(96, dtype=np.uint8).reshape(8, 12))
    for _ in range(50):
        steps, actions = random_chain(chance, PICTURE.size)
        picture, mask = PICTURE, ids
        for action in actions:
            picture = action(picture, Image.Resampling.BILINEAR, 0)
            mask = action(mask, Image.Resampling.NEAREST, 255)
        features = {"x": image(*steps), "raw": {**RAW, "transform": steps}, "m": MASK}
        batch = parsed(features, {"x": png(PIXELS), "raw": PIXELS.tobytes(), "m": encoded(ids)})
        rounding = sum("resize" in step for step in steps)
        assert batch["x"][0].shape == np.shape(picture), steps
        assert np.abs(batch["x"][0].astype(int) - picture).max() <= rounding, steps
        assert np.array_equal(batch["raw"], batch["x"]), steps
        assert np.array_equal(batch["m"][0], mask), steps


@pytest.mark.parametrize(
    "steps",
    [
        [{"random_resized_crop": 224}, "random_flip"],
        ["random_flip", {"random_resized_crop": 224}],
        [{"resize": 256}, {"center_crop": 224}],
        [{"random_crop": {"size": 32, "padding": 4}}, "random_flip"],
    ],
)
def test_usual_recipes_take_one_pass(steps):
    canvas = ViewCanvas((500, 375))
    Schema.load({"features": {"x": image(*steps)}}).features["x"].transform.apply(
        canvas, [0.3] * 23
    )
    assert len(canvas.views()) == 1


def test_normalize_and_channels_first_give_one_contiguous_float32_batch():
    batch = parsed({"x": image(NORMALIZE, "channels_first")}, *[{"x": png(PIXELS)}] * 2)["x"]
    assert (batch.dtype, batch.shape, batch.flags.c_contiguous) == ("float32", (2, 3, 8, 12), True)
    assert np.allclose(batch[1], ((PIXELS / 255 - MEAN) / STD).transpose(2, 0, 1), atol=1e-6)


@pytest.mark.parametrize("cast", ["float32", "float16", "int16"])
def test_conversion_follows_the_geometry_and_scales_each_channel(cast):
    steps = {"random_crop": {"size": [10, 14], "padding": 1}}, "channels_first"
    batch = parsed({"x": image(*steps, cast=cast, scale=[1, 2, 3], offset=-7)}, {"x": png(PIXELS)})
    expected = np.pad(PIXELS, [(1, 1), (1, 1), (0, 0)]) * [1, 2, 3] - 7
    assert (batch["x"].dtype, batch["x"].flags.c_contiguous) == (cast, True)
    assert np.array_equal(batch["x"][0], expected.transpose(2, 0, 1))


def test_grey_without_a_channel_axis_is_scaled_along_its_last_axis():
    field = image(shape=[8, 12], scale=list(range(12)))
    batch = parsed({"x": field}, {"x": png(PIXELS[..., 0])})
    assert np.array_equal(batch["x"][0], PIXELS[..., 0] * np.arange(12))


def test_settings_may_be_numpy_numbers():
    normalize = {"mean": np.array(MEAN), "std": list(np.array(STD))}
    given = image({"resize": np.int64(4)}, {"normalize": normalize})
    expected = image({"resize": 4}, NORMALIZE)
    assert Schema.load({"features": {"x": given}}) == Schema.load({"features": {"x": expected}})


def test_shape_resizes_before_the_steps():
    plain = parsed({"x": "image[4,6,3]"}, {"x": png(PIXELS)})["x"]
    cropped = parsed({"x": image({"center_crop": 2}, shape=[4, 6, 3])}, {"x": png(PIXELS)})["x"]
    assert np.array_equal(cropped, plain[:, 1:3, 2:4])


def test_shorter_side_leaves_pictures_of_different_shapes():
    records = [{"x": encoded(noise(size))} for size in [(30, 20), (7, 10)]]
    batch = parsed({"x": image({"resize": 4}, "channels_first")}, *records)["x"]
    assert [each.shape for each in batch] == [(3, 4, 6), (3, 5, 4)]


def test_raw_pixels_may_take_their_shape_from_features():
    field = {**RAW, "shape": ["h", "w", 3], "transform": [{"center_crop": 2}]}
    sizes = [(8, 12), (12, 8)]
    records = [
        {"x": PIXELS.tobytes(), "h": h, "w": w, "m": png(np.eye(h, w) > 0)} for h, w in sizes
    ]
    batch = parsed({"m": MASK, "x": field}, *records)
    assert np.array_equal(batch["x"], [PIXELS[3:5, 5:7], PIXELS.reshape(12, 8, 3)[5:7, 3:5]])
    assert batch["m"].shape == (2, 2, 2)


def test_frames_of_a_record_share_a_draw_and_features_do_not():
    field = image({"random_crop": 2}, repeated=True)
    frames = [png(PIXELS)] * 3
    batch = parsed({"x": field, "y": field}, *[{"x": frames, "y": frames}] * 8)
    assert all(np.array_equal(frame, record[0]) for record in batch["x"] for frame in record)
    assert len({record.tobytes() for record in batch["x"]}) > 4
    assert not np.array_equal(batch["x"].values, batch["y"].values)


@pytest.mark.parametrize(
    ("field", "shape", "dtype"),
    [
        (image({"resize": 4}), (None, None, 3), "uint8"),
        (image({"resize": 4}, shape=[8, 12, 3]), (4, 6, 3), "uint8"),
        (image({"resize": 9}, {"center_crop": [2, 3]}, "random_flip"), (2, 3, 3), "uint8"),
        (image({"random_resized_crop": 5}, NORMALIZE, "channels_first"), (3, 5, 5), "float32"),
        (image({"random_crop": 5}, "channels_first", cast="float16"), (3, 5, 5), "float16"),
        (image({"random_crop": 5}, shape=[None, None]), (5, 5), "uint8"),
    ],
)
def test_element_spec_needs_no_records(field, shape, dtype):
    records = Dataset.from_tensor_slices([b"never read"])
    spec = records.parse({"features": {"x": field, "m": MASK}}).element_spec
    assert spec["x"] == tfrtool.TensorSpec(shape, dtype)
    size = shape[1:] if "channels_first" in field["transform"] else shape[:2]
    assert spec["m"] == tfrtool.TensorSpec(size, "int32")


@pytest.mark.parametrize("name", ["s.json", "s.toml"])
def test_schema_survives_saving(name, tmp_path):
    steps = [
        *({"resize": 40}, {"resize": [40, 40]}, {"center_crop": [30, 20]}, {"random_crop": 16}),
        *({"random_crop": {"size": [8, 9], "padding": 2}}, {"random_resized_crop": 8}),
        {"random_resized_crop": {"size": 8, "scale": [0.5, 1], "ratio": [1, 2]}},
        *("random_flip", {"random_flip": 0}, NORMALIZE, "channels_first"),
    ]
    schema = Schema.load({"features": {"x": image(*steps), "m": MASK}})
    assert schema.to_dict()["features"]["x"]["transform"] == steps
    schema.save(tmp_path / name)
    assert Schema.load(tmp_path / name) == schema


@pytest.mark.parametrize(
    ("field", "message"),
    [
        (image("random_flop"), "step 1 of .*unknown step 'random_flop'.*mean 'random_flip'"),
        (image(NORMALIZE, "random_flip"), "step 2 .*random_flip: it cannot come after normalize"),
        (image("channels_first", NORMALIZE), "normalize: it cannot come after channels_first"),
        (image(NORMALIZE, NORMALIZE), "cannot come after normalize"),
        (image({"resize": 4, "center_crop": 2}), "is not one step"),
        (image("resize"), "resize: it needs a size"),
        (image({"resize": 0}), "0 is not a size"),
        (image({"center_crop": 2.5}), "2.5 is not a size"),
        (image({"random_crop": {"size": 4, "pad": 1}}), "unknown key 'pad'"),
        (image({"random_crop": {"size": 4, "padding": -1}}), '"padding" must be'),
        (image({"random_resized_crop": {"size": 4, "scale": [1, 0.5]}}), '"scale" must be'),
        (image({"random_flip": 2}), "from 0 to 1, not 2"),
        (image({"channels_first": False}), "takes no setting"),
        (image({"normalize": {"mean": 0}}), 'needs "mean" and "std"'),
        (image({"normalize": {"mean": 0, "std": 0}}), '"std" must be above 0'),
        (image(NORMALIZE, shape=[4, 4, 1]), "normalize has 3 values for 1 channel"),
        (image(NORMALIZE, scale=2), 'normalize excludes "scale"'),
        (image(NORMALIZE, cast="float16"), 'normalize excludes "cast"'),
        (image("channels_first", shape=[4, 4]), "channels_first needs a shape"),
        (image({"resize": [4, 9]}, {"center_crop": 5}), "center_crop is 5 high and 5 wide, larger"),
        ({**RAW, "transform": [{"random_crop": 9}]}, "larger than its picture: 8 high and 12 wide"),
        ({**RAW, "dtype": "uint16", "transform": ["random_flip"]}, '"transform" needs'),
        ({"type": "int64", "transform": ["random_flip"]}, '"transform" needs'),
        ({"decode": "image", "transform": "random_flip"}, '"transform" must be a list'),
        ({"decode": "mask", "transform": ["random_flip"]}, "no transform of its own"),
        ({"decode": "mask", "shape": [4, 4, 1]}, "not the shape of a mask"),
        ({"decode": "mask", "follows": "phota"}, "not in the schema.*mean 'photo'"),
        ({"decode": "mask", "follows": "x"}, "it follows 'x', which needs"),
        ({"decode": "mask", "follows": "photo", "shape": [4, 4]}, "its shape is not that of"),
        ({"decode": "image", "follows": "photo"}, "only a mask"),
    ],
)
def test_wrong_schema_is_refused(field, message):
    with pytest.raises(SchemaError, match=f"feature 'x': .*{message}"):
        Schema.load({"features": {"x": field, "photo": "image"}})


@pytest.mark.parametrize(
    ("field", "bad", "message"),
    [
        (image({"center_crop": 8}), encoded(noise((9, 7))), "center_crop .* 7 high and 9 wide"),
        (image({"random_crop": 8}), encoded(noise((7, 9))), "random_crop .* 9 high and 7 wide"),
        (image({"resize": 300}, {"center_crop": 2}), encoded(noise((9000, 1))), "resize would"),
        (image("random_flip"), png(PIXELS)[:-40], "broken|cut short"),
    ],
)
def test_first_bad_record_is_named(field, bad, message):
    with pytest.raises(ParseError, match=message) as caught:
        parsed({"x": field}, {"x": png(PIXELS)}, {"x": bad}, {"x": b"no picture"})
    assert (caught.value.record, caught.value.feature) == (1, "x")


def with_palette(ids, **options):
    mask = Image.fromarray(np.array(ids, np.uint8))
    mask.putpalette([200, 0, 0, 0, 200, 0, 0, 0, 200, 9, 9, 9])
    return encoded(mask, **options)


def grey_of_two_bits(rows):
    """Pillow cannot write such a PNG. Each row has two values."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">4sIIB4x", b"IHDR", 2, len(rows), 2)
    pixels = zlib.compress(b"".join(bytes([0, left << 6 | right << 4]) for left, right in rows))
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, [header, b"IDAT" + pixels, b"IEND"]))


@pytest.mark.parametrize(
    ("stored", "ids"),
    [
        (grey_of_two_bits([[0, 1], [3, 2]]), [[0, 1], [3, 2]]),
        (with_palette([[0, 1], [3, 2]]), [[0, 1], [3, 2]]),
        (with_palette([[0, 1], [3, 2]], transparency=0), [[0, 1], [3, 2]]),
        (png(np.array([[0, 255], [7, 1]], np.uint8)), [[0, 255], [7, 1]]),
        (png(np.array([[0, 65535], [300, 1]], np.uint16)), [[0, 65535], [300, 1]]),
        (png([[True, False], [False, True]]), [[1, 0], [0, 1]]),
    ],
)
def test_mask_gives_class_ids(stored, ids):
    batch = parsed({"m": "mask", "big": "mask[4,6]"}, {"m": stored, "big": stored})
    assert (batch["m"].dtype, batch["m"].tolist()) == ("int32", [ids])
    assert np.array_equal(batch["big"][0], np.kron(ids, np.ones((2, 3))))


@pytest.mark.parametrize("padding", [3, 20])  # with 20, some crops hold nothing but padding
def test_mask_gets_its_pictures_draws(padding):
    ids = np.arange(1, 97, dtype=np.uint8).reshape(8, 12)
    steps = {"random_crop": {"size": 8, "padding": padding}}, "random_flip"
    features = {"m": {**MASK, "repeated": True}, "x": image(*steps, shape=[None, None])}
    batch = parsed(features, *[{"x": png(ids), "m": [png(ids)] * n} for n in [1, 0, 2] * 10])
    assert (batch["x"] == 0).any()
    for picture, masks in zip(batch["x"], batch["m"], strict=True):
        assert all(np.array_equal(mask, np.where(picture, picture, 255)) for mask in masks)


def test_mask_follows_raw_pixels_that_are_scaled(tmp_path):
    record = {"x": bytes(64 * 64), "m": png(np.eye(64, dtype=np.uint8))}
    tfrtool.write_records(tmp_path / "a", [encode_example(record)] * 2)
    features = {"x": {**RAW, "shape": [64, 64, 1], "scale": 0.5}, "m": MASK}
    [batch] = tfrtool.TFRecordDataset(tmp_path / "a").batch(2).parse({"features": features})
    assert np.array_equal(batch["m"][1], np.eye(64))


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (png(PIXELS), "the mask is RGB"),
        (png(PIXELS[:, :6, 0]), "the mask is 8 high and 6 wide, but x is 8 high and 12 wide"),
        (encoded(PICTURE.convert("L"), "JPEG"), "a JPEG, not a PNG"),
    ],
)
def test_wrong_mask_is_an_error(mask, message):
    records = [{"x": png(PIXELS), "m": each} for each in (png(PIXELS[..., 0]), mask)]
    with pytest.raises(ParseError, match=message) as caught:
        parsed({"x": image(shape=[4, 4, 3]), "m": MASK}, *records)
    assert (caught.value.record, caught.value.feature) == (1, "m")


def test_validate_finds_what_would_stop_training(tmp_path):
    good = {"x": png(PIXELS), "m": png(PIXELS[..., 0])}
    small = {"x": png(PIXELS[:4]), "m": png(PIXELS[:4, :, 0])}
    records = [good, small, good, {**good, "m": png(PIXELS)}]
    tfrtool.write_records(tmp_path / "a", map(encode_example, records))
    features = {"x": image({"random_crop": 8}), "m": MASK}
    report = str(tfrtool.validate(tmp_path / "a", schema={"features": features}).to_dict())
    assert "random_crop is 8 high and 8 wide, larger than its picture: 4 high" in report
    assert "the mask is RGB" in report
    assert tfrtool.validate(tmp_path / "a", schema={"features": {"x": image({"random_crop": 4})}})


def test_a_mean_in_pixel_values_draws_a_warning():
    step = {"normalize": {"mean": [123.675, 116.28, 103.53], "std": [58.395, 57.12, 57.375]}}
    with pytest.warns(tfrtool.TfrtoolWarning, match="of 123.675, .* Divide .* by 255"):
        tfrtool.Schema.load({"features": {"photo": {"decode": "image", "transform": [step]}}})
