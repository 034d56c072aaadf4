"""DDPG towards goals."""

import numpy as np

from tfrl.agents.core.base import Leaves
from tfrl.agents.core.off_policy import OffPolicyAgent
from tfrl.agents.goals.seeker import GoalSeeker
from tfrl.agents.goals.settings import GoalDDPGSettings
from tfrl.agents.model_free.ddpg import DDPGLearner
from tfrl.policies.network import NetworkPolicy
from tfrl.rewards.bonuses import CURIOSITIES
from tfrl.types import PolicyState


class GoalDDPG(GoalSeeker, OffPolicyAgent):
    """DDPG towards goals, by default with hindsight relabelling (Andrychowicz et al. 2017).

    Args:
        backbone: encodes pictures: a Keras model, a `VAE`, or a `.keras` file. It is copied.
        bonus: an `ICM` or an `RND`.
    """

    settings_type = GoalDDPGSettings
    _serves = ("bounded",)
    _takes = CURIOSITIES
    _needs_windows = True
    _config: GoalDDPGSettings

    def _build_policy(self) -> NetworkPolicy:
        return self._new_policy("deterministic")

    def _build_learner(self) -> DDPGLearner:
        config, known = self._config, None
        if config.reward in ("sparse", "hindsight") and self._curiosity is None:
            known = 0.0, 1.0 if config.success_ends else 1 / max(1 - config.factor, 1e-9)
        networks = self._policy.network, self._critic(1)
        return DDPGLearner(config, *networks, config.action_penalty, known)

    def _intend(self, leaves: Leaves, state: PolicyState) -> tuple[np.ndarray, PolicyState]:
        actions, state = super()._intend(leaves, state)
        return actions + self._config.noise_sigma * self._rng.standard_normal(actions.shape), state
