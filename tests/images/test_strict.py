"""Damage is refused by name, and harmless oddities are not, by every command alike."""

import contextlib
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageFile

import tfrtool
from tests.pictures import build, encoded, landscape, opened, png_chunk, save
from tests.support import flipped
from tfrtool import DataError
from tfrtool.images.formats import image_format
from tfrtool.images.render import Picture
from tfrtool.images.stored import each_stored
from tfrtool.images.views import View

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL")

PICTURE = landscape((160, 128))
JPEG, PNG = encoded(PICTURE, "JPEG", quality=90), encoded(PICTURE)
PROGRESSIVE = encoded(PICTURE, "JPEG", quality=90, progressive=True)
RESTARTS = encoded(PICTURE, "JPEG", quality=90, restart_marker_rows=1)
CMYK = encoded(PICTURE.convert("CMYK"), "JPEG")
END, SCAN = b"\xff\xd9", b"\xff\xda"


def cut(data):
    return data[: len(data) * 2 // 3]


def hole(data, filling=b""):
    middle = len(data) // 2
    return data[:middle] + filling + data[middle + 600 :]


def stray(data):
    return data.replace(b"\xff\xdb", b"stray\xff\xdb", 1)


def with_exif(body):
    """Without a JFIF segment, Pillow reads the EXIF as it opens the file."""
    segment = b"\xff\xe1" + struct.pack(">H", len(body) + 8) + b"Exif\0\0" + body
    return JPEG[:2] + segment + JPEG[20:]


def with_chunk(extra, position=33):
    return PNG[:position] + extra + PNG[position:]


def with_data(coded, header=PNG[16:29]):
    return PNG[:8] + png_chunk(b"IHDR", header) + png_chunk(b"IDAT", coded) + PNG[-12:]


LARGE_TEXT = png_chunk(b"zTXt", b"Comment\0\0" + zlib.compress(bytes(3 << 20)))
ROW = b"\0" + b"\x80" * 480
SHORT_DATA = with_data(zlib.compress(ROW * 128, 0)[:999])

DAMAGED = {
    "cut": (cut(JPEG), "the JPEG is cut short"),
    "cut and ended": (cut(JPEG) + END, "the JPEG is cut short"),
    "cut, filled and ended": (cut(JPEG) + bytes(50_000) + END, "the JPEG has a hole"),
    "progressive, cut and ended": (cut(PROGRESSIVE) + END, "the JPEG is cut short"),
    "ended between scans": (PROGRESSIVE[: PROGRESSIVE.rindex(SCAN)] + END, "scans are missing"),
    "cmyk, cut and ended": (cut(CMYK) + END, "the JPEG is cut short"),
    "stray bytes, cut and ended": (cut(stray(JPEG)) + END, "the JPEG is cut short"),
    "hole": (hole(JPEG), "has a hole"),
    "hole of zeros": (hole(JPEG, bytes(600)), "the JPEG has a hole"),
    "hole of other bytes": (hole(JPEG, bytes(range(200)) * 3), "the JPEG has a hole"),
    "hole between restarts": (hole(RESTARTS), "has a hole"),
    "progressive hole": (hole(PROGRESSIVE), "the JPEG"),
    "data checksum": (flipped(PNG, len(PNG) - 13), "wrong checksum in its IDAT chunk"),
    "end checksum": (flipped(PNG, len(PNG) - 1), "wrong checksum in its IEND chunk"),
    "text checksum": (with_chunk(png_chunk(b"tEXt", b"a\0b")[:-4] + bytes(4)), "its tEXt chunk"),
    "no end chunk": (PNG[:-12], "no end chunk"),
    "png with too little data": (SHORT_DATA, "cut short"),
    "png with too few rows": (with_data(zlib.compress(ROW * 127)), "its last rows are missing"),
    "png that does not inflate": (with_data(b"\x78\x9c" + b"\xff" * 99), "is broken"),
    "png with a wrong filter": (with_data(zlib.compress(ROW * 127 + b"\5" * 481)), "is broken"),
    "gif": (cut(encoded(PICTURE, "GIF")), "cut short"),
    "bmp": (cut(encoded(PICTURE, "BMP")), "cut short"),
}
HARMLESS = {
    "bytes after the end": (JPEG + bytes(100) + cut(JPEG), JPEG),
    "stray bytes": (stray(JPEG), JPEG),
    "stray bytes before the scan": (JPEG.replace(SCAN, bytes(40) + SCAN), JPEG),
    "stray bytes before the end": (JPEG[:-2] + b"stray" + END, JPEG),
    "padding before the end": (JPEG[:-2] + bytes(500) + END, JPEG),
    "stray bytes between scans": (PROGRESSIVE.replace(SCAN, b"stray bytes" + SCAN), PROGRESSIVE),
    "unknown JFIF version": (JPEG.replace(b"JFIF\0\x01", b"JFIF\0\x07"), JPEG),
    "zeros in the scan's header": (JPEG.replace(b"\x03\x11\0\x3f\0", b"\x03\x11\0\0\0"), JPEG),
    "empty EXIF": (with_exif(b""), JPEG),
    "short EXIF": (with_exif(b"MM\0*\0"), JPEG),
    "broken EXIF": (with_exif(b"MM\0*\0\0\0\x08\xff\xff\x01\x12"), JPEG),
    "bytes after the end chunk": (PNG + b"more", PNG),
    "large text": (with_chunk(LARGE_TEXT), PNG),
    "large text after the pixels": (with_chunk(LARGE_TEXT, -12), PNG),
    "short EXIF in a PNG": (with_chunk(png_chunk(b"eXIf", b"MM\0*\0")), PNG),
}
RECIPES = [{}, {"size": 4}, {"resample": "exact"}, {"encode": "original"}]


@pytest.fixture(autouse=True, params=[False, True], ids=["", "LOAD_TRUNCATED_IMAGES"])
def in_a_folder_and_a_host_program(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", request.param)


def problems_with(data):
    tfrtool.write_records("one.tfrecord", [tfrtool.encode_example({"image": data})])
    return tfrtool.validate("one.tfrecord", images=True).problems


@pytest.mark.parametrize("name", DAMAGED)
def test_damage_is_refused_by_name(name):
    data, reason = DAMAGED[name]
    save("images/class/a.jpg", data)
    for recipe in RECIPES:
        with pytest.raises(DataError, match=rf"a\.jpg: .*{reason}"):
            build(**recipe)
    (problem,) = problems_with(data)
    assert reason in problem.places[0].message
    with pytest.raises(DataError, match=reason):
        tfrtool.decode_image(data)
    with pytest.raises(DataError, match=reason):
        Picture(data, 3).render([View.whole((16, 16))], np.empty((16, 16, 3), np.uint8))
    batches = tfrtool.Dataset.from_tensors({"image": [JPEG, JPEG, data, JPEG]})
    cropped = {"decode": "image", "transform": [{"center_crop": 16}]}
    with pytest.raises(DataError, match=f"record 2.*{reason}"):
        list(batches.decode({"features": {"image": cropped}}))
    with pytest.raises(DataError, match=reason):
        list(each_stored([JPEG, data], 3, "uint8"))


@pytest.mark.parametrize("name", HARMLESS)
def test_an_oddity_changes_no_pixel(name):
    data, plain = HARMLESS[name]
    assert data != plain
    expected = opened(plain).tobytes()
    save("images/class/a.jpg", data)
    for resample in ("fast", "exact"):
        (record,), _ = build(size="none", resample=resample)
        assert record["img_raw"] == [expected]
    assert not problems_with(data)
    assert tfrtool.decode_image(data).tobytes() == expected


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "I;16"])
def test_a_png_may_end_in_rows_of_zeros(mode):
    assert not problems_with(encoded(Image.new(mode, (13, 3))))


