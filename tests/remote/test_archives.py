import pytest

from tests.archives import create, pack, picture, tar_bytes, zip_bytes
from tests.pictures import records_in
from tfrtool.errors import TfrtoolError

pytestmark = pytest.mark.usefixtures("workdir")

FILES = {"cat/1.png": picture(1), "dog/2.png": picture(2), "list.csv": "cat/1.png,4\ndog/2.png,5\n"}


@pytest.mark.parametrize(("name", "packed"), [("a.zip", zip_bytes), ("a.tar", tar_bytes)])
def test_an_archive_in_a_bucket_is_read_in_place_also_once_replaced(bucket, name, packed):
    for files in (FILES, FILES | {"cat/1.png": picture(3)}):
        bucket.put(name, packed(files))
        assert create(bucket / name, "list.csv") == create(pack("a", files), "a/list.csv")


def test_a_folder_in_a_bucket_may_be_named_like_an_archive(bucket):
    for name, data in FILES.items():
        bucket.put(f"a.zip/{name}", data)
    assert create(bucket / "a.zip") == create(pack("a", FILES))


def test_shards_in_a_bucket(bucket):
    for n in range(2):
        bucket.put(f"s-{n}.tar", tar_bytes({"a.png": picture(n), "a.cls": str(n + 5)}))
    create(bucket / "s-*.tar", shuffle=False)
    found = [(each["filename"], each["label"]) for each in records_in("out.tfrecord")]
    assert found == [([b"s-0.tar/a.png"], [5]), ([b"s-1.tar/a.png"], [6])]


@pytest.mark.parametrize("name", ["a.tar", "a-{0..1}.tar"])
def test_an_archive_on_the_web_is_refused_with_advice(site, name):
    site.files["/a.tar"] = tar_bytes(FILES)
    with pytest.raises(TfrtoolError, match="Download the"):
        create(f"{site.url}/{name}")
