"""The fsspec file system for a URL, with the user's options, and its errors as ours."""

import errno
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Lock
from typing import Any, NamedTuple, TypeVar

from tfrtool.errors import TfrtoolError, UsageError, import_extra, install_hint
from tfrtool.storage.many import REQUESTS_AT_ONCE
from tfrtool.storage.options import options_for
from tfrtool.storage.patience import patiently
from tfrtool.storage.pins import options_of
from tfrtool.storage.urls import host_of

T = TypeVar("T")

_SERVICES = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}

_clients: dict[tuple[int, str, str], Any] = {}  # by process, service and options
_locks: dict[int, Lock] = {}  # by process, as a fork could copy a lock that is held


class Located(NamedTuple):
    url: str
    filesystem: Any
    path: str  # within the file system
    service: str | None  # "s3" or "gcs"

    @property
    def is_object_store(self) -> bool:
        return bool(self.filesystem.async_impl)

    def ask(self, call: Callable[[], T]) -> T:
        """Make a small request."""
        with as_os_errors():
            return patiently(self.url, call)

    def ask_slowly(self, call: Callable[[], T]) -> T:
        """Make requests that may rightly take long: a listing, an upload or a copy."""
        with as_os_errors():
            return patiently(self.url, call, self._ping)

    def _ping(self) -> None:
        with suppress(FileNotFoundError, PermissionError), as_os_errors():  # answers too
            self.filesystem.info(self.path)


@contextmanager
def as_os_errors() -> Iterator[None]:
    """Turn a client's own errors into OSErrors, without causes that may hold signed addresses."""
    try:
        yield
    except (TfrtoolError, MemoryError, Warning):
        raise
    except Exception as error:
        text = str(error).partition("\n")[0] or type(error).__name__
        if "credential" in type(error).__name__.lower():
            raise PermissionError(f"{text}; set them up as for the store's own tools") from None
        is_refused = getattr(error, "code", None) in (401, 403) or text.startswith("Forbidden")
        if is_refused or isinstance(error, PermissionError):
            raise PermissionError(errno.EACCES, "access was refused") from None
        # A BrokenPipeError would pass for a reader that closed our output, which is no failure.
        if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
            raise
        raise OSError(text) from None


def _protocol_of(url: str) -> str:
    return url.partition("://")[0].partition("::")[0]


def filesystem_class(url: str) -> Any:
    """For a chain, that of its first link."""
    fsspec, protocol = import_extra("fsspec", "remote", "a URL"), _protocol_of(url)
    try:
        return fsspec.get_filesystem_class(protocol)
    except ValueError:
        raise UsageError(f"no storage is known for {protocol}://", hint="Check the URL.") from None
    except ImportError as error:
        hint = install_hint("remote") if protocol in _SERVICES else f"{error}."
        raise UsageError(f"{protocol}:// needs a package that is missing", hint=hint) from None


def locate(url: str) -> Located:
    """A chain is opened anew each time, since readers of one archive would share a position."""
    kind, protocol = filesystem_class(url), _protocol_of(url)
    given = options_of(url)
    options = dict(given) if "::" in url else options_for(protocol, given)
    if kind.async_impl:
        # A listing that fsspec remembered would hide what other processes have written since.
        options["use_listings_cache"] = False
    with as_os_errors():
        if "::" in url:  # making this file system can already read from the next in the chain
            from tfrtool.storage.chains import open_chain

            filesystem, path = patiently(url, lambda: open_chain(url, options))
        elif service := _SERVICES.get(protocol):
            return Located(
                url, _client(url, kind, service, options), kind._strip_protocol(url), service
            )
        else:
            from fsspec.core import url_to_fs

            filesystem, path = url_to_fs(url, **options)
    return Located(url, filesystem, path, None)


def _client(url: str, kind: Any, service: str, options: dict[str, Any]) -> Any:
    key = os.getpid(), service, repr(options)
    with _locks.setdefault(os.getpid(), Lock()):
        if key not in _clients:
            connect = _connect_s3 if service == "s3" else _connect_gcs
            try:
                _clients[key] = patiently(host_of(url), lambda: connect(kind, dict(options)))
            except (TypeError, AttributeError) as error:
                hint = f"See the parameters of {kind.__name__}."
                raise UsageError(f"a storage option is wrong: {error}", hint=hint) from None
        return _clients[key]


def _connect_s3(kind: Any, options: dict[str, Any]) -> Any:
    """With no credentials to be found, requests are anonymous."""
    from botocore.exceptions import NoCredentialsError
    from fsspec.config import conf

    configured = conf.get("s3", {}).get("config_kwargs", {})
    options["config_kwargs"] = {
        "max_pool_connections": REQUESTS_AT_ONCE,
        **options.get("config_kwargs", configured),
    }
    filesystem = kind(**options, skip_instance_cache=True)
    try:
        filesystem.url("bucket/key")  # signs an address, and sends nothing
    except NoCredentialsError:
        if "anon" in options:
            raise
        return kind(**options, anon=True, skip_instance_cache=True)
    return filesystem


def _connect_gcs(kind: Any, options: dict[str, Any]) -> Any:
    """gcsfs turns anonymous by itself when it finds no credentials."""
    # It logs a traceback for errors that it also raises. Python prints those if nobody listens.
    logging.getLogger("gcsfs").addHandler(logging.NullHandler())
    if options.pop("anon", False):
        options["token"] = "anon"
    return kind(**options, skip_instance_cache=True)
