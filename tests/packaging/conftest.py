"""Builds and installs the package as its users do, far from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from base64 import b64decode
from pathlib import Path

import pytest
from PIL import Image

from tests.support import ROOT

ROWS = [
    {"id": [1], "name": ["a, b"], "score": [0.1]},
    {"id": [2**62], "name": ["007"], "score": [-2.5]},
]
ROWS_AS_CSV = 'id,name,score\n1,"a, b",0.1\n4611686018427387904,007,-2.5\n'


def _call(*command, cwd=None, env=None, code=0):
    inherited = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "TFRTOOL_KERNEL")}
    done = subprocess.run(
        [*map(str, command)],
        cwd=cwd,
        env={**inherited, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=900,
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done


@pytest.fixture(scope="session")
def call():
    """Run a program that must exit with `code`, and return the finished process."""
    return _call


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """A git repository of the checkout as it is now, less all that is ignored or was built."""
    folder = tmp_path_factory.mktemp("repository")
    _call("git", "init", cwd=folder)
    _call("git", f"--work-tree={ROOT}", "add", "--all", cwd=folder)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    _call("git", *author, "commit", "--no-gpg-sign", "-m", "Snapshot", cwd=folder)
    _call("git", "checkout", ".", cwd=folder)
    return folder


@pytest.fixture(scope="session")
def used_clone(repository, tmp_path_factory):
    """The source with an old kernel lying in it, as an editable install leaves one."""
    source = tmp_path_factory.mktemp("build") / "source"
    shutil.copytree(repository, source, ignore=shutil.ignore_patterns(".git"))
    for name in ("_native.abi3.so", "_native.pyd"):
        (source / "tfrtool/kernel" / name).write_bytes(b"stale")
    return source


@pytest.fixture(scope="session")
def dist(used_clone):
    """The sdist, and the wheel that is made from it."""
    _call(sys.executable, "-m", "build", cwd=used_clone)
    return used_clone / "dist"


@pytest.fixture(scope="session")
def sdist(dist):
    (path,) = dist.glob("*.tar.gz")
    return path


@pytest.fixture(scope="session")
def wheel(dist):
    (path,) = dist.glob("*.whl")
    return path


@pytest.fixture(scope="session")
def install(tmp_path_factory):
    """Install into an empty environment, and return the path of its `tfrtool` command."""

    def install(requirement, env=None, python=sys.executable):
        folder = tmp_path_factory.mktemp("environment")
        _call(python, "-m", "venv", folder)
        scripts = Path(sysconfig.get_path("scripts", "venv", {"base": folder}))
        pip = shutil.which("pip", path=scripts)  # its own, as an older one picks the wrong wheels
        # Without a cache, pip cannot reuse a wheel that another test has built.
        options = ["--no-cache-dir", "--no-compile"]
        _call(pip, "install", *options, requirement, cwd=folder, env=env)
        return Path(shutil.which("tfrtool", path=scripts))

    return install


@pytest.fixture
def check_main_job(sample_data, tmp_path):
    """Run each step of the main job with an installed command, and check its results.

    No step may warn, unless it reads pictures and the warning starts with `picture_warning`.
    """
    shutil.copytree(sample_data, tmp_path, dirs_exist_ok=True)
    lines = (tmp_path / "labels.txt").read_text().splitlines()
    labels = {name: int(label) for name, label in map(str.split, lines)}
    (tmp_path / "rows.csv").write_text(ROWS_AS_CSV)
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))

    def check(command, *, kernel, env=None, picture_warning=()):
        def run(line, warning=()):
            done = _call(command, *line.split(), cwd=tmp_path, env=env)
            notes = re.findall(r"(?i).*warning.*", done.stderr)
            assert len(notes) <= 1, notes
            assert all(note.startswith(warning) for note in notes), notes
            return done.stdout

        def parsed(arguments):
            return list(map(json.loads, run(f"parse {arguments} --format jsonl").splitlines()))

        assert f"(kernel: {kernel}," in run("--version")
        run("create images labels.txt out.tfrecords", picture_warning)
        assert f"{len(labels)} Examples" in run("inspect out.tfrecords")

        schema = "--schema filename:bytes,label:int64"
        stored = parsed(f"out.tfrecords {schema}")
        assert sorted((row["filename"], row["label"]) for row in stored) == sorted(labels.items())
        table = run(f"parse out.tfrecords {schema} --format table --limit 5").splitlines()
        assert [line.split()[1:] for line in table[1:6]] == [
            [row["filename"], str(row["label"])] for row in stored[:5]
        ]
        run("slice out.tfrecords --range 10:20 -o part.tfrecords")
        assert parsed(f"part.tfrecords {schema}") == stored[10:20]

        batches = run(
            "iterate out.tfrecords --schema schema.json --batch 16 --shuffle 99 --repeat 2"
        )
        sizes = re.findall(r"float32\[(\d+), 128, 128, 3\]", batches)
        assert (sizes[0], sum(map(int, sizes))) == ("16", 2 * len(labels))

        run("create images labels.txt files.tfrecords --encode original", picture_warning)
        report = run("validate files.tfrecords --images", picture_warning)
        assert f"no problems; checked {len(labels)} records" in report

        run("create images labels.txt whole.tfrecords --size none --no-shuffle", picture_warning)
        (first,) = parsed("whole.tfrecords --range 0:1")
        with Image.open(tmp_path / "images/circle/00.jpg") as picture:
            assert b64decode(first["img_raw"][0]["base64"]) == picture.convert("RGB").tobytes()

        for kind in ("csv", "jsonl"):
            run(f"create rows.{kind} {kind}.tfrecords")
            assert parsed(f"{kind}.tfrecords") == ROWS

    return check
