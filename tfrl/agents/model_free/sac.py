"""Soft actor-critic with a tuned temperature (Haarnoja et al. 2018, arXiv 1812.05905)."""

import math
from typing import Self

import keras
import numpy as np
import tensorflow as tf

from tfrl.agents.core.noise import ActionNoise
from tfrl.agents.core.off_policy import OffPolicyAgent
from tfrl.agents.model_free.settings import (
    SACSettings,
    SoftSettings,
)
from tfrl.learners.base import Metrics
from tfrl.learners.descent import Descent
from tfrl.learners.replay import ReplayLearner, judge, means, td_errors
from tfrl.losses.policy import squashed_sample
from tfrl.networks.fast.flat import Network
from tfrl.policies.network import NetworkPolicy
from tfrl.replay.buffer import Batch


class SACLearner(ReplayLearner):
    """The critic has two towers. The temperature may follow `target_entropy`."""

    _config: SoftSettings

    def __init__(
        self, config: SoftSettings, actor: Network, critic: Network, target_entropy: float
    ) -> None:
        super().__init__(config, actor)
        self._add("critic", critic, config.critic_learning_rate)
        self.targets["critic"], self._target_entropy = critic.twin(), target_entropy
        if config.tune_temperature:
            start = keras.Variable(
                [math.log(config.temperature)], dtype="float32", name="temperature"
            )
            self.descents["log_temperature"] = Descent(start, config.learning_rate)

    def _step(self, batch: Batch, *extras: tf.Tensor) -> tuple[Metrics, tf.Tensor]:
        """Algorithm 1 of the paper, for one batch."""
        actor, critic = self.networks["policy"], self.networks["critic"]
        alpha, noise, next_noise = self._temperature(), extras[0][:, 0], extras[0][:, 1]

        # y = r + discount * (min Q'(s', a') - alpha * log pi(a' | s'))
        next_actions, next_log_probs = squashed_sample(actor(batch.next_obs)[0], next_noise)
        next_q = tf.minimum(*judge(self.targets["critic"], batch.next_obs, next_actions))
        next_values = next_q - alpha * next_log_probs

        with self._training("critic") as minimise:  # (Q(s, a) - y)^2
            q = judge(critic, batch.obs, batch.actions, training=True)
            errors = td_errors(batch, q, next_values)
            critic_loss = tf.reduce_mean(batch.weights * tf.square(errors))
            minimise(critic_loss)

        with self._training("policy") as minimise:  # alpha * log pi(a | s) - min Q(s, a)
            actions, log_probs = squashed_sample(actor(batch.obs, training=True)[0], noise)
            lowest = tf.minimum(*judge(critic, batch.obs, actions))
            policy_loss = tf.reduce_mean(alpha * log_probs - lowest)
            minimise(policy_loss)

        entropy = -tf.reduce_mean(log_probs)
        self._tune_temperature(entropy)
        self.move_targets(self._config.tau)
        metrics = means(critic_loss=critic_loss, q=q, policy_loss=policy_loss, entropy=entropy)
        return metrics | {"temperature": self._temperature()}, tf.reduce_mean(abs(errors), axis=0)

    def _temperature(self) -> tf.Tensor:
        if not self._config.tune_temperature:
            return tf.constant(float(self._config.temperature))
        return tf.exp(self.descents["log_temperature"].weights.value[0])

    def _tune_temperature(self, entropy: tf.Tensor) -> None:
        """One step on the loss `log(alpha) * (entropy - target_entropy)`."""
        if self._config.tune_temperature:
            self.descents["log_temperature"].apply(entropy[None] - self._target_entropy)


class SAC(OffPolicyAgent):
    """Soft actor-critic with a tuned temperature, for a bounded Box of actions.

    Args:
        actor: a Keras model from an observation to the means and then the log standard deviations
            of an action before its tanh. It is copied.
        critic: a Keras model from an observation and an action to one value. It is copied twice.
        backbone: encodes pictures: a Keras model, a `VAE`, or a `.keras` file. It is copied.
        bonus: a `CountBonus`, an `ICM` or an `RND`.
        replay: a `RankedReplay` or a `BonusReplay`.
    """

    settings_type = SACSettings
    _serves = ("bounded",)
    _own_networks = ("actor", "critic")
    _config: SACSettings

    def _build_policy(self) -> NetworkPolicy:
        return self._new_policy("squashed")

    def _build_learner(self) -> SACLearner:
        config, critic, size = self._config, self._critic(2), self._actions.size
        self._noise = ActionNoise(config, critic, self._counts, self._rng)
        entropy = -size if config.target_entropy is None else config.target_entropy
        learner = SACLearner(config, self._policy.network, critic, float(entropy))
        learner.noise_shape = (2, size)
        return learner

    @property
    def discount(self) -> float:
        """That of its critic. With the three methods below, it makes a SAC a planner's guide."""
        return self._config.discount

    def propose(self, obs: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        """Its policy's actions `[B, A]` for standard normal `noise` `[B, A]`."""
        centre, radius = np.array([self._actions.centre, self._actions.radius], np.float32)
        return centre + radius * self._unit_actions(obs, noise)

    def value(self, obs: tf.Tensor) -> tf.Tensor:
        """The lower critic's value `[B]` of the action without noise."""
        actions = self._unit_actions(obs, tf.zeros([obs.shape[0], self._actions.size]))
        return tf.minimum(*judge(self.learner.networks["critic"], [obs], actions))

    def guide_snapshot(self) -> Self:
        """A copy with the weights, and without the replay or the optimisers."""
        return self.clone(seed=0)

    def _unit_actions(self, obs: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        return squashed_sample(self.learner.networks["policy"]([obs])[0], noise)[0]
