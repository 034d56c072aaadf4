"""How a manager's choice becomes a command, what the worker sees of it, and when it is met."""

from typing import Any

import gymnasium as gym
import numpy as np


class Link:
    """A Discrete command beside a Discrete state. It runs for as long as it may.

    Args:
        observations: the environment's.
        choices: the manager's actions.

    Attributes:
        name: the key of the command in a policy's info.
    """

    name = "skill"

    def __init__(self, observations: Any, choices: Any) -> None:
        self._observations, self._choices = observations, choices

    @property
    def worker_space(self) -> gym.Space:
        return gym.spaces.Dict({"observation": self._observations, self.name: self._choices})

    def blank(self, n: int) -> np.ndarray:
        return np.zeros((n, *self._choices.shape), self._choices.dtype)

    def command(self, obs: Any, choices: np.ndarray) -> np.ndarray:
        return choices

    def view(self, obs: Any, commands: np.ndarray) -> Any:
        """The worker's observations."""
        return {"observation": obs, self.name: commands}

    def is_met(self, obs: Any, commands: np.ndarray) -> Any:
        return False


class State(Link):
    """The command is a state to reach."""

    name = "subgoal"

    @property
    def worker_space(self) -> gym.Space:
        return gym.spaces.Dict(dict.fromkeys(("observation", "desired_goal"), self._observations))

    def view(self, obs: Any, commands: np.ndarray) -> Any:
        return {"observation": obs, "achieved_goal": obs, "desired_goal": commands}

    def is_met(self, obs: Any, commands: np.ndarray) -> Any:
        return obs == commands


class Offset(Link):
    """The choice is added to the achieved goal, and the sum takes the desired goal's place."""

    name = "subgoal"

    @property
    def worker_space(self) -> gym.Space:
        spaces = dict(self._observations.items())
        if spaces["desired_goal"].dtype.kind != "f":  # A subgoal may lie between whole numbers.
            anywhere = gym.spaces.Box(-np.inf, np.inf, self._choices.shape)
            return gym.spaces.Dict(spaces | {"desired_goal": anywhere})
        return self._observations

    def command(self, obs: Any, choices: np.ndarray) -> np.ndarray:
        return np.add(obs["achieved_goal"], choices, dtype=np.float32)

    def view(self, obs: Any, commands: np.ndarray) -> Any:
        return {**obs, "desired_goal": commands}


LINKS = {"skill": Link, "state": State, "offset": Offset}
