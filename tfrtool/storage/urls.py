"""The parts of a URL."""

import re

_URL = re.compile(r"(?:\w+::)*([A-Za-z][\w+.-]+)://(?:[^/@:]*(:[^/@]+)@)?")


def is_url(path: str) -> bool:
    return "://" in path and _URL.match(path) is not None


def is_web(path: str) -> bool:
    return path[:8].lower().startswith(("http://", "https://"))


def password_of(url: str) -> str | None:
    """The `:password` before a host."""
    match = _URL.match(url)
    return match[2] if match else None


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
