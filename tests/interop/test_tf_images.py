import io

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import tfrtool

PIXELS = np.random.default_rng(0).integers(0, 65536, (37, 51, 4), np.uint16)
SMOOTH = Image.fromarray(PIXELS[:5, :7].astype(np.uint8)).resize((51, 37))


def saved(mode, format, image=SMOOTH, **options):
    stream = io.BytesIO()
    image.convert("RGB" if mode == "P" else mode).convert(mode).save(stream, format, **options)
    return stream.getvalue()


def difference(function, contents, **options):
    ours = getattr(tfrtool, function)(contents, **options)
    theirs = getattr(tf.io, function)(contents, **options).numpy()
    assert (ours.shape, ours.dtype, ours.flags.writeable) == (theirs.shape, theirs.dtype, True)
    return np.abs(ours.astype(int) - theirs).max()


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        *({"channels": channels} for channels in (0, 1, 3)),
        *({"ratio": ratio} for ratio in (2, 4, 8)),
        {"dct_method": "INTEGER_ACCURATE"},
        {"dct_method": "INTEGER_ACCURATE", "channels": 1, "ratio": 2},
        {"fancy_upscaling": False},
    ],
    ids=str,
)
def test_jpeg_is_exactly_tensorflows(mode, progressive, options):
    assert difference("decode_jpeg", saved(mode, "JPEG", progressive=progressive), **options) == 0


def test_rare_jpegs():
    accurate = {"dct_method": "INTEGER_ACCURATE"}
    assert difference("decode_jpeg", saved("CMYK", "JPEG"), **accurate) <= 1
    narrow = saved("L", "JPEG", Image.new("L", (5, 21), 90))
    assert difference("decode_jpeg", narrow, ratio=4) == 0
    cut = saved("RGB", "JPEG")[:-200]
    ours, theirs = (
        np.asarray(api.decode_jpeg(cut, try_recover_truncated=True, **accurate))
        for api in (tfrtool, tf.io)
    )
    assert ours.shape == theirs.shape
    assert np.array_equal(ours[:15], theirs[:15])  # the rows before the cut
    assert (ours[-1] == 128).all()
    with pytest.raises(tfrtool.DataError, match="cut short"):
        tfrtool.decode_jpeg(cut)


PNGS = {
    **{mode: saved(mode, "PNG") for mode in ("1", "L", "LA", "P", "RGB", "RGBA")},
    "clear index": saved("P", "PNG", transparency=0),
    "clear colour": saved("RGB", "PNG", transparency=SMOOTH.getpixel((0, 0))[:3]),
    **{f"{n} deep": tf.io.encode_png(PIXELS[..., :n]).numpy() for n in (1, 2, 3, 4)},
}


@pytest.mark.parametrize("dtype", [tf.uint8, tf.uint16])
@pytest.mark.parametrize("channels", [0, 1, 3, 4])
@pytest.mark.parametrize("name", PNGS)
def test_png_is_tensorflows(name, channels, dtype):
    if (name, channels) == ("1", 4):  # TensorFlow adds an alpha of 1 here, which is all but clear
        assert (tfrtool.decode_png(PNGS[name], 4, dtype)[..., 3] == dtype.max).all()
        return
    is_made_grey = channels == 1 and tf.io.decode_png(PNGS[name]).shape[2] >= 3
    one_level = dtype.max // 255
    found = difference("decode_png", PNGS[name], channels=channels, dtype=dtype)
    assert found <= (one_level if is_made_grey else 0)


def test_each_reads_the_other_formats():
    assert difference("decode_jpeg", PNGS["RGBA"], channels=3, ratio=2) == 0
    assert difference("decode_jpeg", saved("P", "GIF")) == 0
    assert difference("decode_png", saved("RGB", "JPEG")) == 0
