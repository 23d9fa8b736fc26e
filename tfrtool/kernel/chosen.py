"""The kernel in use: the one that TFRTOOL_KERNEL names, else C if it is built, else the twin."""

import os
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from tfrtool.errors import UsageError


def _load(choice: str) -> ModuleType:
    if choice not in ("", "c", "portable", "python"):
        raise UsageError(f"TFRTOOL_KERNEL is {choice!r}", hint="Use c, portable or python.")
    if choice != "python":
        try:
            return import_module("tfrtool.kernel._native")
        except ImportError as error:
            if choice:
                raise UsageError(
                    f"TFRTOOL_KERNEL is {choice!r}, but the C kernel is not built",
                    hint="Install a C compiler and reinstall tfrtool, or unset the variable.",
                ) from error
    return import_module("tfrtool.kernel.twin")


if TYPE_CHECKING:
    from tfrtool.kernel import twin as _chosen
else:
    _chosen = _load(os.environ.get("TFRTOOL_KERNEL", ""))

NAME = "python" if _chosen.__name__.endswith("twin") else "c"
CRC = _chosen.CRC

masked_crc = _chosen.masked_crc
scan = _chosen.scan
find_header = _chosen.find_header
split = _chosen.split
frame = _chosen.frame
parse = _chosen.parse
parse_frames = _chosen.parse_frames
decode = _chosen.decode
encode = _chosen.encode
swap_forward = _chosen.swap_forward
scale = _chosen.scale
