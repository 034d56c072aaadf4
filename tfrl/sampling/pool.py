"""Stepping copies of an environment in worker processes."""

import contextlib
import os
import pickle
import subprocess
import sys
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrl.sampling.slots import Outcome
from tfrl.storage import codec


class WorkerPool:
    """A `SlotGroup` that is spread over processes.

    Workers are new interpreters. Unlike those of `multiprocessing`, they do not import the user's
    script again, so they need no `__main__` guard and do not load TensorFlow along with it.
    """

    def __init__(self, slots: Sequence[tuple[Any, ...]], n_parallel: int) -> None:
        self._shares = np.array_split(np.arange(len(slots)), n_parallel)
        self._workers: list[Any] = []
        self._stop = weakref.finalize(self, _stop, self._workers)
        command = [sys.executable, "-P", "-m", "tfrl.sampling.worker", str(os.getpid())]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(p or "." for p in sys.path)}
        try:
            for _ in self._shares:
                pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
                self._workers.append(subprocess.Popen(command, env=environment, **pipes))
            self._ask("start", [(codec.dumps(share),) for share in self._split(slots)])
        except BaseException:
            self.close()
            raise

    def each(self, method: str, *arguments: Any) -> list[Any]:
        return self._ask("each", [(method, *arguments)] * len(self._workers))

    def step(self, actions: Sequence[Any]) -> list[Outcome | None]:
        return self._ask("step", [(share,) for share in self._split(actions)])

    def close(self) -> None:
        self._stop()

    def _split(self, items: Sequence[Any]) -> list[list[Any]]:
        return [[items[i] for i in share] for share in self._shares]

    def _ask(self, method: str, arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
        if not self._stop.alive:
            raise RuntimeError("the workers have stopped: build a new sampler, or load a snapshot")
        # A user's arguments to `call` may hold code from their script.
        dumps = codec.dumps if method == "each" else pickle.dumps
        orders = [pickle.dumps((method, dumps(own))) for own in arguments]
        try:
            for worker, order in zip(self._workers, orders, strict=True):
                worker.stdin.write(order)
                worker.stdin.flush()
            replies = [pickle.load(worker.stdout) for worker in self._workers]
        except BaseException as error:
            self.close()  # An unread reply would be taken for the answer to the next order.
            if isinstance(error, EOFError | BrokenPipeError | pickle.UnpicklingError):
                codes = [worker.returncode for worker in self._workers]
                raise RuntimeError(
                    f"a sampler's worker process died (exit codes {codes}): run with n_parallel=1 "
                    "to see whether the environment crashes"
                ) from None
            raise
        results = []
        for failure, result in map(codec.loads, replies):
            if failure is not None:
                raise failure
            results += result
        return results


def _stop(workers: list[Any]) -> None:
    for worker in workers:
        for pipe in (worker.stdin, worker.stdout):
            with contextlib.suppress(OSError):
                pipe.close()
    for worker in workers:
        try:
            worker.wait(timeout=2)
        except subprocess.TimeoutExpired:
            worker.kill()
            worker.wait()
