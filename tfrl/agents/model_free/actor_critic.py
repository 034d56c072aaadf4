"""Off-policy agents with an actor and a critic."""

from typing import Self

import numpy as np
import tensorflow as tf

from tfrl.agents.core.off_policy import Leaves, OffPolicyAgent
from tfrl.agents.core.settings import DDPGSettings, DiscreteSACSettings, SACSettings
from tfrl.learners.actor_critic import DDPGLearner, DiscreteSACLearner, SACLearner, judge
from tfrl.losses.policy import squashed_sample
from tfrl.networks.builder import join
from tfrl.networks.fast.flat import Network
from tfrl.networks.fast.packed import Packed
from tfrl.policies.network import NetworkPolicy
from tfrl.types import PolicyState

_CANDIDATES = 8


class ActorCritic(OffPolicyAgent):
    """Has a critic beside its policy."""

    def _critic(self, towers: int) -> Network:
        """Towers on one encoding of the observation."""
        config, actions = self._config, self._actions
        builder, x = self._critic_features()
        if not actions.discrete:
            x = join([x, builder.input(actions.size, "action")])
        shape = (config.hidden_sizes, config.activation, actions.size if actions.discrete else 1)
        return builder.network([builder.tower(x, f"q{i}", *shape, 1.0) for i in range(towers)])


class _Noisy(ActorCritic):
    """Adds Ornstein-Uhlenbeck noise, which starts from zero in each episode."""

    _serves = ("bounded",)

    def initial_state(self, n: int) -> PolicyState:
        own = {"noise": np.zeros((n, self._actions.size))} if self._config.noise_sigma else {}
        return super().initial_state(n) | own

    def _build(self) -> None:
        super()._build()
        self._judge = Packed(lambda *inputs: self._learner.networks["critic"](inputs))

    def _intend(self, leaves: Leaves, state: PolicyState) -> tuple[np.ndarray, PolicyState]:
        actions, state = super()._intend(leaves, state)
        if self._config.noise_sigma:
            kick = self._config.noise_sigma * self._rng.standard_normal(actions.shape)
            state = state | {"noise": (1 - self._config.noise_theta) * state["noise"] + kick}
            actions = actions + state["noise"]
        if self._bonus and self._bonus.optimism:
            actions = self._most_hopeful(leaves, actions.clip(-1, 1))
        return actions, state

    def _most_hopeful(self, leaves: Leaves, actions: np.ndarray) -> np.ndarray:
        """Of each action and some random ones, the best by the critic's value plus optimism."""
        count, size = actions.shape
        candidates = self._random(count * _CANDIDATES).reshape(count, _CANDIDATES, size)
        candidates[:, 0] = actions
        repeated = (leaf.repeat(_CANDIDATES, axis=0) for leaf in leaves)
        values = np.min(self._judge(*repeated, candidates.reshape(-1, size)), axis=0)
        hopes = values.reshape(count, -1) + self._counts.optimism(leaves, candidates)
        return candidates[np.arange(count), hopes.argmax(axis=1)]


class DDPG(_Noisy):
    """DDPG with Ornstein-Uhlenbeck noise, for a bounded Box of actions.

    Args:
        backbone: encodes pictures: a Keras model, a `VAE`, or a `.keras` file. It is copied.
        bonus: a `CountBonus`, an `ICM` or an `RND`.
        replay: a `RankedReplay` or a `BonusReplay`.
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
        bonus: a `CountBonus`, an `ICM` or an `RND`.
        replay: a `RankedReplay` or a `BonusReplay`.
    """

    _settings_type = SACSettings

    def _build_policy(self) -> NetworkPolicy:
        return self._new_policy("squashed")

    def _build_learner(self) -> SACLearner:
        return SACLearner(self._config, self._policy._network, self._critic(2), self._actions.size)

    @property
    def discount(self) -> float:
        """That of its critic. With the three methods below, it makes a SAC a planner's guide."""
        return self._config.discount

    def propose(self, obs: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        """Its policy's actions `[B, A]` for standard normal `noise` `[B, A]`."""
        centre, radius = np.float32([self._actions.centre, self._actions.radius])
        return centre + radius * self._unit_actions(obs, noise)

    def value(self, obs: tf.Tensor) -> tf.Tensor:
        """The lower critic's value `[B]` of the action without noise."""
        actions = self._unit_actions(obs, tf.zeros([obs.shape[0], self._actions.size]))
        return tf.minimum(*judge(self._learner.networks["critic"], [obs], actions))

    def guide_snapshot(self) -> Self:
        """A copy with the weights, and without the replay or the optimisers."""
        return self.clone(seed=0)

    def _unit_actions(self, obs: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        return squashed_sample(self._learner.networks["policy"]([obs])[0], noise)[0]


class DiscreteSAC(ActorCritic):
    """Soft actor-critic for Discrete actions.

    Args:
        backbone: encodes pictures: a Keras model, a `VAE`, or a `.keras` file. It is copied.
        bonus: a `CountBonus`, an `ICM` or an `RND`.
        replay: a `RankedReplay`, a `BonusReplay` or a `SetReplay`.
    """

    _settings_type = DiscreteSACSettings
    _serves = ("Discrete",)

    def _build_policy(self) -> NetworkPolicy:
        return self._new_policy("categorical")

    def _build_learner(self) -> DiscreteSACLearner:
        network = self._policy._network
        return DiscreteSACLearner(self._config, network, self._critic(2), self._actions.size)
