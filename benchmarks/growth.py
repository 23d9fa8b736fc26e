"""Time and peak memory of the streaming commands, at one size and at ten times that."""

import subprocess
import sys
import time

from benchmarks.contenders import COMMAND, OUTPUT
from benchmarks.data import path_of

COMMANDS = [
    "inspect {}",
    "parse {} --format jsonl",
    "slice {} --where int_01<50 -o {out} --force",
    "iterate {} --shuffle 1000 --batch 1024",
    "validate {}",
    "repack {} -o {out} --force --compression gzip",
    "repack {} -o {out} --force --shuffle --memory 32MB",
    "diff {0} {0}",
]

# A child's peak starts at its parent's size, so a small process does the measuring.
_MEASURE = """
import resource, subprocess, sys
assert subprocess.run(sys.argv[2:], stdout=subprocess.DEVNULL).returncode == int(sys.argv[1])
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak if sys.platform == "darwin" else peak * 1024)
"""


def measure(arguments, code=0):
    started = time.perf_counter()
    command = [COMMAND, *arguments, "--quiet"]
    peak = subprocess.check_output([sys.executable, "-c", _MEASURE, str(code), *command])
    return f"{time.perf_counter() - started:.2f} s, {int(peak) / 1e6:.0f} MB"


def report():
    print("\n| Command | 100,000 records | 1,000,000 records |\n| --- | --- | --- |")
    for command in COMMANDS:
        cells = [
            measure(command.format(path_of(name), out=OUTPUT).split())
            for name in ("table_tenth", "table")
        ]
        shown = command.replace(" -o {out} --force", "").format("FILE")
        print(f"| `{shown}` | {' | '.join(cells)} |", flush=True)
