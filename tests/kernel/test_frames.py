import os
import subprocess
import sys
from array import array
from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import flipped, framed, header, masked_crc
from tfrtool import kernel
from tfrtool.kernel import twin
from tfrtool.kernel.types import Stop

payload_lists = st.lists(st.binary(max_size=40), max_size=6)


def scanned(implementation, data, start=0, max_length=2**31):
    bounds, stop = implementation.scan(data, start, max_length)
    return list(memoryview(bounds).cast("q")), stop


def test_checksum_of_the_standard_check_string():
    assert kernel.masked_crc(b"123456789") == 0xC78AB0E5


def test_frames_match_the_published_bytes():
    hello = "0500000000000000 eab2043e 68656c6c6f bb1f1c19"
    empty = "0000000000000000 29039807 d8ea82a2"
    assert kernel.frame([b"hello", b""]) == bytes.fromhex(hello + empty)


@pytest.mark.parametrize(
    "size", [*range(20), 191, 192, 193, 767, 768, 769, 1536, 5003, 6143, 6144, 6145, 13_261]
)
def test_checksum_at_each_size_and_alignment(size):
    data = bytes(i * i % 251 for i in range(size + 3))
    for start in range(3):
        piece = memoryview(data)[start : start + size]
        assert kernel.masked_crc(piece) == masked_crc(piece)


def test_portable_checksum_agrees():
    pytest.importorskip("tfrtool.kernel._native")
    code = "from tfrtool import kernel as k; print(k.CRC, k.masked_crc(bytes(range(251)) * 9))"
    env = {**os.environ, "TFRTOOL_KERNEL": "portable"}
    shown = subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
    assert shown.split() == ["portable", str(masked_crc(bytes(range(251)) * 9))]


@given(payload_lists)
def test_scan_and_split_undo_frame(payloads):
    data = kernel.frame(payloads)
    assert data == framed(*payloads)
    bounds = list(accumulate((len(p) + 16 for p in payloads), initial=0))
    assert scanned(kernel, data) == (bounds, Stop.INCOMPLETE)
    assert kernel.split(data, array("q", bounds), 12, 4) == payloads


@given(payload_lists.filter(bool), st.data())
def test_kernels_agree_on_damaged_frames(payloads, data):
    whole = framed(*payloads)
    position = st.integers(0, len(whole) - 1)
    damaged = flipped(whole, data.draw(position))[: data.draw(position) + 1]
    assert scanned(kernel, damaged, 0, 30) == scanned(twin, damaged, 0, 30)
    assert kernel.find_header(damaged, 1) == twin.find_header(damaged, 1)


def test_scan_says_why_it_stopped():
    data = framed(b"aa", b"bbb")
    assert scanned(kernel, flipped(data, 18)) == ([0, 18], Stop.BAD_LENGTH)
    assert scanned(kernel, flipped(data, 30)) == ([0, 18], Stop.BAD_PAYLOAD)
    assert scanned(kernel, data, 0, 2) == ([0, 18], Stop.TOO_LONG)
    assert scanned(kernel, header(2**64 - 1) + bytes(9), 0, 2**64 - 1) == ([0], Stop.INCOMPLETE)


@pytest.mark.parametrize("bounds", [[-1, 2], [0, 5], [3, 2], [0, 2**63 - 1], [0, 1]])
def test_split_refuses_bounds_outside_the_data(bounds):
    with pytest.raises(ValueError, match="outside"):
        kernel.split(b"abcd", array("q", bounds), 1, 1)
