"""The replay of off-policy agents: a ring, a selector and a writer."""

import abc
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from tfrl.replay.frames import FrameStore
from tfrl.replay.ring import Field, Ring
from tfrl.replay.selectors import Uniform
from tfrl.replay.writers import Columns, NStepWriter


class Batch(NamedTuple):
    """Transitions. The target of each is `rewards + discounts * value(next_obs)`."""

    obs: list[Any]  # One array for each leaf of the observation.
    actions: Any
    rewards: Any
    next_obs: list[Any]
    discounts: Any
    weights: Any  # Importance weights.


class Leaf(Protocol):
    """One array of an observation. Only a picture has `axes`."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> type: ...
    @property
    def axes(self) -> tuple[int, ...]: ...


class Store(abc.ABC):
    """The newest `capacity` transitions, with each frame of a picture kept once.

    Args:
        further: any columns that a subclass needs.
    """

    def __init__(
        self,
        leaves: Sequence[Leaf],
        action: Field,
        capacity: int,
        selector: Uniform,
        **further: Field,
    ) -> None:
        self.selector = selector
        self._frames = {
            i: FrameStore(x.shape, x.dtype, x.axes) for i, x in enumerate(leaves) if x.axes
        }
        self._blocks = dict.fromkeys(self._frames, 0)  # Of each, when it last freed any.
        self._names = {
            side: [f"{side}_{i}" for i in range(len(leaves))] for side in ("obs", "next_obs")
        }
        fields = {"actions": action, "rewards": ((), np.float32), "discounts": ((), np.float32)}
        for i, leaf in enumerate(leaves):
            numbered = ((self._frames[i].planes,), np.int64) if leaf.axes else None
            fields[f"obs_{i}"] = fields[f"next_obs_{i}"] = numbered or (leaf.shape, leaf.dtype)
        self._ring = Ring(fields | further, capacity)

    def __len__(self) -> int:
        return len(self._ring)

    @abc.abstractmethod
    def add(
        self,
        obs: Sequence[np.ndarray],
        actions: np.ndarray,
        rewards: np.ndarray,
        next_obs: Sequence[np.ndarray],
        terminated: np.ndarray,
        truncated: np.ndarray,
        novelties: np.ndarray | None = None,
    ) -> None:
        """Take one step of every environment."""

    @abc.abstractmethod
    def sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Batch, np.ndarray]:
        """Transitions with the leading axes `shape`, and their places."""

    def require_room(self, steps: int) -> None:
        """Refuse that many steps, if those that it would keep do not fit in memory."""
        self._ring.require_room(steps)

    def learned(self, places: np.ndarray, errors: np.ndarray) -> None:
        """Take note of the errors of a draw."""
        self.selector.learned(places, errors)

    def column(self, name: str, places: np.ndarray) -> np.ndarray:
        return self._ring.view(name).take(places, axis=0)

    def observations(self, side: str, places: np.ndarray) -> list[np.ndarray]:
        """The leaves of `obs` or `next_obs`."""
        leaves = [self.column(name, places) for name in self._names[side]]
        for i, frames in self._frames.items():
            leaves[i] = frames.get(leaves[i])
        return leaves

    def get_state(self) -> dict[str, Any]:
        return {name: part.get_state() for name, part in self._parts().items()}

    def set_state(self, state: Mapping[str, Any]) -> None:
        for name, part in self._parts().items():
            part.set_state(state[name])

    def _parts(self) -> dict[str, Any]:
        frames = {f"frames_{i}": store for i, store in self._frames.items()}
        return {"ring": self._ring, "selector": self.selector, **frames}

    def _stored(self, side: str, arrays: Sequence[np.ndarray]) -> Columns:
        columns = dict(zip(self._names[side], arrays, strict=True))
        for i, frames in self._frames.items():
            columns[self._names[side][i]] = frames.add(arrays[i])
        return columns

    def _forget_frames(self, *pending: Columns) -> None:
        """Free those that neither the ring nor the `pending` rows show."""
        for i, frames in self._frames.items():
            if frames.blocks > self._blocks[i]:
                self._blocks[i], names = frames.blocks, (f"obs_{i}", f"next_obs_{i}")
                held = [self._ring.view(name) for name in names]
                held += [rows[name] for rows in pending for name in names if name in rows]
                frames.forget_before(min(int(each.min()) for each in held if each.size))


class Replay(Store):
    """Its transitions span n steps when they are written, which makes draws quick.

    Args:
        beta: the reward for a novelty of 1.
    """

    def __init__(
        self,
        leaves: Sequence[Leaf],
        action: Field,
        capacity: int,
        writer: NStepWriter,
        selector: Uniform,
        beta: float = 0.0,
    ) -> None:
        super().__init__(leaves, action, capacity, selector)
        self._writer, self._beta = writer, beta

    def add(
        self,
        obs: Sequence[np.ndarray],
        actions: np.ndarray,
        rewards: np.ndarray,
        next_obs: Sequence[np.ndarray],
        terminated: np.ndarray,
        truncated: np.ndarray,
        novelties: np.ndarray | None = None,
    ) -> None:
        rewards = rewards if novelties is None else rewards + self._beta * novelties
        now, after = self._stored("obs", obs), self._stored("next_obs", next_obs)
        for rows in self._writer.add(now, actions, rewards, after, terminated, truncated):
            self._write(rows)
        if self._frames:
            self._forget_frames(after, *self._writer.waiting)

    def sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Batch, np.ndarray]:
        places, weights = self.selector.draw(len(self._ring), shape, rng)
        rows = self._ring.rows(places)
        obs, next_obs = ([rows[name] for name in names] for names in self._names.values())
        for i, frames in self._frames.items():
            obs[i], next_obs[i] = frames.get(obs[i]), frames.get(next_obs[i])
        batch = Batch(obs, rows["actions"], rows["rewards"], next_obs, rows["discounts"], weights)
        return batch, places

    def _write(self, rows: Columns) -> None:
        self.selector.added(self._ring.add(**rows))

    def _parts(self) -> dict[str, Any]:
        return super()._parts() | {"writer": self._writer}
