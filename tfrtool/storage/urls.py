"""The parts of a URL, and of a path through an archive."""

import os
import re

_URL = re.compile(r"(?:\w+::)*([A-Za-z][\w+.-]+)://(?:[^/@:]*(:[^/@]+)@)?")

# Compressed tars are among these so that they can be refused with advice.
_ARCHIVE = r"\.(?i:zip|tar|tgz|tbz2?|txz|tar\.(?:gz|bz2|xz|zst))"
THROUGH_ARCHIVE = re.compile(rf"{_ARCHIVE}(?=[/{re.escape(os.sep)}])")


def is_url(path: str) -> bool:
    return "://" in path and _URL.match(path) is not None


def is_web(path: str) -> bool:
    return path[:8].lower().startswith(("http://", "https://"))


def web_address_in(url: str) -> str:
    """The URL if it is a web address, or the one that its chain ends in. Else empty."""
    match = re.search("(?:^|::)(https?://.*)", url, re.IGNORECASE)
    return match[1] if match else ""


def passwords_in(url: str) -> list[str]:
    """The `:password` before each host."""
    return [match[2] for match in _URL.finditer(url) if match[2]]


def host_of(url: str) -> str:
    """The protocol with the host or bucket."""
    protocol, _, rest = url.partition("://")
    return f"{protocol}://{re.split('[/?#]', rest)[0].rpartition('@')[2]}"


def split_tail(path: str) -> tuple[str, str]:
    """The part that ends in the file's name, and what follows it.

    That tail is the query of a web address, or the `::a.zip` of `zip://name::a.zip`.
    """
    if not is_url(path):
        return path, ""
    tail = re.compile("[?#]" if is_web(path) else "::").search(path, path.index("://"))
    return (path[: tail.start()], path[tail.start() :]) if tail else (path, "")


def without_tail(path: str) -> str:
    return split_tail(path)[0]


def has_extension(path: str, *extensions: str) -> bool:
    """Whether the file's name ends in one of these, in any letter case."""
    return without_tail(path).lower().endswith(extensions)


def has_archive_name(path: str) -> bool:
    return re.search(f"{_ARCHIVE}$", without_tail(path)) is not None
