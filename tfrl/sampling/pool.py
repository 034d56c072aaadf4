"""Stepping copies of an environment in worker processes."""

import abc
import contextlib
import os
import pickle
import subprocess
import sys
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrl.sampling.slots import Outcome, SlotArguments
from tfrl.storage import codec

Order = tuple[str, bytes]  # What `Server.answer` takes.


class Pool(abc.ABC):
    """A `SlotGroup` whose slots are shared among workers, each of which runs a `Server`."""

    _stop: Any  # A finalizer that stops the workers.

    def __init__(self, slots: Sequence[SlotArguments], n_parallel: int) -> None:
        shares = np.array_split(np.arange(len(slots)), n_parallel)
        self._shares: list[list[int]] = [share.tolist() for share in shares]

    def each(self, method: str, *arguments: Any) -> list[Any]:
        # A user's arguments to `call` may hold code from their script.
        return self._ask([("each", codec.dumps((method, *arguments)))] * len(self._shares))

    def step(self, actions: Sequence[Any]) -> list[Outcome | None]:
        return self._ask([("step", pickle.dumps((share,))) for share in self._split(actions)])

    def close(self) -> None:
        self._stop()

    @abc.abstractmethod
    def _exchange(self, orders: Sequence[Order]) -> list[bytes]:
        """Give each worker its order, and return their replies."""

    def _start(self, slots: Sequence[SlotArguments]) -> None:
        try:
            self._ask(list(map(start_order, self._split(slots))))
        except BaseException:
            self.close()
            raise

    def _split(self, items: Sequence[Any]) -> list[list[Any]]:
        return [[items[i] for i in share] for share in self._shares]

    def _ask(self, orders: Sequence[Order]) -> list[Any]:
        if not self._stop.alive:
            raise RuntimeError("the workers have stopped: build a new sampler, or load a snapshot")
        try:
            replies = self._exchange(orders)
        except BaseException:
            self.close()  # An unread reply would be taken for the answer to the next order.
            raise
        results = []
        for failure, result in map(codec.loads, replies):
            if failure is not None:
                raise failure
            results += result
        return results


def start_order(slots: Sequence[SlotArguments]) -> Order:
    """A worker's first order."""
    return "start", codec.dumps((list(map(tuple, slots)),))


class WorkerPool(Pool):
    """Workers on this machine.

    They are new interpreters. Unlike those of `multiprocessing`, they do not import the user's
    script again, so they need no `__main__` guard and do not load TensorFlow along with it.
    """

    def __init__(self, slots: Sequence[SlotArguments], n_parallel: int) -> None:
        super().__init__(slots, n_parallel)
        self._workers: list[Any] = []
        self._stop = weakref.finalize(self, _stop, self._workers)
        command = [sys.executable, "-P", "-m", "tfrl.sampling.worker", str(os.getpid())]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(p or "." for p in sys.path)}
        for _ in self._shares:
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self._workers.append(subprocess.Popen(command, env=environment, **pipes))
        self._start(slots)

    def _exchange(self, orders: Sequence[Order]) -> list[bytes]:
        try:
            for worker, order in zip(self._workers, orders, strict=True):
                worker.stdin.write(pickle.dumps(order))
                worker.stdin.flush()
            return [pickle.load(worker.stdout) for worker in self._workers]
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            self.close()
            codes = [worker.returncode for worker in self._workers]
            raise RuntimeError(
                f"a sampler's worker process died (exit codes {codes}): run with n_parallel=1 "
                "to see whether the environment crashes"
            ) from None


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
