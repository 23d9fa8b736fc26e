"""`create` from a folder, a tar and a zip of the same pictures, and listing very many members."""

import io
import shutil
import tarfile
import zipfile
from functools import partial

from benchmarks.contenders import OUTPUT
from benchmarks.data import path_of
from benchmarks.growth import measure

MEMBERS = 100_000


def _write_packed(format, path):
    shutil.move(shutil.make_archive(path, format, path_of("photos")), path)


def _members():
    """Names like ImageNet's. Each holds the same tiny picture."""
    picture = (path_of("list_tenth") / "real/000.jpg").read_bytes()
    return ((f"n{n // 1000:08}/n{n // 1000:08}_{n}.JPEG", picture) for n in range(MEMBERS))


def _write_long_tar(path):
    with tarfile.open(path, "w") as archive:
        for name, data in _members():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


def _write_long_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in _members():
            archive.writestr(name, data)


def report():
    labels = path_of("photos") / "labels.txt"
    tar, zip = (path_of(f"photos.{each}", partial(_write_packed, each)) for each in ("tar", "zip"))
    long_tar, long_zip = path_of("long.tar", _write_long_tar), path_of("long.zip", _write_long_zip)
    jobs = {
        "2,000 JPEGs in a folder": [path_of("photos"), labels],
        "The same in a tar": [tar, labels],
        "The same in a deflated zip": [zip, labels],
        f"`--dry-run` on a tar of {MEMBERS:,} members": [long_tar, "--dry-run"],
        f"`--dry-run` on a zip of {MEMBERS:,} members": [long_zip, "--dry-run"],
    }
    print("\n| `create` | Time and peak memory |\n| --- | --- |")
    for title, arguments in jobs.items():
        print(f"| {title} | {measure(['create', *arguments, OUTPUT, '--force'])} |", flush=True)
