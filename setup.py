"""The C kernel. Everything else about the package is in pyproject.toml."""

import sys
from pathlib import Path

from setuptools import Extension, setup

KERNEL = Path("tfrtool/kernel/c")
# MSVC knows `restrict` only when it is told that the code is C11.
FLAGS = (
    ["/std:c11"] if sys.platform == "win32" else ["-O3", "-ffp-contract=off", "-fvisibility=hidden"]
)

setup(
    ext_modules=[
        Extension(
            "tfrtool.kernel._native",
            sources=sorted(path.as_posix() for path in KERNEL.glob("*.c")),
            depends=sorted(path.as_posix() for path in KERNEL.glob("*.h")),
            define_macros=[("Py_LIMITED_API", "0x030B0000")],
            extra_compile_args=FLAGS,
            py_limited_api=True,
            optional=True,  # without a compiler, the Python twin does the work
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
