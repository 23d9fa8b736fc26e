"""The C kernel and the dependencies. Everything else about the package is in pyproject.toml."""

import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup

# Free-threaded Python has no stable ABI, so its wheel has a tag of its own. No environment marker
# names that Python, which is why the dependencies are here.
HAS_GIL = not sysconfig.get_config_var("Py_GIL_DISABLED")

DEPENDENCIES = [
    "click>=8.2",
    "fastcrc>=0.5",
    "numpy>=1.26",
    "pillow>=11.3",  # the first whose wheels read AVIF
    "protobuf>=4.25",
    "pyyaml>=6.0.1",
    "rich>=13.7",
    "tqdm>=4.66",
    "urllib3>=2.2.2",
    "zlib-ng>=0.5",
]
if HAS_GIL:  # these have no free-threaded wheels, and tfrtool has a stand-in for each
    DEPENDENCIES += ["orjson>=3.10", "simplejpeg>=1.9"]

KERNEL = Path("tfrtool/kernel/c")
# MSVC knows `restrict` only when it is told that the code is C11.
FLAGS = (
    ["/std:c11"] if sys.platform == "win32" else ["-O3", "-ffp-contract=off", "-fvisibility=hidden"]
)

setup(
    install_requires=DEPENDENCIES,
    ext_modules=[
        Extension(
            "tfrtool.kernel._native",
            sources=sorted(path.as_posix() for path in KERNEL.glob("*.c")),
            depends=sorted(path.as_posix() for path in KERNEL.glob("*.h")),
            define_macros=[("Py_LIMITED_API", "0x030B0000")] if HAS_GIL else [],
            extra_compile_args=FLAGS,
            py_limited_api=HAS_GIL,
            optional=True,  # without a compiler, the Python twin does the work
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if HAS_GIL else {},
)
