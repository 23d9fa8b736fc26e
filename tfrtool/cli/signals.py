"""Ending a command on Ctrl-C or SIGTERM, whatever its main thread is waiting for."""

import os
import signal
import sys
import threading
import time
from typing import NoReturn

from tfrtool.storage.patience import hurry

_NUDGE_SECONDS = 0.2


def stop_on_signals() -> None:
    signal.signal(signal.SIGTERM, _stop)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a background job ignores it
        signal.signal(signal.SIGINT, _stop)
    if sys.platform != "win32":
        arrivals, announce = os.pipe()
        os.set_blocking(announce, False)
        signal.set_wakeup_fd(announce, warn_on_full_buffer=False)
        signal.signal(signal.SIGURG, lambda *_: None)
        threading.Thread(target=_wake_main_thread, args=[arrivals], daemon=True).start()


def _stop(number: int, _: object) -> NoReturn:
    """Leave by an exception, which lets the writers remove their hidden files."""
    hurry()
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


def _wake_main_thread(arrivals: int) -> None:
    """Interrupt the main thread's wait after each signal, with another that does nothing.

    Python runs handlers only on the main thread. That thread sleeps through a signal which the
    system gave to another thread, or which came just before it began to wait.
    """
    while numbers := os.read(arrivals, 1):
        if numbers[0] != signal.SIGURG:
            time.sleep(_NUDGE_SECONDS)
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGURG)
