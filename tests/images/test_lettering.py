import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from tfrtool.images.lettering import Lettering


def written(text):
    picture = Image.new("L", (200, 30))
    Lettering(16).write(ImageDraw.Draw(picture), 0, 20, text, 255)
    return np.asarray(picture)


def test_chinese_is_drawn_with_a_system_font():
    try:
        font = ImageFont.truetype("NotoSansCJK-Regular.ttc", 16, 2)
    except OSError:
        pytest.skip("Noto Sans CJK is not installed")
    expected = Image.new("L", (200, 30))
    ImageDraw.Draw(expected).text((0, 20), "小猫", 255, font, anchor="ls")
    assert np.array_equal(written("小猫"), expected)


@pytest.mark.parametrize(("text", "spelled"), [("\U000e0fff", r"\U000e0fff"), ("a\nb", r"a\nb")])
def test_what_cannot_be_drawn_is_spelled_out(text, spelled):
    assert np.array_equal(written(text), written(spelled))


def test_a_long_path_keeps_its_end():
    fitted = Lettering(12).fitted("folder/" * 99 + "cat.jpg", 100, keep_end=True)
    assert (fitted[:3], fitted[-7:]) == ("...", "cat.jpg")
    assert 70 < Lettering(12).width(fitted) <= 100
