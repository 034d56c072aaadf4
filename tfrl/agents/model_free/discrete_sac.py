"""Soft actor-critic for Discrete actions (Christodoulou 2019)."""

import math

import tensorflow as tf

from tfrl.agents.core.off_policy import OffPolicyAgent
from tfrl.agents.model_free.sac import SACLearner
from tfrl.agents.model_free.settings import (
    DiscreteSACSettings,
)
from tfrl.learners.base import Metrics
from tfrl.learners.replay import means, td_errors
from tfrl.losses import value
from tfrl.losses.policy import categorical_entropy
from tfrl.policies.network import NetworkPolicy
from tfrl.replay.buffer import Batch


class DiscreteSACLearner(SACLearner):
    """Each tower has a value for every action, so expectations are sums."""

    def _step(self, batch: Batch, *extras: tf.Tensor) -> tuple[Metrics, tf.Tensor]:
        actor, critic, alpha = self.networks["policy"], self.networks["critic"], self._temperature()

        next_q = tf.minimum(*self.targets["critic"](batch.next_obs))
        next_values = value.soft_value(actor(batch.next_obs)[0], next_q, alpha)

        with self._training("critic") as minimise:
            q = [value.chosen(each, batch.actions) for each in critic(batch.obs, training=True)]
            errors = td_errors(batch, q, next_values)
            critic_loss = tf.reduce_mean(batch.weights * tf.square(errors))
            minimise(critic_loss)

        with self._training("policy") as minimise:
            (logits,), lowest = actor(batch.obs, training=True), tf.minimum(*critic(batch.obs))
            policy_loss = -tf.reduce_mean(value.soft_value(logits, lowest, alpha))
            minimise(policy_loss)

        entropy = tf.reduce_mean(categorical_entropy(logits))
        self._tune_temperature(entropy)
        self.move_targets(self._config.tau)
        metrics = means(critic_loss=critic_loss, q=q, policy_loss=policy_loss, entropy=entropy)
        return metrics | {"temperature": self._temperature()}, tf.reduce_mean(abs(errors), axis=0)


class DiscreteSAC(OffPolicyAgent):
    """Soft actor-critic for Discrete actions.

    Args:
        actor: a Keras model from an observation to a logit for each action. It is copied.
        critic: a Keras model from an observation to a value for each action. It is copied twice.
        backbone: encodes pictures: a Keras model, a `VAE`, or a `.keras` file. It is copied.
        bonus: a `CountBonus`, an `ICM` or an `RND`.
        replay: a `RankedReplay`, a `BonusReplay` or a `SetReplay`.
    """

    settings_type = DiscreteSACSettings
    _serves = ("Discrete",)
    _own_networks = ("actor", "critic")
    _config: DiscreteSACSettings

    def _build_policy(self) -> NetworkPolicy:
        return self._new_policy("categorical")

    def _build_learner(self) -> DiscreteSACLearner:
        entropy = self._config.entropy_share * math.log(self._actions.size)
        return DiscreteSACLearner(self._config, self._policy.network, self._critic(2), entropy)
