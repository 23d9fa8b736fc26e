"""A stand-in for Google Cloud Storage's JSON API, with one bucket and no object versioning.

It follows Google's pages on the API, on generations, and on the transcoding of gzip files.
"""

import gzip
import json
import re
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

_TIME = "2024-01-01T00:00:00.000Z"


class StoredObject(NamedTuple):
    data: bytes
    generation: int
    encoding: str | None


class GoogleStorage(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _GoogleHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.objects, self.uploads = {}, {}
        self.requests = []  # each one's verb and object
        self.before = lambda verb, name: None  # is called before each answer
        self.always_inflates = False  # as if Accept-Encoding had been lost on the way
        self.token = None  # if set, the bucket is private
        self.latency = 0
        self._generations = count(1_700_000_000_000_000)

    def put(self, name, data, encoding=None):
        self.objects[name] = StoredObject(data, next(self._generations), encoding)

    def resource(self, name):
        data, generation, encoding = self.objects[name]
        return {
            "kind": "storage#object",
            "bucket": "b",
            "name": name,
            "size": str(len(data)),
            "generation": str(generation),
            "metageneration": "1",
            "etag": f"C{generation:x}",
            "timeCreated": _TIME,
            "updated": _TIME,
            **({"contentEncoding": encoding} if encoding else {}),
        }

    def handle_error(self, request, client_address):
        """A client may hang up."""


class _GoogleHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _route(self):
        address, store = urlsplit(self.path), self.server
        self.query = dict(parse_qsl(address.query))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        for method, pattern, verb in (
            ("GET", "/storage/v1/b/b", "bucket"),
            ("GET", "/storage/v1/b/b/o/?", "list"),
            ("GET", "/storage/v1/b/b/o/([^/]+)", "describe"),
            ("GET", "/download/storage/v1/b/b/o/([^/]+)", "download"),
            ("POST", "/storage/v1/b/b/o/([^/]+)/rewriteTo/b/b/o/([^/]+)", "copy"),
            ("DELETE", "/storage/v1/b/b/o/([^/]+)", "delete"),
            ("POST", "/upload/storage/v1/b/b/o", "upload"),
            ("DELETE", "/upload/storage/v1/b/b/o", "cancel"),
        ):
            if method == self.command and (match := re.fullmatch(pattern, address.path)):
                names = [unquote(name) for name in match.groups()]
                request = verb, names[0] if names else None
                store.requests.append(request)
                store.before(*request)
                time.sleep(store.latency)
                if store.token and self.headers["Authorization"] != f"Bearer {store.token}":
                    return self._fail(401, "Anonymous caller does not have access")
                if names and not self._exists(names[0]):
                    break
                return getattr(self, f"_{verb}")(*names)
        return self._fail(404, "No such object")

    do_GET = do_POST = do_DELETE = _route

    def _exists(self, name):
        found = self.server.objects.get(name)
        return found and int(self.query.get("generation", found.generation)) == found.generation

    def _send(self, status, body=b"", headers=()):
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        headers = dict(headers)
        if "Transfer-Encoding" in headers:
            body = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
        else:
            headers["Content-Length"] = len(body)
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def _fail(self, status, message):
        self._send(status, {"error": {"code": status, "message": message}})

    def _bucket(self):
        self._send(200, {"kind": "storage#bucket", "name": "b"})

    def _describe(self, name):
        self._send(200, self.server.resource(name))

    def _list(self):
        prefix, items, prefixes = self.query.get("prefix", ""), [], set()
        for name in sorted(name for name in list(self.server.objects) if name.startswith(prefix)):
            folder, slash, _ = name.removeprefix(prefix).partition("/")
            if slash and "delimiter" in self.query:
                prefixes.add(f"{prefix}{folder}/")
            else:
                items.append(self.server.resource(name))
        self._send(200, {"kind": "storage#objects", "items": items, "prefixes": sorted(prefixes)})

    def _download(self, name):
        data, _, encoding = self.server.objects[name]
        headers = {"X-Goog-Stored-Content-Encoding": encoding or "identity"}
        if encoding:
            if self.server.always_inflates or "gzip" not in self.headers["Accept-Encoding"]:
                # Transcoding ignores Range, and states no length.
                headers["Transfer-Encoding"] = "chunked"
                return self._send(200, gzip.decompress(data), headers)
            headers["Content-Encoding"] = encoding
        if not (span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))):
            return self._send(200, data, headers)
        start, end = int(span[1]), min(int(span[2] or len(data)) + 1, len(data))
        if start >= len(data):
            return self._fail(416, "Request range not satisfiable")
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{len(data)}"
        return self._send(206, data[start:end], headers)

    def _copy(self, name, target):
        self.server.put(target, self.server.objects[name].data)
        self._send(200, {"done": True, "resource": self.server.resource(target)})

    def _delete(self, name):
        del self.server.objects[name]
        self._send(204)

    def _upload(self):
        """A resumable upload: one request opens it, and the others each bring a chunk."""
        store = self.server
        if not (session := self.query.get("upload_id")):
            session = str(next(store._generations))
            store.uploads[session] = json.loads(self.body)["name"], bytearray()
            place = f"{store.url}/upload/storage/v1/b/b/o?uploadType=resumable&upload_id={session}"
            return self._send(200, headers={"Location": place})
        name, data = store.uploads[session]
        data += self.body
        if self.headers["Content-Range"].endswith("/*"):
            if len(self.body) % (256 << 10):
                return self._fail(400, "A chunk must be a multiple of 256 KiB")
            return self._send(308, headers={"Range": f"bytes=0-{len(data) - 1}"})
        del store.uploads[session]
        store.put(name, bytes(data))
        return self._send(200, store.resource(name))

    def _cancel(self):
        self.server.uploads.pop(self.query["upload_id"], None)
        self._send(499)

    def log_message(self, *arguments):
        pass
