"""--stable must give a key the same split in every version.

Each digest is the start of what `printf '0\\0cat/0.png' | sha256sum` prints for the seed and key.
"""

from pathlib import Path

import pytest

import tfrtool
from tests.pictures import encoded, noise, save

pytestmark = [
    pytest.mark.usefixtures("workdir"),
    pytest.mark.filterwarnings("ignore::tfrtool.TfrtoolWarning"),
]

# Sixteen equal splits, so that a key's split is named by its digest's first digit.
DIGITS = dict.fromkeys("fedcba9876543210", 1 / 16)
PATHS = {
    "cat/0.png": "420e813a",
    "cat/1.png": "16df7532",
    "cat/2.png": "b4f4d667",
    "dog/0.png": "49559324",
    "dog/1.png": "cd9825f0",
    "猫/é.png": "d23220d6",
}


def split_of_each(result, feature):
    return {
        tfrtool.decode_example(payload)[feature][0].decode(): file["split"]
        for file in result.to_dict()["files"]
        for payload in tfrtool.read_records(file["path"])
    }


@pytest.mark.parametrize(
    ("seed", "key", "digest"),
    [
        (0, ["cat/0.png"], "420e813a"),
        (42, ["cat/0.png"], "3c74e175"),
        (0, ["P-0042"], "024af321"),
        (0, ["007"], "49b883fb"),
        (0, [7], "b87bb619"),
        (0, [-5], "e84350f7"),
        (0, [9007199254740993], "4e4c2534"),
        (0, [0.1], "eb7240e3"),
        (0, [12.0], "7b05c0cd"),  # spelled 12
        (0, [1e7], "055b7443"),  # spelled 10000000
        (0, ["ann", 3], "efcba4a2"),
        (0, [3, "ann"], "031765ff"),
    ],
)
def test_a_key_keeps_its_split(seed, key, digest):
    row = dict(zip("ba", key, strict=False))  # a key's parts are not sorted by name
    tfrtool.write_records("in", [tfrtool.encode_example({**row, "name": "it"})])
    result = tfrtool.repack("in", "{split}.out", split=DIGITS, stable=True, key=[*row], seed=seed)
    assert split_of_each(result, "name") == {"it": digest[0]}


def test_a_picture_keeps_its_split():
    for number, path in enumerate(PATHS):
        save(f"images/{path}", encoded(noise((4, 4), number)))
    result = tfrtool.create("images", "{split}.out", size=4, split=DIGITS, stable=True)
    assert split_of_each(result, "filename") == {path: each[0] for path, each in PATHS.items()}


def test_splits_take_their_shares_of_the_hashes_in_order_of_code_point():
    Path("rows.csv").write_text("\n".join(["path", *PATHS]), "utf-8")
    shares = "test=0.53,val=0.2,Train=0.27"  # Train ends at 451eb851, and test at cccccccc
    result = tfrtool.create("rows.csv", "{split}.out", split=shares, stable=True)
    expected = ["Train", "Train", "test", "test", "val", "val"]
    assert split_of_each(result, "path") == dict(zip(PATHS, expected, strict=True))
