"""One HTTP request by urllib3, and what its answer says of the file."""

import errno
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from functools import cache
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.exceptions import HTTPError, InvalidHeader, MaxRetryError

from tfrtool.errors import StorageError, TfrtoolError
from tfrtool.storage.many import REQUESTS_AT_ONCE
from tfrtool.storage.ranges import Busy

_TIMEOUT_SECONDS = 20  # after which another connection is tried
_LONGEST_RETRY_AFTER_SECONDS = 300


class Answer(NamedTuple):
    """What a response's headers say."""

    start: int  # where the body starts in the file
    size: int | None  # of the whole file
    tag: str | None  # the ETag, or else the time of the last change
    validator: str | None  # the tag, if it is strong: no other content can have it


@contextmanager
def as_os_errors() -> Iterator[None]:
    """urllib3's own messages repeat the address, which may be signed."""
    try:
        yield
    except TfrtoolError:
        raise
    except (HTTPError, ValueError) as error:
        reason = (error.reason if isinstance(error, MaxRetryError) else None) or error
        causes = (reason.__cause__, *reason.args)
        told = next((each for each in causes if isinstance(each, OSError)), None)
        if "too many redirects" in str(reason):
            raise OSError("the server redirects without end") from None
        raise OSError(str(told or f"the request failed ({type(reason).__name__})")) from None


@cache
def _pool(proxy: str | None, process: int) -> urllib3.PoolManager:
    """One per process, since a forked child must not share its parent's connections."""
    if not proxy:
        return urllib3.PoolManager(maxsize=REQUESTS_AT_ONCE)
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    login = unquote(urlsplit(proxy).netloc.rpartition("@")[0])
    headers = urllib3.make_headers(proxy_basic_auth=login or None)
    return urllib3.ProxyManager(proxy, proxy_headers=headers, maxsize=REQUESTS_AT_ONCE)


def get(
    url: str, private: Mapping[str, str], public: Mapping[str, str]
) -> urllib3.BaseHTTPResponse:
    """Start a download. The `private` headers and the URL's password never go to another host."""
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    basic = urllib3.make_headers(basic_auth=unquote(login).encode().decode("latin-1") or None)
    private = {**basic, **private}
    proxy = None if proxy_bypass(host) else getproxies().get(parts.scheme)
    only_redirects = urllib3.Retry(
        total=None,
        connect=0,
        read=0,
        other=0,
        redirect=10,
        respect_retry_after_header=False,
        remove_headers_on_redirect=list(private),
    )
    response = _pool(proxy, os.getpid()).request(
        "GET",
        parts._replace(netloc=host, path=quote(parts.path, "/%:@+=,;")).geturl(),
        headers={**private, **public},
        retries=only_redirects,
        timeout=_TIMEOUT_SECONDS,
        preload_content=False,
        decode_content=False,
    )
    if response.status not in (200, 203, 206, 416):
        response.close()
        raise _refusal(url, response)
    return response


def _refusal(url: str, response: urllib3.BaseHTTPResponse) -> OSError:
    status = response.status
    answer = f"the server answered {status} {response.reason}"
    if status in (404, 410):
        return FileNotFoundError(errno.ENOENT, answer)
    if status < 500 and status not in (408, 429):
        return PermissionError(errno.EACCES, answer)
    with suppress(InvalidHeader):
        if seconds := urllib3.Retry().get_retry_after(response):
            if seconds <= _LONGEST_RETRY_AFTER_SECONDS:
                return Busy(answer, seconds)
            return StorageError(
                f"cannot read {url}: {answer}", hint=f"It asks for a pause of {seconds:,.0f} s."
            )
    return OSError(answer)


def describe(response: urllib3.BaseHTTPResponse) -> Answer:
    headers = response.headers
    start, size = 0, response.length_remaining
    if response.status == 206:
        if not (
            span := re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", headers.get("Content-Range", ""))
        ):
            raise OSError("the server sent a part of the file without saying which")
        start, size = int(span[1]), None if span[2] == "*" else int(span[2])
    tag = headers.get("ETag") or headers.get("Last-Modified")
    return Answer(start, size, tag, tag if _has_strong_tag(headers) else None)


def _has_strong_tag(headers: Mapping[str, str]) -> bool:
    """By RFC 9110, section 8.8. A file can change twice within the second that a date names."""
    if etag := headers.get("ETag"):
        return not etag.startswith("W/")
    with suppress(KeyError, ValueError, TypeError):
        changed, now = (parsedate_to_datetime(headers[name]) for name in ("Last-Modified", "Date"))
        return changed < now
    return False
