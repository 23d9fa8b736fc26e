"""The web address at the end of a chain such as `zip://name::https://host/a.zip`.

fsspec would read it with a client of its own, which neither resumes a download, nor notices a
changed file, nor keeps headers from another host. So it is given our reader instead.
"""

import errno
import io
from typing import IO, Any
from urllib.parse import quote, unquote

import fsspec

from tfrtool.storage.options import StorageOptions, using_options
from tfrtool.storage.pins import pinned
from tfrtool.storage.urls import web_address_in, without_tail
from tfrtool.storage.web import WebStore


class _WebFiles(fsspec.AbstractFileSystem):  # type: ignore[misc]
    """Its paths are whole addresses, quoted."""

    protocol = "tfrtoolweb"
    cachable = False

    def __init__(self, options: StorageOptions, **ignored: Any) -> None:
        super().__init__()
        self._options = options

    def _address(self, path: str) -> str:
        with using_options(self._options):
            return pinned(unquote(self._strip_protocol(path)))

    def info(self, path: str, **ignored: Any) -> dict[str, Any]:
        if not (found := WebStore().info(self._address(path))):
            raise FileNotFoundError(errno.ENOENT, "it does not exist")
        return {"name": path, "type": "file", "size": found.size}

    def _open(self, path: str, mode: str = "rb", **ignored: Any) -> IO[bytes]:
        if mode != "rb":
            raise OSError(errno.EROFS, "a web address cannot be written")
        reader = WebStore().reader(self._address(path))
        vars(reader)["name"] = without_tail(reader.url)  # tells tar:// the compression
        return io.BufferedReader(reader)


fsspec.register_implementation(_WebFiles.protocol, _WebFiles, clobber=True)


def open_chain(url: str, options: StorageOptions) -> tuple[Any, str]:
    """The outermost file system, and the path within it."""
    if address := web_address_in(url):
        url = f"{url.removesuffix(address)}{_WebFiles.protocol}://{quote(address, safe='')}"
        options = {**options, _WebFiles.protocol: {"options": options}}
    filesystem, path = fsspec.core.url_to_fs(url, **options)
    return filesystem, path
