"""Offset files for NVIDIA DALI and the `tfrecord` package."""

from contextlib import ExitStack
from functools import partial

from tfrtool import storage
from tfrtool.errors import UsageError, warn
from tfrtool.records.inputs import Inputs
from tfrtool.records.offsets import write_index
from tfrtool.records.output import Output
from tfrtool.records.reader import FileReader
from tfrtool.records.replacing import INDEX_SUFFIX
from tfrtool.records.scan import FileResult, scan_files
from tfrtool.records.scratch import Scratch
from tfrtool.sidecars.formats import Indexed, IndexOptions
from tfrtool.text import listed


def write(inputs: Inputs, options: IndexOptions) -> Indexed:
    """Write FILE.idx beside each file. None gets its name before all the files proved sound."""
    if options.output is not None:
        return _write_to(options.output, inputs, options)
    indexes = [storage.with_suffix(path, INDEX_SUFFIX) for path in inputs.paths]
    for path, index in zip(inputs.paths, indexes, strict=True):
        if storage.size_of(path) is None:
            hint = "Name one with -o."
            raise UsageError("a stream has no place for an index beside it", hint=hint)
        if storage.exists(index):
            Output(index, force=options.force, sharded=False)
    folders = {storage.split(path)[0] for path in inputs.paths}
    with ExitStack() as stack:
        scratches = {folder: stack.enter_context(Scratch(folder)) for folder in folders}
        work = partial(_write_scratch, scratches)
        jobs, executor, progress = options.jobs, options.executor, options.progress
        results = list(scan_files(inputs, work, jobs=jobs, executor=executor, progress=progress))
        for result, index in zip(results, indexes, strict=True):
            storage.rename(result.value, index)
    return _report(results, list(map(str, indexes)))


def _write_to(output: str, inputs: Inputs, options: IndexOptions) -> Indexed:
    if len(inputs.paths) > 1:
        raise UsageError(
            "an index describes one file, so -o takes one input",
            hint="Leave out -o to write FILE.idx beside each.",
        )
    with Output(output, force=options.force, inputs=inputs.paths, sharded=False) as target:

        def work(reader: FileReader) -> str:
            with target.open() as stream:
                write_index(reader.blocks(), stream)
            return output

        results = list(scan_files(inputs, work, progress=options.progress))
        return _report(results, target.commit())


def _write_scratch(scratches: dict[str, Scratch], reader: FileReader) -> str:
    with scratches[storage.split(reader.path)[0]].create() as (path, stream):
        write_index(reader.blocks(), stream)
    return path


def _report(results: list[FileResult[str]], sidecars: list[str]) -> Indexed:
    if compressed := [result.path for result in results if result.compression != "none"]:
        warn(
            f"DALI and random access cannot use the index of a compressed file: "
            f"{listed(compressed, 2)}. Its offsets count decompressed bytes, as the tfrecord "
            "package expects for gzip."
        )
    return Indexed("dali", [result.file for result in results], sidecars)
