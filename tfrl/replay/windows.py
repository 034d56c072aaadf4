"""A replay of single entries, which are joined into n-step windows when they are drawn."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfrl.replay.buffer import Batch, Leaf, Store
from tfrl.replay.ring import Field
from tfrl.replay.selectors import Uniform


class Entries(NamedTuple):
    """Steps, or whole options. An entry continues the last of its stream, if that led to it."""

    obs: Sequence[np.ndarray]
    actions: np.ndarray
    rewards: np.ndarray
    next_obs: Sequence[np.ndarray]
    discounts: np.ndarray  # Of the next value: `discount ** steps`, or 0 after a true ending.
    ended: np.ndarray
    streams: np.ndarray
    novelties: np.ndarray

    def picked(self, rows: np.ndarray | list[int]) -> "Entries":
        """Copies of some rows, by their indices or a mask."""
        return Entries._make(
            x[rows] if isinstance(x, np.ndarray) else [leaf[rows] for leaf in x] for x in self
        )


class WindowReplay(Store):
    """It keeps each step's bonus apart from its reward, so that a stale one can be renewed.

    Args:
        counts: the `Counts` that gave the novelties, if any.
    """

    def __init__(
        self,
        leaves: Sequence[Leaf],
        action: Field,
        capacity: int,
        n_step: int,
        discount: float,
        selector: Uniform,
        counts: Any = None,
    ) -> None:
        whole = dict.fromkeys(("successors", "scored_at"), ((), np.int64))
        super().__init__(leaves, action, capacity, selector, novelties=((), np.float32), **whole)
        self._n, self._factors, self._counts = n_step, np.array([discount, 0.0]), counts
        self._clock = 0  # Draws so far.
        self._tails: dict[int, int] = {}  # The number of each open stream's last entry.

    def add(self, *step: Any) -> None:
        self.extend(self.entries(*step))

    def entries(
        self,
        obs: Sequence[np.ndarray],
        actions: np.ndarray,
        rewards: np.ndarray,
        next_obs: Sequence[np.ndarray],
        terminated: np.ndarray,
        truncated: np.ndarray,
        novelties: np.ndarray | None = None,
    ) -> Entries:
        """One step of every environment, each in a stream of its own."""
        discounts, ended = self._factors.take(terminated), terminated | truncated
        novelties = np.zeros(len(rewards)) if novelties is None else novelties
        streams = np.arange(len(rewards))
        return Entries(obs, actions, rewards, next_obs, discounts, ended, streams, novelties)

    def extend(self, entries: Entries) -> None:
        """Take entries, at most one for each stream."""
        first = self._ring.added
        now = self._write(entries, np.full(len(entries.rewards), -1))
        capacity, successors = self._ring.capacity, self._ring.view("successors")
        for i, stream in enumerate(entries.streams.tolist()):
            last = self._tails.pop(stream, -1)
            # A successor is newer than its entry, so the ring never drops it first.
            if last >= self._ring.added - len(self) and self._leads_to(last % capacity, now, i):
                successors[last % capacity] = (first + i) % capacity
            if not entries.ended[i]:
                self._tails[stream] = first + i
        self._forget_frames()

    def extend_stretches(self, entries: Entries) -> None:
        """Take entries of which each continues the one before, unless that has `ended`."""
        following = (self._ring.added + 1 + np.arange(len(entries.rewards))) % self._ring.capacity
        self._write(entries, np.where(entries.ended, -1, following))
        self._forget_frames()

    def sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Batch, np.ndarray]:
        self._clock += 1
        places, weights = self.selector.draw(len(self), shape, rng)
        window, factors = self.windows(places)
        rewards = self.column("rewards", window)
        if self._counts is not None and self._counts.config.beta:
            self._renew(window)
            rewards = rewards + self._counts.config.beta * self.column("novelties", window)
        last = np.count_nonzero(factors, axis=0, keepdims=True) - 1
        ends, so_far = (np.take_along_axis(each, last, 0)[0] for each in (window, factors))
        obs, next_obs = self.observations("obs", places), self.observations("next_obs", ends)
        returns = (factors * rewards).sum(axis=0)
        discounts = so_far * self.column("discounts", ends)
        actions = self.column("actions", places)
        return Batch(obs, actions, returns, next_obs, discounts, weights), places

    def windows(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`[n, ...]` places from each on, and the discount up to each.

        A window that is cut short repeats its last place, with a discount of 0.
        """
        successors, window, open_ = self._ring.view("successors"), [places], [places >= 0]
        for _ in range(self._n - 1):
            following = successors.take(window[-1])
            open_.append(following >= 0)
            window.append(np.where(open_[-1], following, window[-1]))
        factors = np.array(open_, np.float32)
        factors[1:] *= self.column("discounts", np.array(window))[:-1].cumprod(axis=0)
        return np.array(window), factors

    def successors(self, places: np.ndarray) -> list[np.ndarray]:
        """The observations one entry after those of a draw."""
        return self.observations("next_obs", places)

    def distinct(
        self, side: str, places: np.ndarray, by_action: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """One of `[N]` places for each observation, or pair with an action; and which each has."""
        names = [*self._names[side], *["actions"] * by_action]
        columns = [self.column(name, places).reshape(len(places), -1) for name in names]
        rows = np.concatenate([column.view(np.uint8) for column in columns], axis=1)
        _, first, inverse = np.unique(rows.view(f"V{rows.shape[1]}")[:, 0], True, True)
        return places[first], inverse

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"clock": self._clock, "tails": dict(self._tails)}

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self._clock, self._tails = state["clock"], dict(state["tails"])

    def _write(self, entries: Entries, successors: np.ndarray) -> Mapping[str, np.ndarray]:
        """Returns the observations as they are stored."""
        now, after = self._stored("obs", entries.obs), self._stored("next_obs", entries.next_obs)
        own = {name: getattr(entries, name) for name in ("actions", "rewards", "discounts")}
        own |= {"novelties": entries.novelties, "scored_at": np.full(len(successors), self._clock)}
        self.selector.added(self._ring.add(**now, **after, **own, successors=successors))
        return now

    def _leads_to(self, place: int, now: Mapping[str, np.ndarray], row: int) -> bool:
        """It does not when an agent meets a new sampler, which begins episodes of its own."""
        return all(
            self._ring.view(f"next_{name}")[place].tobytes() == column[row].tobytes()
            for name, column in now.items()
        )

    def _asked(self, question: Callable[..., np.ndarray], places: np.ndarray) -> np.ndarray:
        """Ask the counts about `[N]` places, once for each distinct state."""
        some, inverse = self.distinct("obs", places, self._counts.by_action)
        return question(self.observations("obs", some), self.column("actions", some))[inverse]

    def _renew(self, window: np.ndarray) -> None:
        if (limit := self._counts.config.stale_limit) is None:
            return
        stale = np.unique(window[self._clock - self.column("scored_at", window) > limit])
        if len(stale):
            self._ring.view("novelties")[stale] = self._asked(self._counts.novelty, stale)
            self._ring.view("scored_at")[stale] = self._clock
