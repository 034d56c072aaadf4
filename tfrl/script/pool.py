"""Running `tfrl` commands side by side, each on a core of its own, which suits small networks."""

import concurrent.futures
import os
import queue
import subprocess
import sys
import threading
from typing import Any

from tfrl.errors import InputError

_CAN_PIN = hasattr(os, "sched_getaffinity")


class CommandPool(concurrent.futures.ThreadPoolExecutor):
    """Submit functions that call `tfrl`. On an error, running commands save themselves and stop."""

    def __init__(self, jobs: int | None = None) -> None:
        cores = sorted(os.sched_getaffinity(0)) if _CAN_PIN else list(range(os.cpu_count() or 1))
        self._cores: queue.Queue[int] = queue.Queue()
        for job in range(jobs or len(cores)):
            self._cores.put(cores[job % len(cores)])
        self._running: set[subprocess.Popen[str]] = set()
        self._stopping, self._starting = False, threading.Lock()
        super().__init__(self._cores.qsize())

    def tfrl(self, *args: object) -> str:
        """Run one command, and return what it prints."""
        core, words = self._cores.get(), list(map(str, args))
        try:
            pin = f"import os; os.sched_setaffinity(0, [{core}]); " if _CAN_PIN else ""
            command = [sys.executable, "-c", f"{pin}import tfrl.__main__", *words]
            pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            with self._starting:
                if self._stopping:
                    raise concurrent.futures.CancelledError
                # In a session of its own, or Ctrl-C would reach it twice, and it would not save.
                process = subprocess.Popen(command, text=True, start_new_session=True, **pipes)
                self._running.add(process)
            output, errors = process.communicate()
            with self._starting:
                self._running.remove(process)
        finally:
            self._cores.put(core)
        if process.returncode:
            raise failure(words, process.returncode, errors)
        return output

    def __exit__(self, kind: Any, *_: object) -> None:
        if kind is not None:
            with self._starting:
                self._stopping = True
                for process in self._running:
                    process.terminate()
        self.shutdown(cancel_futures=kind is not None)


def failure(words: list[str], status: object, errors: str) -> InputError:
    """The error for a command that ended with `status`, and wrote `errors`."""
    own = errors.rpartition("\nerror: ")[2].removeprefix("error: ").strip()
    return InputError(f"tfrl {' '.join(words)} failed: {own or status}")
