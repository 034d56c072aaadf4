"""Deep deterministic policy gradient (Lillicrap et al. 2016)."""

import tensorflow as tf

from tfrl.agents.core.noise import ActionNoise
from tfrl.agents.core.off_policy import OffPolicyAgent
from tfrl.agents.core.settings import CriticSettings
from tfrl.agents.model_free.settings import DDPGSettings
from tfrl.learners.base import Metrics
from tfrl.learners.replay import ReplayLearner, judge, means, td_errors
from tfrl.networks.fast.flat import Network
from tfrl.policies.network import NetworkPolicy
from tfrl.replay.buffer import Batch


class DDPGLearner(ReplayLearner):
    """Leaves after those that the actor takes are for the critic alone.

    Args:
        action_penalty: the weight of the mean squared action in the actor's loss.
        value_range: where true values are known to lie. Targets bootstrap from within it.
    """

    _config: CriticSettings

    def __init__(
        self,
        config: CriticSettings,
        actor: Network,
        critic: Network,
        action_penalty: float = 0.0,
        value_range: tuple[float, float] | None = None,
    ) -> None:
        super().__init__(config, actor)
        self._add("critic", critic, config.critic_learning_rate)
        self.targets = {"critic": critic.twin(), "policy": actor.twin()}
        self._penalty, self._range = action_penalty, value_range

    def _step(self, batch: Batch, *extras: tf.Tensor) -> tuple[Metrics, tf.Tensor]:
        """Algorithm 1 of the paper, for one batch."""
        actor, critic = self.networks["policy"], self.networks["critic"]
        shown = len(actor.model.inputs)

        # y = r + discount * Q'(s', mu'(s'))
        next_actions = tf.tanh(self.targets["policy"](batch.next_obs[:shown])[0])
        (next_values,) = judge(self.targets["critic"], batch.next_obs, next_actions)
        if self._range is not None:
            next_values = tf.clip_by_value(next_values, *self._range)

        with self._training("critic") as minimise:  # (Q(s, a) - y)^2
            q = judge(critic, batch.obs, batch.actions, training=True)
            (errors,) = tf.unstack(td_errors(batch, q, next_values))
            critic_loss = tf.reduce_mean(batch.weights * tf.square(errors))
            minimise(critic_loss)

        with self._training("policy") as minimise:  # -Q(s, mu(s))
            actions = tf.tanh(actor(batch.obs[:shown], training=True)[0])
            policy_loss = -tf.reduce_mean(judge(critic, batch.obs, actions)[0])
            if self._penalty:
                policy_loss += self._penalty * tf.reduce_mean(tf.square(actions))
            minimise(policy_loss)

        self.move_targets(self._config.tau)
        return means(critic_loss=critic_loss, q=q, policy_loss=policy_loss), tf.abs(errors)


class DDPG(OffPolicyAgent):
    """DDPG with Ornstein-Uhlenbeck noise, for a bounded Box of actions.

    Args:
        actor: a Keras model from an observation to an action before its tanh. It is copied.
        critic: a Keras model from an observation and an action to one value. It is copied.
        backbone: encodes pictures: a Keras model, a `VAE`, or a `.keras` file. It is copied.
        bonus: a `CountBonus`, an `ICM` or an `RND`.
        replay: a `RankedReplay` or a `BonusReplay`.
    """

    settings_type = DDPGSettings
    _serves = ("bounded",)
    _own_networks = ("actor", "critic")
    _config: DDPGSettings

    def _build_policy(self) -> NetworkPolicy:
        return self._new_policy("deterministic")

    def _build_learner(self) -> DDPGLearner:
        critic = self._critic(1)
        self._noise = ActionNoise(self._config, critic, self._counts, self._rng)
        return DDPGLearner(self._config, self._policy.network, critic)
