import pytest

from tests.readable import SAME, encoded
from tfrtool import DataError, UsageError, decode_jpeg, decode_png

JPEG, PNG = encoded(SAME[0], "JPEG"), encoded(SAME[0])


def test_shapes_and_depths():
    assert decode_jpeg(JPEG, channels=1, ratio=4).shape == (4, 4, 1)
    assert decode_jpeg(PNG).tolist() == SAME[0].tolist()
    assert decode_png(PNG, dtype="uint16").tolist() == (SAME[0].astype(int) * 257).tolist()


@pytest.mark.parametrize(
    ("decode", "contents", "options"),
    [
        (decode_jpeg, JPEG, {"ratio": 3}),
        (decode_jpeg, JPEG, {"channels": 4}),
        (decode_jpeg, JPEG, {"dct_method": "FLOAT"}),
        (decode_jpeg, "photo.jpg", {}),
        (decode_png, PNG, {"channels": 5}),
        (decode_png, PNG, {"dtype": float}),
        (decode_png, [PNG], {}),
    ],
)
def test_wrong_arguments(decode, contents, options):
    with pytest.raises(UsageError):
        decode(contents, **options)


@pytest.mark.parametrize("decode", [decode_jpeg, decode_png])
@pytest.mark.parametrize("contents", [b"", b"text", JPEG[:20], JPEG[:-20], PNG[:20], PNG[:-20]])
def test_broken_pictures(decode, contents):
    with pytest.raises(DataError):
        decode(contents)
