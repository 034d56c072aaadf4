"""Stepping copies of an environment in Ray actors, which are replaced when they die."""

import itertools
import warnings
import weakref
from collections.abc import Sequence
from typing import Any

from gymnasium.utils.env_checker import data_equivalence

from tfrl import cluster
from tfrl.sampling.pool import Order, Pool, start_order
from tfrl.sampling.slots import SlotArguments, keeps_episode
from tfrl.sampling.worker import Server
from tfrl.storage import codec

_ORDERS_PER_SAVE = 500  # The most that a replacement has to repeat.
_ATTEMPTS = 3
_SAVE = ("each", codec.dumps(("save",)))
_turns = itertools.count()


class RayPool(Pool):
    """A `SlotGroup` that is spread over a cluster. Its workers reserve no CPU, so none waits."""

    def __init__(self, slots: Sequence[SlotArguments], n_parallel: int, address: str) -> None:
        super().__init__(slots, n_parallel)
        self._ray = ray = cluster.connect(address)
        self._workers: list[_Worker] = []
        self._stop = weakref.finalize(self, _stop, ray, self._workers)
        self._workers += [_Worker(ray, share) for share in self._split(slots)]
        self._start(slots)
        self.each("save")  # It shows whether a worker can be replaced.

    def _exchange(self, orders: Sequence[Order]) -> list[bytes]:
        if not self._ray.is_initialized():  # Any call would start a cluster, with Ray's defaults.
            raise RuntimeError("Ray was shut down under this sampler: close samplers before that")
        for worker, order in zip(self._workers, orders, strict=True):
            worker.send(order)
        return [worker.receive() for worker in self._workers]


class _RemoteServer(Server):
    def __init__(self, surroundings: dict[str, Any]) -> None:
        super().__init__()
        cluster.settle(**surroundings)


class _Worker:
    """An actor, and the orders that would bring another one to the same state."""

    def __init__(self, ray: Any, slots: list[SlotArguments]) -> None:
        self._ray, self._slots, self._surroundings = ray, slots, cluster.surroundings()
        self._history: list[Order] = []
        self._last_step = b""  # The reply to the newest step.
        self._loss = ""  # Why it cannot be replaced, if so.
        self.actor = self._new_actor()

    def send(self, order: Order) -> None:
        self._order, self._pending = order, self.actor.answer.remote(*order)

    def receive(self) -> bytes:
        reply = self._reply()
        if self._order == _SAVE:
            self._begin_history_at(reply)
        elif not self._loss:
            self._history.append(self._order)
            self._last_step = reply if self._order[0] == "step" else self._last_step
        if len(self._history) >= _ORDERS_PER_SAVE:
            self.send(_SAVE)
            self.receive()
        return reply

    def _reply(self) -> bytes:
        errors = self._ray.exceptions
        losses = errors.RayActorError, errors.ActorUnschedulableError, errors.ObjectLostError
        for attempt in range(_ATTEMPTS):
            try:
                if attempt:
                    self._replace()
                return self._ray.get(self._pending)
            except losses as error:
                cause = error
        raise RuntimeError(
            f"a sampler's Ray worker died {_ATTEMPTS} times in a row: check that every node has "
            "tfrl and the environment, and run without ray_address to see whether that crashes"
        ) from cause

    def _replace(self) -> None:
        self._ray.kill(self.actor)  # It may only be out of reach.
        if self._loss:
            raise RuntimeError(f"a sampler's Ray worker died for good, because {self._loss}")
        warnings.warn("a sampler's Ray worker died, and another takes its place", stacklevel=2)
        self.actor = self._new_actor()
        replies = self._ray.get([self.actor.answer.remote(*order) for order in self._history])
        steps = [r for r, order in zip(replies, self._history, strict=True) if order[0] == "step"]
        if steps and not data_equivalence(_seen(self._last_step), _seen(steps[-1]), exact=True):
            raise RuntimeError(
                "a sampler's Ray worker died, and repeating its actions led to another state: "
                "draw all of the environment's randomness from self.np_random"
            )
        self.send(self._order)

    def _begin_history_at(self, reply: bytes) -> None:
        failure, saved = codec.loads(reply)
        is_whole = failure is None and all(map(keeps_episode, saved))
        self._history, self._loss = [], "" if is_whole else "its environment cannot be saved"
        if is_whole:
            pairs = zip(self._slots, saved, strict=True)
            self._history = [start_order([slot._replace(saved=data) for slot, data in pairs])]

    def _new_actor(self) -> Any:
        remote = self._ray.remote(num_cpus=0, scheduling_strategy=_next_node(self._ray))
        return remote(_RemoteServer).remote(self._surroundings)


def _next_node(ray: Any) -> Any:
    """The nodes that have CPUs take turns.

    Ray places an actor that reserves nothing at random, under any strategy but this hard one.
    """
    alive = [node for node in ray.nodes() if node["Alive"]]
    nodes = [node for node in alive if node["Resources"].get("CPU")] or alive
    chosen = sorted(node["NodeID"] for node in nodes)[next(_turns) % len(nodes)]
    return ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(chosen, soft=False)


def _seen(reply: bytes) -> list[Any]:
    return [outcome and outcome.next_obs for outcome in codec.loads(reply)[1] or ()]


def _stop(ray: Any, workers: list[_Worker]) -> None:
    if ray.is_initialized():
        ray.wait([w.actor.close.remote() for w in workers], num_returns=len(workers), timeout=2)
        for worker in workers:
            ray.kill(worker.actor)
