"""The table of export formats. It imports none of them, so that --help stays quick."""

from collections.abc import Sequence
from typing import Literal, NamedTuple


class ExportFormat(NamedTuple):
    name: str
    module: str  # in this folder, with the functions of `writer.FormatWriter`
    extensions: tuple[str, ...] = ()  # the usual one first
    is_binary: bool = False  # so it cannot be gzipped or sent to a terminal
    # When it reads all the records once before the first row, to fix its columns.
    surveys: Literal["never", "without a schema", "always"] = "never"
    samples: bool = False  # where it cannot or need not survey, it looks at the first records
    is_columnar: bool = False  # it is built from Arrow's columns, which take packed bytes
    takes_shards: bool = False  # `name@N`, for which it must always survey, to count the rows
    takes_schema: bool = True  # if not, the module has no `write_parsed`
    needs_schema: bool = False  # if so, it has no `write_stored`, and the survey gives a schema
    marks_lists: bool = True  # whether `create` can tell its feature lists from features
    takes_messages: bool = False  # those of --proto, which `messages.py` writes
    extra: tuple[str, str, str] | None = None  # the arguments of `import_extra`


_ROWS = (
    ExportFormat("table", "table", takes_messages=True),
    ExportFormat("jsonl", "jsonl", ("jsonl", "ndjson", "json"), takes_messages=True),
    ExportFormat("proto-json", "protojson", takes_schema=False, takes_messages=True),
    ExportFormat("csv", "csv", ("csv",), surveys="without a schema", marks_lists=False),
    ExportFormat(
        "npz",
        "npz",
        ("npz",),
        is_binary=True,
        surveys="without a schema",
        needs_schema=True,
        marks_lists=False,
    ),
    ExportFormat(
        "parquet",
        "parquet",
        ("parquet", "pq"),
        is_binary=True,
        surveys="always",
        takes_shards=True,
        is_columnar=True,
        extra=("pyarrow.parquet", "parquet", "Parquet"),
    ),
    ExportFormat(
        "arrow",
        "arrow",
        ("arrows", "arrow"),
        is_binary=True,
        surveys="without a schema",
        samples=True,
        is_columnar=True,
        extra=("pyarrow", "parquet", "Arrow"),
    ),
)
FORMATS = {row.name: row for row in _ROWS}
BY_EXTENSION = {extension: row for row in _ROWS for extension in row.extensions}


def _either(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} or {words[-1]}"


NAMES_TEXT = _either(list(FORMATS))
EXTENSIONS_TEXT = _either([f".{row.extensions[0]}" for row in _ROWS if row.extensions])
