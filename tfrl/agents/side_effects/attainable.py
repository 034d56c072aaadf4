"""The first two stages of `AUP`: making auxiliary rewards, and learning their values."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl import memory, schedules
from tfrl.agents.core.settings import AgentSettings
from tfrl.agents.side_effects.auxiliary import AuxiliaryRewards
from tfrl.agents.side_effects.settings import AUPSettings
from tfrl.device import Compiled
from tfrl.envs.observations import Leaf
from tfrl.envs.spaces import UnitActions
from tfrl.learners.base import Metrics
from tfrl.learners.replay import ReplayLearner, means
from tfrl.losses import value
from tfrl.networks.builder import Builder
from tfrl.networks.fast.flat import Network
from tfrl.networks.standardiser import Standardiser
from tfrl.replay.buffer import Batch, Replay
from tfrl.replay.selectors import Uniform
from tfrl.replay.writers import NStepWriter

_TAU = 0.1
_ROWS = (1, 8, 32)  # The batch sizes that are compiled for `gains`.
Leaves = list[np.ndarray]
_VAE_BATCH = 64
_VAE_ROUND = 100  # Updates between two environment steps, where a run can be saved or stopped.
_VALUE_ROUND = 8  # Updates in one compiled call.
_ROWS_AT_ONCE = 256
_LAST_RATE_SHARE = 0.05


class AttainableLearner(ReplayLearner):
    """Learns what each reward could still give, as a mean for each step.

    The last leaf of a batch's observations holds their `[B, n]` rewards. An ending is taken to last
    for ever and to go on paying, or finishing a task would count as losing them all.

    The network learns only the gain over the state's own reward, which a view of the surroundings
    can tell when the reward is that of a whole board. It gives the no-op's gain, and every other
    action's gap from that: the gaps are what matters, and they are small.
    """

    _main = "values"

    def __init__(self, config: AUPSettings, network: Network, noop: int) -> None:
        super().__init__(AgentSettings(learning_rate=config.aux_learning_rate), network)
        self.targets["values"] = network.twin()
        self._discount, self._count, self._noop = config.aux_discount, config.n_rfn, noop
        self._huber = config.aux_huber
        self._valued = Compiled(lambda *obs: [self._values(network, obs)])

    def gains(self, obs: Sequence[np.ndarray]) -> np.ndarray:
        """`[N, n, A]` action values, less the rewards of `obs`."""
        return self._valued.by_rows(_ROWS, *obs)

    def _values(self, network: Network, obs: Sequence[tf.Tensor]) -> tf.Tensor:
        outputs = tf.reshape(network(obs)[0], [obs[0].shape[0], self._count, -1])
        is_noop = tf.one_hot(self._noop, outputs.shape[2])
        return outputs[:, :, self._noop, None] + (1 - is_noop) * outputs

    def _step(self, batch: Batch, *extras: tf.Tensor) -> tuple[Metrics, tf.Tensor]:
        (*obs, rewards), (*next_obs, next_rewards) = batch.obs, batch.next_obs
        online, target, size = self.networks["values"], self.targets["values"], rewards.shape[0]

        def rows(network: Network, seen: Sequence[tf.Tensor]) -> tf.Tensor:
            return tf.reshape(self._values(network, seen), [size * self._count, -1])

        best = value.double_value(rows(online, next_obs), rows(target, next_obs))
        later = batch.discounts[:, None] * tf.reshape(best, [size, -1])
        wanted = self._discount * (next_rewards - rewards) + later
        with self._training("values") as minimise:
            taken = value.chosen(rows(online, obs), tf.repeat(batch.actions, self._count))
            errors = tf.reshape(taken, [size, -1]) - wanted
            losses = tf.reduce_mean(self._huber * value.huber(errors / self._huber), axis=1)
            minimise(tf.reduce_mean(losses))
        self.move_targets(_TAU)
        return means(loss=losses), losses


class Attainable:
    """Learns from random steps. Each stage drops its steps when it ends.

    Attributes:
        stage: 1 or 2 while that one runs, and then 3.
        standardiser: of the rewards and their values. Stage 1 fixes its statistics.
    """

    def __init__(
        self,
        config: AUPSettings,
        leaves: Sequence[Leaf],
        actions: UnitActions,
        noop: int,
        key: str | None,
        rng: np.random.Generator,
    ) -> None:
        self._config, self._leaves, self._actions, self._rng = config, leaves, actions, rng
        memory.require_batch(config.aux_batch_size, sum(config.aux_hidden_sizes), "aux_batch_size")
        self.standardiser = Standardiser(leaves)
        self.rewards = AuxiliaryRewards(config, leaves, key, self.standardiser, rng)
        builder, size = Builder(leaves, rng, self.standardiser), config.n_rfn * actions.size
        x = builder.features(None, 1)
        outputs = builder.tower(x, "values", config.aux_hidden_sizes, "relu", size, 0.01)
        self.learner = AttainableLearner(config, builder.network([outputs]), noop)
        self._begin(1)

    @property
    def params(self) -> dict[str, Any]:
        first = self.rewards.params | self.standardiser.params
        return self.learner.params | {f"rewards/{k}": v for k, v in first.items()}

    def observe(
        self, obs: Leaves, actions: np.ndarray, after: Leaves, *endings: np.ndarray
    ) -> None:
        """Take a step of every environment, with `terminated` and `truncated`."""
        if self.stage == 2:
            obs, after = [*obs, self.rewards(obs)], [*after, self.rewards(after)]
        if self.stage == 2 or self._steps < self._config.buf_size:
            self._replay.add(obs, actions, np.zeros(len(actions)), after, *endings)
        self._steps += len(actions)

    def update(self) -> dict[str, float]:
        return self._make_rewards() if self.stage == 1 else self._learn_values()

    def get_state(self) -> dict[str, Any]:
        """`params` are saved by their owner."""
        parts = {name: part.get_state() for name, part in self._parts().items()}
        return parts | {"stage": self.stage, "steps": self._steps, "updated_at": self._updated_at}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._begin(state["stage"])
        for name, part in self._parts().items():
            part.set_state(state[name])
        self._steps, self._updated_at = state["steps"], state["updated_at"]

    def _parts(self) -> dict[str, Any]:
        return {"rewards": self.rewards, "learner": self.learner, "replay": self._replay}

    def _begin(self, stage: int) -> None:
        config, leaves = self._config, list(self._leaves)
        self.stage, self._steps, self._updated_at = stage, 0, 0
        if stage == 2:
            leaves.append(Leaf(("rewards ",), "vector", (config.n_rfn,), np.float32))
        size = config.buf_size if stage == 1 else config.aux_buffer_size
        writer = NStepWriter(1, config.aux_discount)
        self._replay = Replay(leaves, self._actions.layout, size, writer, Uniform())

    def _make_rewards(self) -> dict[str, float]:
        config, vae, metrics = self._config, self.rewards.vae, {}
        if self._steps < config.buf_size:
            return {}
        if self.standardiser.is_on and not self.standardiser.count:
            for obs in self._seen():
                self.standardiser.add(obs)
        if vae is not None:
            if vae.step == 0:
                self.rewards.cover(self._seen())
            left = config.vae_epochs * math.ceil(config.buf_size / _VAE_BATCH) - vae.step
            for _ in range(min(left, _VAE_ROUND)):
                places = self._rng.integers(len(self._replay), size=_VAE_BATCH)
                losses = self.rewards.train(self._replay.observations("next_obs", places))
                metrics = {f"vae/{name}": value for name, value in losses.items()}
            if left > _VAE_ROUND:
                return metrics
        self.rewards.standardise(self._seen())
        self._begin(2)
        return metrics

    def _seen(self) -> Iterator[Leaves]:
        places = np.arange(len(self._replay))
        for part in np.split(places, places[_ROWS_AT_ONCE::_ROWS_AT_ONCE]):
            yield self._replay.observations("next_obs", part)

    def _learn_values(self) -> dict[str, float]:
        config, metrics = self._config, {}
        since, self._updated_at = self._updated_at, self._steps
        share = schedules.linear(1.0, _LAST_RATE_SHARE, config.aux_train_steps, self._steps)
        for _ in range(
            schedules.is_due(config.aux_update_every * _VALUE_ROUND, since, self._steps)
        ):
            batches = self._replay.sample((_VALUE_ROUND, config.aux_batch_size), self._rng)[0]
            metrics = {"auxiliary/loss": self.learner.update(batches, self._rng, share)[0]["loss"]}
        if self._steps >= config.aux_train_steps:
            self._begin(3)
        return metrics
