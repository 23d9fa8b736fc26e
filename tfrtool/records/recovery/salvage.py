"""Finding the records that follow damage, without taking part of a payload for one.

Checksums alone cannot do that, since a payload may itself hold framed records. So a run of intact
frames after damage is judged by where it ends. docs/format.md gives the rules and their limits.
"""

import functools
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple, TypeAlias

from tfrtool import kernel
from tfrtool.kernel.types import FOOTER_SIZE, FRAME_OVERHEAD, HEADER_SIZE, Stop
from tfrtool.records.compression import WINDOW_SIZE
from tfrtool.records.headers import declared_length, starts_with_record
from tfrtool.records.losses import LossKind, header_truncation, truncation
from tfrtool.records.recovery.lookahead import ByteSource, Checksums
from tfrtool.text import counted

# How far to look for the end of a record whose header is damaged.
HORIZON = 256 << 20

# Reads start small and double, so that dense damage costs no more than sparse damage.
_FIRST_READ, _LONGEST_READ = 256, 1 << 20
# The budget of offsets to try as that record's end, and what each such record adds to it.
_TRIES, _TRIES_EARNED = 1 << 16, 4
_FIELD_TAGS = (b"\x0a", b"\x12", b"\x1a")  # an Example has only these


class Frames(NamedTuple):
    """Consecutive intact frames."""

    offset: int
    data: bytes
    bounds: memoryview


class Gap(NamedTuple):
    start: int
    end: int
    reason: str
    is_one_record: bool = False
    doubtful: int = 0  # intact frames in it, which may or may not be records
    kind: LossKind = LossKind.DAMAGED


class Suspect(NamedTuple):
    """A good header whose record is about to be skipped. The caller may stop here instead."""

    offset: int
    length: int


Piece: TypeAlias = Frames | Suspect | Gap


class _IntactStretch(NamedTuple):
    """The intact frames from a good header on, which may be none."""

    start: int
    end: int
    frames: int


