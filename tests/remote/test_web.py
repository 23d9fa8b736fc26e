import gzip
import random
import tarfile
import zipfile

import pytest

import tfrtool
from tests.support import example, framed, ints
from tfrtool import MissingFileError, StorageError, storage
from tfrtool.storage import ranges

PAYLOADS = [random.Random(number).randbytes(84) for number in range(50)]  # 100 bytes a frame
DATA = framed(*PAYLOADS)


@pytest.fixture
def url(site, monkeypatch):
    monkeypatch.setattr(ranges, "_FIRST_PAUSE_SECONDS", 0)
    site.files["/f"] = DATA
    return f"{site.url}/f"


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_dropped_connection_goes_on_from_its_offset(site, url, compress):
    site.files["/f"], site.cut = compress(DATA), lambda start: start + 700
    assert list(tfrtool.read_records(url)) == PAYLOADS
    assert [start for start, _ in site.requests if start] == list(
        range(700, len(site.files["/f"]), 700)
    )


def test_server_that_ignores_ranges_is_read_again_from_the_start(site, url):
    cuts = iter([1000, 3000])
    site.ranges, site.cut = False, lambda _: next(cuts, 10**9)
    assert list(tfrtool.read_records(url)) == PAYLOADS
    assert tfrtool.RecordFile(url)[7] == PAYLOADS[7]


def test_drop_between_records_never_looks_like_the_end(site, url):
    site.cut, seen = lambda _: 1000, []
    with pytest.raises(StorageError, match=r"ended at byte 1,000 of 5,000 \(tried 5 times\)"):
        seen.extend(tfrtool.read_records(url))
    assert seen == PAYLOADS[:10]
    assert [start for start, _ in site.requests].count(1000) <= 5


def test_download_without_a_length_is_not_trusted(site, url):
    site.ranges = site.lengths = False
    with pytest.raises(StorageError, match="no length"):
        tfrtool.count_records(url)


def test_file_that_changes_between_connections_is_an_error(site, url):
    def cut_and_change(start):
        site.files["/f"] = framed(*reversed(PAYLOADS))
        return start + 1000

    site.cut = cut_and_change
    with pytest.raises(StorageError, match="changed while"):
        tfrtool.count_records(url)


def test_shards_empty_files_and_missing_ones(site, url):
    site.files.update({"/t-00000-of-00002": DATA, "/t-00001-of-00002": b""})
    assert tfrtool.count_records(f"{site.url}/t@2") == 50
    del site.files["/t-00001-of-00002"]
    with pytest.raises(MissingFileError, match="t-00001-of-00002"):
        tfrtool.count_records(f"{site.url}/t@2")


def test_credentials_never_show(site, url, run):
    signed = url.replace("//", "//me:pa55word@") + "?X-Signature=5ecret"
    shown = [run("inspect", signed, "--json").out, run("validate", signed).out]
    site.files["/f"] = DATA[:-1]
    shown += [run("inspect", signed, code=1).err, run("validate", signed, "--json", code=1).out]
    site.status = 403
    shown.append(run("inspect", signed, "--debug", code=3).err)
    assert "403" in shown[-1]
    assert not [text for text in shown if "pa55word" in text or "5ecret" in text]


def test_web_address_cannot_be_written(site, url, run):
    assert "can only be read" in run("slice", url, "-o", f"{site.url}/g", code=3).err


@pytest.mark.parametrize(
    "tags",
    [{}, {"ETag": 'W/"1"'}, {"Last-Modified": "Fri, 01 Jan 2100 00:00:00 GMT"}],
    ids=["none", "weak", "not yet a second old"],
)
def test_download_is_not_resumed_without_a_strong_validator(site, url, tags):
    site.tags, seen = lambda _: tags, []
    assert list(tfrtool.read_records(url)) == PAYLOADS
    site.cut = lambda start: start + 1000
    with pytest.raises(StorageError, match="dropped at byte 1,000, and the server gives no proof"):
        seen.extend(tfrtool.read_records(url))
    assert seen == PAYLOADS[:10]


def test_download_is_resumed_by_an_old_date(site, url):
    date = "Mon, 01 Jan 2024 00:00:00 GMT"
    site.tags, site.cut = lambda _: {"Last-Modified": date}, lambda start: start + 3000
    assert list(tfrtool.read_records(url)) == PAYLOADS
    assert site.headers[-1]["If-Range"] == date


def test_chunked_answer_after_a_range_is_the_same_file_unless_it_is_longer(site, url):
    site.chunks, site.tags = True, lambda _: {}
    assert list(tfrtool.read_records(url)) == PAYLOADS
    records = tfrtool.read_records(url)
    site.files["/f"] = DATA * 2
    with pytest.raises(StorageError, match="changed while"):
        list(records)


def test_retry_after_is_heeded(site, url, monkeypatch):
    answers, pauses = iter([(429, {"Retry-After": "5"}), (503, {"Retry-After": "7"})]), []
    site.answer = lambda _: next(answers, None)
    monkeypatch.setattr(ranges, "pause_as_asked", lambda _, seconds: pauses.append(seconds))
    assert tfrtool.count_records(url) == 50
    assert pauses == [5, 7]


