"""The steps that an on-policy agent has taken since it last learned."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tfrl.replay.writers import follows


class Steps(NamedTuple):
    """One step of N environments, `[N, ...]`, or a round of them, `[T, N, ...]`."""

    obs: list[np.ndarray]  # The policy's inputs: leaves of the observation, then any memory.
    actions: np.ndarray  # As drawn, before any clipping.
    rewards: np.ndarray
    next_obs: list[np.ndarray]
    terminated: np.ndarray
    ended: np.ndarray  # Terminated or truncated.


class Rollout:
    """Collects one round."""

    def __init__(self) -> None:
        self._steps: list[Steps] = []
        self._finished: Any = False

    def __len__(self) -> int:
        """The steps of all environments together."""
        return len(self._steps) and len(self._steps) * len(self._steps[0].rewards)

    @property
    def has_whole_episodes(self) -> bool:
        """Whether every environment has ended an episode, and one of them has just now."""
        return bool(np.all(self._finished) and self._steps[-1].ended.any())

    def add(self, step: Steps) -> None:
        """Append a step. If it belongs to other episodes than the last, a new round begins."""
        if self._steps and not follows(self._steps[-1].next_obs, self._steps[-1].ended, step.obs):
            self._clear()
        self._steps.append(step)
        self._finished = self._finished | step.ended

    def take(self) -> Steps:
        """The round so far, which is then forgotten."""
        columns: list[Any] = [
            [np.array(leaf) for leaf in zip(*column, strict=True)]
            if isinstance(column[0], list)
            else np.array(column)
            for column in zip(*self._steps, strict=True)
        ]
        self._clear()
        return Steps(*columns)

    def get_state(self) -> dict[str, Any]:
        return {"steps": [step._asdict() for step in self._steps]}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._clear()
        for step in state["steps"]:
            self.add(Steps(**step))

    def _clear(self) -> None:
        self._steps, self._finished = [], False
