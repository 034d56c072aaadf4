"""PPO towards goals."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl import memory, trees
from tfrl.agents.core.base import Leaves, noted
from tfrl.agents.goals.seeker import GoalSeeker
from tfrl.agents.goals.settings import GoalPPOSettings
from tfrl.agents.model_free.ppo import ROWS_AT_ONCE, PolicyGradientLearner, Sequences, weighted_mean
from tfrl.device import Compiled
from tfrl.learners.base import Metrics
from tfrl.losses import returns
from tfrl.networks.fast.flat import Network
from tfrl.policies.network import NetworkPolicy
from tfrl.types import Episode, PolicyState


class SeparateCriticLearner(PolicyGradientLearner):
    """The critic is a network of its own, so it can have inputs after those of the policy.

    The weight of the entropy falls with the learning rate, or the policy would go on relying on its
    noise to hit a small goal, which its mean then misses.
    """

    def __init__(
        self, config: GoalPPOSettings, policy: Network, critic: Network, head: str
    ) -> None:
        super().__init__(config, policy, head)
        self._add("critic", critic)
        self._values = Compiled(lambda *obs: [critic(obs)[0][:, 0]])
        self._log_probs = Compiled(lambda outputs, actions: self._score(outputs, actions)[:1])

    def values(self, obs: Sequence[np.ndarray]) -> np.ndarray:
        """`[N]`."""
        return self._values.by_rows(ROWS_AT_ONCE, *obs)

    def log_probs(self, outputs: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """`[N]`, under the policy that gave `outputs`."""
        return self._log_probs.by_rows(ROWS_AT_ONCE, outputs, actions)

    def _step(self, batch: Sequences, rate_share: tf.Tensor) -> Metrics:
        shown = batch._replace(obs=batch.obs[: len(self._network.model.inputs)])
        metrics = super()._step(shown, rate_share)
        with self._training("critic") as minimise:
            (values,) = self.networks["critic"]([each[:, 0] for each in batch.obs])
            loss = weighted_mean(batch.weights, tf.square(values - batch.returns))
            minimise(loss)
        return metrics | {"value_loss": loss}

    def _entropy_weight(self, rate_share: tf.Tensor) -> tf.Tensor:
        return self._config.entropy_weight * rate_share


class GoalPPO(GoalSeeker):
    """PPO towards goals, by default with Sibling Rivalry (Trott et al. 2019).

    Bounded actions have a Beta distribution. An episode may span an update, so each step notes the
    outputs that its action was drawn from.

    Args:
        backbone: encodes pictures: a Keras model, a `VAE`, or a `.keras` file. It is copied.
        bonus: an `ICM` or an `RND`.
    """

    settings_type = GoalPPOSettings
    _config: GoalPPOSettings
    _serves = ("Discrete", "bounded", "unbounded")
    learner: SeparateCriticLearner
    _waiting: list[dict[str, Any]]  # The paths of the coming round.
    _waiting_steps: int

    def initial_state(self, n: int) -> PolicyState:
        return {}

    def act(
        self, obs: Any, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, np.ndarray]]:
        outputs = self._policy.outputs(self._observations.encode(obs), {})[0]
        drawn = self._policy.choose(outputs, deterministic)
        notes = {} if deterministic else {"drawn": drawn, "outputs": outputs}
        return self._actions.decode(drawn), state, notes

    def require_room_for(self, steps: int) -> None:
        memory.require_batch(min(steps, self._config.rollout_steps), 2, "rollout_steps")
        rows = self._config.epochs * self._config.batch_size  # A short round is padded to this.
        memory.require_batch(rows, self._obs_floats + 2, "batch_size or epochs")

    def update(self) -> dict[str, float]:
        config = self._config
        if self._waiting_steps < config.rollout_steps:
            return {}
        steps, count = trees.joined(self._waiting), self._waiting_steps
        self._waiting, self._waiting_steps = [], 0
        self._adapt(steps["obs"])
        data = trees.row(tuple(self._sequences(steps)), np.s_[:, None])
        # Rounds differ in length. Calls of one shape, with padding, share a compiled program.
        padded = math.ceil(count / config.batch_size) * config.batch_size
        order = np.array([self._rng.permutation(padded) for _ in range(config.epochs)])
        picks = np.arange(config.epochs * config.batch_size, dtype=np.int32)
        reports = []
        for rows in order.reshape(-1, len(picks)):
            batch = Sequences._make(trees.row(data, rows % count))
            batch = batch._replace(weights=(rows < count)[:, None], obs=list(batch.obs))
            reports.append(
                self.learner.update(batch, picks.reshape(config.epochs, -1), self._rate_share())
            )
        return {name: sum(each[name] for each in reports) / len(reports) for name in reports[0]}

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"waiting": copy.deepcopy(self._waiting)}

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self._waiting = copy.deepcopy(state["waiting"])
        self._waiting_steps = sum(len(each["rewards"]) for each in self._waiting)

    def _build_policy(self) -> NetworkPolicy:
        actions = self._actions
        self._head = (
            "categorical" if actions.discrete else "beta" if actions.bounded else "gaussian"
        )
        return self._new_policy(self._head)

    def _build(self) -> None:
        self._build_rewards()
        config, (builder, x) = self._config, self._critic_features()
        value = builder.tower(x, "value", config.hidden_sizes, config.activation, 1, 1.0)
        networks = self._policy.network, builder.network([value])
        self.learner = SeparateCriticLearner(config, *networks, self._head)
        self._waiting, self._waiting_steps = [], 0

    def _take(self, path: Episode, obs: Leaves, rewards: np.ndarray, next_obs: Leaves) -> None:
        ended = path["terminated"] | path["truncated"]
        steps = {name: noted(path, name, self) for name in ("drawn", "outputs")}
        steps |= {"rewards": rewards, "terminated": path["terminated"], "ended": ended}
        self._waiting.append(steps | {"obs": tuple(obs), "last": trees.row(tuple(next_obs), ended)})
        self._waiting_steps += len(rewards)

    def _sequences(self, steps: dict[str, Any]) -> Sequences:
        config, learner, ended = self._config, self.learner, steps["ended"]
        values = learner.values(steps["obs"])
        next_values = np.roll(values, -1)
        next_values[ended] = learner.values(steps["last"])
        factors = (config.factor, config.gae_lambda)
        gains = returns.advantages(
            steps["rewards"], values, next_values, steps["terminated"], ended, *factors
        )
        standard = (gains - gains.mean()) / (gains.std() + 1e-8)
        log_probs = learner.log_probs(steps["outputs"], steps["drawn"])
        return Sequences(
            steps["drawn"], log_probs, standard, gains + values, ended, ended, steps["obs"]
        )
