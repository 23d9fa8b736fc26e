"""Telling a table's format, and opening it with that format's reader."""

import re

from tfrtool import storage
from tfrtool.errors import DataError, Place, UsageError, import_extra
from tfrtool.schema.schema import Schema, SchemaArg, load_schema
from tfrtool.sources.tables.table import Frame, Table, TableSchema, TableText
from tfrtool.text import shown

_SUFFIX = re.compile(r"\.(csv|tsv|tab|jsonl|ndjson|json|npy|npz|parquet|pq)(\.gz)?$", re.IGNORECASE)
_ALIASES = {"tab": "tsv", "ndjson": "jsonl", "pq": "parquet"}
_SIGNATURES = {b"PAR1": "parquet", b"\x93NUMPY": "npy"}
_BINARY = ("parquet", "npy", "npz")
_STARTS_AS_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{\]]|\Z)')


def is_table(path: str) -> bool:
    """Whether the name is that of a table, or `-`."""
    return path == storage.STANDARD_STREAM or format_by_name(path) is not None


def format_by_name(path: str) -> str | None:
    match = _SUFFIX.search(storage.without_tail(path))
    return _ALIASES.get(match[1].lower(), match[1].lower()) if match else None


def suits_threads(source: str | Frame) -> bool:
    """Whether several such tables should be read side by side.

    Opening text takes a whole pass, which holds the GIL and which Ctrl-C cannot end on a thread.
    """
    return isinstance(source, str) and format_by_name(source) in _BINARY


def table_schema(schema: SchemaArg | None) -> TableSchema:
    if isinstance(schema, TableSchema):
        return schema
    pins = load_schema(schema) or Schema({})
    return TableSchema(pins.features, pins.feature_lists)


def open_table(
    path: str | Frame, *, schema: SchemaArg | None = None, encoding: str | None = None
) -> Table:
    """Infer the kind of each column: from the whole of a file, or from the start of a stream.

    `schema` pins the columns that it names, and the others are still inferred. `encoding` is for
    text. Whatever was assumed is said in a TfrtoolWarning, here or as the batches are read.
    """
    pins = table_schema(schema)
    if isinstance(path, Frame):
        _refuse_encoding(encoding, str(path), "a frame")
        import_extra("pyarrow", "parquet", "reading a frame")
        from tfrtool.sources.tables.frame import open_frame

        return open_frame(path, pins)
    path = storage.pin(path)  # a table is read in several passes
    format = detect_format(path)
    if format not in _BINARY:
        return _open_text(path, format, pins, encoding)
    _refuse_encoding(encoding, path, format)
    if format == "parquet":
        import_extra("pyarrow", "parquet", "reading Parquet")
        from tfrtool.sources.tables.parquet import open_parquet

        return open_parquet(path, pins)
    from tfrtool.sources.tables.numpy_table import open_numpy

    return open_numpy(path, pins, format)


def _refuse_encoding(encoding: str | None, path: str, format: str) -> None:
    if encoding:
        raise UsageError(f"--encoding is for text, and {path} is {format}", hint="Leave it out.")


def detect_format(path: str) -> str | None:
    named = format_by_name(path)
    if storage.size_of(path) is None:
        if named in _BINARY and storage.exists(path) and not storage.is_folder(path):
            raise UsageError(f"{named} cannot be read from a pipe", hint="Save it as a file.")
        return named
    head = storage.read_bytes(path, 8)
    if named in _BINARY and head.startswith(b"\x1f\x8b"):
        raise DataError(f"{named} cannot be read through gzip", Place(path), hint="Run gunzip.")
    if named in ("csv", "tsv"):  # a CSV header may well start with PAR1
        return named
    return next((name for mark, name in _SIGNATURES.items() if head.startswith(mark)), named)


def _open_text(path: str, format: str | None, pins: TableSchema, encoding: str | None) -> Table:
    from tfrtool.sources.tables.delimited import open_delimited
    from tfrtool.sources.tables.json_encoder import open_json

    text = TableText(path, encoding)
    # Standard input is never taken as CSV: an error message in a pipe would become records.
    is_piped = path == storage.STANDARD_STREAM
    if is_piped and text.head.lstrip()[:1] not in "{[":
        start = shown(text.head.lstrip().partition("\n")[0])
        hint = "Give CSV as a file whose name ends in .csv."
        raise DataError(f"not JSON Lines: it starts with {start}", Place(path), hint=hint)
    is_json = is_piped or _STARTS_AS_JSON.match(text.head)
    if format in ("json", "jsonl") or (format is None and is_json):
        return open_json(text, pins, format or "jsonl")
    return open_delimited(text, pins, "\t" if format == "tsv" else ",")
