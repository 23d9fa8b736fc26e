"""Zip and tar files, made from a dict of names and contents."""

import io
import tarfile
import warnings
import zipfile
from pathlib import Path

import tfrtool
from tests.pictures import encoded, noise, save
from tests.support import with_warnings


def picture(seed, format="PNG"):
    return encoded(noise((12, 8), seed), format)


def _pairs(files):
    pairs = files.items() if isinstance(files, dict) else files
    return [(name, data.encode() if isinstance(data, str) else data) for name, data in pairs]


def tar_bytes(files, format=tarfile.GNU_FORMAT):
    """A content that is a tuple is a member's type and its link's target."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=format) as tar:
        for name, data in _pairs(files):
            info = tarfile.TarInfo(name)
            if isinstance(data, tuple):
                (info.type, info.linkname), data = data, b""
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return stream.getvalue()


def zip_bytes(files, method=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with warnings.catch_warnings(), zipfile.ZipFile(stream, "w", method) as archive:
        warnings.simplefilter("ignore")  # of names that repeat
        for name, data in _pairs(files):
            archive.writestr(name, data)
    return stream.getvalue()


def pack(path, files):
    """Save the files as a zip, a tar or a folder, as `path` says."""
    if path.endswith((".zip", ".tar")):
        save(path, (zip_bytes if path.endswith(".zip") else tar_bytes)(files))
    else:
        for name, data in _pairs(files):
            save(f"{path}/{name}", data)
    return path


def create(*inputs, **options):
    """The bytes of the record file that is made, and all that was said."""
    options = {"size": 4, "force": True, **options}
    _, said = with_warnings(tfrtool.create, *inputs, "out.tfrecord", **options)
    return Path("out.tfrecord").read_bytes(), "\n".join(said)
