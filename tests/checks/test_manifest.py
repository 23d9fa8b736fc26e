import gzip
import hashlib
import json
from pathlib import Path

import pytest

import tfrtool
from tests.support import flipped, framed
from tfrtool.checks.manifest import read_manifest

A, B = framed(b"a", b"b"), gzip.compress(framed(b"c"))


@pytest.fixture(autouse=True)
def dataset(workdir):
    Path("data").mkdir()
    Path("data/a").write_bytes(A)
    Path("data/b").write_bytes(B)
    tfrtool.index("data", "m.json", format="manifest")


def differences(files="data"):
    problems = tfrtool.validate(files, manifest="m.json").problems
    return [str(place) for each in problems if each.kind == "manifest" for place in each.places]


def test_it_lists_the_count_size_and_digest_of_each_file_as_stored():
    assert json.loads(Path("m.json").read_text()) == {
        "format": "tfrtool-manifest",
        "version": 1,
        "records": 3,
        "files": [
            {"path": "a", "records": 2, "bytes": 34, "sha256": hashlib.sha256(A).hexdigest()},
            {"path": "b", "records": 1, "bytes": len(B), "sha256": hashlib.sha256(B).hexdigest()},
        ],
    }


def test_it_still_holds_after_the_folder_has_moved():
    Path("data").rename("elsewhere")
    assert tfrtool.validate(Path("elsewhere").resolve(), manifest="m.json")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (framed(b"a"), "has 1 record, but the manifest says 2"),
        (framed(b"a", b"bb"), "has 35 bytes, but the manifest says 34"),
        (framed(b"b", b"a"), "its SHA-256 is not the manifest's"),
        (flipped(A, 12), "has 1 record, but the manifest says 2"),
        (B, "has the content that the manifest lists for b"),
    ],
    ids=["cut", "grown", "reordered", "damaged", "swapped"],
)
def test_a_changed_file_is_caught(content, reason):
    Path("data/a").write_bytes(content)
    assert differences(["data/a", "data/b"]) == [f"data/a: {reason}"]


def test_absent_and_unlisted_files_are_caught():
    Path("data/b").rename("c")
    assert differences(["data/a", "c"]) == [
        "c: not in the manifest",
        "b: in the manifest, but not among the files",
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[" * 100_000, "not valid JSON"),
        ("[]", "not a manifest"),
        ('{"format": "tfrtool-manifest", "version": 2}', "version 2"),
        ('{"format": "tfrtool-manifest", "version": 1, "files": [{}]}', "each file needs"),
    ],
    ids=["deep", "other", "newer", "incomplete"],
)
def test_what_is_not_a_manifest_is_refused(text, words):
    Path("m.json").write_text(text)
    with pytest.raises(tfrtool.UsageError, match=words):
        read_manifest("m.json")
