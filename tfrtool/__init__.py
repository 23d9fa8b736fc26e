"""Build, read, check and reshape TFRecord datasets, without TensorFlow."""

import os
from importlib import import_module

__version__ = "0.1.0"

# The stub lists the public names, each on a line `from MODULE import NAME as NAME`.
# A module loads when one of its names is first used, so that `import tfrtool` is instant.
_STUB = __spec__.loader.get_data(os.path.join(__path__[0], "__init__.pyi")).decode()
_IMPORTS = [line.split() for line in _STUB.splitlines() if line.startswith("from ")]
_MODULES = {words[-1]: words[1] for words in _IMPORTS}

__all__ = sorted(_MODULES)


def __getattr__(name: str) -> object:
    if name == "torch":
        return import_module("tfrtool.torch")
    if name not in _MODULES:
        raise AttributeError(f"module 'tfrtool' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_MODULES[name]), name)
    return value


def __dir__() -> list[str]:
    return __all__
