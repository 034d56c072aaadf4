"""Off-policy learners whose actor climbs a critic: DDPG, SAC and discrete SAC."""

import abc
import math
from typing import Any

import keras
import tensorflow as tf

from tfrl.learners.base import Metrics
from tfrl.learners.descent import Descent
from tfrl.learners.replay import ReplayLearner
from tfrl.losses import policy as policy_losses
from tfrl.losses import value
from tfrl.networks.fast.flat import Network
from tfrl.replay.buffer import Batch


class _ActorCritic(ReplayLearner):
    """Fits the critic, which has one output for each of its towers, and then the actor."""

    def __init__(self, config: Any, policy: Network, critic: Network) -> None:
        super().__init__(config, policy)
        self._actor, self._critic = policy, critic
        self.networks["critic"], self.targets["critic"] = critic, critic.twin()
        rate = config.critic_learning_rate or config.learning_rate
        self.descents["critic"] = Descent(critic.weights, rate, config)

    @abc.abstractmethod
    def _next_values(self, batch: Batch, *noise: tf.Tensor) -> tf.Tensor:
        """The `[B]` values that targets bootstrap from."""

    @abc.abstractmethod
    def _policy_terms(self, batch: Batch, *noise: tf.Tensor) -> Metrics:
        """The actor's `[B]` `loss`, and anything else to log."""

    def _taken_values(self, batch: Batch) -> list[tf.Tensor]:
        return judge(self._critic, batch.obs, batch.actions, True)

    def _critic_terms(self, batch: Batch, *noise: tf.Tensor) -> Metrics:
        return critic_terms(batch, self._next_values(batch, *noise), self._taken_values(batch))

    def _step(self, batch: Batch, *noise: tf.Tensor) -> tuple[Metrics, tf.Tensor]:
        critic = self._descend("critic", self._critic_terms, batch, *noise)
        policy = self._descend("policy", self._policy_terms, batch, *noise)
        self.move_targets(self._config.tau)
        terms = {"critic_loss": critic["loss"], "q": critic["q"], "policy_loss": policy.pop("loss")}
        return {name: tf.reduce_mean(x) for name, x in (terms | policy).items()}, critic["error"]


def critic_terms(batch: Batch, next_values: tf.Tensor, taken: list[tf.Tensor]) -> Metrics:
    """The `[B]` loss, value and error, as means over the towers that gave `taken`."""
    errors = [value.td_errors(q, batch.rewards, batch.discounts, next_values) for q in taken]
    terms = {"loss": batch.weights * tf.square(errors), "q": taken, "error": tf.abs(errors)}
    return {name: tf.reduce_mean(towers, axis=0) for name, towers in terms.items()}


def judge(critic: Network, obs: Any, actions: tf.Tensor, training: bool = False) -> list[Any]:
    """Each tower's `[B]` values."""
    return [output[:, 0] for output in critic([*obs, actions], training)]


class DDPGLearner(_ActorCritic):
    """Lillicrap et al. 2016. Leaves after those that the policy takes are for the critic alone.

    Args:
        value_range: where true values are known to lie. Targets bootstrap from within it.
    """

    def __init__(
        self,
        config: Any,
        policy: Network,
        critic: Network,
        action_penalty: float = 0.0,
        value_range: tuple[float, float] | None = None,
    ) -> None:
        super().__init__(config, policy, critic)
        self._shown, self._penalty = len(policy.model.inputs), action_penalty
        self._range = value_range
        self.targets["policy"] = policy.twin()

    def _next_values(self, batch: Batch, *noise: tf.Tensor) -> tf.Tensor:
        actions = tf.tanh(self.targets["policy"](batch.next_obs[: self._shown])[0])
        values = judge(self.targets["critic"], batch.next_obs, actions)[0]
        return values if self._range is None else tf.clip_by_value(values, *self._range)

    def _policy_terms(self, batch: Batch, *noise: tf.Tensor) -> Metrics:
        actions = tf.tanh(self._actor(batch.obs[: self._shown], True)[0])
        loss = -judge(self._critic, batch.obs, actions)[0]
        if self._penalty:
            loss += self._penalty * tf.reduce_mean(tf.square(actions), axis=1)
        return {"loss": loss}


class _Soft(_ActorCritic):
    """Pays the policy for its `entropy`, at a temperature that may follow `target_entropy`."""

    def __init__(self, config: Any, policy: Network, critic: Network, target_entropy: float):
        super().__init__(config, policy, critic)
        self._target_entropy = target_entropy
        if config.tune_temperature:
            start = keras.Variable(
                [math.log(config.temperature)], dtype="float32", name="temperature"
            )
            self.descents["log_temperature"] = Descent(start, config.learning_rate, config, True)

    def _temperature(self) -> tf.Tensor:
        if not self._config.tune_temperature:
            return tf.constant(float(self._config.temperature))
        return tf.exp(self.descents["log_temperature"].weights.value[0])

    def _step(self, batch: Batch, *noise: tf.Tensor) -> tuple[Metrics, tf.Tensor]:
        metrics, errors = super()._step(batch, *noise)
        if "log_temperature" in self.descents:
            # The gradient of the loss `log(temperature) * surplus`.
            surplus = metrics["entropy"] - self._target_entropy
            self.descents["log_temperature"].apply(surplus[None])
        return metrics | {"temperature": self._temperature()}, errors


class SACLearner(_Soft):
    """Haarnoja et al. 2018."""

    def __init__(self, config: Any, policy: Network, critic: Network, action_size: int) -> None:
        wanted = -action_size if config.target_entropy is None else config.target_entropy
        super().__init__(config, policy, critic, float(wanted))
        self.noise_shape = (2, action_size)

    def _next_values(self, batch: Batch, *noise: tf.Tensor) -> tf.Tensor:
        return self._soft_values(self.targets["critic"], batch.next_obs, noise[0][:, 1], False)[0]

    def _policy_terms(self, batch: Batch, *noise: tf.Tensor) -> Metrics:
        values, log_probs = self._soft_values(self._critic, batch.obs, noise[0][:, 0], True)
        return {"loss": -values, "entropy": -log_probs}

    def _soft_values(self, critic: Network, obs: Any, noise: tf.Tensor, training: bool) -> Any:
        actions, log_probs = policy_losses.squashed_sample(self._actor(obs, training)[0], noise)
        lowest = tf.minimum(*judge(critic, obs, actions))
        return lowest - self._temperature() * log_probs, log_probs


class DiscreteSACLearner(_Soft):
    """Christodoulou 2019. Each tower has a value for every action, so expectations are sums."""

    def __init__(self, config: Any, policy: Network, critic: Network, n_actions: int) -> None:
        super().__init__(config, policy, critic, config.entropy_share * math.log(n_actions))

    def _taken_values(self, batch: Batch) -> list[tf.Tensor]:
        return [value.chosen(q, batch.actions) for q in self._critic(batch.obs, True)]

    def _next_values(self, batch: Batch, *noise: tf.Tensor) -> tf.Tensor:
        lowest = tf.minimum(*self.targets["critic"](batch.next_obs))
        return value.soft_value(self._actor(batch.next_obs)[0], lowest, self._temperature())

    def _policy_terms(self, batch: Batch, *noise: tf.Tensor) -> Metrics:
        (logits,) = self._actor(batch.obs, True)
        values = value.soft_value(logits, tf.minimum(*self._critic(batch.obs)), self._temperature())
        return {"loss": -values, "entropy": policy_losses.categorical_entropy(logits)}
