"""`inspect`, `diff` and `parse --format table` describe a value in the same words."""

import pytest

import tfrtool
from tests.pictures import encoded, noise
from tests.support import example, framed, ints, strings

PICTURE = encoded(noise((5, 3)))


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (PICTURE, f"<PNG 5x3, {len(PICTURE)} B>"),
        (b"RIFF1234WAVEfmt ", "<WAV, 16 B>"),
        # tf.io.serialize_tensor of two uint8: the dtype, the shape and the content.
        (b"\x08\x04\x12\x04\x12\x02\x08\x02\x22\x02ab", "<tensor uint8[2], 12 B>"),
        (b"\xff" * 2000, "<binary, 2.0 kB>"),
        (b"\x01\x02", "<hex 0102>"),
        (b"", '""'),
        (b"a cat", '"a cat"'),
    ],
    ids=["picture", "sound", "tensor", "binary", "control characters", "empty", "text"],
)
def test_three_commands_agree_on_a_bytes_value(workdir, value, words):
    (workdir / "a").write_bytes(framed(example({"v": strings(value)})))
    (workdir / "b").write_bytes(framed(example({"v": ints(1)})))

    assert tfrtool.summarize("a").to_dict()["head"] == [{"v": words}]
    assert tfrtool.diff("a", "b").to_dict()["head"][0]["features"][0]["a"] == words
    tfrtool.export("a", "table", format="table")
    row = (workdir / "table").read_text().splitlines()[1]
    assert row.split(maxsplit=1) == ["0", words.strip('"') or words]


def test_inspect_and_diff_never_round_a_share_to_all_or_nothing(run, workdir):
    common, rare = example({"v": ints(0)}), example({"v": ints(1)})
    (workdir / "a").write_bytes(framed(*[common] * 2999, rare))
    (workdir / "common").write_bytes(framed(common))
    (workdir / "rare").write_bytes(framed(rare))

    assert "0 (>99.9%), 1 (<0.1%)" in run("inspect", "a").out
    assert "(>99.9%)" in run("diff", "common", "a", "--overlap", code=1).out
    assert "(<0.1%)" in run("diff", "rare", "a", "--overlap", code=1).out
