"""The one-line form of a schema: `label:int64,xy:float[2]=0,photo:image[64,64,3]`."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tfrtool.decoders.table import DECODERS
from tfrtool.errors import SchemaError, check_choice
from tfrtool.schema.field import KINDS

_SYNTAX_HINT = "Write name:type, as in label:int64,xy:float[2],weight:float=1.0."
_ENTRY = re.compile(
    r"""\s*(?:`(?P<quoted>[^`]*)`|(?P<name>[^=\[\]]+?))\s*:\s*(?P<type>[\w<>-]+)\s*
    (?:\[(?P<shape>[^\]]*)\])?\s*(?:=\s*(?P<default>.*?))?\s*""",
    re.VERBOSE | re.DOTALL,
)
# A comma ends an entry unless it is inside backticks, quotes or brackets.
_PIECE = re.compile(r"""(?:`[^`]*`|"(?:\\.|[^"\\])*"|\[[^\]]*\]|[^,])+""", re.DOTALL)


def parse_inline(text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each feature's name, with its entry as a schema file would have it."""
    for piece in filter(str.strip, _PIECE.findall(text)):
        if not (match := _ENTRY.fullmatch(piece)):
            raise SchemaError(f"cannot read {piece.strip()!r} in the schema", hint=_SYNTAX_HINT)
        entry = _typed_entry(match["type"])
        if match["shape"] is not None:
            entry["shape"] = [_dimension(size.strip()) for size in match["shape"].split(",")]
        if match["default"] is not None:
            entry["default"] = _default(match["default"], entry.get("type"))
        yield match["name"] or match["quoted"], entry


def _typed_entry(word: str) -> dict[str, Any]:
    name, _, dtype = word.partition("-")
    if decoder := DECODERS.get(name):
        shape = () if decoder.headerless else decoder.default_shape  # `raw-uint8` is one number
        return {"decode": name, "dtype": dtype or None, "shape": shape}
    if not re.fullmatch(r"u?int(8|16|32|64)|float(16|32|64)|bool|string", word):
        decoded = [f"{key}-uint8" if each.headerless else key for key, each in DECODERS.items()]
        check_choice("type", word, [*KINDS, *decoded], SchemaError)
    return {"type": word}


def _dimension(size: str) -> int | str | None:
    if size in ("", "?", "null", "None"):
        return None
    return int(size) if re.fullmatch(r"-?[0-9]{1,20}", size) else size


def _default(text: str, type_name: str | None) -> Any:
    if type_name in ("bytes", "string") and not text.startswith(('"', "[")):
        return text
    for read in (json.loads, float):
        with suppress(ValueError, RecursionError):
            return read(text)
    raise SchemaError(f"cannot read the default {text!r}", hint=_SYNTAX_HINT)
