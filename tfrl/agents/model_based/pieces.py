"""Episodes in pieces, so that an agent can learn from one that is still under way."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfrl.envs import raw
from tfrl.types import Episode, Step

_COLUMNS = ("observations", "actions", "next_observations", "rewards", "terminated")


class Pieces:
    """Follows each environment's episode, and hands out every step once.

    Attributes:
        episodes: those that have ended.
    """

    def __init__(self) -> None:
        self.episodes = 0
        self._rows: dict[int, list[tuple[Any, ...]]] = {}  # Observation, action and reward.
        self._given: dict[int, int] = {}  # The steps of each episode that were handed out.
        self._reached: Any = None  # The observations that the last step led to.

    @property
    def lengths(self) -> list[int]:
        """The steps that wait in each episode under way."""
        return [len(rows) for rows in self._rows.values()]

    def add(self, step: Step, seen: np.ndarray) -> list[Episode]:
        """Note a step from the observations `seen`; return the rest of each episode it ends."""
        for index in list(self._rows):  # Another sampler may have begun new episodes.
            if len(seen) != len(self._reached) or not np.array_equal(
                self._reached[index], step.observations[index]
            ):
                del self._rows[index], self._given[index]
        self._reached = np.array(step.next_observations)
        paths, rests = map(raw.steady, step.paths), []
        for index, row in enumerate(zip(seen, step.actions, step.rewards, strict=True)):
            if step.terminated[index] or step.truncated[index]:
                path, given = next(paths), self._given.pop(index, 0)
                rests.append({key: path[key][given:] for key in _COLUMNS})
                self._rows.pop(index, None)
            else:
                self._given.setdefault(index, 0)
                self._rows.setdefault(index, []).append(tuple(map(np.array, row)))
        self.episodes += len(rests)
        return rests

    def cut(self) -> list[Episode]:
        """The steps that wait, less each episode's last, whose result has yet to be seen."""
        pieces = []
        for index, rows in self._rows.items():
            if count := len(rows) - 1:
                obs, actions, rewards = map(np.stack, zip(*rows, strict=True))
                columns = (obs[:-1], actions[:-1], obs[1:], rewards[:-1], np.zeros(count, bool))
                pieces.append(dict(zip(_COLUMNS, columns, strict=True)))
                self._given[index] += count
                del rows[:-1]
        return pieces

    def get_state(self) -> dict[str, Any]:
        return {
            "episodes": self.episodes,
            "rows": {index: list(rows) for index, rows in self._rows.items()},
            "given": dict(self._given),
            "reached": self._reached,
        }

    def set_state(self, state: Mapping[str, Any]) -> None:
        self.episodes, self._reached = state["episodes"], state["reached"]
        self._rows = {index: list(rows) for index, rows in state["rows"].items()}
        self._given = dict(state["given"])
