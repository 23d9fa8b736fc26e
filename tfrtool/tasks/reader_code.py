"""A program that reads a dataset: `inspect --code`."""

from concurrent.futures import Executor
from functools import partial

from tfrtool.conventions.tfds_folder import require_whole_shards, resolve_split
from tfrtool.errors import UsageError, check_choice
from tfrtool.parallel import Progress, run_in_order
from tfrtool.programs import for_tensorflow, for_tfrtool
from tfrtool.programs.survey import survey
from tfrtool.records.inputs import Files
from tfrtool.schema.schema import SchemaArg, load_schema
from tfrtool.storage import StorageOptions, takes_options
from tfrtool.summary.options import SummaryOptions
from tfrtool.text import redacted

_WRITERS = {"tensorflow": for_tensorflow, "tfrtool": for_tfrtool}


@takes_options
def reader_code(
    files: Files,
    code: str,
    *,
    limit: int | None = None,
    schema: SchemaArg | None = None,
    from_split: str | None = None,
    on_damage: str | None = None,
    max_record_size: int | str | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    storage_options: StorageOptions | None = None,
) -> str:
    """The source of a Python program that reads `files` into `dataset`, in batches.

    `code` is the library that it uses: "tensorflow" or "tfrtool". The program fits all the records,
    or the first `limit`. It decodes the pictures that `preview` finds, or that `schema` declares.
    """
    check_choice("library", code, _WRITERS)
    if limit is not None and limit < 1:
        raise UsageError(f"limit is {limit}", hint="Give 1 or more.")
    writer = _WRITERS[code]
    inputs = resolve_split(files, from_split, on_damage=on_damage, max_record_size=max_record_size)
    if (size := inputs.total_size()) is None:
        raise UsageError("a program cannot read this stream again", hint="Save it to a file.")
    require_whole_shards(inputs, "--code")
    writer.check(inputs)
    if progress:
        progress(0, None if limit else size)
    options = SummaryOptions(limit=limit, schema=load_schema(schema))
    work = partial(survey, options, writer.FORMATS, None if executor else progress)
    (found,) = run_in_order(work, [inputs], jobs=1, executor=executor)
    return redacted(writer.write(found))
