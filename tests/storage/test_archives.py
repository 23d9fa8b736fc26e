import bz2
import gzip
import lzma
import os
import stat
import struct
import tarfile
import tracemalloc
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

import tfrtool
from tests.archives import pack, tar_bytes, zip_bytes
from tests.pictures import save
from tests.support import flipped, framed
from tfrtool import storage
from tfrtool.errors import DataError, DataLossError, MissingFileError, StorageError

pytestmark = pytest.mark.usefixtures("workdir")
both = pytest.mark.parametrize("path", ["a.zip", "a.tar"])
METHODS = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
# Where the fields of a zip's central directory entry start.
FLAGS, METHOD, SIZE, DISK = 8, 10, 24, 34


def contents(path):
    names = storage.walk(path, lambda name: False)
    return {name: storage.read_bytes(f"{path}/{name}") for name in names}


def patched(data, field, value):
    start = data.rindex(b"PK\x01\x02") + field
    return data[:start] + value + data[start + len(value) :]


@both
def test_an_archive_is_a_file_and_with_a_slash_a_folder(path):
    pack(path, {"b/c/1": "one", "b.txt": "two", "b0": "", "b/2": "three"})
    assert (storage.is_folder(path), storage.is_folder(f"{path}/")) == (False, True)
    listing = [entry[:3] for entry in storage.list_folder(path)]
    assert listing == [
        (f"{path}/b", True, None),
        (f"{path}/b.txt", False, 3),
        (f"{path}/b0", False, 0),
    ]
    assert contents(f"{path}/b") == {"c/1": b"one", "2": b"three"}
    assert storage.read_bytes(f"{path}/b/c/../2", 3, 1) == b"hre"
    assert storage.glob(f"{path}/**/[12]") == [f"{path}/b/2", f"{path}/b/c/1"]
    assert storage.glob(f"{path}/*/[12]") == [f"{path}/b/2"]
    assert not storage.exists(f"{path}/../{path}")
    with pytest.raises(MissingFileError):
        storage.read_bytes(f"{path}/b/3")
    with pytest.raises(StorageError, match="only be read"), storage.open_write(f"{path}/new"):
        pass


def test_a_folder_that_is_named_like_an_archive_stays_a_folder():
    pack("a.zip/b.tar", {"1": "one"})
    assert storage.as_folder("a.zip") == "a.zip"
    assert storage.read_bytes("a.zip/b.tar/1") == b"one"


@pytest.mark.parametrize("method", METHODS)
def test_a_member_of_several_pieces_is_read_whole_and_from_an_offset(method):
    data = Random(0).randbytes(50_000) + bytes(2**21) + b"end"
    save("a.zip", zip_bytes({"1": data, "empty": ""}, method))
    assert contents("a.zip") == {"1": data, "empty": b""}
    assert b"".join(storage.read_chunks("a.zip/1", 70_000, 2**20 + 5)) == data[2**20 + 5 :]


def test_zip64(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 2)
        pack("a.zip", {"1": "one", "2": "two"})
    assert b"PK\x06\x06" in storage.read_bytes("a.zip")
    assert contents("a.zip") == {"1": b"one", "2": b"two"}


