"""Counting records at reading speed."""

from concurrent.futures import Executor

from tfrtool.conventions.tfds_folder import resolve_split
from tfrtool.parallel import Progress
from tfrtool.records.inputs import Files
from tfrtool.records.reader import FileReader
from tfrtool.records.scan import scan_files
from tfrtool.storage import StorageOptions, takes_options


@takes_options
def count_records(
    files: Files,
    *,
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
    """
    inputs = resolve_split(
        files, from_split, several_sets=True, on_damage=on_damage, max_record_size=max_record_size
    )
    results = scan_files(inputs, _count, jobs=jobs, executor=executor, progress=progress)
    return sum(result.value for result in results)


def _count(reader: FileReader) -> int:
    return sum(map(len, reader.blocks()))
