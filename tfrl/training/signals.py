"""Letting a run save itself before Ctrl-C or SIGTERM ends it."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Hold back a first SIGINT or SIGTERM until the block ends. A second one acts at once."""
    received: list[int] = []
    previous: dict[int, Any] = {}

    def put_back() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def hold(number: int, _: object) -> None:
        received.append(number)
        put_back()

    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) not in (None, signal.SIG_IGN):
                previous[number] = signal.signal(number, hold)
    try:
        yield received
    finally:
        put_back()
    if received:
        signal.raise_signal(received[0])
