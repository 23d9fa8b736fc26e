"""JSON Lines and JSON: which of its values are the rows."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from tfrtool.errors import DataError, Place
from tfrtool.sources.tables.table import Notices, TableText, distinct_names
from tfrtool.text import listed, shown
from tfrtool.textio.json_scanner import JsonScanner

Row = tuple[dict[str, Any], Place, int]  # the object, its place, and its size in characters

_UNNAMED = "value"  # the feature for rows that have no names


def read_rows(
    text: TableText, scanner: JsonScanner, is_document: bool, notices: Notices
) -> Iterator[Row]:
    """With `is_document`, a lone object may hold the rows, rather than be one."""
    items = scanner.items()
    start = list(islice(items, 2))
    if is_document and not start and not text.head.strip():
        raise DataError("it is empty", Place(text.path), hint="Save or copy it again.")
    is_lone = is_document and len(start) == 1 and not start[0].is_listed
    if is_lone and (rows := _rows_inside(start[0].value, Place(text.path), notices)):
        size = start[0].size // len(rows)
        yield from ((row, Place(text.path, number), size) for number, row in enumerate(rows))
        return
    for number, (value, line, size, is_listed) in enumerate(chain(start, items)):
        place = Place(text.path, number if is_listed else None, line=line)
        if type(value) is dict:
            yield value, place, size
        elif is_listed:
            notices.add(f"its items have no names, so each is stored as {_UNNAMED!r}.")
            yield {_UNNAMED: value}, place, size
        else:
            hint = 'Give an object a record, such as {"label": 3}.'
            raise DataError(f"{shown(value)} is not a JSON object", place, hint=hint)


def _rows_inside(document: Any, place: Place, notices: Notices) -> list[dict[str, Any]] | None:
    """The rows of a wrapped list, of columns, or of the forms that pandas writes."""
    if type(document) is not dict or not document:
        return None
    if {"columns", "data"} <= document.keys() <= {"columns", "data", "index"}:
        names, data = document["columns"], document["data"]
        if _all_are(list, data) and type(names) is list and set(map(len, data)) == {len(names)}:
            names = distinct_names(map(str, names), Notices(str(place.path)))
            return [dict(zip(names, row, strict=True)) for row in data]
    tables = [key for key, part in document.items() if _is_list_of_rows(part)]
    parts = list(document.values())
    if len(tables) > 1:
        reason = f"it holds several lists of objects: {listed(map(repr, tables))}"
        hint = "Pick one: jq -c '.NAME[]' FILE | tfrtool create - OUTPUT"
        raise DataError(reason, place, hint=hint)
    if _all_are(list, parts) and len(set(map(len, parts))) == 1 and not tables:
        notices.add("its lists have one length, and are read as columns: a record an item.")
        return [dict(zip(document, row, strict=True)) for row in zip(*parts, strict=True)]
    if tables:
        rest = listed(repr(key) for key in document if key != tables[0])
        left_out = f", and {rest} is left out" if rest else ""
        notices.add(f"the records are the items of {tables[0]!r}{left_out}.")
        return list(document[tables[0]])
    if _all_are(dict, parts):
        if all(map(str.isdigit, document)):
            notices.add("its keys are read as row numbers, and are left out.")
            return parts
        numbers = parts[0].keys()
        if all(map(str.isdigit, numbers)) and all(part.keys() == numbers for part in parts):
            notices.add("its inner keys are read as row numbers, and are left out.")
            return [{name: part[row] for name, part in document.items()} for row in numbers]
    notices.add("it is one object, and so makes one record.")
    return None


def _all_are(kind: type, values: Any) -> bool:
    return type(values) is list and set(map(type, values)) == {kind}


def _is_list_of_rows(value: Any) -> bool:
    return _all_are(dict, value) and value[0].keys() != {"base64"}
