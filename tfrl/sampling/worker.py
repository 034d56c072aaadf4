"""The program of a worker process: it steps a group of slots on its parent's orders.

Orders arrive on standard input as pickled `(method, pickled arguments)`, and each gets one
reply, `(error, result)`. The first order holds the slots' constructor arguments.
"""

import os
import pickle
import signal
import sys
import threading
import time
import traceback
from typing import IO, Any

from tfrl.sampling.slots import SlotGroup
from tfrl.storage import codec


class Server:
    """Carries out orders on a group of slots."""

    def __init__(self) -> None:
        self._group: SlotGroup | None = None

    def answer(self, method: str, arguments: bytes) -> bytes:
        """The pickled `(error, result)` of `start`, or of a method of the group."""
        try:
            if method == "start":
                self._group, result = SlotGroup(*codec.loads(arguments)), []
            else:
                result = getattr(self._group, method)(*codec.loads(arguments))
            return codec.dumps((None, result))
        except Exception as error:
            return _failure(error)

    def close(self) -> None:
        if self._group is not None:
            self._group.close()


def main(parent: int) -> None:
    """Serve until the parent closes the pipe or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle.
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    orders, replies = _take_standard_streams()
    server = Server()
    while True:
        try:
            method, arguments = pickle.load(orders)
        except (EOFError, pickle.UnpicklingError):
            break
        reply = server.answer(method, arguments)
        try:
            replies.write(pickle.dumps(reply))
            replies.flush()
        except BrokenPipeError:
            os._exit(1)
    server.close()


def _die_with(parent: int) -> None:
    """The closing pipe is not enough: an environment may be stuck in a step."""
    while os.name != "posix" or os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)


def _take_standard_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Keep the pipes from the environment, whose prints go to standard error."""
    orders, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return orders, replies


def _failure(error: Any) -> bytes:
    note = f"In a sampler's worker process:\n{traceback.format_exc()}"
    error.add_note(note)
    try:
        reply = codec.dumps((error, None))
        codec.loads(reply)
    except Exception:
        return codec.dumps((RuntimeError(note), None))
    return reply


if __name__ == "__main__":
    main(int(sys.argv[1]))
