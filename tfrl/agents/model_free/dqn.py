"""Deep Q-learning."""

from typing import ClassVar

from tfrl import schedules
from tfrl.agents.core.off_policy import OffPolicyAgent
from tfrl.agents.core.settings import DQNSettings
from tfrl.errors import InputError
from tfrl.learners.dqn import DQNLearner
from tfrl.policies.network import NetworkPolicy


class EpsilonGreedy(OffPolicyAgent):
    """Takes a random action now and then, by a schedule."""

    _serves = ("Discrete",)

    @property
    def epsilon(self) -> float:
        """The present chance of a random action."""
        config = self._config
        ends = (config.epsilon_start, config.epsilon_end)
        if config.epsilon_schedule == "linear":
            return schedules.linear(*ends, config.epsilon_steps, self._steps)
        schedule = schedules.inverse if config.epsilon_schedule == "inverse" else schedules.triangle
        return schedule(*ends, config.epsilon_episodes, self._episodes)

    def update(self) -> dict[str, float]:
        metrics = super().update()
        return metrics and metrics | {"epsilon": self.epsilon}

    def _scheduled_epsilon(self) -> float:
        return self.epsilon


class DQN(EpsilonGreedy):
    """DQN, by default Double DQN, for Discrete actions. It explores epsilon-greedily.

    Args:
        backbone: encodes pictures: a Keras model, a `VAE`, or a `.keras` file. It is copied.
        model: a Keras model from an observation to one value for each action. It is copied.
        bonus: a `CountBonus`, an `ICM` or an `RND`.
        replay: a `RankedReplay`, a `BonusReplay` or a `SetReplay`.
    """

    _settings_type: ClassVar[type[DQNSettings]] = DQNSettings
    _learner: DQNLearner

    def _build_policy(self) -> NetworkPolicy:
        config = self._config
        if self._model is not None and (
            config.dueling
            or config.cameras > 1
            or self._backbone is not None
            or config.hidden_sizes != DQNSettings.hidden_sizes
        ):
            raise InputError(
                "a model replaces the whole network, so hidden_sizes, dueling, cameras and "
                "backbone would do nothing: build them into the model, or leave it out"
            )
        return self._new_policy("greedy", model=self._model, dueling=config.dueling)

    def _build_learner(self) -> DQNLearner:
        return DQNLearner(self._config, self._policy._network)