class Salvager:
    """Splits a source into frames and gaps, in time linear in its size."""

    def __init__(
        self, source: ByteSource, offset: int, max_length: int, keep_doubtful: bool
    ) -> None:
        self._source = source
        self._offset = offset
        self._max_length = max_length
        self._keep_doubtful = keep_doubtful
        self._checksums = Checksums(source, offset)
        self._tries = _TRIES
        self._next_header = functools.lru_cache(_TRIES)(self._find_header)
        self._run_at = functools.lru_cache(_TRIES)(self._measure_run)

    def pieces(self) -> Iterator[Piece]:
        while True:
            for frames in self._frames(self._offset):
                yield frames
                self._move_to(frames.offset + frames.bounds[-1])
            if not (header := self._source.read(self._offset, HEADER_SIZE)):
                return
            if (length := declared_length(header)) is not None:
                yield Suspect(self._offset, length)
            gap = self._gap(self._offset, header)
            yield gap
            self._move_to(gap.end)

    def _move_to(self, offset: int) -> None:
        self._offset = offset
        self._checksums.release(offset)
        self._source.release(offset)

    def _frames(self, offset: int) -> Iterator[Frames]:
        size = _FIRST_READ
        while True:
            data = self._source.read(offset, size)
            raw_bounds, stop = kernel.scan(data, 0, self._max_length)
            bounds = memoryview(raw_bounds).cast("q")
            if len(bounds) > 1:
                yield Frames(offset, data, bounds)
                offset += bounds[-1]
                size = min(2 * size, _LONGEST_READ)
            elif stop != Stop.INCOMPLETE or len(data) < size:
                return
            elif (end := self._declared_end(offset)) and self._checksums.payload_holds(offset, end):
                size = end - offset  # only now is the length trusted with memory
            else:
                return

    def _declared_end(self, start: int) -> int | None:
        length = declared_length(self._source.read(start, HEADER_SIZE))
        if length is None or length > self._max_length:
            return None
        return start + length + FRAME_OVERHEAD

    def _find_header(self, offset: int) -> int:
        """Where the next good header starts, or else where the file ends."""
        size = _FIRST_READ
        while True:
            data = self._source.read(offset, size)
            if (found := kernel.find_header(data, 0)) >= 0:
                return offset + found
            if len(data) < size:
                return offset + len(data)
            offset += size - HEADER_SIZE + 1
            size = min(2 * size, _LONGEST_READ)

    def _measure_run(self, start: int) -> _IntactStretch:
        end, count = start, 0
        for frames in self._frames(start):
            end, count = frames.offset + frames.bounds[-1], count + len(frames.bounds) - 1
            if end - start > HORIZON:
                break
        return _IntactStretch(start, end, count)

    def _header_after(self, run: _IntactStretch) -> int:
        return self._next_header(run.end if run.frames else run.start + 1)

    def _is_end(self, offset: int) -> bool:
        return not self._source.read(offset, 1)

    def _gap(self, start: int, header: bytes) -> Gap:
        if len(header) < HEADER_SIZE:
            reason = header_truncation(len(header))
            return Gap(start, start + len(header), reason, True, kind=LossKind.TRUNCATED)
        if declared := self._declared_end(start):
            end, doubtful = self._resume(start, declared)
            if end == declared:
                return Gap(start, end, "payload checksum mismatch", True)
            if end < declared and self._is_end(end):
                reason = truncation(declared - end)
                return Gap(start, end, reason, not doubtful, doubtful, LossKind.TRUNCATED)
            short = f"the record is {counted(declared - end, 'byte')} shorter than it declares"
            reason = short if end < declared else "payload checksum mismatch"
            return Gap(start, end, reason, False, doubtful)
        reason = "length checksum mismatch" if any(header) else "zeros in place of a record"
        if (length := declared_length(header)) is not None:
            reason = f"the record declares {length:,} bytes, more than the file has"
        if proven := self._proven_end(start, header):
            return Gap(start, proven, reason, True)
        end, doubtful = self._resume(start, None)
        return Gap(start, end, reason, False, doubtful)

    def _proven_end(self, start: int, header: bytes) -> int | None:
        """The end of a frame with a bad header, where one of its two checksums confirms it."""
        self._tries = min(self._tries + _TRIES_EARNED, _TRIES)
        length_crc = int.from_bytes(header[8:], "little")
        end = self._next_header(start + 1)
        while self._tries and end - start <= HORIZON:
            self._tries -= 1
            if (length := end - start - FRAME_OVERHEAD) >= 0 and (
                kernel.masked_crc(length.to_bytes(8, "little")) == length_crc
                or self._checksums.payload_holds(start, end)
            ):
                return end
            if self._is_end(end):
                break
            end = self._header_after(self._run_at(end))
        return None

    def _resume(self, start: int, declared: int | None) -> tuple[int, int]:
        """Where to go on after the damage at `start`, and how many frames that leaves out."""
        claimed = declared or 0  # up to here, a damaged record's header says the bytes are its own
        doubtful = overruns = 0
        offset = self._next_header(start + 1)
        while offset != declared and not self._is_end(offset):
            run = self._run_at(offset)
            if run.frames:
                is_inside = run.end + FOOTER_SIZE <= claimed and overruns < 2
                has_room = offset - start >= HEADER_SIZE
                if not (is_inside or (has_room and self._ends_like_a_payload(run))):
                    break
                if self._keep_doubtful and not (declared and self._is_boundary(declared)):
                    break
                doubtful += run.frames
            elif offset >= claimed and not overruns:
                break  # another damaged record
            elif (end := self._declared_end(offset) or 0) > claimed:
                # Headers that keep contradicting each other are junk, and claim nothing.
                claimed, overruns = end, overruns + 1
            offset = self._header_after(run)
        return offset, doubtful

    def _is_boundary(self, offset: int) -> bool:
        around = self._source.read(offset - 1, 1 + HEADER_SIZE)
        return len(around) == 1 or starts_with_record(around[1:])

    def _ends_like_a_payload(self, run: _IntactStretch) -> bool:
        """Whether what follows is the rest of a record: protobuf fields or none, and a checksum."""
        offset, end = run.end, self._header_after(run)
        while offset != end - FOOTER_SIZE:
            head = self._source.read(offset, min(6, end - offset))
            if head[:1] not in _FIELD_TAGS or not (varint := _read_varint(head[1:])):
                return False
            length, size = varint
            offset += 1 + size
            if offset + length <= end - FOOTER_SIZE:
                offset += length
            elif offset == end:  # the field holds the next run
                return not self._is_end(end) and length >= self._run_at(end).end - end
        return True


def without_echoes(pieces: Iterator[Piece], source: ByteSource) -> Iterator[Piece]:
    """Leave out frames that repeat recent bytes, as a garbled deflate stream can make them do."""
    after_damage = False
    for piece in pieces:
        after_damage |= isinstance(piece, Gap)
        if not (after_damage and isinstance(piece, Frames)):
            yield piece
            continue
        reach = min(piece.offset, WINDOW_SIZE)
        window = source.read(piece.offset - reach, reach) + piece.data
        is_echo = (
            window.rfind(piece.data[start:end], max(0, reach + start - WINDOW_SIZE), reach + start)
            >= 0
            for start, end in pairwise(piece.bounds)
        )
        row = 0
        for echoes, group in groupby(is_echo):
            count = sum(1 for _ in group)
            bounds, row = piece.bounds[row : row + count + 1], row + count
            if echoes:
                reason = "repeats of earlier records, which a broken compressed stream can produce"
                yield Gap(piece.offset + bounds[0], piece.offset + bounds[-1], reason, False, count)
            else:
                yield piece._replace(bounds=bounds)


def _read_varint(data: bytes) -> tuple[int, int] | None:
    """The value and its size in bytes."""
    value = 0
    for index, byte in enumerate(data):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, index + 1
    return None
