"""Running `tfrl` commands as Ray tasks, each on one core."""

import concurrent.futures
import contextlib
import io
import os
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

from tfrl import cluster
from tfrl.script.pool import failure

_RETRIES = 3  # After a worker's death. The run goes on from its checkpoint.
_NO_LIMIT = 1024


class RayCommandPool(concurrent.futures.ThreadPoolExecutor):
    """A `CommandPool` on a cluster, all of whose nodes must see the folder `shared`."""

    def __init__(self, address: str, shared: Path, jobs: int | None = None) -> None:
        self._ray = cluster.connect(address)
        options = {"num_cpus": 1, "max_calls": 1, "max_retries": _RETRIES}
        self._task = self._ray.remote(**options)(_run)
        shared.mkdir(parents=True, exist_ok=True)
        self._marker = tempfile.TemporaryDirectory(prefix=".shared-", dir=shared.resolve())
        self._started: list[Any] = []
        self._stopping, self._starting = False, threading.Lock()
        super().__init__(jobs or _NO_LIMIT)

    def tfrl(self, *args: object) -> str:
        """Run one command, and return what it prints."""
        words = list(map(str, args))
        with self._starting:
            if self._stopping:
                raise concurrent.futures.CancelledError
            task = self._task.remote(words, self._marker.name, cluster.surroundings())
            self._started.append(task)
        try:
            status, output, errors = self._ray.get(task)
        except self._ray.exceptions.RayError as error:
            raise failure(words, 1, str(error)) from None
        if status:
            raise failure(words, status, errors)
        return output

    def __exit__(self, kind: Any, *_: object) -> None:
        if kind is not None:
            with self._starting:
                self._stopping = True
                for task in self._started:
                    self._ray.cancel(task)  # As Ctrl-C, so a run saves itself.
        self.shutdown(cancel_futures=kind is not None)
        self._marker.cleanup()


def _run(words: list[str], marker: str, surroundings: dict[str, Any]) -> tuple[Any, str, str]:
    """The exit status, output and errors of a command, which runs in the worker's own process."""
    from tfrl.cli.main import main

    cluster.settle(**surroundings)
    if not Path(marker).is_dir():
        return 2, "", f"a node cannot see {Path(marker).parent}: put --run-dir on a shared disk"
    os.environ["TF_NUM_INTRAOP_THREADS"] = "1"
    sys.argv, status = ["tfrl", *words], None
    with (
        contextlib.redirect_stdout(io.StringIO()) as output,
        contextlib.redirect_stderr(io.StringIO()) as errors,
    ):
        try:
            main(words)
        except SystemExit as stop:
            status = stop.code
    return status, output.getvalue(), errors.getvalue()
