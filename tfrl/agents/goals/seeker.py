"""The base of agents for tasks whose observations are a Dict of `observation` and the two goals."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfrl.agents.core.base import COLUMNS, HIDDEN, ModelFreeAgent
from tfrl.agents.goals.rewards import GoalRewards
from tfrl.agents.goals.settings import GoalSettings
from tfrl.envs import goals
from tfrl.policies.network import NetworkPolicy
from tfrl.types import Episode, Step

_USUAL_HORIZON = 100


class GoalSeeker(ModelFreeAgent):
    """Learns from finished episodes, which it pays by its settings and not as the task does."""

    shows_trails = True
    _config: GoalSettings

    @property
    def episodes_per_start(self) -> int:
        return 2 if self._config.reward == "rivalry" else 1

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"goals": self.goal_rewards.get_state()}

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self.goal_rewards.set_state(state["goals"])

    def _observe(self, step: Step, rewards: np.ndarray) -> None:
        for path in step.paths:
            self.absorb({name: path[name] for name in COLUMNS}, len(rewards))

    def _goal_size(self) -> int:
        return goals.goal_size(self.env_info, type(self).__name__)

    def _new_policy(self, head: str, **options: Any) -> NetworkPolicy:
        self._goal_size()  # Refuses a task without goals.
        if goals.has_goals(self.env_info.observation_space):
            options["goal_radius"] = self._config.success_radius
        return super()._new_policy(head, **options)

    def _build(self) -> None:
        self._build_rewards()
        super()._build()  # type: ignore[safe-super]

    def _build_rewards(self) -> None:
        horizon = (self.env_info.spec or {}).get("max_episode_steps") or _USUAL_HORIZON
        self.goal_rewards = GoalRewards(self._config, self._goal_size(), horizon)
        self._hidden_size = self.goal_rewards.hidden_size
        if self._config.reward == "rivalry":
            self.standardiser.read_as_goal(HIDDEN)

    def _relabelled(self, path: Episode, copies: int) -> list[Episode]:
        return self.goal_rewards.relabelled(path, copies, self._rng)
