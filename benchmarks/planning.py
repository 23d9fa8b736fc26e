"""Planning `create` for very long label lists, whose files all exist."""

import numpy as np

from benchmarks.data import path_of
from benchmarks.growth import measure


def _write_shuffled_csv(path):
    with open(path, "w") as table:
        table.write("file,label,age\n")
        for number in np.random.default_rng(0).permutation(1_000_000).tolist():
            group, index = divmod(number, 1000)
            table.write(f"{group:05}/{index:03}.jpg,class_{index},{number % 90}\n")


def report():
    full, tenth = path_of("list"), path_of("list_tenth")
    table = path_of("list_tenth.csv", _write_shuffled_csv)
    split = ["{split}@512", "--split", "a=0.8,b=0.2"]
    jobs = {
        "10 million lines of `path label`": [full / "images", full / "labels.txt", "t@1024"],
        "1 million": [tenth / "images", tenth / "labels.txt", "t@1024"],
        "1 million, with `--split`": [tenth / "images", tenth / "labels.txt", *split],
        "1 million shuffled CSV rows of 3 columns": [tenth / "images", table, "t@1024"],
    }
    print("\n| `create --dry-run` | Time and peak memory |\n| --- | --- |")
    for title, arguments in jobs.items():
        print(f"| {title} | {measure(['create', *map(str, arguments), '--dry-run'])} |", flush=True)
