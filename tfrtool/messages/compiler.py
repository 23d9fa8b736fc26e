"""A .proto file to a descriptor set, by the protoc of grpcio-tools."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tfrtool import storage
from tfrtool.errors import SchemaError, UsageError, import_extra

_MOST_LINES = 10


def compile_proto(path: str, import_folders: list[str]) -> bytes:
    """Return the descriptor set of the file and of all that it imports."""
    if storage.is_url(path):
        hint = "Download it with its imports, or give a descriptor set."
        raise UsageError(f"{path}: only a local .proto can be compiled", hint=hint)
    storage.read_bytes(path, 1)  # a missing file gets the usual error
    for folder in import_folders:
        if not os.path.isdir(folder):
            hint = "Give the folder at which the paths of the imports start."
            raise UsageError(f"--proto-path: {folder} is not a local folder", hint=hint)
    import_extra("grpc_tools", "proto", "Reading a .proto file")

    # protoc names the file by the first folder that holds it, and imports must use that name.
    source = Path(os.path.abspath(path))
    roots = [Path(os.path.abspath(folder)) for folder in import_folders]
    roots.insert(len(roots) if any(map(source.is_relative_to, roots)) else 0, source.parent)
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "set.desc")
        # In a process of its own, since it prints its errors. -P keeps the working folder's
        # modules from being imported there.
        command = [sys.executable, "-P", "-m", "grpc_tools.protoc", "--include_imports"]
        command += [*(f"-I{root}" for root in roots), f"-o{output}", str(source)]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode:
            raise _compile_error(path, source.parent, done.stderr.decode(errors="replace"))
        return output.read_bytes()


def _compile_error(path: str, folder: Path, printed: str) -> SchemaError:
    lines = printed.replace(f"{folder}{os.sep}", "").splitlines()
    faults = [line for line in lines if "warning" not in line.lower()] or lines
    hint = ""
    if "File not found" in printed:
        hint = "Give --proto-path the folder at which the path of that import starts."
    return SchemaError(f"{path} does not compile", details=faults[:_MOST_LINES], hint=hint)
