import os
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import tfrtool
from tests.support import example, framed, ints, strings
from tfrtool import MissingFileError, StorageError
from tfrtool.storage import buckets, objects, ranges

RECORDS = [example({"n": ints(n)}) for n in range(6)]


@pytest.fixture
def fetches(monkeypatch):
    """The size of each ranged request to S3."""
    sizes, fetch = [], objects._S3Reader.fetch

    def counting(reader, offset, count):
        sizes.append(count)
        return fetch(reader, offset, count)

    monkeypatch.setattr(objects._S3Reader, "fetch", counting)
    return sizes


@pytest.mark.parametrize("name", ["d", "d/", "d/t@2.gz", "d/t-*"])
def test_shards_round_trip_by_any_name(bucket, name):
    tfrtool.write_records(bucket / "d/t@2.gz", RECORDS)
    assert list(bucket.contents()) == ["d/t-00000-of-00002.gz", "d/t-00001-of-00002.gz"]
    bucket.put("d/", b"")
    bucket.put("d/_SUCCESS", b"")
    bucket.put("d/logs_$folder$", b"")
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


@pytest.mark.parametrize("name", ["t@2", "t@20"])  # asked for by name, and found in a listing
def test_an_object_with_the_very_name_comes_before_a_shard_set(bucket, name):
    tfrtool.write_records(bucket / name, RECORDS)
    bucket.put(name, framed(b"itself"))
    assert list(tfrtool.read_records(bucket / name)) == [b"itself"]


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
    bucket.put("f", framed(*RECORDS))
    monkeypatch.setattr(ranges, "_FIRST_PAUSE_SECONDS", 0)
    fetch, failures = objects._S3Reader.fetch, iter([True, False, True, True, False])

    def flaky(reader, offset, count):
        if next(failures, True):
            raise ConnectionResetError("reset by peer")
        return fetch(reader, offset, len(framed(RECORDS[0])))

    monkeypatch.setattr(objects._S3Reader, "fetch", flaky)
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
    bucket.put("f", framed(*RECORDS))  # private, as by default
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
print(sorted({{"fsspec", "dask", "distributed", "urllib3"}} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", code], env=os.environ).strip() == b"[]"


def test_public_objects_are_read_without_credentials_or_the_right_to_list(bucket, run):
    for index in range(2):
        key, data = f"t-0000{index}-of-00002", framed(*RECORDS[3 * index : 3 * index + 3])
        bucket.client.put_object(Bucket=bucket.name, Key=key, Body=data, ACL="public-read")
    env = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
    shown = run("slice", bucket / "t@2", "--range", "-2:", "-o", "-", env=env)
    assert shown.data == framed(*RECORDS[4:])


def test_object_that_was_replaced_is_an_error(bucket):
    bucket.put("f", framed(*RECORDS))
    records, file = tfrtool.read_records(bucket / "f"), tfrtool.RecordFile(bucket / "f")
    bucket.put("f", framed(*reversed(RECORDS)))
    for read in (lambda: next(records), lambda: file[2]):
        with pytest.raises(StorageError, match="changed while it was being read"):
            read()


def test_upload_parts_are_equal_but_for_the_last(bucket, monkeypatch):
    import s3fs

    monkeypatch.setattr(buckets, "_UPLOAD_PART", 5 << 20)
    sizes, call = [], s3fs.S3File._call_s3

    def noting(file, method, *arguments, **request):
        if method == "upload_part":
            sizes.append(len(request["Body"]))
        return call(file, method, *arguments, **request)

    monkeypatch.setattr(s3fs.S3File, "_call_s3", noting)
    payloads = [bytes((size << 20) - 16) for size in (3, 4, 6)]
    tfrtool.write_records(bucket / "f", payloads)
    assert sizes == [5 << 20, 5 << 20, 3 << 20]
    assert bucket.contents() == {"f": framed(*payloads)}


def test_unknown_option_is_wrong_usage(bucket):
    with pytest.raises(tfrtool.UsageError, match=r"storage option is wrong.*annon"):
        tfrtool.count_records(bucket / "f", storage_options={"annon": True})


@pytest.mark.parametrize("name", ["t@2.tfrecord", "*.tfrecord", ""])
def test_chained_urls(bucket, workdir, name):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("t-00000-of-00002.tfrecord", framed(*RECORDS[:3]))
        archive.writestr("t-00001-of-00002.tfrecord", framed(*RECORDS[3:]))
    bucket.put("a.zip", (workdir / "a.zip").read_bytes())
    tfrtool.slice_records(f"zip://{name}::a.zip", "out", range="1:")
    assert (workdir / "out").read_bytes() == framed(*RECORDS[1:])
    assert tfrtool.RecordFile(f"zip://{name}::{bucket / 'a.zip'}")[4] == RECORDS[4]
