from hypothesis import given
from hypothesis import strategies as st

from tfrtool.example.packed_strings import PackedStrings

PIECES = [b"a", b"\xc3", b"\xa9", b"\xc3\xa9", b"\xe2\x82", b"\xac", b"\xff", "€".encode()]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=3).map(b"".join), max_size=5))
def test_first_binary_value_is_the_first_that_python_cannot_decode(values):
    binary = (i for i, each in enumerate(values) if each.decode(errors="ignore").encode() != each)
    assert PackedStrings.of(values).first_binary() == next(binary, None)
