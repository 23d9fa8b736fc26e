"""The stand-in for orjson gives orjson's results."""

import numpy as np
import pytest

from tfrtool.fast_json import plain

orjson = pytest.importorskip("orjson")


@pytest.mark.parametrize("dtype", ["f4", "f8", "i1", "i8", "u8"])
def test_any_number_is_written_as_orjson_writes_it(dtype):
    values = np.frombuffer(np.random.default_rng(0).bytes(48_000), dtype).reshape(-1, 3, 2)
    expected = orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)
    # Older versions of orjson leave the plus out of an exponent.
    assert plain.dumps(values).replace(b"+", b"") == expected.replace(b"+", b"")


def test_an_exponent_starts_at_the_same_magnitudes():
    singles = np.float32([0.1, -0.0, 9e-7, 1e-6, 1e12, 1e13, np.nan, -np.inf])
    assert plain.dumps(singles) == b"[0.1,-0.0,9e-7,0.000001,1000000000000.0,1e+13,null,null]"
    assert plain.dumps([9e-6, 1e-5, 1e15, 1e16]) == b"[9e-6,0.00001,1000000000000000.0,1e+16]"


def test_text_and_objects_are_written_and_read_as_by_orjson():
    value = {"é\n": ["".join(map(chr, range(300))), "😀", None, True, 2**63, 1e-7, {}, []]}
    assert plain.dumps(value) == orjson.dumps(value)
    assert plain.loads(orjson.dumps(value)) == value


@pytest.mark.parametrize(
    "text",
    [b"NaN", b"[-Infinity]", b"1e999", rb'"\ud800"', b'"\xff"', b"\xef\xbb\xbf1", b"01"],
)
def test_what_orjson_refuses_is_refused(text):
    for loads in (orjson.loads, plain.loads):
        with pytest.raises(ValueError):  # noqa: PT011
            loads(text)
