"""Reading the table of --set, and checking it against what the records hold."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from tfrtool import kernel
from tfrtool.editing.fixes import Fixes
from tfrtool.editing.label_pairs import Row, keep_in_step
from tfrtool.editing.survey import Survey, key_hashes
from tfrtool.errors import DataError, Place, UsageError, holding_warnings, warn
from tfrtool.example.columns import parse_columns
from tfrtool.example.decoding import feature_values
from tfrtool.kernel.types import Feature, Kind
from tfrtool.schema.field import Field
from tfrtool.selection.names import Mention, NameWatcher
from tfrtool.sources.tables.opening import open_table
from tfrtool.sources.tables.table import TableSchema
from tfrtool.text import counted, listed, shown, suggestion
from tfrtool.textio.cells import NA_WORDS

_MOST_LISTED = 20
# As JSON spells a list of texts, or as Python does, which is how pandas saves one.
_LIST_CELL = re.compile(rb"""\s*\[\s*(b?["'].*["'])?\s*\]\s*""", re.DOTALL)
_NO_VALUE_WORDS = frozenset(word.encode() for word in NA_WORDS)
# The table readers say this for `create`. With --set, an empty cell changes nothing.
_OF_EMPTY_CELLS = "the record lacks the feature"


def load_fixes(source: str, key: Sequence[str], encoding: str | None, survey: Survey) -> Fixes:
    """Read the table in the kinds that the records store, and check all of it against them."""
    place = Place(source)
    if survey.records:
        NameWatcher(Mention("--key", name) for name in key).check(survey.kinds)
    columns, batches = _read_table(source, encoding, survey)
    _check_columns(columns, key, survey, place)
    rows = _rows_by_key(batches, key, survey.several, place)
    if not rows:
        warn(f"--set changes nothing, since {place} has no rows.")
    _refuse_unmatched(rows, key, survey, place)
    _warn_of_words_for_no_value(rows.values(), key, place)
    keep_in_step(rows.values(), survey.names, lambda row: _key_text(row, key), place)
    filled = {name for row in rows.values() for name in row}
    added = [name for name in columns if name in filled and name not in survey.kinds]
    for name in added:
        longer = [each for each in survey.kinds if each.endswith(f"/{name}")]
        hint = suggestion(name, survey.kinds, 0.75) or suggestion(name, longer, 0)
        warn(f"--set adds {name!r}, which no record had, where {place} has a value. {hint}".strip())
    return Fixes(key, rows, added)


def _read_table(
    source: str, encoding: str | None, survey: Survey
) -> tuple[list[str], list[list[bytes]]]:
    """Return the column names, and the rows as batches of Examples."""
    pins = {
        name: Field(
            kind.label, () if kind == Kind.BYTES and name not in survey.several else (None,)
        )
        for name, kinds in survey.kinds.items()
        if (kind := min(kinds, default=None))
    }
    schema = TableSchema(pins, shared_kinds={})  # so that the table need not have every feature
    try:
        with holding_warnings() as notices:
            table = open_table(source, schema=schema, encoding=encoding)
            batches = list(table.batches())
    except DataError as error:
        if error.feature in pins:
            error.reason = error.reason.replace("the schema says", "the records hold")
            error.hint = (
                f"The records store it as {pins[error.feature].type}, and --set keeps that."
            )
        elif "--schema" in error.hint:
            error.hint = "Write the column's values in one plain form, or give it as JSON Lines."
        raise
    for notice in notices:
        if _OF_EMPTY_CELLS not in notice:
            warn(_without_schema_advice(notice))
    return [*table.kinds, *table.list_kinds], batches


def _without_schema_advice(notice: str) -> str:
    """Leave out the sentences about --schema, which `create` has and `repack` lacks."""
    first, *others = notice.removesuffix(".").split(". ")
    return ". ".join([first, *(each for each in others if "--schema" not in each)]) + "."


def _check_columns(columns: list[str], key: Sequence[str], survey: Survey, place: Place) -> None:
    for name in key:
        if columns and name not in columns:
            hint = f"{suggestion(name, columns)}Its columns are {listed(map(repr, columns))}."
            raise UsageError(f"--key: {place} has no column {name!r}", hint=hint)
    if columns and set(columns) == set(key):
        hint = "Add a column for each feature to replace."
        raise DataError("it has no column but the key", place, hint=hint)
    for name in columns:
        if name in survey.feature_lists and name not in survey.kinds:
            reason = "it is a feature list, and --set changes only a SequenceExample's context"
            raise DataError(reason, place, feature=name, hint="Remove the column.")
        if len(kinds := sorted(survey.kinds.get(name, ()))) > 1:
            reason = f"some records store it as {kinds[0].label}, and others as {kinds[1].label}"
            hint = "Repack the records of each kind by themselves."
            raise DataError(reason, place, feature=name, hint=hint)


def _rows_by_key(
    batches: list[list[bytes]], key: Sequence[str], several: set[str], place: Place
) -> dict[bytes, Row]:
    """Rows with the same key are joined, unless they give one feature two values."""
    rows: dict[bytes, Row] = {}
    for number, (digest, row) in enumerate(_hashed_rows(batches, key), 1):
        if row and (missing := [name for name in key if name not in row]):
            reason = f"row {number} of its data has values, but no {missing[0]!r}"
            raise DataError(reason, place, hint="Give its key, or remove it.")
        for name, cell in row.items():
            if (earlier := rows.setdefault(digest, {}).setdefault(name, cell)) != cell:
                both = f"{_cell_text(earlier)} and {_cell_text(cell)}"
                reason = f"{_key_text(row, key)} is listed twice, with {both}"
                raise DataError(reason, place, feature=name, hint="Keep one.")
            if name in several and _is_unparsed_list(cell):
                reason = f"{_key_text(row, key)} has a list, but not all of the column is JSON"
                hint = 'Write each cell like ["a", "b"], with double quotes.'
                raise DataError(reason, place, feature=name, hint=hint)
    return rows


def _hashed_rows(batches: list[list[bytes]], key: Sequence[str]) -> Iterator[tuple[bytes, Row]]:
    for payloads in batches:
        hashes = key_hashes(parse_columns(payloads, key, ()), key)
        for digest, payload in zip(hashes.tolist(), payloads, strict=True):
            cells = kernel.decode(payload)[1].items()
            yield digest, {name: cell for name, cell in cells if not _is_empty(cell)}


def _is_empty(cell: Feature) -> bool:
    """Blank text is empty. An empty list is a value, which clears a feature."""
    kind, values = cell
    return not kind or (kind == Kind.BYTES and len(values) == 1 and not values[0].strip())


def _is_unparsed_list(cell: Feature) -> bool:
    kind, values = cell
    return kind == Kind.BYTES and len(values) == 1 and bool(_LIST_CELL.fullmatch(values[0]))


def _warn_of_words_for_no_value(rows: Iterable[Row], key: Sequence[str], place: Place) -> None:
    """A failed look-up leaves #N/A in a spreadsheet, and R writes NA. Both may also be meant."""
    words = {
        name: values[0]
        for row in rows
        for name, (kind, values) in row.items()
        if kind == Kind.BYTES and len(values) == 1 and values[0] in _NO_VALUE_WORDS
    }
    for name, word in words.items():
        if name not in key:
            warn(
                f"{place}: {shown(word)} in {name!r} is set as text. Empty the cell for no change."
            )


def _refuse_unmatched(
    rows: Mapping[bytes, Row], key: Sequence[str], survey: Survey, place: Place
) -> None:
    unmatched = dict(rows)
    for hashes in survey.keys:
        for digest in unmatched.keys() & hashes.tolist():
            del unmatched[digest]
    if unmatched:
        keys = [_key_text(row, key) for row in unmatched.values()]
        if len(keys) > _MOST_LISTED:
            keys[_MOST_LISTED:] = [f"and {len(keys) - _MOST_LISTED:,} more"]
        hint = "Keys must match byte for byte."
        if survey.first_key:
            hint += f" The first record has {_key_text(survey.first_key, key)}."
        if not "".join(keys).isascii():
            hint += " Unicode can spell an accent in two ways, NFC and NFD, that look alike."
        reason = f"no record matches {counted(len(unmatched), 'key')}"
        raise DataError(reason, place, details=keys, hint=hint)


def _key_text(row: Mapping[str, Feature], key: Sequence[str]) -> str:
    return ", ".join(f"{name} {_cell_text(row[name])}" for name in key)


def _cell_text(cell: Feature) -> str:
    values = feature_values(cell)
    assert values is not None
    texts = [_quoted(each) if isinstance(each, bytes) else str(each) for each in values]
    return texts[0] if len(texts) == 1 else f"[{listed(texts)}]"


def _quoted(value: bytes) -> str:
    """Unlike `shown`, this keeps the end of a long path, which is what tells keys apart."""
    return repr(value.decode(errors="backslashreplace")) if len(value) < 500 else shown(value)
