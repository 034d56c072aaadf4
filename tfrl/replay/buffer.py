"""The replay of off-policy agents: a writer, a ring and a selector."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfrl.replay.frames import FrameStore
from tfrl.replay.ring import Ring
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


class Replay:
    """The newest `capacity` transitions.

    Args:
        leaves: the `shape` and `dtype` of each array of an observation, and a picture's `axes`.
        action: the shape and dtype of an action.
    """

    def __init__(
        self,
        leaves: Sequence[Any],
        action: tuple[tuple[int, ...], Any],
        capacity: int,
        writer: NStepWriter,
        selector: Uniform,
    ) -> None:
        self._writer, self.selector = writer, selector
        self._frames = {
            i: FrameStore(x.shape, x.dtype, x.axes) for i, x in enumerate(leaves) if x.axes
        }
        self._names = {
            side: [f"{side}_{i}" for i in range(len(leaves))] for side in ("obs", "next_obs")
        }
        fields = {"actions": action, "rewards": ((), np.float32), "discounts": ((), np.float32)}
        for i, leaf in enumerate(leaves):
            numbered = ((self._frames[i].planes,), np.int64) if leaf.axes else None
            fields[f"obs_{i}"] = fields[f"next_obs_{i}"] = numbered or (leaf.shape, leaf.dtype)
        self._ring = Ring(fields, capacity)

    def __len__(self) -> int:
        return len(self._ring)

    def add(
        self,
        obs: Sequence[np.ndarray],
        actions: np.ndarray,
        rewards: np.ndarray,
        next_obs: Sequence[np.ndarray],
        terminated: np.ndarray,
        truncated: np.ndarray,
    ) -> None:
        """Take one step of every environment."""
        blocks = {i: frames.blocks for i, frames in self._frames.items()} if self._frames else {}
        now, after = self._stored("obs", obs), self._stored("next_obs", next_obs)
        for rows in self._writer.add(now, actions, rewards, after, terminated, truncated):
            self.selector.added(self._ring.add(**rows))
        for i, frames in self._frames.items():
            if frames.blocks > blocks[i]:
                held = [self._ring.view(f"{side}_{i}") for side in ("obs", "next_obs")]
                held += [after[f"next_obs_{i}"], *(s[f"obs_{i}"] for s in self._writer.waiting)]
                frames.forget_before(min(int(each.min()) for each in held if each.size))

    def sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Batch, np.ndarray]:
        """Transitions with the leading axes `shape`, and their places."""
        places, weights = self.selector.draw(len(self._ring), shape, rng)
        rows = self._ring.rows(places)
        obs, next_obs = ([rows[name] for name in names] for names in self._names.values())
        for i, frames in self._frames.items():
            obs[i], next_obs[i] = frames.get(obs[i]), frames.get(next_obs[i])
        batch = Batch(obs, rows["actions"], rows["rewards"], next_obs, rows["discounts"], weights)
        return batch, places

    def get_state(self) -> dict[str, Any]:
        return {name: part.get_state() for name, part in self._parts().items()}

    def set_state(self, state: Mapping[str, Any]) -> None:
        for name, part in self._parts().items():
            part.set_state(state[name])

    def _parts(self) -> dict[str, Any]:
        frames = {f"frames_{i}": store for i, store in self._frames.items()}
        return {"ring": self._ring, "writer": self._writer, "selector": self.selector, **frames}

    def _stored(self, side: str, arrays: Sequence[np.ndarray]) -> Columns:
        columns = dict(zip(self._names[side], arrays, strict=True))
        for i, frames in self._frames.items():
            columns[self._names[side][i]] = frames.add(arrays[i])
        return columns
