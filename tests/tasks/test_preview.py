import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import tfrtool
from tfrtool.gallery import reader

pytestmark = pytest.mark.usefixtures("workdir")

COLOURS = [(200, 30, 30), (30, 200, 30), (30, 30, 200)]
HOSTILE = '"><script>document.title="x"</script><img src=x onerror=alert(1)>&amp;猫'


def png(colour, size=(40, 40)):
    Image.new("RGB", size, colour).save(stream := io.BytesIO(), "PNG")
    return stream.getvalue()


def write(rows):
    tfrtool.write_records("a.tfrecord", map(tfrtool.encode_example, rows))
    return "a.tfrecord"


def coloured(count):
    return [{"image": png(COLOURS[n % 3]), "label": n % 3} for n in range(count)]


def boxed(name, **corners):
    features = {f"image/object/bbox/{key}": [value] for key, value in corners.items()}
    return {"image/encoded": png((0, 0, 90)), "image/object/class/text": [name], **features}


def extent(mask):
    rows, columns = np.nonzero(mask)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


@pytest.mark.parametrize(
    ("choice", "records"),
    [
        ({}, range(48)),
        ({"limit": 2}, [0, 1]),
        ({"range": "5:60"}, range(5, 60)),
        ({"range": "-2:"}, [68, 69]),
        ({"where": "label == 2", "limit": 3}, [2, 5, 8]),
        ({"sample": 70}, range(70)),
    ],
)
def test_each_chosen_record_is_shown_with_its_own_picture_and_label(choice, records):
    tiles = tfrtool.preview(write(coloured(70)), **choice).tiles
    assert [(tile.record, tile.label, tile.thumbnail.getpixel((9, 9))) for tile in tiles] == [
        (n, str(n % 3), COLOURS[n % 3]) for n in records
    ]


def test_records_after_those_shown_are_not_read():
    path = Path(write(coloured(5)))
    path.write_bytes(path.read_bytes()[:-3])
    assert len(tfrtool.preview(path, limit=4).tiles) == 4
    with pytest.raises(tfrtool.DataLossError):
        tfrtool.preview(path, "sheet.png")
    assert [each.name for each in Path().iterdir()] == ["a.tfrecord"]


def test_a_sheet_has_the_pictures_in_rows_and_is_the_same_at_any_jobs():
    write(coloured(3))
    for jobs in (1, 3):
        tfrtool.preview("a.tfrecord", f"{jobs}.png", columns=2, size=60, jobs=jobs)
    assert Path("1.png").read_bytes() == Path("3.png").read_bytes()
    sheet = np.asarray(Image.open("1.png"))
    red, green, blue = (extent((sheet == colour).all(axis=-1)) for colour in COLOURS)
    assert red[2:] - red[:2] == pytest.approx([60, 60], abs=2)
    assert (green[1], blue[0]) == (red[1], red[0])
    assert green[0] > red[2]
    assert blue[1] > red[3]


def test_a_box_is_drawn_where_the_record_puts_it():
    name = write([boxed("", xmin=0.1, ymin=0.5, xmax=0.4, ymax=0.9)])
    tfrtool.preview(name, "sheet.png", size=200)
    sheet = np.asarray(Image.open("sheet.png"))
    left, top, right, bottom = extent((sheet == (0, 0, 90)).all(axis=-1))
    drawn = (sheet[top:bottom, left:right] != (0, 0, 90)).any(axis=-1)
    assert extent(drawn) == pytest.approx([20, 100, 80, 180], abs=2)


def test_broken_pictures_and_boxes_are_shown_as_such_with_a_warning():
    good = boxed("a", xmin=0.0, ymin=0.0, xmax=1.0, ymax=1.0)
    rows = [
        good,
        {**good, "image/encoded": good["image/encoded"][:50]},
        {**good, "image/object/bbox/xmax": [float("nan")]},
        {**good, "image/object/bbox/xmax": [0.5, 0.6]},
        {"other": 1},
    ]
    with pytest.warns(tfrtool.TfrtoolWarning, match="record 1: the PNG is cut short.*record 4"):
        tiles = tfrtool.preview(write(rows), "sheet.png").tiles
    assert [bool(tile.problem) for tile in tiles] == [False, True, True, True, True]
    assert [bool(tile.thumbnail) for tile in tiles] == [True, False, True, True, False]


def test_the_image_and_label_can_be_named():
    name = write([{"left": png(COLOURS[0]), "right": png(COLOURS[1]), "breed": "pug"}])
    (tile,) = tfrtool.preview(name, image="right", label="breed").tiles
    assert (tile.thumbnail.getpixel((0, 0)), tile.label) == (COLOURS[1], "pug")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"output": "a.pdf"}, "cannot tell what to write"),
        ({"image": "imag"}, "Did you mean 'image'"),
        ({"image": "label"}, "cannot tell how 'label' holds pictures"),
        ({"schema": "img:image"}, "unknown feature 'img'"),
        ({"limit": 0}, "--limit is 0"),
        ({"limit": 1000, "size": 2000}, "too many"),
        ({"where": "label == 9"}, "no such records"),
    ],
)
def test_a_wrong_request_says_what_is_wrong(settings, message):
    with pytest.raises(tfrtool.TfrtoolError, match=message):
        tfrtool.preview(write(coloured(3)), **settings)


