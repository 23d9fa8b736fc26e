import json
import os
import shutil
import signal
import struct
import subprocess
import sysconfig
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from tests.support import ROOT, corpus_folder

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# No test may reach a cloud's metadata service.
os.environ.update(AWS_EC2_METADATA_DISABLED="true", NO_GCE_CHECK="true")

# Without cached bytecode, each of the commands under test would compile all that it imports.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# A shell's background job ignores Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_make_parametrize_id(val, argname):
    """Compressed bytes hold the time, and parallel workers must agree on each test's name."""
    return argname if isinstance(val, bytes) and not val.isascii() else None


@dataclass
class Result:
    code: int
    data: bytes  # standard output
    err: str

    @property
    def out(self):
        return self.data.decode()

    @property
    def json(self):
        return json.loads(self.data)

    @property
    def json_lines(self):
        return [json.loads(line) for line in self.data.splitlines()]


@pytest.fixture(scope="session")
def executable():
    """The installed `tfrtool` command."""
    return shutil.which("tfrtool", path=sysconfig.get_path("scripts"))


@pytest.fixture
def workdir(tmp_path, monkeypatch):
    """An empty folder, made the current one."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run(executable, workdir):
    """Run the command in `workdir`, and require the exit code `code` and no traceback."""

    def run(*arguments, code=0, stdin=b"", env=None, **options):
        done = subprocess.run(
            [executable, *map(str, arguments)],
            input=stdin,
            capture_output=True,
            env={**os.environ, **(env or {})},
            timeout=300,
            **options,
        )
        result = Result(done.returncode, done.stdout, done.stderr.decode(errors="replace"))
        assert result.code == code, f"stdout: {result.data[:2000]}\nstderr: {result.err}"
        assert "--debug" in arguments or "Traceback" not in result.err, result.err
        assert "This is a bug" not in result.err, result.err
        return result

    return run


@pytest.fixture
def run_in_terminal(executable, workdir):
    """Run the command on a pseudo-terminal, and return all that it showed."""
    termios = pytest.importorskip("termios")
    import fcntl

    def run(*arguments, code=0, columns=100, rows=40, env=None):
        screen, terminal = os.openpty()
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        inherited = {
            k: v for k, v in os.environ.items() if k not in ("NO_COLOR", "COLUMNS", "LINES")
        }
        process = subprocess.Popen(
            [executable, *map(str, arguments)],
            stdin=terminal,
            stdout=terminal,
            stderr=terminal,
            env={**inherited, "TERM": "xterm-256color", **(env or {})},
        )
        os.close(terminal)
        shown = b""
        try:
            while chunk := os.read(screen, 65536):
                shown += chunk
        except OSError:  # how Linux says that the other end has closed
            pass
        os.close(screen)
        assert process.wait() == code, shown
        return shown.decode().replace("\r\n", "\n")

    return run


@pytest.fixture(scope="session")
def corpus():
    return corpus_folder()


@pytest.fixture(scope="session")
def sample_data():
    return ROOT / "sample_data"
