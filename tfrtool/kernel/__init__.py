"""The hot loops: in C where that was built, else in the Python twin, which documents them."""

from tfrtool.kernel.chosen import *  # noqa: F403
