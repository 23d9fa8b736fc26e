"""Real servers on the loopback address."""

import logging
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import pytest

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
        data = site.files.get(self.path.partition("?")[0])
        if data is None or site.status:
            self.send_error(site.status or 404)
            return
        start, end = 0, len(data)
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if wanted and site.ranges:
            start, end = int(wanted[1]), min(int(wanted[2] or end) + 1, end)
            if start >= len(data):
                self.send_error(416)
                return
        self.send_response(206 if wanted and site.ranges else 200)
        if wanted and site.ranges:
            self.send_header("Content-Range", f"bytes {start}-{end - 1}/{len(data)}")
        if site.lengths:
            self.send_header("Content-Length", str(end - start))
        self.send_header("ETag", f'"{hash(data)}"')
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


@pytest.fixture
def site(monkeypatch):
    """Serves `files`. `cut(start)` is the offset at which a download's connection drops."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.files, server.requests, server.cut = {}, [], lambda start: 2**62
    server.ranges, server.lengths, server.status = True, True, None
    server.url = f"http://127.0.0.1:{server.server_port}"
    thread = threading.Thread(target=server.serve_forever, args=[0.01])
    thread.start()
    yield server
    server.shutdown()
    server.server_close()
    thread.join()
