"""Datasets for `inspect --code`, each with the values that its program must give."""

import base64
import io

import numpy as np
from PIL import Image

import tfrtool
from tfrtool import encode_example, encode_sequence_example

HOSTILE = ['a"b', "a'b\"c", "x\nimport os; os.abort()", "back\\", "{0}$", "é\x1b[2J\u202e", "😀"]


def picture(number, height=16, width=16, channels=3):
    """A smooth picture, with channels that are far apart."""
    y, x, channel = np.indices((height, width, channels))
    return (y + 2 * x + 70 * channel + number).astype(np.uint8)


def encoded(pixels, format="PNG"):
    stream = io.BytesIO()
    Image.fromarray(pixels.squeeze()).save(stream, format, lossless=True)
    return stream.getvalue()


def sized(pixels, value):
    height, width, depth = pixels.shape
    return {"image": value, "height": height, "width": width, "depth": depth}


def stored_as(store, pictures):
    """Examples with one picture each. `store` gives a value, or all of a record's features."""
    rows = [each if isinstance(each, dict) else {"image": each} for each in map(store, pictures)]
    expected = [{**row, "image": pixels} for row, pixels in zip(rows, pictures, strict=True)]
    return list(map(encode_example, rows)), expected


def examples(rows, expected=None):
    return list(map(encode_example, rows)), expected or rows


def frames(store, as_list):
    clips = [[picture(10 * n + i) for i in range(n)] for n in (2, 0, 1)]
    if as_list:
        payloads = [encode_sequence_example({"n": 1}, {"image": map(store, c)}) for c in clips]
        return payloads, [{"context": {"n": 1}, "feature_lists": {"image": c}} for c in clips]
    return examples([{"image": list(map(store, c))} for c in clips], [{"image": c} for c in clips])


def base64_png(pixels):
    return base64.b64encode(encoded(pixels))


SAME = [picture(n) for n in range(35)]
# Only the last has another size, so a program that fits the first records would fail.
VARIED = [*SAME[:34], picture(9, 12, 20)]
WAVES = [(128 + 99 * np.sin(picture(n, 32, 32) / 9)).astype(np.uint8) for n in range(3)]
GREY = picture(0, channels=1)

CASES = {
    "png": lambda: stored_as(encoded, SAME),
    "png of several sizes": lambda: stored_as(encoded, VARIED),
    "grey png": lambda: stored_as(encoded, [GREY]),
    "png with alpha": lambda: stored_as(encoded, [picture(0, channels=4)]),
    "grey before colour": lambda: examples(
        [{"image": encoded(GREY)}] * 40 + [{"image": encoded(SAME[0])}],
        [{"image": GREY.repeat(3, 2)}] * 40 + [{"image": SAME[0]}],
    ),
    "bmp": lambda: stored_as(lambda p: encoded(p, "BMP"), SAME),
    "webp": lambda: stored_as(lambda p: encoded(p, "WEBP"), SAME),
    "base64 png": lambda: stored_as(base64_png, VARIED),
    "raw square": lambda: stored_as(np.ndarray.tobytes, SAME),
    "raw planes": lambda: stored_as(lambda p: p.transpose(2, 0, 1).tobytes(), WAVES),
    "raw with sizes": lambda: stored_as(lambda p: sized(p, p.tobytes()), VARIED),
    "raw floats": lambda: stored_as(
        lambda p: sized(p, p.tobytes()), [p / np.float32(255) for p in SAME]
    ),
    "numbers": lambda: stored_as(lambda p: p, SAME),
    "numbers with sizes": lambda: stored_as(lambda p: sized(p, p), VARIED),
    "tensors": lambda: stored_as(tfrtool.serialize_tensor, VARIED),
    "several pictures": lambda: frames(encoded, as_list=False),
    "several raw pictures": lambda: frames(np.ndarray.tobytes, as_list=False),
    "several in base64": lambda: frames(base64_png, as_list=False),
    "a list of pictures": lambda: frames(encoded, as_list=True),
    "a list in base64": lambda: frames(base64_png, as_list=True),
    "one is no picture": lambda: examples([{"image": encoded(GREY)}] * 40 + [{"image": b"none"}]),
    "optional": lambda: examples(
        [{"a": 1, "b": [0.5, 2]}, {"b": [1.5], "c": None}],
        [{"a": [1], "b": [0.5, 2], "c": []}, {"a": [], "b": [1.5], "c": []}],
    ),
    "mixed kinds": lambda: examples([{"a": 1, "b": 1}, {"a": 2, "b": b"x"}], [{"a": 1}, {"a": 2}]),
    "lists": lambda: (
        [encode_sequence_example({}, lists) for lists in ({"a": [[1], [2, 3]], "b": [4]}, {})],
        [
            {"context": {}, "feature_lists": {"a": [[1], [2, 3]], "b": [4]}},
            {"context": {}, "feature_lists": {"a": [], "b": []}},
        ],
    ),
    "hostile names": lambda: examples([dict.fromkeys(HOSTILE, 1)]),
    "hostile names of lists": lambda: examples([dict.fromkeys(HOSTILE, v) for v in ([1], [2, 3])]),
    "hostile names of pictures": lambda: examples(
        [dict.fromkeys(HOSTILE, encoded(GREY))], [dict.fromkeys(HOSTILE, GREY)]
    ),
    "hostile names in notes": lambda: examples(
        [{"n": 1, **dict.fromkeys(HOSTILE, value)} for value in (1, b"x")], [{"n": 1}] * 2
    ),
    "not Examples": lambda: ([b"one", b"two"], [b"one", b"two"]),
    "empty": lambda: ([], []),
}


def as_lists(value):
    """Arrays, ragged values and TensorFlow's tensors as nested lists, in their dicts."""
    if isinstance(value, dict):
        return {name: as_lists(each) for name, each in value.items()}
    if hasattr(value, "to_list"):
        return value.to_list()
    value = value.numpy() if hasattr(value, "numpy") else value
    if isinstance(value, list) or getattr(value, "dtype", None) == np.dtype(object):
        return [as_lists(each) for each in value]
    return value.tolist() if hasattr(value, "tolist") else value


def run_program(source):
    """The batches of the program's `dataset`."""
    names = {}
    exec(source, names)
    return list(names["dataset"])


def batches_of(rows):
    """The rows as the lists that batches of 32 hold."""

    def columns(part):
        if isinstance(part[0], dict):
            return {name: columns([row[name] for row in part]) for name in part[0]}
        return as_lists(part)

    return [columns(rows[start : start + 32]) for start in range(0, len(rows), 32)]
