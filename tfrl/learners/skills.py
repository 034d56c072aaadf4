"""The first soft actor-critic (Haarnoja et al. 2018, arXiv 1801.01290), on rewards for skills."""

from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from tfrl.learners.actor_critic import critic_terms, judge
from tfrl.learners.base import Metrics
from tfrl.learners.descent import Descent, minimize_all
from tfrl.learners.replay import ReplayLearner
from tfrl.losses import policy as policy_losses
from tfrl.losses import skills
from tfrl.networks.fast.flat import Network
from tfrl.replay.buffer import Batch

LATENTS = 8  # Of the density model.


class SkillLearner(ReplayLearner):
    """An observation's leaves are a one-hot skill and a state.

    Args:
        others: a `critic` with two towers, a `value` network, a `classifier` from states to logits,
            and for state marginal matching an `encoder` and a `decoder` of both leaves.
        standard: gives states as those networks read them, which is how the decoder gives them.
    """

    def __init__(
        self,
        config: Any,
        policy: Network,
        others: Mapping[str, Network],
        standard: Callable[[tf.Tensor], tf.Tensor],
    ) -> None:
        super().__init__(config, policy)
        self._standard = standard
        self.networks |= others
        self.targets["value"] = others["value"].twin()
        for name, network in others.items():
            rate = config.critic_learning_rate if name in ("critic", "value") else None
            self.descents[name] = Descent(network.weights, rate or config.learning_rate, config)
        self._action_size = policy.model.outputs[0].shape[1] // 2
        self.noise_shape = (self._action_size + LATENTS,)

    def _step(self, batch: Batch, *noise: tf.Tensor) -> tuple[Metrics, tf.Tensor]:
        config, (kicks, latent) = self._config, tf.split(noise[0], [self._action_size, LATENTS], 1)
        told = self._descend("classifier", self._classifier_terms, batch)
        rewards = batch.rewards + config.nu * told["information"]
        if "encoder" in self.networks:
            rewards += config.density_nu * self._fit_density(batch, latent)
        critic = self._descend("critic", self._critic_terms, batch._replace(rewards=rewards))
        policy = self._descend("policy", self._policy_terms, batch, kicks)
        self._descend("value", self._value_terms, batch, policy["soft_value"])
        self.move_targets(config.tau)
        terms = {"critic_loss": critic["loss"], "q": critic["q"], "policy_loss": policy["loss"]}
        terms |= {"entropy": policy["entropy"], "information": told["information"]}
        terms |= {"reward": rewards}
        return {name: tf.reduce_mean(each) for name, each in terms.items()}, critic["error"]

    def _classifier_terms(self, batch: Batch) -> Metrics:
        skill, state = batch.next_obs
        information = skills.information(self.networks["classifier"]([state])[0], skill)
        return {"loss": -information, "information": information}

    def _fit_density(self, batch: Batch, noise: tf.Tensor) -> tf.Tensor:
        """Returns the `[B]` errors from before the update."""
        seen = tf.concat([batch.next_obs[0], self._standard(batch.next_obs[1])], axis=1)

        def loss() -> tuple[tf.Tensor, tf.Tensor]:
            latents, kl = skills.latent_sample(self.networks["encoder"](batch.next_obs)[0], noise)
            gaps = tf.square(self.networks["decoder"]([latents])[0] - seen)
            return tf.reduce_mean(gaps) + 0.5 * tf.reduce_mean(kl), tf.reduce_sum(gaps, axis=1)

        return minimize_all([self.descents["encoder"], self.descents["decoder"]], loss)

    def _critic_terms(self, batch: Batch) -> Metrics:
        next_values = self.targets["value"](batch.next_obs)[0][:, 0]
        taken = judge(self.networks["critic"], batch.obs, batch.actions)
        return critic_terms(batch, next_values, taken)

    def _policy_terms(self, batch: Batch, noise: tf.Tensor) -> Metrics:
        outputs = self.networks["policy"](batch.obs, True)[0]
        actions, log_probs = policy_losses.squashed_sample(outputs, noise)
        first, second = judge(self.networks["critic"], batch.obs, actions)
        cost = self._config.temperature * log_probs
        soft_value = tf.minimum(first, second) - cost
        return {"loss": cost - first, "entropy": -log_probs, "soft_value": soft_value}

    def _value_terms(self, batch: Batch, targets: tf.Tensor) -> Metrics:
        return {"loss": tf.square(self.networks["value"](batch.obs)[0][:, 0] - targets)}
