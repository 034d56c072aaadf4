"""Stepping all copies of an environment as one array."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl import trees
from tfrl.envs.info import ADDED_BY_MAKE, time_limit
from tfrl.envs.layers import layers
from tfrl.sampling.slots import SlotGroup
from tfrl.sampling.together import Together


class ArrayGroup(SlotGroup):
    """Serves a bare environment whose `step_many` is a pure function of observations and actions.

    The slots still reset, and catch up on their actions before anything else is asked of them. So
    paths and snapshots are those that stepping one by one would give.

    Attributes:
        is_joined: whether the copies can step as one at present.
        observations: those to act on, if so.
    """

    observations: Any
    _lengths: np.ndarray  # Of each copy's episode so far.
    _time_limit: float
    _cut: int

    def __init__(self, slots: Sequence[tuple[Any, ...]]) -> None:
        super().__init__(slots)
        self._owed: list[list[np.ndarray]] = [[] for _ in slots]  # Actions of all copies.
        self._join()

    def each(self, method: str, *arguments: Any) -> list[Any]:
        for index, (slot, owed) in enumerate(zip(self._slots, self._owed, strict=True)):
            while owed:
                slot.step(owed.pop(0)[index])
        try:
            return super().each(method, *arguments)
        finally:
            self._join()

    def step_all(self, actions: np.ndarray, active: list[bool], infos: Any) -> Together:
        """The columns of a path. Copies that are not `active` rest, and their rows mean nothing."""
        before, moving = self.observations, np.array(active)
        after, rewards, terminated, env_infos = self._task.step_many(before, actions)
        self._lengths += moving
        truncated = (self._lengths >= self._time_limit) | (self._lengths >= self._cut) & ~terminated
        dones = (terminated | truncated) & moving
        self.observations = trees.replace_rows(before, after, moving)
        for owed, moves in zip(self._owed, active, strict=True):
            if moves:
                owed.append(actions)
        for index in np.flatnonzero(dones).tolist():
            self._owed[index], self._lengths[index] = [], 0
            self._slots[index].restart()
            for key, value in self._slots[index].observe().obs.items():
                self.observations[key][index] = value
        seen = {"observations": before, "next_observations": after, "rewards": rewards}
        endings = {"terminated": terminated, "truncated": truncated, "dones": dones}
        return Together(**seen, actions=actions, **endings, env_infos=env_infos, agent_infos=infos)

    def _join(self) -> None:
        envs = [slot.env for slot in self._slots]
        self._task: Any = envs[0].unwrapped
        self.is_joined = all(map(_is_bare, envs)) and len(set(map(_rules, envs))) == 1
        if self.is_joined:
            self.observations = trees.stack([slot.observe().obs for slot in self._slots])
            self._lengths = np.array([slot.length for slot in self._slots])
            self._time_limit, self._cut = time_limit(envs[0]) or np.inf, self._slots[0].limit


def _is_bare(env: gym.Env) -> bool:
    """A subclass or a wrapper may have changed what a step does."""
    *outer, task = layers(env)
    has_own_step = {"step_many", "step_rules"} <= vars(type(task)).keys() and "step" not in vars(
        task
    )
    return has_own_step and all(type(layer) in ADDED_BY_MAKE for layer in outer)


def _rules(env: Any) -> Any:
    return env.unwrapped.step_rules(), time_limit(env)
