"""Builds and installs the package as its users do, far from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support import ROOT


def _call(*command, cwd=None, env=None):
    inherited = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "TFRTOOL_KERNEL")}
    done = subprocess.run(
        [*map(str, command)],
        cwd=cwd,
        env={**inherited, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=900,
    )
    output = done.stdout.decode(errors="replace")
    assert done.returncode == 0, output + done.stderr.decode(errors="replace")
    return output


@pytest.fixture(scope="session")
def call():
    """Run a program that must succeed, and return its standard output."""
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

    def install(requirement, env=None):
        folder = tmp_path_factory.mktemp("environment")
        venv.create(folder)
        scripts = Path(sysconfig.get_path("scripts", "venv", {"base": folder}))
        pip = [sys.executable, "-m", "pip", "--python", folder]
        # Without a cache, pip cannot reuse a wheel that another test has built.
        options = ["--no-cache-dir", "--no-compile"]
        _call(*pip, "install", *options, requirement, cwd=folder, env=env)
        return Path(shutil.which("tfrtool", path=scripts))

    return install
