"""Reading and writing schema files."""

import codecs
import json
from typing import Any

from tfrtool import storage
from tfrtool.errors import DataError, SchemaError
from tfrtool.records.sniff import looks_like_text
from tfrtool.schema.tfdv import translate_tfdv
from tfrtool.textio.json_text import parse_json
from tfrtool.textio.textproto import parse_textproto

_MAX_SIZE = 64 << 20
_BINARY_PROTO = (".pb", ".binpb")
_PROTO = (".pbtxt", ".textproto", ".txtpb", *_BINARY_PROTO)  # text is saved as .pb too

SCHEMA_EXTENSIONS = (".json", ".toml", *_PROTO)


def read_schema_file(path: str) -> Any:
    data = storage.read_bytes(path, _MAX_SIZE + 1)
    if len(data) > _MAX_SIZE:
        raise SchemaError("it is over 64 MiB, too large for a schema", hint="Check the path.")
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    is_named_binary = storage.has_extension(path, *_BINARY_PROTO)
    if is_named_binary or data.startswith(b"\n"):  # the tag of a binary schema's first feature
        from tfrtool.schema.tfdv_binary import parse_binary_tfdv

        if message := parse_binary_tfdv(data):
            return translate_tfdv(message)
    if is_named_binary and not (is_utf16 or looks_like_text(data)):
        raise SchemaError(
            "this is not a whole TFDV schema in protobuf's binary form",
            hint="Check that it holds a Schema, and not statistics or a model.",
        )
    try:
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SchemaError(f"line {line} is not UTF-8", hint="Save the file as UTF-8.") from None
    if storage.has_extension(path, *_PROTO):
        return translate_tfdv(parse_textproto(text))
    return _parse_toml(text) if storage.has_extension(path, ".toml") else parse_schema_json(text)


def parse_schema_json(text: str) -> Any:
    try:
        return parse_json(text)
    except DataError as error:
        where = f"{error.place}: " if error.line else ""
        raise SchemaError(where + error.reason, hint=error.hint) from None


def _parse_toml(text: str) -> Any:
    import tomllib

    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise SchemaError(f"it is not valid TOML ({error})") from None
    except RecursionError:
        raise SchemaError("it is nested too deeply") from None


def format_schema(structure: dict[str, Any], *, toml: bool = False) -> str:
    """The text of a schema file, with one line per feature so that a diff is easy to read."""

    def dump(value: Any) -> str:
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")

    def toml_value(value: Any) -> str:
        if isinstance(value, list):
            return "[" + ", ".join(map(toml_value, value)) + "]"
        return toml_entry(value) if isinstance(value, dict) else dump(value)

    def toml_entry(entry: dict[str, Any]) -> str:
        if "shape" in entry:
            entry = {**entry, "shape": [-1 if size is None else size for size in entry["shape"]]}
        pairs = (f"{key} = {toml_value(value)}" for key, value in entry.items())
        return "{ " + ", ".join(pairs) + " }"

    parts = []
    for part, entries in structure.items():
        if toml:
            lines = [f"{dump(name)} = {toml_entry(entry)}\n" for name, entry in entries.items()]
            parts.append(f"[{part}]\n" + "".join(lines))
        else:
            lines = [f"\n    {dump(name)}: {dump(entry)}" for name, entry in entries.items()]
            parts.append(f'  "{part}": {{' + ",".join(lines) + "\n  }")
    return "\n".join(parts) if toml else "{\n" + ",\n".join(parts) + "\n}\n"
