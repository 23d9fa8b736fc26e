"""--scheduler: the same plan, on a Dask cluster's executor."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from tfrtool.cli import console
from tfrtool.cli.command import option
from tfrtool.errors import StorageError, UsageError, import_extra
from tfrtool.storage.patience import in_background

_CONNECT_SECONDS = 5
_CLOSE_SECONDS = 0.5


def on_cluster(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add --scheduler. The command gets `executor`, which is None without it."""

    @option(
        "--scheduler",
        group="General",
        metavar="tcp://HOST:PORT",
        help="Run on this Dask cluster, whose workers see the same storage.",
    )
    @functools.wraps(function)
    def wrapper(scheduler: str | None, **others: Any) -> Any:
        if scheduler is None:
            return function(executor=None, **others)
        with _connect(scheduler) as executor:
            return function(executor=executor, **others)

    return wrapper


@contextmanager
def _connect(address: str) -> Iterator[Any]:
    import logging

    distributed = import_extra("distributed", "cluster", "--scheduler")
    if not console.settings.debug:
        logging.disable()  # Dask logs tracebacks for the failures that we report ourselves
    try:
        distributed.comm.resolve_address(address)  # a Client hangs on a bad address
        start = functools.partial(
            distributed.Client, address, timeout=_CONNECT_SECONDS, set_as_default=False
        )
        # A Client's timeout does not cover a scheduler that accepts and then says nothing.
        client = in_background(start).result(2 * _CONNECT_SECONDS)
    except ValueError as error:
        raise UsageError(f"{address!r} is not an address", hint="Write tcp://HOST:PORT.") from error
    except OSError as error:
        hint = "Check the address, and that `dask scheduler` runs there."
        raise StorageError(f"no scheduler answers at {address}", hint=hint) from error
    try:
        yield client.get_executor()
    finally:
        with suppress(OSError):  # the scheduler may be gone, or silent
            client.close(timeout=_CLOSE_SECONDS)
