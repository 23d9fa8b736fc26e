"""Records as a stream of Arrow batches, for DuckDB, Polars, pandas and their like."""

from functools import partial
from typing import Any

from tfrtool.conventions.tfds_folder import resolve_split
from tfrtool.dataset.random import first_pass_draws
from tfrtool.errors import import_extra
from tfrtool.formats.frames import parsed_frames, stored_frames
from tfrtool.formats.survey import ColumnSurvey
from tfrtool.records.in_place import read_in_place
from tfrtool.records.inputs import Files
from tfrtool.schema.schema import SchemaArg
from tfrtool.selection.selection import RangeArg, Selection
from tfrtool.stats.inference import resolve_schema
from tfrtool.storage import StorageOptions, takes_options


@takes_options
def to_arrow(
    files: Files,
    schema: SchemaArg | None = None,
    *,
    seed: int = 0,
    range: RangeArg = None,
    where: str | None = None,
    limit: int | None = None,
    from_split: str | None = None,
    on_damage: str | None = None,
    max_record_size: int | str | None = None,
    storage_options: StorageOptions | None = None,
) -> Any:
    """Return the records as a `pyarrow.RecordBatchReader`, which streams and can be read once.

    With a `schema`, or `"auto"`, columns take its shapes and types. Without one, a first pass over
    the files finds every feature, and one with at most one value is a nullable scalar. A pipe gets
    its columns from its first records, and a later record that does not fit them is an error.
    `seed` sets the draws of the schema's random transforms. `range`, `where` and `limit` choose
    records as in `slice_records`.
    """
    import_extra("pyarrow", "parquet", "Arrow")
    from tfrtool.formats.arrow import as_reader
    from tfrtool.formats.arrow_batches import parsed_batches, stored_batches

    inputs = resolve_split(files, from_split, on_damage=on_damage, max_record_size=max_record_size)
    selection = Selection(range=range, where=where, limit=limit)
    read = (
        partial(read_in_place, inputs)
        if selection.takes_all
        else partial(selection.read, inputs, None)
    )
    survey = ColumnSurvey()
    if schema is not None:
        fields, records = resolve_schema(schema, read())
        draws = first_pass_draws(seed)
        frames = parsed_frames(survey.add_start(records, fields), fields, draws, survey)
        return as_reader(parsed_batches(frames, survey.binary, fields))
    if inputs.total_size() is None:
        batches = survey.add_start(read(), None)
    else:
        survey.add_all(read())
        batches = read(warns=False)
    return as_reader(stored_batches(stored_frames(batches, survey), survey, empty_is_null=True))
