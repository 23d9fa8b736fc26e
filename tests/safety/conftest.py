import os
import signal
import subprocess
import sys
import textwrap

import pytest

# Runs the command, and sends itself a signal just before its Nth rename to a visible name.
SIGNALLED = """
import os, signal, sys
from tfrtool.cli.main import main

name, renames = sys.argv.pop(1), int(sys.argv.pop(1))

def count(event, arguments):
    global renames
    if event == "os.rename" and not os.path.basename(arguments[1]).startswith("."):
        renames -= not arguments[1].endswith(".txt")
        if renames == -1:
            renames = -2
            os.kill(os.getpid(), getattr(signal, name))

sys.addaudithook(count)
main()
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(workdir):
    if not hasattr(os, "fork"):
        pytest.skip("needs POSIX processes")


@pytest.fixture
def signalled():
    """Start a command that gets a signal after so many renames. Returns once it stops or ends."""
    processes = []

    def start(name, renames, *arguments):
        command = [sys.executable, "-c", SIGNALLED, name, str(renames), *map(str, arguments)]
        processes.append(process := subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
        return process

    yield start
    for process in processes:
        process.send_signal(signal.SIGKILL)
        process.communicate()


@pytest.fixture
def script():
    """Run Python code in a process of its own, where it may fork. Returns what it printed."""

    def run(code):
        command = [sys.executable, "-c", "import os, sys, tfrtool\n" + textwrap.dedent(code)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run