def test_a_report_says_when_it_covers_only_the_first_records(monkeypatch):
    monkeypatch.setattr(reader, "QUICK_RECORDS", 3)
    for name in ("a.rec", "b.rec"):
        Path(write(coloured(3))).rename(name)
    assert tfrtool.preview("*.rec", "first.html").summary.records == 3
    assert tfrtool.preview("*.rec", "all.html", read_all=True).summary.records == 6
    assert "covers the first 3 records" in Path("first.html").read_text("utf-8")
    assert "covers the first" not in Path("all.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("path", "feature", "size", "guessed"),
    [
        ("datumaro/train.tfrecord", "image/encoded", (16, 16), False),
        ("tf-benchmarks", "image/encoded", (179, 278), False),
        ("tfds-octo", "steps/observation/image_0", (64, 64), False),
        ("tfrecorder/validation-*", "image", (800, 600), False),
        ("tfx-cifar10", "image", (32, 32), False),
        ("tfx-mnist", "image_floats", (28, 28), True),
    ],
)
def test_the_corpus_pictures_are_found(corpus, path, feature, size, guessed):
    result = tfrtool.preview(corpus / "records" / path, "sheet.png", limit=2)
    assert (result.image.name, result.image.guessed) == (feature, guessed)
    assert result.tiles[0].size == size


@pytest.mark.parametrize("path", ["baskerville", "datumaro-roboflow", "magenta", "torchdata"])
@pytest.mark.parametrize("output", ["sheet.png", "report.html"])
def test_corpus_files_without_pictures_get_statistics(corpus, path, output):
    result = tfrtool.preview(corpus / "records" / path, output)
    assert (result.image, result.summary.complete) == (None, True)


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    programs = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    if not (program := next(filter(None, programs), None)):
        pytest.skip("Chromium is not on PATH")
    switches = ("background-networking", "component-update", "sync")
    arguments = [*(f"--disable-{name}" for name in switches), "--no-first-run"]
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=arguments)
        yield browser
        browser.close()


@pytest.fixture
def open_report(browser):
    """Show the report on some rows, and require that it fetched nothing and broke no rule."""
    requests, complaints = [], []

    def open_report(rows, scheme="light", width=1200):
        tfrtool.preview(write(rows), "report.html")
        page = browser.new_page(color_scheme=scheme, viewport={"width": width, "height": 800})
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(Path("report.html").resolve().as_uri())
        return page

    yield open_report
    assert [url.rpartition("/")[2] for url in requests if url[:5] != "data:"] == ["report.html"]
    assert complaints == []


def luminance(css):
    channels = np.array(css[4:-1].split(","), float) / 255
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    return linear @ (0.2126, 0.7152, 0.0722)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_report_shows_each_class_in_readable_colours(open_report, scheme):
    page = open_report(coloured(30)[:-2], scheme)
    assert page.locator(".group h3").all_inner_texts() == [
        f"label {label} {count} records" for label, count in enumerate((10, 9, 9))
    ]
    for group, colour in zip(page.locator(".group").all(), COLOURS, strict=True):
        assert group.locator("img").count() == 8
        shot = Image.open(io.BytesIO(group.locator("img").last.screenshot())).convert("RGB")
        assert shot.getpixel((60, 60)) == colour
    ground = luminance(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert (ground < 0.5) == (scheme == "dark")
    inks = page.locator("body *").evaluate_all("all => all.map(e => getComputedStyle(e).color)")
    for ink in map(luminance, set(inks)):
        assert (max(ink, ground) + 0.05) / (min(ink, ground) + 0.05) >= 4.5


def test_hostile_text_stays_text_and_fits_a_phone(open_report):
    row = boxed(HOSTILE[:50], xmin=0.25, ymin=0.5, xmax=0.75, ymax=1.0)
    row |= {"label": HOSTILE, "filename": HOSTILE}
    page = open_report([{**row, HOSTILE: n} for n in range(3)], width=375)
    assert (page.title(), page.locator("script, [onerror]").count()) == ("a.tfrecord", 0)
    for place in ("td code", ".chart h3", ".group h3", ".balance span", "figcaption small"):
        assert HOSTILE in page.locator(place).first.text_content(), place
    assert page.locator(".box").first.text_content() == HOSTILE[:50]
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    picture, box = (page.locator(each).first.bounding_box() for each in ("img", ".box"))
    assert box["x"] - picture["x"] == pytest.approx(picture["width"] / 4, abs=1)
    assert box["y"] - picture["y"] == pytest.approx(picture["height"] / 2, abs=1)


def test_a_report_without_pictures_has_the_table_and_histograms(open_report):
    page = open_report([{"n": n} for n in (1, 2, 2, 4)])
    assert page.locator("img").count() == 0
    assert page.locator("#features td").all_inner_texts()[:3] == ["n", "int64", "100%"]
    tips = page.locator(".bins span").evaluate_all("all => all.map(e => e.title)")
    assert tips == ["1: 1", "2: 2", "3: 0", "4: 1"]
