"""Counting records at reading speed."""

from concurrent.futures import Executor
from functools import partial
from typing import TYPE_CHECKING

from tfrtool.conventions.tfds_folder import resolve_split
from tfrtool.messages.choice import ProtoPath, choose_message
from tfrtool.parallel import Progress, run_in_order
from tfrtool.records.inputs import Files, Inputs
from tfrtool.records.reader import FileReader
from tfrtool.records.scan import scan_files
from tfrtool.storage import PathArg, StorageOptions, takes_options

if TYPE_CHECKING:
    from tfrtool.selection.selection import RangeArg, Selection


@takes_options
def count_records(
    files: Files,
    *,
    range: "RangeArg" = None,
    where: str | None = None,
    proto: PathArg | None = None,
    message: str | None = None,
    proto_path: ProtoPath = None,
    from_split: str | None = None,
    on_damage: str | None = None,
    max_record_size: int | str | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    storage_options: StorageOptions | None = None,
) -> int:
    """The number of records in `files`, whatever their payload. Every checksum is checked.

    With `on_damage="skip"`, damage gives a warning and only the intact records are counted.
    `range` and `where` choose records as in `summarize`, and `proto`, `message` and `proto_path`
    give `where` their type.
    """
    inputs = resolve_split(
        files, from_split, several_sets=True, on_damage=on_damage, max_record_size=max_record_size
    )
    if range is None and where is None:
        results = scan_files(inputs, _count, jobs=jobs, executor=executor, progress=progress)
        return sum(result.value for result in results)
    from tfrtool.selection.choice import selection_of  # a plain count needs no NumPy

    selection = selection_of(
        choose_message(proto, message, proto_path, {}), range=range, where=where
    )
    sets = [inputs.only(paths) for _, paths in inputs.sets] or [inputs]
    if inputs.total_size() is None:  # only this process can read a pipe
        executor = None
    work = partial(_count_chosen, selection, None if executor else progress)
    return sum(run_in_order(work, sets, jobs=1, executor=executor))


def _count_chosen(selection: "Selection", progress: Progress | None, inputs: Inputs) -> int:
    return sum(map(len, selection.read(inputs, progress)))


def _count(reader: FileReader) -> int:
    return sum(map(len, reader.blocks()))
