import os
import subprocess
import sys

import pytest

from tests.support import ROOT
from tfrtool import kernel


@pytest.mark.skipif(kernel.NAME != "c", reason="only the C kernel has code for certain CPUs")
def test_portable_code_passes_the_tests_of_the_vector_code():
    tests = [f"tests/kernel/test_{name}.py" for name in ("varints", "arrays", "resample")]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests]
    env = {**os.environ, "TFRTOOL_KERNEL": "portable"}
    run = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
