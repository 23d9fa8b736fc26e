"""Pairing the records of two datasets by how their pictures look."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np

from tfrtool.comparison.result import Counts
from tfrtool.images.fingerprint_index import NO_MATCH, FingerprintIndex, Fingerprints, from_bytes
from tfrtool.parallel import Progress, run_in_order
from tfrtool.records.inputs import Inputs
from tfrtool.records.reader import read_blocks
from tfrtool.selection.similar import PictureFinder, Pictures


def read_fingerprints(
    inputs: Inputs, names: Sequence[str], jobs: int, progress: Progress | None
) -> Fingerprints:
    finder, joined = PictureFinder(names, "--overlap"), bytearray()
    with closing(read_blocks(inputs, progress=progress)) as blocks:
        for each in run_in_order(Pictures.fingerprints, map(finder.find, blocks), jobs=jobs):
            joined += each.tobytes()
    return from_bytes(joined)


def find_similar(
    a: Fingerprints, b: Fingerprints, limit: int
) -> tuple[Counts, list[tuple[int, int]]]:
    """Count each side's pictures that are like the other's, and list the pairs earliest in B."""
    partners = FingerprintIndex(a).find(b)
    in_b = np.flatnonzero(partners != NO_MATCH)
    shared_a = np.count_nonzero(FingerprintIndex(b[in_b]).find(a) != NO_MATCH)
    pairs = zip(partners[in_b[:limit]].tolist(), in_b[:limit].tolist(), strict=True)
    return Counts(int(shared_a), len(in_b)), list(pairs)
