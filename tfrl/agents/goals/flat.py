"""Agents for tasks whose observations are a Dict of `observation` and the two goals."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfrl.agents.core.base import HIDDEN
from tfrl.agents.core.episodes import EpisodePPO, EpisodeReplay, FromEpisodes
from tfrl.agents.core.off_policy import Leaves
from tfrl.agents.goals.settings import GoalDDPGSettings, GoalPPOSettings
from tfrl.agents.model_free.actor_critic import ActorCritic
from tfrl.envs import goals
from tfrl.learners.actor_critic import DDPGLearner
from tfrl.policies.network import NetworkPolicy
from tfrl.rewards.goals import GoalRewards
from tfrl.types import Episode, PolicyState

_USUAL_HORIZON = 100


class GoalSeeker(FromEpisodes):
    """Learns from the rewards of its settings, and not from the environment's."""

    shows_trails = True

    @property
    def episodes_per_start(self) -> int:
        return 2 if self._config.reward == "rivalry" else 1

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"goals": self._goals.get_state()}

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self._goals.set_state(state["goals"])

    def _goal_size(self) -> int:
        return goals.goal_size(self.env_info, type(self).__name__)

    def _new_policy(self, head: str, **options: Any) -> NetworkPolicy:
        self._goal_size()  # Refuses a task without goals.
        if goals.has_goals(self.env_info.observation_space):
            options["goal_radius"] = self._config.success_radius
        return super()._new_policy(head, **options)

    def _build(self) -> None:
        horizon = (self.env_info.spec or {}).get("max_episode_steps") or _USUAL_HORIZON
        self._goals = GoalRewards(self._config, self._goal_size(), horizon)
        self._hidden_size = self._goals.hidden_size
        if self._config.reward == "rivalry":
            self._standardiser.read_as_goal(HIDDEN)
        super()._build()  # type: ignore[safe-super]

    def _relabelled(self, path: Episode, copies: int) -> list[Episode]:
        return self._goals.relabelled(path, copies, self._rng)


class GoalPPO(GoalSeeker, EpisodePPO):
    """PPO towards goals, by default with Sibling Rivalry (Trott et al. 2019).

    Args:
        backbone: encodes pictures: a Keras model, a `VAE`, or a `.keras` file. It is copied.
        bonus: an `ICM` or an `RND`.
    """

    _settings_type = GoalPPOSettings


class GoalDDPG(GoalSeeker, EpisodeReplay, ActorCritic):
    """DDPG towards goals, by default with hindsight relabelling (Andrychowicz et al. 2017).

    Args:
        backbone: encodes pictures: a Keras model, a `VAE`, or a `.keras` file. It is copied.
        bonus: an `ICM` or an `RND`.
    """

    _settings_type = GoalDDPGSettings
    _serves = ("bounded",)

    def _build_policy(self) -> NetworkPolicy:
        return self._new_policy("deterministic")

    def _build_learner(self) -> DDPGLearner:
        config, known = self._config, None
        if config.reward in ("sparse", "hindsight") and self._curiosity is None:
            known = 0.0, 1.0 if config.success_ends else 1 / max(1 - config.discount, 1e-9)
        networks = self._policy._network, self._critic(1)
        return DDPGLearner(config, *networks, config.action_penalty, known)

    def _intend(self, leaves: Leaves, state: PolicyState) -> tuple[np.ndarray, PolicyState]:
        actions, state = super()._intend(leaves, state)
        return actions + self._config.noise_sigma * self._rng.standard_normal(actions.shape), state

    def _scheduled_epsilon(self) -> float:
        return self._config.epsilon
