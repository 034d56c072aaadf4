"""Goal agents that set subgoals for a PPO which learns to approach them."""

from collections.abc import Mapping
from typing import ClassVar, cast

import gymnasium as gym
import numpy as np

from tfrl.agents.core.base import ModelFreeAgent
from tfrl.agents.core.composed import Composed
from tfrl.agents.goals.ddpg import GoalDDPG
from tfrl.agents.goals.ppo import GoalPPO
from tfrl.agents.goals.seeker import GoalSeeker
from tfrl.agents.hierarchy.levels import Hierarchy
from tfrl.agents.hierarchy.settings import HierarchicalDDPGSettings, HierarchicalPPOSettings
from tfrl.envs import goals
from tfrl.envs.spaces import UnitActions
from tfrl.rewards.bonuses import ICM, RND
from tfrl.types import Episode

_WORKER = {"reward": "distance", "shaping": "dense", "success_radius": 0.0, "success_ends": False}
_WORKER |= {"gae_lambda": 0.95, "clip": 0.2}
_WORKER_BATCHES = 5


class _GoalHierarchy(Hierarchy):
    _link_name = "offset"
    _serves = ("Discrete", "bounded", "unbounded")
    _manager_type: ClassVar[type[GoalPPO | GoalDDPG]]
    _config: HierarchicalPPOSettings | HierarchicalDDPGSettings

    @property
    def episodes_per_start(self) -> int:
        return self._manager.episodes_per_start

    @property
    def _manager(self) -> GoalSeeker:
        return cast(GoalSeeker, self._managers[0])

    def _build(self, bonus: ICM | RND | None) -> None:
        config, actions = self._config, UnitActions(self.env_info.action_space)
        size = goals.goal_size(self.env_info, type(self).__name__)
        worker = _WORKER | {
            "discount": config.discount_lo,
            "learning_rate": config.learning_rate_lo,
            "entropy_weight": config.entropy_lambda_lo / (1 if actions.discrete else actions.size),
            "epochs": max(config.n_lo_epochs, 1),
            "rollout_steps": config.rollout_steps_lo,
            "batch_size": max(config.rollout_steps_lo // _WORKER_BATCHES, 1),
        }
        offsets = gym.spaces.Box(-config.a_range, config.a_range, (size,))
        self._join(offsets, config.hi_skip, (self._manager_type, {}), (GoalPPO, worker), bonus)

    def _learning(self) -> Mapping[str, ModelFreeAgent | Composed]:
        return self.members if self._config.n_lo_epochs else {"manager": self._managers[0]}

    def _worker_rewards(self, path: Episode) -> Episode:
        """Its rewards are negative, so an ending would be a prize."""
        return path | {"terminated": np.zeros_like(path["terminated"])}

    def _as_managed(self, path: Episode, firsts: np.ndarray, lasts: np.ndarray) -> Episode:
        reached = self._manager.goal_rewards.reaches(
            path["next_observations"], path["observations"]
        )
        within = {"reached": np.logical_or.reduceat(reached, firsts)}
        return super()._as_managed(path, firsts, lasts) | within


class HierarchicalPPO(_GoalHierarchy):
    """A `GoalPPO` that moves a subgoal. Settings with `lo` are those of the PPO that follows it.

    Args:
        bonus: an `ICM` or an `RND`, for the upper level.
    """

    settings_type = HierarchicalPPOSettings
    _manager_type = GoalPPO


class HierarchicalDDPG(_GoalHierarchy):
    """A `GoalDDPG` that moves a subgoal. Settings with `lo` are those of the PPO that follows it.

    Args:
        bonus: an `ICM` or an `RND`, for the upper level.
    """

    settings_type = HierarchicalDDPGSettings
    _manager_type = GoalDDPG
