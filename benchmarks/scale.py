"""Inspecting very many shards."""

from benchmarks.data import path_of
from benchmarks.growth import measure


def report():
    print("\n| Job | A tenth | Full size |\n| --- | --- | --- |")
    inspecting = [measure(["inspect", str(path_of(name))]) for name in ("shards_tenth", "shards")]
    print(f"| `inspect`, 10,000 shards of 10 records | {' | '.join(inspecting)} |", flush=True)
