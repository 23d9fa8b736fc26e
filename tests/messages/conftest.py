import subprocess
import sys

import pytest

from tests.messages.frames import FRAME_PROTO, OLD_PROTO, PAYLOADS
from tests.support import framed


@pytest.fixture(scope="session")
def descriptor_sets(tmp_path_factory):
    """Made without --include_imports, so the well-known types are left to tfrtool."""
    pytest.importorskip("grpc_tools")
    folder = tmp_path_factory.mktemp("protos")
    for name, text in {"frame": FRAME_PROTO, "old": OLD_PROTO}.items():
        (folder / f"{name}.proto").write_text(text)
        compiler = [sys.executable, "-m", "grpc_tools.protoc", "-I.", f"-o{name}.desc"]
        subprocess.run([*compiler, f"{name}.proto"], cwd=folder, check=True)
    return folder


@pytest.fixture
def frame(descriptor_sets, workdir):
    """The keywords for Frame records, three of which are in `in.tfrecord`."""
    (workdir / "in.tfrecord").write_bytes(framed(*PAYLOADS))
    return {"proto": descriptor_sets / "frame.desc", "message": "Frame"}


@pytest.fixture
def old(descriptor_sets, workdir):
    return {"proto": descriptor_sets / "old.desc"}