@pytest.mark.parametrize("format", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_long_and_accented_names_in_a_tar(format):
    files = {"x" * 200 + "/é": b"one", "2": b"two"}
    save("a.tar", tar_bytes(files, format))
    assert contents("a.tar") == files


@both
def test_threads_read_side_by_side_from_one_index(path, monkeypatch):
    from tfrtool.storage.archives import archive

    made, make = [], archive.Index
    monkeypatch.setattr(archive, "Index", lambda entries: made.append(1) or make(entries))
    files = {str(n): bytes([n]) * 3000 for n in range(200)}
    pack(path, files)
    with ThreadPoolExecutor(8) as pool:
        read = list(pool.map(storage.read_bytes, (f"{path}/{name}" for name in files)))
    assert (read, made) == (list(files.values()), [1])


@both
def test_a_replaced_archive_is_listed_again(path):
    pack(path, {"1": "one"})
    before = storage.stamp(f"{path}/1")
    pack(path, {"0": "zero", "1": "uno"})
    os.utime(path, (1, 1))
    assert contents(path) == {"0": b"zero", "1": b"uno"}
    assert storage.stamp(f"{path}/1") != before


@both
def test_odd_names_are_those_that_unpacking_gives(path):
    pack(
        path,
        [("./a//1", "old"), ("/b/2", "two"), ("../3", "x"), ("a/../../4", "x"), ("a/1", "new")],
    )
    with pytest.warns(tfrtool.TfrtoolWarning) as caught:
        storage.open_archive(path)
    assert [str(each.message) for each in caught] == [
        f"{path}: left out 2 files with .. in the path: ../3, a/../../4.",
        f"{path}: it holds 1 file more than once, and the last copy is read: a/1.",
    ]
    assert contents(path) == {"a/1": b"new", "b/2": b"two"}
    assert os.listdir() == [path]


def test_names_in_a_zip_from_windows_and_macos():
    latin = zipfile.ZipInfo("c/Y")
    latin.extra = struct.pack("<HHBI", 0x7075, 9, 1, zlib.crc32(b"c/\xe6")) + "c/ж".encode()
    data = zip_bytes([("a\\1", "1"), ("b/XX", "2"), (latin, "3"), ("d/Z", "4")])
    for old, new in {b"b/XX": "b/é".encode(), b"c/Y": b"c/\xe6", b"d/Z": b"d/\x81"}.items():
        data = data.replace(old, new)
    save("a.zip", data)
    with pytest.warns(tfrtool.TfrtoolWarning, match="code page 437, as in d/ü"):
        storage.open_archive("a.zip")
    assert contents("a.zip") == {"a/1": b"1", "b/é": b"2", "c/ж": b"3", "d/ü": b"4"}


def test_links_lead_to_members():
    files = [
        ("a/1", "one"),
        ("a/1", (tarfile.LNKTYPE, "a/1")),
        ("b/chain", (tarfile.SYMTYPE, "soft")),
        ("b/soft", (tarfile.SYMTYPE, "../a/1")),
        ("b/hard", (tarfile.LNKTYPE, "./a/1")),
        ("b/circle", (tarfile.SYMTYPE, "..")),
        ("c", (tarfile.SYMTYPE, "a")),
    ]
    pack("a.tar", files)
    assert contents("a.tar") == dict.fromkeys(["a/1", "b/chain", "b/soft", "b/hard", "c/1"], b"one")
    link = zipfile.ZipInfo("link")
    link.external_attr = stat.S_IFLNK << 16
    pack("a.zip", [("1", "one"), (link, "1")])
    assert contents("a.zip") == {"1": b"one", "link": b"one"}


@pytest.mark.parametrize("target", ["../outside", "{}/outside", "link", "gone"])
def test_a_link_never_leads_out_of_the_archive(workdir, target):
    save("outside", "text")
    pack("a.tar", {"link": (tarfile.SYMTYPE, target.format(workdir))})
    with pytest.raises(DataError, match="the archive does not hold"):
        contents("a.tar")


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        (FLAGS, b"\x01\0", "it is encrypted"),
        (METHOD, b"\x09\0", "compressed with Deflate64"),
        (SIZE, struct.pack("<I", 2**31 + 1), "2,147,483,649 bytes, and the limit is 2 GiB"),
        (SIZE, struct.pack("<I", 4), "checksum"),
    ],
    ids=["encrypted", "deflate64", "huge", "short"],
)
def test_a_member_that_cannot_be_read_is_listed_and_says_why(field, value, message):
    save("a.zip", patched(zip_bytes({"1": "one", "2": "two"}), field, value))
    assert storage.read_bytes("a.zip/1") == b"one"
    with pytest.raises(DataError, match=rf"a.zip/2: .*{message}"):
        contents("a.zip")


