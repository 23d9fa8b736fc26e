"""The libraries that decide an output's bytes, and so must be the same on every worker."""

import os
import platform
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from typing import Any

from tfrtool.errors import UsageError

# Each name's module, and how to ask it. Journals store these names in this order.
_LIBRARIES: dict[str, tuple[str, Callable[[Any], str | None]]] = {
    "tfrtool": ("tfrtool", lambda module: module.__version__),
    "numpy": ("numpy", lambda module: module.__version__),
    "pillow": ("PIL", lambda module: module.__version__),
    "libjpeg": ("PIL.features", lambda module: module.version_codec("jpg")),
    "simplejpeg": ("simplejpeg", lambda module: module.__version__),
    "protobuf": ("google.protobuf", lambda module: module.__version__),
    "zlib-ng": ("zlib_ng.zlib_ng", lambda module: module.ZLIBNG_VERSION),
}

# The engines whose tasks write records. The others' tasks depend on tfrtool's version alone.
_USED_BY_ENGINE = {
    "tfrtool.building": tuple(_LIBRARIES),
    "tfrtool.packing": ("tfrtool", "numpy", "protobuf", "zlib-ng"),
}

# What the cluster calls the worker that runs this task.
worker_name = ContextVar("worker_name", default="")


def library_versions(names: Iterable[str] = _LIBRARIES) -> dict[str, str | None]:
    """The versions in this process, with None for a library that is not installed."""
    versions: dict[str, str | None] = {}
    for name in names:
        module, version_of = _LIBRARIES[name]
        try:
            versions[name] = version_of(import_module(module))
        except ImportError:
            versions[name] = None
    return versions


def versions_needed_by(function: Callable[..., object]) -> dict[str, str | None]:
    """Our versions of the libraries on which the bytes that `function` writes depend."""
    while isinstance(function, partial):
        function = function.func
    engine = ".".join(str(getattr(function, "__module__", "")).split(".")[:2])
    return library_versions(_USED_BY_ENGINE.get(engine, ["tfrtool"]))


def require_versions(wanted: Mapping[str, str | None]) -> None:
    """On a worker, refuse to work unless the libraries are the client's."""
    for name, found in library_versions(wanted).items():
        if found != wanted[name]:
            worker = worker_name.get() or f"process {os.getpid()} of {platform.node()}"
            raise other_version(name, wanted[name], found, worker)


def other_version(library: str, ours: str | None, theirs: str | None, worker: str) -> UsageError:
    return UsageError(
        f"{library} is {ours or 'missing'} here, and {theirs or 'missing'} on the worker {worker}",
        hint="Install the same version everywhere.",
    )
