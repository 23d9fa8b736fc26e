"""Planning a very long label list, and inspecting very many shards."""

from benchmarks.data import path_of
from benchmarks.growth import measure


def report():
    print("\n| Job | A tenth | Full size |\n| --- | --- | --- |")
    planning = [
        measure(
            ["create", str(folder / "images"), str(folder / "labels.txt"), "t@1024", "--dry-run"]
        )
        for folder in map(path_of, ("list_tenth", "list"))
    ]
    print(f"| `create --dry-run`, 10 million lines | {' | '.join(planning)} |", flush=True)
    inspecting = [measure(["inspect", str(path_of(name))]) for name in ("shards_tenth", "shards")]
    print(f"| `inspect`, 10,000 shards of 10 records | {' | '.join(inspecting)} |", flush=True)
