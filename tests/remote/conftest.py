"""Real servers on the loopback address."""

import logging
import os
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import pytest

from tests.remote.google_storage import GoogleStorage
from tfrtool.storage.operations import _remote_store

# gcsfs reads these on each use, also on a thread that outlives its test. Without them it would ask
# Google for objects, and for when a token expires.
os.environ.update(STORAGE_EMULATOR_HOST="http://127.0.0.1:0", FETCH_RAW_TOKEN_EXPIRY="false")

_bucket_numbers = count()


@pytest.fixture(scope="session")
def s3_server():
    """moto's S3 API. The environment then points this process and its children at it."""
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
            "AWS_ACCESS_KEY_ID": "dummy-access-key-id",
            "AWS_SECRET_ACCESS_KEY": "dummy-secret-access-key",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "127.0.0.1",
        }.items():
            patch.setenv(name, value)
        import boto3

        yield boto3.client("s3")
    server.stop()


class Bucket:
    """Seen through boto3, apart from the code under test."""

    def __init__(self, client):
        self.client, self.name = client, f"bucket-{next(_bucket_numbers)}"
        client.create_bucket(Bucket=self.name)

    def __truediv__(self, key):
        return f"s3://{self.name}/{key}"

    def put(self, key, data):
        self.client.put_object(Bucket=self.name, Key=key, Body=data)

    def contents(self, prefix=""):
        listing = self.client.list_objects_v2(Bucket=self.name, Prefix=prefix).get("Contents", [])
        return {
            entry["Key"]: self.client.get_object(Bucket=self.name, Key=entry["Key"])["Body"].read()
            for entry in listing
        }

    def unfinished_uploads(self):
        return self.client.list_multipart_uploads(Bucket=self.name).get("Uploads", [])


@pytest.fixture
def bucket(s3_server):
    return Bucket(s3_server)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        site.headers.append(self.headers)
        if answer := site.answer(self.path):
            self.send_response(answer[0])
            for header in {"Content-Length": 0, **answer[1]}.items():
                self.send_header(*header)
            self.end_headers()
            return
        data = site.files.get(self.path.partition("?")[0])
        if data is None or site.status:
            self.send_error(site.status or 404)
            return
        start, end = 0, len(data)
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        tags = site.tags(data)
        if "If-Range" in self.headers and self.headers["If-Range"] not in tags.values():
            wanted = None
        if wanted and site.ranges:
            start, end = int(wanted[1]), min(int(wanted[2] or end) + 1, end)
            if start >= len(data):
                self.send_error(416)
                return
        self.send_response(206 if wanted and site.ranges else 200)
        if wanted and site.ranges:
            self.send_header("Content-Range", f"bytes {start}-{end - 1}/{len(data)}")
        if is_chunked := site.chunks and not wanted:
            self.send_header("Transfer-Encoding", "chunked")
            data = b"%x\r\n%b\r\n0\r\n\r\n" % (len(data), data)
            end = len(data)
        if site.lengths and not is_chunked:
            self.send_header("Content-Length", str(end - start))
        for header in tags.items():
            self.send_header(*header)
        self.end_headers()
        site.requests.append((start, end))
        if not (wanted and wanted[2]):
            end = min(end, site.cut(start))
        try:
            self.wfile.write(data[start:end])
        except ConnectionError:
            return

    def log_message(self, *arguments):
        pass


@contextmanager
def _serving(server):
    thread = threading.Thread(target=server.serve_forever, args=[0.01])
    thread.start()
    yield server
    server.shutdown()
    server.server_close()
    thread.join()


def _site():
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.files, server.requests, server.cut = {}, [], lambda start: 2**62
    server.ranges, server.lengths, server.chunks, server.status = True, True, False, None
    server.headers, server.answer = [], lambda path: None
    server.tags = lambda data: {"ETag": f'"{hash(data)}"'}
    server.url = f"http://127.0.0.1:{server.server_port}"
    return _serving(server)


@pytest.fixture
def site(monkeypatch):
    """Serves `files`. `cut(start)` is the offset at which a download's connection drops.

    `answer(path)` can give a status and headers in place of a file.
    """
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with _site() as server:
        yield server


@pytest.fixture
def other_site():
    with _site() as server:
        yield server


@pytest.fixture
def google(monkeypatch, tmp_path):
    """The bucket gs://b. This process and its children find it, and no credentials."""
    with _serving(GoogleStorage()) as server:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("CLOUDSDK_CONFIG", str(tmp_path))
        monkeypatch.delenv("GOOGLE_APPLICATION_CREDENTIALS", raising=False)
        _remote_store.cache_clear()  # a listing of the last test's bucket
        yield server
