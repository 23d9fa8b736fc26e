import pytest

import tfrtool
from tfrtool.records.shards import shard_bounds


@pytest.mark.parametrize(
    ("sizes", "bounds"),
    [
        ([], [0, 0]),
        ([50, 50, 1], [0, 2, 3]),  # a shard may reach the limit exactly
        ([20, 300, 20], [0, 1, 2, 3]),  # a record over the limit gets a shard to itself
        ([300, 0, 20], [0, 2, 3]),  # a skipped row starts no shard
    ],
)
def test_shards_end_before_the_limit(sizes, bounds):
    assert list(shard_bounds(sizes, 100)) == bounds


def test_writers_cut_at_the_same_records(workdir):
    tfrtool.write_records("in", [bytes(framed - 16) for framed in (50, 50, 20, 300, 20, 81)])
    for write, output in ((tfrtool.slice_records, "a"), (tfrtool.repack, "b")):
        files = write("in", output, shard_size=100).files
        assert [file.records for file in files] == [2, 1, 1, 1, 1]
