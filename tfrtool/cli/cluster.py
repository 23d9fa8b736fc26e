"""--scheduler: the same plan, on a Dask cluster's executor."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tfrtool.cli import console
from tfrtool.cli.command import option
from tfrtool.errors import StorageError, UsageError, import_extra

_CONNECT_SECONDS = 5
_WAIT_FOR_A_WORKER_SECONDS = 120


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
    from concurrent.futures import CancelledError

    distributed = import_extra("distributed", "cluster", "--scheduler")
    try:
        distributed.comm.resolve_address(address)  # a Client hangs on a bad address
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise UsageError(f"{address!r} is not an address", hint="Write tcp://HOST:PORT.") from error
    except OSError as error:
        hint = "Check the address, and that `dask scheduler` runs there."
        raise StorageError(f"no scheduler answers at {address}", hint=hint) from error
    with client:
        _check_workers(client, address)
        try:
            yield client.get_executor(pure=False)
        except distributed.KilledWorker as error:
            hint = "It may need more memory than they have. Their logs say more."
            raise StorageError("one task killed several workers", hint=hint) from error
        except CancelledError as error:
            raise StorageError(f"the scheduler at {address} went away") from error


def _check_workers(client: Any, address: str) -> None:
    """Wait for a worker, and require our version: another could write different bytes."""
    from tfrtool import __version__

    def version() -> str:  # nested, so that it travels by value to a worker without tfrtool
        try:
            return str(__import__("tfrtool").__version__)
        except ImportError:
            return "none"

    if not client.nthreads():
        console.note(f"Waiting for a worker to join {address}.")
    try:
        client.wait_for_workers(1, timeout=_WAIT_FOR_A_WORKER_SECONDS)
    except TimeoutError as error:
        hint = f"Start some: dask worker {address}"
        raise StorageError("the cluster has no workers", hint=hint) from error
    for worker, found in client.run(version, on_error="ignore").items():
        if found != __version__:
            raise UsageError(
                f"tfrtool is {__version__} here, and {found} on the worker {worker}",
                hint="Install the same version everywhere.",
            )
