"""Off-policy agents with an actor and a critic."""

import numpy as np

from tfrl.agents.off_policy import OffPolicyAgent
from tfrl.agents.settings import DDPGSettings, DiscreteSACSettings, SACSettings
from tfrl.learners.actor_critic import DDPGLearner, DiscreteSACLearner, SACLearner
from tfrl.networks.builder import Builder, join
from tfrl.networks.flat import Network
from tfrl.policies.network import NetworkPolicy
from tfrl.types import PolicyState


class _ActorCritic(OffPolicyAgent):
    def _critic(self, towers: int) -> Network:
        """Towers on one encoding of the observation, which is not the policy's."""
        config, actions = self._config, self._actions
        builder = Builder(self._observations.leaves, self._rng)
        x = builder.features(self._backbone, config.cameras)
        if not actions.discrete:
            x = join([x, builder.input(actions.size, "action")])
        shape = (config.hidden_sizes, config.activation, actions.size if actions.discrete else 1)
        return builder.network([builder.tower(x, f"q{i}", *shape, 1.0) for i in range(towers)])


class _Noisy(_ActorCritic):
    """Adds Ornstein-Uhlenbeck noise, which starts from zero in each episode."""

    _serves = ("bounded",)

    def initial_state(self, n: int) -> PolicyState:
        return {"noise": np.zeros((n, self._actions.size))} if self._config.noise_sigma else {}

    def _explore(self, actions: np.ndarray, state: PolicyState) -> tuple[np.ndarray, PolicyState]:
        if not self._config.noise_sigma:
            return actions, state
        kick = self._config.noise_sigma * self._rng.standard_normal(actions.shape)
        noise = (1 - self._config.noise_theta) * state["noise"] + kick
        return actions + noise, {"noise": noise}


class DDPG(_Noisy):
    """DDPG with Ornstein-Uhlenbeck noise, for a bounded Box of actions.

    Args:
        backbone: encodes pictures: a Keras model, a `VAE`, or a `.keras` file. It is copied.
    """

    _settings_type = DDPGSettings

    def _build_policy(self) -> NetworkPolicy:
        return self._new_policy("deterministic")

    def _build_learner(self) -> DDPGLearner:
        return DDPGLearner(self._config, self._policy._network, self._critic(1))


class SAC(_Noisy):
    """Soft actor-critic with a tuned temperature, for a bounded Box of actions.

    Args:
        backbone: encodes pictures: a Keras model, a `VAE`, or a `.keras` file. It is copied.
    """

    _settings_type = SACSettings

    def _build_policy(self) -> NetworkPolicy:
        return self._new_policy("squashed")

    def _build_learner(self) -> SACLearner:
        return SACLearner(self._config, self._policy._network, self._critic(2), self._actions.size)


class DiscreteSAC(_ActorCritic):
    """Soft actor-critic for Discrete actions.

    Args:
        backbone: encodes pictures: a Keras model, a `VAE`, or a `.keras` file. It is copied.
    """

    _settings_type = DiscreteSACSettings
    _serves = ("Discrete",)

    def _build_policy(self) -> NetworkPolicy:
        return self._new_policy("categorical")

    def _build_learner(self) -> DiscreteSACLearner:
        network = self._policy._network
        return DiscreteSACLearner(self._config, network, self._critic(2), self._actions.size)
