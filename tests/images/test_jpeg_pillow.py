"""Without simplejpeg, a JPEG has the same pixels, and damage is refused or warned of."""

from threading import Lock

import numpy as np
import pytest

from tests.pictures import encoded, landscape
from tfrtool import DataError, kernel
from tfrtool.errors import TfrtoolWarning, holding_warnings
from tfrtool.images import jpeg, jpeg_pillow

pytestmark = pytest.mark.filterwarnings("ignore:simplejpeg is not installed")

PICTURE = landscape((83, 61))
KINDS = {
    "baseline": encoded(PICTURE, "JPEG"),
    "progressive": encoded(PICTURE, "JPEG", progressive=True),
    "restarts": encoded(PICTURE, "JPEG", restart_marker_rows=1),
    "grey": encoded(PICTURE.convert("L"), "JPEG"),
    "cmyk": encoded(PICTURE.convert("CMYK"), "JPEG"),
    "one row": encoded(PICTURE.resize((83, 1)), "JPEG"),
}


@pytest.fixture(autouse=True)
def without_simplejpeg_or_the_kernel(monkeypatch):
    monkeypatch.setattr(jpeg, "simplejpeg", None)
    monkeypatch.setattr(kernel, "render_jpegs", lambda jobs: [0])
    monkeypatch.setattr(jpeg_pillow, "_has_warned", Lock())


def decode(data, mode=None, reduction=1):
    header = jpeg.read_header(data)
    return jpeg.decode(data, header, mode or header.mode, reduction)


@pytest.mark.parametrize("kind", KINDS)
def test_the_pixels_are_simplejpegs(kind):
    simplejpeg = pytest.importorskip("simplejpeg")
    for mode in ["CMYK"] if kind == "cmyk" else ["RGB", "L"]:
        for reduction, width in ((1, 83), (2, 42), (4, 21), (8, 11)):
            colours = "GRAY" if mode == "L" else mode
            expected = simplejpeg.decode_jpeg(KINDS[kind], colours, min_width=width)
            assert np.array_equal(decode(KINDS[kind], mode, reduction), expected)


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_that_was_cut_and_then_ended_is_refused(kind):
    with pytest.raises(DataError, match="cut short"):
        decode(KINDS[kind][:-30] + b"\xff\xd9")


def test_a_short_run_between_restarts_is_refused():
    restart = KINDS["restarts"].index(b"\xff\xd1")
    with pytest.raises(DataError, match="has a hole"):
        decode(KINDS["restarts"][: restart - 30] + KINDS["restarts"][restart:])


def test_the_limit_is_told_once_even_after_a_pass_whose_warnings_are_dropped():
    with holding_warnings() as held:
        decode(KINDS["baseline"])
        decode(KINDS["grey"])
    with pytest.warns(TfrtoolWarning, match="damage inside it may pass") as shown:  # noqa: PT031
        decode(KINDS["baseline"])
        decode(KINDS["grey"])
    assert len(held) == len(shown) == 1
