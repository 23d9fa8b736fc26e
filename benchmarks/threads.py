"""How a pipeline's rate grows from one core to two, and how much of its work is serial.

`python -m benchmarks.threads JOB CORES` measures one and prints JSON.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from unittest.mock import patch

from benchmarks.contenders import ROUNDS, ours
from tfrtool import kernel

JOBS = {"raw": "Raw pixels", "tokens": "Token ids", "table": "40 features"}
# The calls that many threads make at once, without the GIL. All other work counts as serial.
PARALLEL_CALLS = ["read_ranges", "scan", "parse_frames", "scale_feature"]


def _timed(function, seconds):
    def timed(*arguments):
        started = time.thread_time()
        result = function(*arguments)
        seconds.append(time.thread_time() - started)
        return result

    return timed


def serial_share(job):
    """The share of the process's CPU time that is spent outside PARALLEL_CALLS."""
    seconds = []
    with patch.multiple(kernel, **{n: _timed(getattr(kernel, n), seconds) for n in PARALLEL_CALLS}):
        started = time.process_time()
        ours(job)
        return 1 - sum(seconds) / (time.process_time() - started)


def rate(job):
    return statistics.median(records / seconds for seconds, records, _ in map(ours, [job] * ROUNDS))


def main(job, cores):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(cores)])
    share = statistics.median(serial_share(job) for _ in range(ROUNDS))
    print(json.dumps({"rate": rate(job), "serial": share}))


def _measure(job, cores):
    command = [sys.executable, "-m", "benchmarks.threads", job, str(cores)]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def report():
    print("\n| Job | 1 core, a second | 2 cores | Growth | Serial share | Which allows |")
    print("| --- | --- | --- | --- | --- | --- |")
    for job, title in JOBS.items():
        one, two = _measure(job, 1), _measure(job, 2)
        rates = " | ".join(f"{round(each['rate'], -2):,.0f}" for each in (one, two))
        growth, serial = two["rate"] / one["rate"], one["serial"]
        print(f"| {title} | {rates} | {growth:.2f}x | {serial:.0%} | {1 / serial:.1f}x |")


if __name__ == "__main__":
    main(*sys.argv[1:])
