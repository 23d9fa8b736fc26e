"""How many cores this process may use, given its affinity and its container's CPU quota."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

_ROOT = Path("/")

# For version 2 and version 1 of Linux's control groups: what /proc calls the controller, where it
# is mounted, and the files that hold the quota and then the period.
_CONTROLLERS = (
    ("", "sys/fs/cgroup", ("cpu.max",)),
    ("cpu", "sys/fs/cgroup/cpu", ("cpu.cfs_quota_us", "cpu.cfs_period_us")),
)


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([allowed or 1, *_quotas(_ROOT)])


@cache
def _quotas(root: Path) -> list[int]:
    """Every quota that binds this process, in cores and rounded up."""
    quotas = []
    for files in _quota_files(root):
        with suppress(OSError, ValueError):  # no such file, or a quota of "max"
            quota, period = map(int, b" ".join(map(Path.read_bytes, files)).split())
            if quota > 0 and period > 0:
                quotas.append(-(-quota // period))
    return quotas


def _quota_files(root: Path) -> Iterator[list[Path]]:
    """The files of our own group and of each above it. A container may see only the topmost."""
    try:
        memberships = os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines()
    except OSError:  # not Linux
        return
    for line in memberships:
        _, controllers, path = line.split(":", 2)
        group = PurePosixPath(path.lstrip("/"))
        for controller, mount, names in _CONTROLLERS:
            if controller in controllers.split(","):
                for folder in (group, *group.parents):
                    yield [root / mount / folder / name for name in names]
