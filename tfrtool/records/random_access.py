"""Any record of uncompressed files, by its number."""

import operator
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import overload

from tfrtool import kernel, storage
from tfrtool.errors import DataLossError, Place, UsageError
from tfrtool.kernel.types import FOOTER_SIZE, HEADER_SIZE, Stop
from tfrtool.records.inputs import Files, resolve_inputs
from tfrtool.records.offsets import Offsets, read_index, require_seekable, scan_offsets
from tfrtool.records.reader import REPAIR_HINT, read_records
from tfrtool.records.spans import span_of
from tfrtool.storage import StorageOptions, takes_options


class RecordFile:
    """The payloads of uncompressed record files, with `len()` and indexing.

    It holds 8 bytes per record and no open file, so it pickles and is safe across threads and
    forks. It can serve as a PyTorch map-style dataset or a Grain source. Checksums are checked on
    every read.
    """

    @takes_options
    def __init__(
        self,
        files: Files,
        *,
        max_record_size: int | str | None = None,
        storage_options: StorageOptions | None = None,
    ) -> None:
        self._inputs = resolve_inputs(files, max_record_size=max_record_size)
        if self._inputs.on_damage == "skip":
            raise UsageError(
                "random access cannot skip damage", hint="Run `tfrtool repair` on the file first."
            )
        paths = self._inputs.paths
        storage.side_by_side(lambda path: require_seekable(path, "random access"), paths)
        indexes = storage.side_by_side(read_index, paths)
        unindexed = storage.fetching_ahead(
            [p for p, i in zip(paths, indexes, strict=True) if not i]
        )
        self._offsets: list[Offsets] = []
        total = 0
        for index in indexes:
            self._offsets.append(index or scan_offsets(next(unindexed), self._inputs, total))
            total += len(self._offsets[-1]) - 1
        self._firsts = list(accumulate((len(each) - 1 for each in self._offsets), initial=0))

    def __len__(self) -> int:
        return self._firsts[-1]

    @overload
    def __getitem__(self, index: int) -> bytes: ...
    @overload
    def __getitem__(self, index: slice) -> list[bytes]: ...

    def __getitem__(self, index: int | slice) -> bytes | list[bytes]:
        if isinstance(index, slice):
            return self.read(range(len(self))[index])
        return self.read([index])[0]

    def __iter__(self) -> Iterator[bytes]:
        return read_records(self._inputs)

    def __repr__(self) -> str:
        return f"RecordFile({list(self._inputs.paths)!r})"

    def read(self, indices: Sequence[int]) -> list[bytes]:
        """Several records, in the order asked for. Faster than indexing them one by one."""
        numbers = [self._number(index) for index in indices]
        found = {}
        for file, group in groupby(sorted(numbers), self._file_of):
            path, offsets, first = self._inputs.paths[file], self._offsets[file], self._firsts[file]
            # A local version is checked last, so that damage is reported with its record.
            unchecked = path if storage.is_url(path) else storage.pinned_like(path, path)
            with storage.open_read(unchecked) as stream, storage.reporting("read", path):
                for number in group:
                    start, end = offsets[number - first], offsets[number - first + 1]
                    self._check_size(number, end - start)
                    stream.seek(start)
                    found[number] = self._payload(number, stream.read(end - start), end - start)
                storage.check_version(path, stream)
        return [found[number] for number in numbers]

    def place(self, index: int) -> Place:
        """Where a record lies: its file, number and byte offset."""
        number = self._number(index)
        file = self._file_of(number)
        path, row = self._inputs.paths[file], number - self._firsts[file]
        in_file = row + (span.start if (span := span_of(path)) else 0)
        return Place(str(path), number, self._offsets[file][row], in_file)

    def _number(self, index: int) -> int:
        index, count = operator.index(index), self._firsts[-1]
        if not -count <= index < count:
            raise IndexError(f"there is no record {index}: the files hold {count}")
        return index % count

    def _file_of(self, number: int) -> int:
        return bisect_right(self._firsts, number) - 1

    def _check_size(self, number: int, frame_size: int) -> None:
        if (length := frame_size - HEADER_SIZE - FOOTER_SIZE) > self._inputs.max_record_size:
            reason = f"the record declares {length:,} bytes, over the limit"
            raise DataLossError(reason, self.place(number), hint="Raise max_record_size.")

    def _payload(self, number: int, frame: bytes, size: int) -> bytes:
        bounds, stop = kernel.scan(frame, 0, size)
        if memoryview(bounds).cast("q").tolist() == [0, size]:
            return frame[HEADER_SIZE:-FOOTER_SIZE]
        if stop == Stop.BAD_PAYLOAD:
            raise DataLossError("payload checksum mismatch", self.place(number), hint=REPAIR_HINT)
        raise DataLossError(
            "the record is not where it was",
            self.place(number),
            hint="The file is damaged or has changed, or its .idx is stale.",
        )
