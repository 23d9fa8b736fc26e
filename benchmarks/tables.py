"""`create` from a CSV and from JSON Lines, against pandas and a `tf.train.Example` loop."""

import subprocess
import sys
import time
import zlib
from itertools import islice
from pathlib import Path

import tfrtool
from benchmarks.data import FLOATS, FOLDER, INTS, WORDS, table_columns

ROWS = 1_000_000
PEER_ROWS = 20_000  # the same table's first rows, which are also those that are compared
OUTPUT = FOLDER / "table_output"


def source_of(job, rows):
    """The 40 features as text, with each float in float32's shortest digits."""
    format = job.removeprefix("create_")
    path = FOLDER / f"table_{rows}.{format}"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        columns, partial = table_columns(ROWS), path.with_suffix(".partial")
        cells = (f'"{name}": ' + ('"%s"' if name in WORDS else "%s") for name in columns)
        line = ",".join(["%s"] * len(columns)) if format == "csv" else f"{{{', '.join(cells)}}}"
        with open(partial, "w") as file:
            if format == "csv":
                print(*columns, sep=",", file=file)
            for start in range(0, rows, PEER_ROWS):
                texts = (each[start : start + PEER_ROWS].astype(str) for each in columns.values())
                file.writelines(f"{line % row}\n" for row in zip(*texts, strict=True))
        partial.rename(path)
    return path


def checksums():
    """One for each feature, over the values of the first rows in their order."""
    sums = {}
    for payload in islice(tfrtool.read_records(OUTPUT), PEER_ROWS):
        for name, values in tfrtool.decode_example(payload).items():
            sums[name] = zlib.crc32(repr(values.tolist()).encode(), sums.get(name, 0))
    OUTPUT.unlink()
    return sums


def create_command(job):
    command = [Path(sys.executable).with_name("tfrtool"), "create", source_of(job, ROWS), OUTPUT]
    OUTPUT.unlink(missing_ok=True)
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started, ROWS, checksums


def pandas_loop(job):
    """The imports are not timed, and the loop is over plain lists, which is pandas at its best."""
    import pandas as pd
    import tensorflow as tf

    path = source_of(job, PEER_ROWS)
    lists = {
        **dict.fromkeys(INTS, ("int64_list", tf.train.Int64List)),
        **dict.fromkeys(FLOATS, ("float_list", tf.train.FloatList)),
        **dict.fromkeys(WORDS, ("bytes_list", tf.train.BytesList)),
    }
    started = time.perf_counter()
    frame = (
        pd.read_csv(path)
        if path.suffix == ".csv"
        else pd.read_json(path, lines=True, precise_float=True)
    )
    columns = [
        (name, *lists[name], (cells.str.encode("utf-8") if name in WORDS else cells).tolist())
        for name, cells in frame.items()
    ]
    with tf.io.TFRecordWriter(str(OUTPUT)) as writer:
        for row in range(len(frame)):
            feature = {
                name: tf.train.Feature(**{kind: make(value=[cells[row]])})
                for name, kind, make, cells in columns
            }
            example = tf.train.Example(features=tf.train.Features(feature=feature))
            writer.write(example.SerializeToString())
    return time.perf_counter() - started, len(frame), checksums


CONTENDERS = {"tfrtool create, from text": create_command, "pandas and a loop": pandas_loop}
