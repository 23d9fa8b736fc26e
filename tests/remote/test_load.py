"""A TFDS folder on a web server and in a bucket."""

import pytest

import tfrtool
from tests.prepared import group, prepare, tensor
from tests.support import example, ints


@pytest.fixture
def files(workdir):
    shards = [[example({"id": ints(2 * n + row)}) for row in range(2)] for n in range(3)]
    folder = prepare("data/1.0.0", group(id=tensor("int64")), {"train": shards})
    return {path.as_posix(): path.read_bytes() for path in folder.iterdir()}


def test_web_server_is_asked_only_for_the_shards_of_the_split(files, site):
    site.files.update({f"/{name}": data for name, data in files.items()})
    asked = []
    site.answer = asked.append
    data = tfrtool.load(f"{site.url}/data/1.0.0", "train[1:3]")
    assert [each["id"] for each in data] == [1, 2]
    assert "00001-of" in str(asked)
    assert "00002-of" not in str(asked)


def test_latest_version_in_a_bucket(files, bucket):
    for name, data in files.items():
        bucket.put(name, data)
    assert [each["id"] for each in tfrtool.load(bucket / "data", "train[-3:]")] == [3, 4, 5]
