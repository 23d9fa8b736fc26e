"""Which records --dedupe keeps: the first of those that are equal, or that look alike."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeAlias

from tfrtool.errors import UsageError
from tfrtool.example.arrays import Array
from tfrtool.example.hashing import SeenHashes, hash_records
from tfrtool.records.batches import PlacedRecords
from tfrtool.selection.keys import hash_keys, key_names

# Takes a batch and its payloads as they will be written, and returns the rows to keep.
Deduper: TypeAlias = Callable[[PlacedRecords, Sequence[bytes]], Array]


def deduper_maker(
    dedupe: bool | str | Iterable[str], similar: bool, jobs: int
) -> Callable[[], Deduper] | None:
    """Check the flags. A deduper remembers what it has seen, so each pass makes its own."""
    if dedupe in (False, None):
        if similar:
            raise UsageError("--similar needs --dedupe", hint="Add it to drop similar pictures.")
        return None
    names = key_names("--dedupe", dedupe)
    return partial(_ByLook, names, jobs) if similar else partial(_ByContent, names)


class _ByContent:
    def __init__(self, names: Sequence[str]) -> None:
        """With no `names`, whole records are compared."""
        self._names, self._seen = names, SeenHashes()

    def __call__(self, batch: PlacedRecords, payloads: Sequence[bytes]) -> Array:
        if self._names:
            return self._seen.add(hash_keys(batch, self._names, "--dedupe"))
        return self._seen.add(hash_records(payloads))


class _ByLook:
    def __init__(self, names: Sequence[str], jobs: int) -> None:
        from tfrtool.images.fingerprint_index import SeenFingerprints
        from tfrtool.selection.similar import PictureFinder

        self._finder, self._jobs = PictureFinder(names, "--dedupe"), jobs
        self._seen = SeenFingerprints()

    def __call__(self, batch: PlacedRecords, payloads: Sequence[bytes]) -> Array:
        return self._seen.add(self._finder.find(batch).fingerprints(self._jobs))
