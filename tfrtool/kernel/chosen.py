"""The kernel in use: the one that TFRTOOL_KERNEL names, else C if it is built, else the twin."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from tfrtool.errors import UsageError


def _kernel_name(choice: str) -> str:
    if choice not in ("", "c", "portable", "python"):
        raise UsageError(f"TFRTOOL_KERNEL is {choice!r}", hint="Use c, portable or python.")
    if choice != "python":
        try:
            import_module("tfrtool.kernel._native")
            return "c"
        except ImportError as error:
            if choice:
                raise UsageError(
                    f"TFRTOOL_KERNEL is {choice!r}, but the C kernel is not built",
                    hint="Install a C compiler and reinstall tfrtool, or unset the variable.",
                ) from error
    return "python"


NAME = _kernel_name(os.environ.get("TFRTOOL_KERNEL", ""))

if TYPE_CHECKING or NAME == "python":
    from tfrtool.kernel.twin import *  # noqa: F403
else:
    from tfrtool.kernel._native import *  # noqa: F403
