import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import tfrtool
from tests.support import example, framed, ints, strings
from tfrtool import MissingFileError, StorageError
from tfrtool.storage import buckets, ranges

RECORDS = [example({"n": ints(n)}) for n in range(6)]


@pytest.fixture
def fetches(monkeypatch):
    """The size of each ranged request that s3fs makes."""
    import s3fs

    sizes, fetch = [], s3fs.S3File._fetch_range

    def counting(file, start, end):
        sizes.append(min(end, file.size) - start)
        return fetch(file, start, end)

    monkeypatch.setattr(s3fs.S3File, "_fetch_range", counting)
    return sizes


@pytest.mark.parametrize("name", ["d", "d/", "d/t@2.gz", "d/t-*"])
def test_shards_round_trip_by_any_name(bucket, name):
    tfrtool.write_records(bucket / "d/t@2.gz", RECORDS)
    assert list(bucket.contents()) == ["d/t-00000-of-00002.gz", "d/t-00001-of-00002.gz"]
    bucket.put("d/", b"")
    bucket.put("d/_SUCCESS", b"")
    assert list(tfrtool.read_records(bucket / name)) == RECORDS


def test_listing_of_more_than_a_thousand_objects(bucket):
    keys = [f"t-{index:05}-of-01005" for index in range(1005)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: bucket.put(key, b""), keys[:-1]))
    with pytest.raises(MissingFileError, match=f"1 shard is missing: .*{keys[-1]}"):
        tfrtool.read_records(bucket / "t@1005")
    bucket.put(keys[-1], framed(b"last"))
    for name in ("t@1005", "t-*", ""):
        assert list(tfrtool.read_records(bucket / name)) == [b"last"]


def test_commands_from_bucket_to_bucket_give_the_local_bytes(bucket, run, workdir, sample_data):
    for path in sample_data.rglob("*"):
        if path.is_file():
            bucket.put(f"in/{path.relative_to(sample_data).as_posix()}", path.read_bytes())
    for source, target in ((sample_data, workdir / "out"), (bucket / "in", bucket / "out")):
        tfrtool.create(f"{source}/images", f"{source}/labels.txt", f"{target}/a@2", size=16)
        tfrtool.repack(f"{target}/a@2", f"{target}/b.gz", shuffle=True)
        tfrtool.index(f"{target}/a@2")
        tfrtool.slice_records(f"{target}/a@2", f"{target}/c", range="-3:")
        for name in ("d.npz", "d.parquet"):
            tfrtool.export(f"{target}/c", f"{target}/{name}", schema="label:int64")
        tfrtool.preview(f"{target}/c", f"{target}/e.png")
    local = {f"out/{path.name}": path.read_bytes() for path in (workdir / "out").iterdir()}
    remote = bucket.contents("out/")
    assert remote.keys() == local.keys()
    # An archive is laid out differently on a stream that cannot seek, and the sheet names its file.
    assert [key for key in local if remote[key] != local[key]] in (
        [],
        ["out/d.npz"],
        ["out/d.npz", "out/e.png"],
    )
    run("validate", bucket / "out/a@2")
    run("diff", bucket / "out/b.gz", "out/a@2", "--unordered")
    assert "already exists" in run("slice", "out/c", "-o", bucket / "out/c", code=2).err


def test_short_looks_fetch_little_and_a_full_read_uses_large_blocks(bucket, fetches, workdir):
    record = example({"img_raw": strings(bytes(64 * 64 * 3))})
    bucket.put("f", framed(record) * 3000)  # 37 MB
    for look in (
        lambda: tfrtool.summarize(bucket / "f", limit=10),
        lambda: tfrtool.slice_records(bucket / "f", "head", range=":10"),
        lambda: tfrtool.preview(bucket / "f", "sheet.png"),
    ):
        fetches.clear()
        look()
        assert 0 < sum(fetches) < 3 << 20
    fetches.clear()
    assert tfrtool.count_records(bucket / "f") == 3000
    assert len(fetches) < 12


def test_short_and_failed_reads_are_retried_a_bounded_number_of_times(bucket, monkeypatch):
    import s3fs

    bucket.put("f", framed(*RECORDS))
    monkeypatch.setattr(ranges, "_FIRST_PAUSE_SECONDS", 0)
    fetch, failures = s3fs.S3File._fetch_range, iter([True, False, True, True, False])

    def flaky(file, start, end):
        if next(failures, True):
            raise ConnectionResetError("reset by peer")
        return fetch(file, start, start + len(framed(RECORDS[0])))

    monkeypatch.setattr(s3fs.S3File, "_fetch_range", flaky)
    seen = []
    with pytest.raises(StorageError, match=r"reset by peer \(tried 5 times\)"):
        seen.extend(tfrtool.read_records(bucket / "f"))
    assert seen == RECORDS[:2]


def test_failed_upload_is_aborted_and_the_old_object_stays(bucket, monkeypatch):
    monkeypatch.setattr(buckets, "_UPLOAD_PART", 5 << 20)
    bucket.put("f", b"old")

    def payloads():
        yield bytes(6 << 20)
        assert bucket.unfinished_uploads()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tfrtool.write_records(bucket / "f", payloads())
    assert (bucket.contents(), bucket.unfinished_uploads()) == ({"f": b"old"}, [])


def test_missing_bucket_and_missing_credentials(bucket, run, workdir):
    (workdir / "f").write_bytes(framed(*RECORDS))
    assert "there is no bucket gone" in run("slice", "f", "-o", "s3://gone/f", code=3).err
    assert "no such file" in run("inspect", bucket / "gone", code=3).err
    env = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
    assert "credentials" in run("inspect", bucket / "f", env=env, code=3).err


@pytest.mark.parametrize("root", ["memory://records", "file://{}"])
def test_other_fsspec_storage(workdir, root):
    folder = root.format(workdir.as_posix())
    tfrtool.write_records(f"{folder}/d/t@2", RECORDS)
    assert list(tfrtool.read_records(f"{folder}/d/t-*")) == RECORDS
    assert tfrtool.RecordFile(f"{folder}/d")[4] == RECORDS[4]


def test_local_run_imports_neither_extra(workdir, sample_data):
    code = f"""
import sys, tfrtool
tfrtool.create({str(sample_data / "images")!r}, {str(sample_data / "labels.txt")!r}, "a@2", size=8)
tfrtool.summarize("a@2"), tfrtool.validate("a@2"), tfrtool.repack("a@2", "b", shuffle=True)
print(sorted({{"fsspec", "dask", "distributed"}} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", code], env=os.environ).strip() == b"[]"
