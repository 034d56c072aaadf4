"""Off-policy learners whose actor climbs a critic: DDPG, SAC and discrete SAC."""

import math
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from tfrl.learners.base import Descent, Metrics, ReplayLearner
from tfrl.losses import policy as policy_losses
from tfrl.losses import value
from tfrl.networks.flat import Network
from tfrl.replay.buffer import Batch


class _ActorCritic(ReplayLearner):
    """`critic` has one output for each of its towers."""

    def __init__(self, config: Any, policy: Network, critic: Network) -> None:
        super().__init__(config, policy)
        self._actor, self._critic = policy, critic
        self.networks["critic"], self.targets["critic"] = critic, critic.twin()
        rate = config.critic_learning_rate or config.learning_rate
        self.descents["critic"] = Descent(critic.weights, rate, config)

    def _fit_critic(
        self, batch: Batch, values: Callable[[], list[tf.Tensor]], next_values: tf.Tensor
    ) -> tuple[Metrics, tf.Tensor]:
        """`values` gives each tower's `[B]` values of the actions that were taken."""

        def loss() -> tuple[tf.Tensor, Any]:
            taken = values()
            errors = [
                value.td_errors(q, batch.rewards, batch.discounts, next_values) for q in taken
            ]
            return tf.reduce_mean(batch.weights * tf.square(errors)), (taken, errors)

        total, (taken, errors) = self.descents["critic"].minimize(loss)
        metrics = {"critic_loss": total, "q": tf.reduce_mean(taken)}
        return metrics, tf.reduce_mean(tf.abs(errors), axis=0)


def _judge(critic: Network, obs: Any, actions: tf.Tensor, training: bool = False) -> list[Any]:
    return [output[:, 0] for output in critic([*obs, actions], training)]


class DDPGLearner(_ActorCritic):
    """Lillicrap et al. 2016."""

    def __init__(self, config: Any, policy: Network, critic: Network) -> None:
        super().__init__(config, policy, critic)
        self.targets["policy"] = policy.twin()

    def _step(self, batch: Batch, *noise: tf.Tensor) -> tuple[Metrics, tf.Tensor]:
        next_actions = tf.tanh(self.targets["policy"](batch.next_obs)[0])
        (next_values,) = _judge(self.targets["critic"], batch.next_obs, next_actions)
        metrics, errors = self._fit_critic(
            batch, lambda: _judge(self._critic, batch.obs, batch.actions, True), next_values
        )

        def loss() -> tuple[tf.Tensor, Any]:
            actions = tf.tanh(self._actor(batch.obs, True)[0])
            return -tf.reduce_mean(_judge(self._critic, batch.obs, actions)[0]), None

        metrics["policy_loss"], _ = self.descents["policy"].minimize(loss)
        self._move_targets(self._config.tau)
        return metrics, errors


class _Soft(_ActorCritic):
    """Pays the policy for its entropy, at a temperature that may follow `target_entropy`."""

    def __init__(self, config: Any, policy: Network, critic: Network, target_entropy: float):
        super().__init__(config, policy, critic)
        self._target_entropy = target_entropy
        if config.tune_temperature:
            start = keras.Variable([math.log(config.temperature)], dtype="float32")
            self.descents["log_temperature"] = Descent(start, config.learning_rate, config, True)

    def _temperature(self) -> tf.Tensor:
        if not self._config.tune_temperature:
            return tf.constant(float(self._config.temperature))
        return tf.exp(self.descents["log_temperature"].weights.value[0])

    def _fit_actor(self, loss: Callable[[], tuple[tf.Tensor, tf.Tensor]]) -> Metrics:
        """`loss` also returns the mean entropy."""
        temperature = self._temperature()
        total, entropy = self.descents["policy"].minimize(loss)
        if descent := self.descents.get("log_temperature"):
            surplus = entropy - self._target_entropy
            descent.minimize(lambda: (descent.weights.value[0] * surplus, None))
        self._move_targets(self._config.tau)
        return {"policy_loss": total, "entropy": entropy, "temperature": temperature}


class SACLearner(_Soft):
    """Haarnoja et al. 2018."""

    def __init__(self, config: Any, policy: Network, critic: Network, action_size: int) -> None:
        wanted = -action_size if config.target_entropy is None else config.target_entropy
        super().__init__(config, policy, critic, float(wanted))
        self.noise_shape = (2, action_size)

    def _step(self, batch: Batch, *noise: tf.Tensor) -> tuple[Metrics, tf.Tensor]:
        temperature, (now, then) = self._temperature(), tf.unstack(noise[0], axis=1)

        def soft_values(critic: Network, obs: Any, noise: Any, training: bool) -> Any:
            actions, log_probs = policy_losses.squashed_sample(self._actor(obs, training)[0], noise)
            return tf.minimum(*_judge(critic, obs, actions)) - temperature * log_probs, log_probs

        next_values, _ = soft_values(self.targets["critic"], batch.next_obs, then, False)
        metrics, errors = self._fit_critic(
            batch, lambda: _judge(self._critic, batch.obs, batch.actions, True), next_values
        )

        def loss() -> tuple[tf.Tensor, tf.Tensor]:
            values, log_probs = soft_values(self._critic, batch.obs, now, True)
            return -tf.reduce_mean(values), -tf.reduce_mean(log_probs)

        return metrics | self._fit_actor(loss), errors


class DiscreteSACLearner(_Soft):
    """Christodoulou 2019. Each tower has a value for every action, so expectations are sums."""

    def __init__(self, config: Any, policy: Network, critic: Network, n_actions: int) -> None:
        super().__init__(config, policy, critic, config.entropy_share * math.log(n_actions))

    def _step(self, batch: Batch, *noise: tf.Tensor) -> tuple[Metrics, tf.Tensor]:
        temperature = self._temperature()
        lowest = tf.minimum(*self.targets["critic"](batch.next_obs))
        metrics, errors = self._fit_critic(
            batch,
            lambda: [value.chosen(q, batch.actions) for q in self._critic(batch.obs, True)],
            value.soft_value(self._actor(batch.next_obs)[0], lowest, temperature),
        )
        values = tf.minimum(*self._critic(batch.obs))

        def loss() -> tuple[tf.Tensor, tf.Tensor]:
            (logits,) = self._actor(batch.obs, True)
            entropy = tf.reduce_mean(policy_losses.categorical_entropy(logits))
            return -tf.reduce_mean(value.soft_value(logits, values, temperature)), entropy

        return metrics | self._fit_actor(loss), errors
