"""Finding similar fingerprints without comparing all pairs, by multi-index hashing.

Similar outlines differ in at most five bits. So if an outline is cut in three parts, one of those
differs in at most one bit. The index sorts the fingerprints by each part, and a search looks up
each part as it is and with each bit flipped. Fingerprints come as rows of three uint64.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Fingerprints: TypeAlias = NDArray[np.uint64]
_Rows: TypeAlias = NDArray[np.int64]

NO_MATCH = -1

_MOST_DIFFERENT = (5, 10)  # bits of the outline, and of the detail
_MOST_TONE_GAP = 8  # in levels of 255
_PART_BITS = 21  # the outline's last bit is in no part
_PART_SHIFTS = (0, _PART_BITS, 2 * _PART_BITS)
_FLIPS = np.array([0, *(1 << bit for bit in range(_PART_BITS))], np.uint32)
_BITS_IN_BYTE = np.array([byte.bit_count() for byte in range(256)], np.uint8)

_SEARCHED_AT_ONCE = 2048
_COMPARED_AT_ONCE = 1 << 17
_ADDED_AT_ONCE = 64  # these are compared with each other directly


def from_bytes(joined: bytes | bytearray) -> Fingerprints:
    return np.frombuffer(joined, np.uint64).reshape(-1, 3)


def are_similar(a: Fingerprints, b: Fingerprints) -> NDArray[np.bool_]:
    """Compare row by row, with broadcasting."""
    per_byte = _BITS_IN_BYTE[(a ^ b).view(np.uint8)].view(np.uint64)
    counts = per_byte * np.uint64(0x0101010101010101) >> np.uint64(56)  # adds up the eight bytes
    ours, theirs = (each.view(np.uint8)[..., -8:] for each in (a, b))
    is_far = np.maximum(ours, theirs) - np.minimum(ours, theirs) > _MOST_TONE_GAP
    tones_agree = ~is_far.any(axis=-1) | (a[..., 2] == 0) | (b[..., 2] == 0)  # 0 is unknown
    is_near = (counts[..., 0] <= _MOST_DIFFERENT[0]) & (counts[..., 1] <= _MOST_DIFFERENT[1])
    return np.asarray(is_near & tones_agree)


def _part(fingerprints: Fingerprints, shift: int) -> NDArray[np.uint32]:
    return (fingerprints[:, 0] >> np.uint64(shift)).astype(np.uint32) % np.uint32(1 << _PART_BITS)


class FingerprintIndex:
    """A fixed set of fingerprints. It adds 24 bytes for each distinct one."""

    def __init__(self, fingerprints: Fingerprints) -> None:
        self.fingerprints = fingerprints
        distinct = np.unique(fingerprints.view("S24").ravel(), return_index=True)[1]
        self._tables = []  # for each part: its sorted values, and the rows that they came from
        for shift in _PART_SHIFTS:
            values = _part(fingerprints, shift)[distinct]
            order = np.lexsort((distinct, values))
            self._tables.append((values[order], distinct[order].astype(np.uint32)))

    def find(self, wanted: Fingerprints) -> _Rows:
        """For each of `wanted`, the row of a similar fingerprint, or NO_MATCH."""
        found = np.full(len(wanted), NO_MATCH, np.int64)
        for start in range(0, len(wanted), _SEARCHED_AT_ONCE):
            piece = slice(start, start + _SEARCHED_AT_ONCE)
            for table, shift in enumerate(_PART_SHIFTS):
                self._search(table, _part(wanted[piece], shift), wanted[piece], found[piece])
        return found

    def _search(
        self, table: int, parts: NDArray[np.uint32], wanted: Fingerprints, found: _Rows
    ) -> None:
        """Fill in `found`. A search ends at its first match, so a crowd of copies costs little."""
        values, rows = self._tables[table]
        probes = (parts[:, None] ^ _FLIPS).ravel()
        # Each probe is a run of candidates, from `starts` to `stops`, for the row in `owners`.
        starts, stops = values.searchsorted(probes), values.searchsorted(probes, "right")
        owners, width = np.arange(len(probes)) // len(_FLIPS), 1
        while (is_open := (starts < stops) & (found[owners] == NO_MATCH)).any():
            starts, stops, owners = starts[is_open], stops[is_open], owners[is_open]
            width = min(2 * width, max(1, _COMPARED_AT_ONCE // len(starts)))
            candidates = rows[np.minimum(starts[:, None] + np.arange(width), stops[:, None] - 1)]
            hits = are_similar(self.fingerprints[candidates], wanted[owners, None]).nonzero()
            matched, first = np.unique(owners[hits[0]], return_index=True)
            found[matched] = candidates[hits][first]
            starts += width


class SeenFingerprints:
    """A growing set in which no two are similar, kept as a few indexes of falling size."""

    def __init__(self) -> None:
        self._levels: list[FingerprintIndex] = []

    def add(self, fingerprints: Fingerprints) -> _Rows:
        """Add in turn each that is like none in the set, and return the rows of those."""
        rows = np.arange(len(fingerprints))
        for level in self._levels:
            rows = rows[level.find(fingerprints[rows]) == NO_MATCH]
        rows = rows[_unlike_earlier(fingerprints[rows])]
        if len(new := fingerprints[rows]):
            while self._levels and len(self._levels[-1].fingerprints) <= 4 * len(new):
                new = np.concatenate([self._levels.pop().fingerprints, new])
            self._levels.append(FingerprintIndex(new))
        return rows


def _unlike_earlier(fingerprints: Fingerprints) -> _Rows:
    """The rows that stay if each is dropped that is like an earlier one that stays."""
    if len(fingerprints) > _ADDED_AT_ONCE:
        seen, half = SeenFingerprints(), len(fingerprints) // 2
        return np.concatenate([seen.add(fingerprints[:half]), half + seen.add(fingerprints[half:])])
    similar = np.tril(are_similar(fingerprints[:, None], fingerprints), -1)
    stays = np.ones(len(fingerprints), bool)
    for row in np.flatnonzero(similar.any(axis=1)):
        stays[row] = not (similar[row] & stays).any()
    return np.flatnonzero(stays)
