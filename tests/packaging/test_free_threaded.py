"""Installs on free-threaded Python: the one that FREE_THREADED_PYTHON names, or python3.14t."""

import os
import re
import shutil

import pytest

from tests.pictures import encoded, landscape

PYTHON = os.environ.get("FREE_THREADED_PYTHON") or shutil.which("python3.14t")
LIMIT = "warning: simplejpeg is not installed, so a JPEG with damage inside it may pass"
JPEG = encoded(landscape((160, 128)), "JPEG", quality=90)

pytestmark = pytest.mark.skipif(
    not PYTHON, reason="python3.14t is not on the PATH, and FREE_THREADED_PYTHON is not set"
)


@pytest.fixture(scope="module")
def command(install, sdist):
    return install(sdist, python=PYTHON)


def test_the_kernel_runs_the_main_job(command, check_main_job):
    check_main_job(command, kernel="c", picture_warning=LIMIT)


@pytest.mark.skipif(os.name == "nt", reason="setuptools does not read CC there")
def test_the_main_job_needs_no_compiler(install, sdist, check_main_job):
    command = install(sdist, env={"CC": "no-such-compiler"}, python=PYTHON)
    check_main_job(command, kernel="python", picture_warning=LIMIT)
    # This wheel has other requirements than the usual one, so no other Python may take it.
    (details,) = command.parent.parent.glob("lib/*/site-packages/tfrtool-*/WHEEL")
    assert re.findall(r"Tag: cp3\d+-(.*)-", details.read_text())[0].endswith("t")


def test_the_gil_stays_off(command, call, sample_data, tmp_path):
    code = "import sys, tfrtool; tfrtool.create(*sys.argv[1:]); print(sys._is_gil_enabled())"
    arguments = sample_data / "images", sample_data / "labels.txt", "out.tfrecords"
    done = call(command.with_name("python"), "-c", code, *arguments, cwd=tmp_path)
    assert done.stdout == "False\n"


@pytest.mark.parametrize(
    ("data", "code", "told"),
    [
        (JPEG[:-600], 1, "the JPEG is cut short"),
        (JPEG[:-600] + JPEG[-2:], 1, "the JPEG is cut short"),
        (JPEG[:-2] + bytes(range(200)) + JPEG[-2:], 0, LIMIT),
    ],
    ids=["cut", "cut and ended", "data left over"],
)
def test_a_damaged_jpeg_never_passes_in_silence(command, call, tmp_path, data, code, told):
    (tmp_path / "a.jpg").write_bytes(data)
    (tmp_path / "labels.txt").write_text("a.jpg 0\n")
    done = call(command, "create", ".", "labels.txt", "out.tfrecords", cwd=tmp_path, code=code)
    assert told in done.stderr