def test_credentials_follow_a_redirect_only_within_the_host(site, other_site, url):
    targets = {"/near": "/f", "/far": f"{other_site.url}/f", "/round": "/round"}
    site.answer = lambda path: path in targets and (302, {"Location": targets[path]})
    other_site.files["/f"] = DATA
    start, options = site.url.replace("//", "//me:pa55word@"), {"headers": {"X-Key": "open sesame"}}
    for name in ("near", "far"):
        assert tfrtool.count_records(f"{start}/{name}", storage_options=options) == 50
    for server, sent in (
        (site, ("Basic bWU6cGE1NXdvcmQ=", "open sesame")),
        (other_site, (None, None)),
    ):
        assert {(each["Authorization"], each["X-Key"]) for each in server.headers} == {sent}
    with pytest.raises(StorageError, match="redirects without end"):
        tfrtool.count_records(f"{site.url}/round")


def test_a_schemas_form_comes_from_its_name_without_the_query(site):
    site.files["/s.toml"] = b'[features]\nn = "int64"\n'
    key = {"https": {"headers": {"X-Key": "opens-the-door"}}}
    schema = tfrtool.Schema.load(f"{site.url}/s.toml?dl=1", storage_options=key)
    assert schema == tfrtool.Schema.load("n:int64")
    assert {headers["X-Key"] for headers in site.headers} == {"opens-the-door"}


def test_query_is_no_part_of_the_name_and_refused_probes_are_harmless(site, workdir):
    site.files.update({"/t-00000-of-00002": DATA, "/t-00001-of-00002": DATA, "/r.csv": b"n\n7\n"})
    asked = set()

    def refuse_others(path):
        asked.add(path)
        return path.removesuffix("?dl=a/b") not in site.files and (403, {})

    site.answer, shards = refuse_others, f"{site.url}/t@2?dl=a/b"
    assert tfrtool.RecordFile(shards)[57] == PAYLOADS[7]
    assert "/t-00000-of-00002.idx?dl=a/b" in asked
    assert [each.records for each in tfrtool.validate(shards).files] == [50, 50]
    tfrtool.create(f"{site.url}/r.csv?dl=a/b", "rows")
    assert (workdir / "rows").read_bytes() == framed(example({"n": ints(7)}))
    del site.files["/t-00001-of-00002"]
    with pytest.raises(StorageError, match=r"t-00001-of-00002.*403"):
        tfrtool.count_records(shards)


def serve_archives(site, workdir):
    (workdir / "t").write_bytes(DATA)
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write("t")
    with tarfile.open("a.tar.gz", "w:gz") as archive:
        archive.add("t")
    site.files.update({f"/{name}": (workdir / name).read_bytes() for name in ("a.zip", "a.tar.gz")})


@pytest.mark.parametrize("chain", ["zip://t::{}/a.zip?sig=1", "tar://t::{}/a.tar.gz?sig=1"])
def test_archive_on_the_web_survives_dropped_connections(site, workdir, chain):
    serve_archives(site, workdir)
    site.cut = lambda start: start + 500
    assert list(tfrtool.read_records(chain.format(site.url))) == PAYLOADS


def test_tar_in_a_chain_is_not_listed_just_to_tell_its_files_apart(site, workdir):
    serve_archives(site, workdir)
    names = ("t", "t/", "u")
    one, same, other = (storage.identity(f"tar://{each}::{site.url}/a.tar.gz") for each in names)
    assert one == same != other
    assert site.requests == []


def test_chain_keeps_headers_from_another_host(site, other_site, workdir):
    serve_archives(other_site, workdir)
    site.answer = lambda path: (302, {"Location": other_site.url + path})
    options = {"https.headers.X-Key": "opens-the-door"}
    assert tfrtool.count_records(f"zip://t::{site.url}/a.zip", storage_options=options) == 50
    assert {headers["X-Key"] for headers in site.headers} == {"opens-the-door"}
    assert {headers["X-Key"] for headers in other_site.headers} == {None}


def test_chain_hides_its_password_and_query_and_says_when_it_is_refused(site):
    site.answer = lambda path: (403, {})
    address = site.url.replace("://", "://me:chain-password@")
    with pytest.raises(StorageError, match="refused") as caught:
        tfrtool.count_records(f"zip://t@2::{address}/a.zip?sig=chain-signature")
    assert "chain-" not in str(caught.value)


def test_manifest_of_signed_addresses_holds_plain_names(site, workdir):
    site.files["/t"] = DATA
    (workdir / "t").write_bytes(DATA)
    tfrtool.index(f"{site.url}/t?sig=first/one", output="m.json", format="manifest")
    assert "sig=" not in (workdir / "m.json").read_text()
    for copy in ("t", f"{site.url}/t?sig=second"):
        assert tfrtool.validate(copy, manifest="m.json").ok


@pytest.mark.parametrize("headers", ["Bearer abc", {"Authorization": "Bearer abc\n"}])
def test_malformed_headers_are_a_usage_error(site, headers):
    with pytest.raises(tfrtool.UsageError, match="header"):
        tfrtool.count_records(f"{site.url}/t", storage_options={"headers": headers})


def test_a_web_server_is_said_to_have_no_listing(site, workdir):
    with pytest.raises(StorageError, match="cannot be listed"):
        tfrtool.count_records(f"{site.url}/t-*")
    with pytest.raises(StorageError, match="cannot be listed"):
        tfrtool.create(f"{site.url}/images", output="out")
