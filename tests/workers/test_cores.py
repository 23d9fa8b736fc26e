import os

import pytest

from tfrtool.parallel import worker_count
from tfrtool.workers import cores

V1 = "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n0::/\n"


def v1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": f"{quota}\n", f"{folder}/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/\n", {"cpu.max": "400000 100000\n"}, 4),
        ("0::/\n", {"cpu.max": "125000 50000\n"}, 3),
        ("0::/\n", {"cpu.max": "10000 100000\n"}, 1),
        ("0::/\n", {"cpu.max": "max 100000\n"}, 16),
        ("0::/\n", {"cpu.max": "6400000 100000\n"}, 16),
        ("0::/\n", {"cpu.max": ""}, 16),
        ("0::/pod/a:b\n", {"pod/a:b/cpu.max": "200000 100000", "pod/cpu.max": "max 100000"}, 2),
        ("0::/pod/a\n", {"pod/a/cpu.max": "800000 100000", "pod/cpu.max": "300000 100000"}, 3),
        ("0::/pod/a\n", {"pod/b/cpu.max": "100000 100000"}, 16),
        (V1, v1("cpu/docker/abc", 200000), 2),
        (V1, v1("cpu", 150000), 2),  # the container's own group is mounted as the top
        (V1, v1("cpu", -1), 16),
        (None, {}, 16),
    ],
)
def test_threads_follow_the_quota(tmp_path, monkeypatch, membership, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {**files, **({"proc/self/cgroup": membership} if membership else {})}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cores, "_ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    assert worker_count() == expected
    assert worker_count(32) == 32
