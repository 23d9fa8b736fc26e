"""The datasets that read files."""

from collections.abc import Iterable
from typing import Any

from tfrtool.dataset.dataset import DEFAULT_CYCLE_LENGTH, Dataset, deferrable, whole_number
from tfrtool.dataset.step import AUTOTUNE
from tfrtool.dataset.steps.files import FileSource, FixedLength, Lines, Records
from tfrtool.dataset.steps.interleave import FilesInTurn
from tfrtool.records.compression import choose_compression
from tfrtool.records.inputs import Files, Inputs, as_names, match_files, resolve_inputs
from tfrtool.storage import PathArg


class TFRecordDataset(Dataset):
    """The payloads of record files: paths, globs, folders, `name@N` or `-`.

    Compression is detected and the buffer is chosen, so those two arguments change nothing.
    `num_parallel_reads` takes a record from that many files in turn, as in TensorFlow.
    `on_damage="skip"` goes on past damage, and warns of each stretch that it skips.
    """

    def __init__(
        self,
        filenames: Files | Dataset,
        compression_type: str | None = None,
        buffer_size: int | None = None,
        num_parallel_reads: int | None = None,
        *,
        on_damage: str | None = None,
        max_record_size: int | str | None = None,
    ) -> None:
        reading = {"on_damage": on_damage, "max_record_size": max_record_size}
        super().__init__(_records(filenames, compression_type, num_parallel_reads, reading)._step)


class TextLineDataset(Dataset):
    """The lines of text files, as bytes, with no line ends. gzip is detected."""

    def __init__(
        self,
        filenames: PathArg | Iterable[PathArg] | Dataset,
        compression_type: str | None = None,
        buffer_size: int | None = None,
        num_parallel_reads: int | None = None,
    ) -> None:
        super().__init__(_unframed(Lines, filenames, compression_type, num_parallel_reads)._step)


class FixedLengthRecordDataset(Dataset):
    """Records of `record_bytes` each, between a header and a footer. `.gz` means gzip."""

    def __init__(
        self,
        filenames: PathArg | Iterable[PathArg] | Dataset,
        record_bytes: int,
        header_bytes: int | None = None,
        footer_bytes: int | None = None,
        buffer_size: int | None = None,
        compression_type: str | None = None,
        num_parallel_reads: int | None = None,
    ) -> None:
        sizes = {
            "record_bytes": record_bytes,
            "header_bytes": header_bytes or 0,
            "footer_bytes": footer_bytes or 0,
        }
        dataset = _unframed(FixedLength, filenames, compression_type, num_parallel_reads, **sizes)
        super().__init__(dataset._step)


@deferrable
def _records(files: Any, compression: str | None, reads: int | None, reading: Any) -> Dataset:
    choose_compression("", compression)  # a misspelling is still worth reporting
    if isinstance(files, Dataset):
        return _in_turn(files, lambda name: _records(name, None, None, reading), reads)
    return _read(Records(resolve_inputs(files, **reading)), reads)


@deferrable
def _unframed(
    source: Any, files: Any, compression: str | None, reads: int | None, **sizes: int
) -> Dataset:
    if isinstance(files, Dataset):
        return _in_turn(
            files, lambda name: _unframed(source, name, compression, None, **sizes), reads
        )
    paths = tuple(path for name in as_names(files) for path in match_files(name))
    if compression is not None:
        compression = choose_compression("", compression)
    sizes = {name: whole_number(name, size, name == "record_bytes") for name, size in sizes.items()}
    return _read(source(Inputs(paths), compression, **sizes), reads)


def _cycle_length(reads: int | None) -> int:
    if reads == AUTOTUNE:
        return DEFAULT_CYCLE_LENGTH
    return 1 if reads is None else whole_number("num_parallel_reads", reads, 1)


def _in_turn(names: Dataset, read: Any, reads: int | None) -> Dataset:
    return names.interleave(read, _cycle_length(reads))


def _read(source: FileSource, reads: int | None) -> Dataset:
    cycle = min(_cycle_length(reads), len(source.files.paths))
    return Dataset(FilesInTurn.over(source, cycle) if cycle > 1 else source)