@pytest.mark.parametrize("method", METHODS[1:])
def test_a_member_that_lies_about_its_size_is_not_inflated(method):
    save("a.zip", patched(zip_bytes({"1": bytes(20 << 20)}, method), SIZE, struct.pack("<I", 100)))
    storage.open_archive("a.zip")
    tracemalloc.start()
    try:
        with pytest.raises(DataLossError, match="more than the 100 bytes"):
            storage.read_stamped("a.zip/1")
        assert tracemalloc.get_traced_memory()[1] < 10 << 20  # LZMA's dictionary takes 8 MiB
    finally:
        tracemalloc.stop()


def test_a_huge_member_of_a_tar_is_refused():
    info = tarfile.TarInfo("huge")
    info.size = 2**31 + 512
    save("a.tar", info.tobuf())
    with pytest.raises(DataLossError, match=r"cut short at huge.*2 GiB"):
        storage.open_archive("a.tar")
    os.truncate("a.tar", 512 + info.size + 1024)
    with pytest.raises(DataError, match="the limit is 2 GiB"):
        storage.read_stamped("a.tar/huge")


@pytest.mark.parametrize("method", METHODS)
def test_no_flipped_byte_of_a_zip_changes_a_members_bytes_in_silence(method):
    data = zip_bytes({"name": "some text"}, method)
    for index in range(len(data)):
        save(f"{index}.zip", flipped(data, index, 0x44))
        try:
            found = contents(f"{index}.zip")
        except DataError:
            continue
        assert list(found.values()) == [b"some text"], index


@pytest.mark.parametrize("length", [0, 100, 512, 514, 1024, 1100, 1536, 2048, 2100])
def test_a_cut_tar_is_an_error(length):
    save("a.tar", tar_bytes({"1": "one", "2": "two"})[:length])
    with pytest.raises(DataLossError, match=r"cut short|no tar file"):
        contents("a.tar")


def test_a_damaged_or_blank_header_does_not_end_a_tar():
    data = tar_bytes({"1": "one", "2": "two", "3": "three"})
    save("a.tar", flipped(data, 1024))
    save("b.tar", data[:1024] + bytes(512) + data[1536:])
    save("c.tar", tar_bytes({"inner.tar": data[:2048], "4": "four"}))
    with pytest.raises(DataLossError, match="at byte 1024: a header of the tar is damaged"):
        contents("a.tar")
    with pytest.raises(DataLossError, match="at byte 1024: the tar ends here, but more data"):
        contents("b.tar")
    with pytest.raises(DataLossError, match="cut short at 2"):
        contents("c.tar")


def test_a_zip_in_several_parts_is_refused():
    save("a.zip", patched(zip_bytes({"1": "one"}), DISK, b"\x01\0"))
    with pytest.raises(DataError, match="several parts"):
        contents("a.zip")


def test_a_cut_zip_is_an_error():
    save("a.zip", zip_bytes({"1": "one"})[:-30])
    with pytest.raises(DataLossError, match="cut short"):
        contents("a.zip")


@pytest.mark.parametrize(
    ("path", "module", "program"),
    [
        ("a.tgz", gzip, "gzip"),
        ("a.tar", gzip, "gzip"),
        ("a.tar.bz2", bz2, "bzip2"),
        ("a.tar.xz", lzma, "xz"),
    ],
)
def test_a_compressed_tar_is_refused_with_advice(path, module, program):
    save(path, module.compress(tar_bytes({"1": "one"})))
    with pytest.raises(DataError, match=f"`{program} -dc"):
        contents(path)


def test_records_are_not_read_through_an_archive():
    pack("a.zip", {"t": framed(b"one")})
    with pytest.raises(MissingFileError, match=r"name it as zip://t::a.zip"):
        tfrtool.count_records("a.zip/t")
    with pytest.raises(DataLossError, match="a zip archive"):
        tfrtool.count_records("a.zip")
