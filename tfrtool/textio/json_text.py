"""The one loader for a whole JSON document, with messages that say what is wrong and where."""

import json
from collections.abc import Callable
from typing import Any

from tfrtool.errors import DataError, Place

TOO_DEEP = "the JSON is nested too deeply"

_SYNTAX_HINT = "JSON needs straight double quotes, and allows no comments or trailing commas."


def unique_keys(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    """A dict of the pairs. A repeated key is refused, since one of its values would be lost."""
    found = {}
    for key, value in pairs:
        if key in found:
            raise DataError(f"the key {key!r} appears twice", hint="Remove or rename one.")
        found[key] = value
    return found


def parse_json(
    text: str | bytes,
    path: str | None = None,
    *,
    make_object: Callable[[list[tuple[str, Any]]], Any] | None = unique_keys,
    hint: str = _SYNTAX_HINT,
) -> Any:
    """The document's value, or a DataError that names `path`. `hint` is for a syntax error.

    `make_object` gets the pairs of each object. None gives plain dicts, which is much faster.
    """
    try:
        return json.loads(text, object_pairs_hook=make_object)
    except json.JSONDecodeError as error:
        reason = f"not valid JSON at column {error.colno} ({error.msg})"
        raise DataError(reason, Place(path, line=error.lineno), hint=hint) from None
    except DataError as error:
        raise DataError(error.reason, Place(path), hint=error.hint) from None
    except UnicodeDecodeError:
        raise DataError("not valid JSON: it is not text", Place(path), hint=hint) from None
    except RecursionError:
        raise DataError(TOO_DEEP, Place(path)) from None
    except ValueError:
        raise DataError("a number has too many digits", Place(path)) from None
