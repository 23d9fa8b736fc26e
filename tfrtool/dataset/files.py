"""The datasets that read files."""

from collections.abc import Iterable
from typing import Any

from tfrtool import storage
from tfrtool.dataset.arguments import DEFAULT_CYCLE_LENGTH, check_name, integer_argument
from tfrtool.dataset.dataset import Dataset
from tfrtool.dataset.methods.base import deferrable
from tfrtool.dataset.step import AUTOTUNE
from tfrtool.dataset.steps.files import FixedLength, Lines, Records
from tfrtool.dataset.steps.interleave import files_in_turn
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
        name: str | None = None,
        *,
        on_damage: str | None = None,
        max_record_size: int | str | None = None,
        storage_options: storage.StorageOptions | None = None,
    ) -> None:
        check_name(name)
        options = {"on_damage": on_damage, "max_record_size": max_record_size}
        super().__init__(
            _records(
                filenames, compression_type, num_parallel_reads, options, storage_options
            )._step
        )


class TextLineDataset(Dataset):
    """The lines of text files, as bytes, with no line ends. gzip is detected."""

    def __init__(
        self,
        filenames: PathArg | Iterable[PathArg] | Dataset,
        compression_type: str | None = None,
        buffer_size: int | None = None,
        num_parallel_reads: int | None = None,
        name: str | None = None,
        *,
        storage_options: storage.StorageOptions | None = None,
    ) -> None:
        check_name(name)
        super().__init__(
            _unframed(Lines, filenames, compression_type, num_parallel_reads, storage_options)._step
        )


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
        name: str | None = None,
        *,
        storage_options: storage.StorageOptions | None = None,
    ) -> None:
        check_name(name)
        header, footer = header_bytes or 0, footer_bytes or 0
        sizes = {"record_bytes": record_bytes, "header_bytes": header, "footer_bytes": footer}
        dataset = _unframed(
            FixedLength, filenames, compression_type, num_parallel_reads, storage_options, **sizes
        )
        super().__init__(dataset._step)


@deferrable
def _records(
    files: Any, compression: str | None, reads: int | None, options: Any, store: Any
) -> Dataset:
    choose_compression("", compression)  # a misspelling is still worth reporting
    if isinstance(files, Dataset):
        return files.interleave(
            lambda name: _records(name, None, None, options, store), _cycle(reads)
        )
    with storage.using_options(store):
        inputs = resolve_inputs(files, **options)
    return Dataset(files_in_turn(Records(inputs), _cycle(reads)))


@deferrable
def _unframed(
    source_class: Any,
    files: Any,
    compression: str | None,
    reads: int | None,
    store: Any,
    **sizes: int,
) -> Dataset:
    if isinstance(files, Dataset):
        return files.interleave(
            lambda name: _unframed(source_class, name, compression, None, store, **sizes),
            _cycle(reads),
        )
    with storage.using_options(store):
        paths = tuple(storage.pin(path) for name in as_names(files) for path in match_files(name))
    if compression is not None:
        compression = choose_compression("", compression)
    for name, size in sizes.items():
        sizes[name] = integer_argument(name, size, 1 if name == "record_bytes" else 0)
    return Dataset(files_in_turn(source_class(Inputs(paths), compression, **sizes), _cycle(reads)))


def _cycle(reads: int | None) -> int:
    """How many files to read in turn, for a `num_parallel_reads`."""
    if reads == AUTOTUNE:
        return DEFAULT_CYCLE_LENGTH
    return 1 if reads is None else integer_argument("num_parallel_reads", reads, 1)