def test_an_interlaced_png_needs_every_pass():
    header = struct.pack(">IIBBBBB", 3, 3, 8, 0, 0, 0, 1)
    rows = b"\0a" + b"\0c" + b"\0gi" + b"\0b\0h" + b"\0def"
    assert tfrtool.decode_image(with_data(zlib.compress(rows), header)).tobytes() == b"abcdefghi"
    with pytest.raises(DataError, match="its last rows are missing"):
        tfrtool.decode_image(with_data(zlib.compress(rows[:-4]), header))


def test_a_flat_jpeg_may_be_coded_as_zeros():
    data = encoded(Image.new("RGB", (512, 512), (128, 128, 128)), "JPEG", optimize=True)
    assert bytes(1000) in data
    assert np.all(tfrtool.decode_image(data) == 128)


def test_any_prefix_or_changed_byte_gives_pixels_or_a_data_error():
    small = PICTURE.resize((16, 16))
    for data in (encoded(small, "JPEG", 6), encoded(small, "JPEG", progressive=True)):
        for position in range(len(data)):
            with pytest.raises(DataError):
                tfrtool.decode_image(data[:position])
            for value in b"\0\xff":
                changed = data[:position] + bytes([value]) + data[position + 1 :]
                with contextlib.suppress(DataError):
                    assert tfrtool.decode_image(changed, 3, size=(2, 2)).shape == (2, 2, 3)


def test_an_avif_may_have_the_containers_brand():
    data = encoded(PICTURE, "AVIF")
    branded = data[:8] + b"mif1" + data[12:]
    assert image_format(branded) == "avif"
    assert image_format(b"\0\0\0\x18ftypmif1\0\0\0\0mif1heic\0\0\0\x20metaavif") == "heic"
    save("images/class/a.avif", branded)
    (record,), _ = build(size="none")
    assert record["img_raw"] == [opened(data).tobytes()]


def test_validate_finds_a_sound_picture_of_a_format_that_parse_does_not_decode():
    assert not problems_with(encoded(PICTURE, "AVIF"))
    with pytest.raises(DataError, match="AVIF is not decoded in records"):
        list(tfrtool.TFRecordDataset("one.tfrecord").parse("image:image"))
    (problem,) = tfrtool.validate("one.tfrecord", schema="image:image").problems
    assert "AVIF is not decoded in records" in problem.places[0].message
