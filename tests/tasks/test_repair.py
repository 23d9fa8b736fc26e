import gzip
import random
import zlib
from pathlib import Path

import pytest

import tfrtool
from tests.support import flipped, framed

pytestmark = pytest.mark.usefixtures("workdir")

FIVE = [b"zero", b"one!", b"two!", b"3333", b"four"]  # frames of 20 bytes


def test_a_flipped_length_costs_one_record_and_the_input_stays(run):
    Path("a").write_bytes(data := flipped(framed(*FIVE), 41))
    assert run("repair", "a", "-o", "b", "--json").json == {
        "path": "a",
        "records": 4,
        "lost_bytes": 20,
        "lost": [
            {
                "path": "a",
                "start": 40,
                "end": 60,
                "reason": "length checksum mismatch",
                "records_before": 2,
                "doubtful": 0,
            }
        ],
        "files": [{"path": "b", "records": 4, "bytes": 80}],
    }
    assert Path("b").read_bytes() == framed(*FIVE[:2], *FIVE[3:])
    assert Path("a").read_bytes() == data


def test_a_pipe_is_repaired_and_losses_are_told_even_when_quiet(run):
    result = run("repair", "-", "-o", "-", "-q", stdin=flipped(framed(*FIVE), 13))
    assert result.data == framed(*FIVE[1:])
    assert "standard input: skipped 20 bytes at byte 0" in result.err


def test_a_healthy_file_is_copied_byte_for_byte():
    Path("a").write_bytes(framed(*FIVE))
    assert tfrtool.repair("a", "b").lost == []
    assert Path("b").read_bytes() == framed(*FIVE)


def test_a_cut_gzip_file_gives_all_that_inflates():
    payloads = [random.Random(n).randbytes(84) for n in range(50)]
    Path("a").write_bytes(data := gzip.compress(framed(*payloads))[:3000])
    whole = len(zlib.decompressobj(31).decompress(data)) // 100
    result = tfrtool.repair("a", "b.gz")
    assert gzip.decompress(Path("b.gz").read_bytes()) == framed(*payloads[:whole])
    assert (result.lost_bytes, result.lost[0].start) == (None, whole * 100)


def test_repeated_records_survive_when_the_compression_is_sound():
    Path("a").write_bytes(gzip.compress(flipped(framed(*[b"same"] * 5), 33)))
    assert tfrtool.repair("a", "b").records == 4


def test_a_file_of_another_type_is_refused_but_records_after_such_junk_are_kept():
    Path("a").write_bytes(b"<html>Please sign in</html>")
    with pytest.raises(tfrtool.DataLossError, match="an HTML page"):
        tfrtool.repair("a", "b")
    assert [path.name for path in Path().iterdir()] == ["a"]
    Path("a").write_bytes(b"<html>Please sign in</html>" + framed(*FIVE))
    assert tfrtool.repair("a", "b").records == 5


def test_several_files_are_refused():
    for name in ("a1", "a2"):
        Path(name).touch()
    with pytest.raises(tfrtool.UsageError, match="one file"):
        tfrtool.repair("a*", "b")
