import io
import re

import pytest
from PIL import Image

import tfrtool
from tfrtool.textio.widths import width_of


@pytest.fixture(autouse=True)
def _records(workdir):
    picture = {"img_raw": bytes([255, 0, 0]) * 256, "height": 16, "width": 16, "depth": 3}
    rows = [{**picture, "label": n, "filename": "\x1b[2J猫" * 9} for n in range(30)]
    tfrtool.write_records("a.tfrecord", map(tfrtool.encode_example, rows))


def without_colour(text):
    return re.sub(r"\x1b\[[\d;]*m", "", text)


@pytest.mark.parametrize(("setting", "red"), [("truecolor", "2;255;0;0"), ("", "5;196")])
def test_thumbnails_fill_the_window_in_the_colours_that_it_has(run_in_terminal, setting, red):
    env = {"COLORTERM": setting}
    shown = run_in_terminal("preview", "a.tfrecord", "-q", columns=80, rows=24, env=env)
    assert f"\x1b[48;{red};38;{red}m▄" in shown
    text = without_colour(shown)
    assert "\x1b" not in text
    assert re.findall(r"label (\d+)", text) == list("01234567")
    assert len(text.splitlines()) < 24
    assert max(map(width_of, text.splitlines())) <= 80


def test_no_color_gets_shades_in_ascii(run_in_terminal):
    shown = run_in_terminal("preview", "a.tfrecord", "-q", env={"NO_COLOR": "1"})
    assert "\x1b" not in shown
    assert ":" * 18 in shown  # red is 30% bright: the third of ten shades


def test_a_pipe_gets_a_line_a_picture(run):
    lines = run("preview", "a.tfrecord", "--range", "3:5").out.splitlines()
    assert [line.split()[:3] for line in lines[1:]] == [["3", "16x16", "3"], ["4", "16x16", "4"]]


def test_a_sheet_goes_to_a_pipe_but_not_to_a_terminal(run, run_in_terminal):
    assert Image.open(io.BytesIO(run("preview", "a.tfrecord", "-o", "-").data)).format == "PNG"
    assert "binary data" in run_in_terminal("preview", "a.tfrecord", "-o", "-", code=2)


def test_json_lists_what_was_drawn_and_the_output_is_not_replaced_unasked(run):
    report = run("preview", "a.tfrecord", "--limit", "2", "-o", "s.jpg", "--json").json
    assert (report["output"], report["image"]) == ("s.jpg", "img_raw")
    assert [each["record"] for each in report["pictures"]] == [0, 1]
    assert "--force" in run("preview", "a.tfrecord", "-o", "s.jpg", code=2).err


def test_records_without_pictures_get_the_table_and_histograms(run, run_in_terminal):
    tfrtool.write_records("b.tfrecord", (tfrtool.encode_example({"x": n}) for n in (1, 2, 2, 3)))
    shown = without_colour(run_in_terminal("preview", "b.tfrecord", "-q"))
    assert "1 to 3, mean 2" in shown
    assert "█" * 24 in shown
    assert run("preview", "b.tfrecord").out.isascii()
