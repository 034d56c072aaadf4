"""The composition of a manager, a worker, the link between them, and the worker's reward."""

from collections.abc import Mapping
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from tfrl import trees
from tfrl.agents.core.base import ModelFreeAgent, noted
from tfrl.agents.core.composed import Composed
from tfrl.agents.core.settings import AgentSettings
from tfrl.envs.info import EnvInfo
from tfrl.policies.hierarchy import HierarchyPolicy
from tfrl.policies.links import LINKS
from tfrl.rewards.bonuses import ICM, RND
from tfrl.types import SIDES, Episode, PolicyState

Level = tuple[type[ModelFreeAgent], Mapping[str, object]]  # A class, and its settings alone.


class Hierarchy(Composed):
    """The steps under one command are a segment, which is one step to a manager.

    With several managers, one of them is drawn to act in each episode, and each segment goes to
    each of them with a chance of a half (as in Osband et al. 2016).
    """

    _link_name: ClassVar[str]
    _config: AgentSettings
    _policy: HierarchyPolicy

    def initial_state(self, n: int) -> PolicyState:
        return self._policy.initial_state(n) | {"manager": np.zeros(n, int)}

    def act(
        self, obs: Any, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, Any]]:
        if deterministic:
            return self._policy.act(obs, state, deterministic=True)
        choices, state, above = self._choose(obs, state)
        view, state = self._policy.follow(obs, state, choices)
        is_frozen = "worker" not in self._learning()
        actions, _, below = self._worker.act(view, {}, deterministic=is_frozen)
        notes = {
            "choice": choices,
            "begins": state["taken"] == 1,
            "manager": above,
            "worker": below,
        }
        return actions, state, {self._policy.link.name: state["command"], **notes}

    def _join(
        self,
        choices: gym.Space,
        max_steps: int,
        manager: Level,
        worker: Level,
        bonus: ICM | RND | None,
        managers: int = 1,
    ) -> None:
        """For `_build`."""
        env: EnvInfo = self.env_info
        above = env.clone(action_space=choices)
        link = LINKS[self._link_name](env.observation_space, choices)
        below = env.clone(observation_space=link.worker_space)
        self._managers = [
            self._member(manager[0], above, bonus=bonus, **manager[1]) for _ in range(managers)
        ]
        self._worker = self._member(worker[0], below, **worker[1])
        names = [f"manager_{i}" for i in range(managers)] if managers > 1 else ["manager"]
        levels = dict(zip(names, self._managers, strict=True)) | {"worker": self._worker}
        self.members = dict(levels.items())
        policies = {name: member.policy for name, member in levels.items()}
        self._policy = HierarchyPolicy(env, policies, self._link_name, max_steps)

    def _choose(self, obs: Any, state: PolicyState) -> tuple[np.ndarray, PolicyState, Any]:
        """A choice for every row, needed or not, so that a compiled network sees one shape."""
        if len(self._managers) == 1:
            choices, _, notes = self._managers[0].act(obs, {})
            return choices, state, notes
        drawn = self._rng.integers(len(self._managers), size=len(state["taken"]))
        acting = np.where(state["taken"] == 0, drawn, state["manager"])
        choices = self._policy.link.blank(len(acting))
        for index in np.unique(acting).tolist():
            choices = np.where(acting == index, self._managers[index].act(obs, {})[0], choices)
        return choices, state | {"manager": acting}, {}

    def absorb(self, path: Episode, copies: int) -> None:
        firsts = np.flatnonzero(noted(path, "begins", self))
        lasts = np.append(firsts[1:], len(path["rewards"])) - 1
        if "worker" in self._learning():
            below = self._as_worked(path)
            below["truncated"] = np.isin(np.arange(len(path["rewards"])), lasts)
            self._worker.absorb(self._worker_rewards(below), copies)
        above = self._as_managed(path, firsts, lasts)
        if len(self._managers) == 1:
            return self._managers[0].absorb(above, copies)
        above["truncated"] = np.ones(len(firsts), bool)
        for manager in self._managers:
            if (given := self._rng.random(len(firsts)) < 0.5).any():
                manager.absorb(trees.row(above, given), copies)

    def _as_worked(self, path: Episode) -> Episode:
        """The path as the worker saw it. A segment's last step leads to the same command."""
        link, notes = self._policy.link, path["agent_infos"]
        views = {side: link.view(path[side], notes[link.name]) for side in SIDES}
        return path | views | {"agent_infos": notes["worker"]}

    def _worker_rewards(self, path: Episode) -> Episode:
        """The worker's path, with the rewards and endings that it is to learn from."""
        return path

    def _as_managed(self, path: Episode, firsts: np.ndarray, lasts: np.ndarray) -> Episode:
        notes, spans = path["agent_infos"], lasts + 1 - firsts
        ages = np.arange(len(path["rewards"])) - firsts.repeat(spans)
        rewards = np.add.reduceat(path["rewards"] * self._config.discount**ages, firsts)
        before = {"observations": path["observations"], "actions": notes["choice"]}
        after = {name: path[name] for name in ("next_observations", "terminated", "truncated")}
        before = trees.row(before | {"agent_infos": notes["manager"]}, firsts)
        return before | trees.row(after, lasts) | {"rewards": rewards, "spans": spans}
