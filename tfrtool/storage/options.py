"""The `storage_options` of a call. A pinned path keeps those that it was made under."""

import functools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, ParamSpec, TypeAlias, TypeVar

from tfrtool.errors import StructureError, UsageError
from tfrtool.parallel import storage_options
from tfrtool.text import conceal

P = ParamSpec("P")
R = TypeVar("R")

StorageOptions: TypeAlias = Mapping[str, Any]

_SECRET_NAME = re.compile("key|secret|token|password|username|authorization", re.IGNORECASE)


@contextmanager
def using_options(options: StorageOptions | None) -> Iterator[None]:
    """Give these options to the stores during the block. None keeps the current ones."""
    if options is None:
        yield
        return
    if not isinstance(options, Mapping):
        raise StructureError(f"storage_options must be a dict, not {type(options).__name__}")
    options = _nested(options)
    _conceal_values(options)
    token = storage_options.set(options)
    try:
        yield
    finally:
        storage_options.reset(token)


def add_options(options: StorageOptions) -> None:
    """Give these options to the stores from now on, as a command does."""
    _conceal_values(options)
    storage_options.set({**storage_options.get(), **options})


def parse_options(pairs: Iterable[str]) -> dict[str, Any]:
    """Read `KEY=VALUE` pairs."""
    options = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not (equals and re.fullmatch(r"[\w-]+(\.[\w-]+)*", key)):  # unshown: it may be a secret
            raise UsageError("a --storage-option is not KEY=VALUE", hint="Write it as anon=true.")
        options[key] = _parse_value(key.rpartition(".")[2], text)
    return _nested(options)


def _nested(options: StorageOptions) -> dict[str, Any]:
    """A dot in a key nests it, as in `client_kwargs.region_name`."""
    result: dict[str, Any] = {}
    for key, value in options.items():
        *sections, name = key.split(".")
        level = result
        for section in sections:
            if not isinstance(inner := level.get(section, {}), Mapping):
                raise UsageError(f"the storage option {section} is given twice", hint="Keep one.")
            level[section] = dict(inner)  # a copy, as it may be the caller's
            level = level[section]
        level[name] = value
    return result


def _parse_value(name: str, text: str) -> Any:
    """JSON where it is that, and else text. A secret may be all digits."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if text.startswith("{") or not _SECRET_NAME.search(name):
        with suppress(ValueError):
            return json.loads(text)
    return text


def takes_options(function: Callable[P, R]) -> Callable[P, R]:
    """Decorate a function, so that its `storage_options` keyword holds for the whole call."""

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        options: Any = kwargs.get("storage_options")
        with using_options(options):
            return function(*args, **kwargs)

    return wrapper


def options_for(protocol: str, options: StorageOptions) -> dict[str, Any]:
    """The options for one protocol. As in fsspec, `{"s3": {...}}` holds those for S3 alone."""
    families = [("s3", "s3a"), ("gs", "gcs"), ("http", "https")]
    names = next((family for family in families if protocol in family), (protocol,))
    sections = {name for family in (*families, names) for name in family}
    chosen = {key: value for key, value in options.items() if key not in sections}
    for name in names:
        chosen.update(options.get(name, {}))
    return chosen


def _conceal_values(options: StorageOptions) -> None:
    """Short values are spared, as they would blot out ordinary words."""
    for name, value in options.items():
        if isinstance(value, Mapping):
            _conceal_values(value)
        elif isinstance(value, str) and len(value) >= (5 if _SECRET_NAME.search(name) else 8):
            conceal(value, "***")
