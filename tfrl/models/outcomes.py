"""Learned reward and termination, for environments that come without the functions."""

from collections.abc import Sequence

import gymnasium as gym
import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tfrl import checks
from tfrl.envs.info import EnvInfo
from tfrl.errors import InputError
from tfrl.losses.supervised import cross_entropy
from tfrl.models.base import Data, Model
from tfrl.models.epochs import Callbacks, FitResult, Reporter
from tfrl.models.fitting import FitConfig, Rows
from tfrl.models.paths import TRANSITION, like
from tfrl.networks import activations, optimizers
from tfrl.types import Episode


class OutcomeModel(Model):
    """An ensemble that predicts one number for each transition, as the mean of its members."""

    def __init__(
        self,
        env: gym.Env | EnvInfo,
        *,
        num_models: int = 5,
        hidden_sizes: Sequence[int] = (512, 512),
        activation: str | activations.Activation = "swish",
        learning_rate: float | keras.optimizers.schedules.LearningRateSchedule = 1e-3,
        weight_decay: float = 0.0,
        optimizer: keras.Optimizer | None = None,
        batch_size: int = 500,
        buffer_size: int | None = 100_000,
        normalize_input: bool = True,
        valid_split_ratio: float = 0.2,
        patience: int = 5,
        rolling_average_persitency: float | None = None,
        seed: int | None = None,
    ) -> None:
        env, hidden_sizes = EnvInfo.of(env), checks.layer_sizes(hidden_sizes)
        learning_rate, optimizer = optimizers.recorded(learning_rate, optimizer)
        self.quick_init(locals())
        super().__init__(env, FitConfig.pick(locals()), num_models, seed)
        self._network = self._new_network(hidden_sizes, 1, activation)

    def predict(self, obs: ArrayLike, actions: ArrayLike, next_obs: ArrayLike) -> np.ndarray:
        """The outcome of each transition, `[B]`."""
        outcomes = self.outcome(*self._transitions(obs, actions, next_obs)).numpy()
        return outcomes if self.needs_float64 else like(obs, outcomes)

    def outcome(self, obs: tf.Tensor, actions: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
        """`predict` for tensors of one type, with actions as `ActionCoder` encodes them."""
        inputs = tf.concat([obs, actions, next_obs], axis=-1)
        outputs = self._network(tf.stack([self._inputs(inputs)] * self._members))
        return tf.reduce_mean(self._decode(outputs, inputs.dtype), axis=0)[:, 0]

    def _decode(self, outputs: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
        return self._targets.invert(outputs, dtype)

    def _sizes(self) -> tuple[int, int]:
        return 2 * self._obs_size + self._coder.size, 1

    def _rows(self, *columns: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        name = self._PATH_KEYS[-1]
        inputs = np.concatenate(self._transitions(*columns[:3]), axis=1)
        targets = checks.batch(name, columns[3], (), "float64")
        checks.same_length(obs=inputs, **{name: targets})
        return inputs, targets[:, None]


class RewardModel(OutcomeModel):
    """Regresses the reward on `(obs, action, next_obs)`."""

    _PATH_KEYS = (*TRANSITION, "rewards")

    def fit(
        self,
        obs: Data = None,
        actions: Data = None,
        next_obs: Data = None,
        rewards: Data = None,
        *,
        epochs: int = 1000,
        validation_data: Sequence[ArrayLike | Episode] | None = None,
        callbacks: Callbacks = None,
    ) -> FitResult:
        """Add four arrays, a list of paths or nothing to the data kept, and train on all of it."""
        return self._fit((obs, actions, next_obs, rewards), epochs, validation_data, callbacks)


class TerminationModel(OutcomeModel):
    """The probability that a transition ends the episode. Time limits do not count."""

    _PATH_KEYS = (*TRANSITION, "terminated")

    def fit(
        self,
        obs: Data = None,
        actions: Data = None,
        next_obs: Data = None,
        terminated: Data = None,
        *,
        epochs: int = 1000,
        validation_data: Sequence[ArrayLike | Episode] | None = None,
        callbacks: Callbacks = None,
    ) -> FitResult:
        """Add four arrays, a list of paths or nothing to the data kept, and train on all of it."""
        return self._fit((obs, actions, next_obs, terminated), epochs, validation_data, callbacks)

    def _rows(self, *columns: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        inputs, targets = super()._rows(*columns)
        if not np.isin(targets, (0, 1)).all():
            raise InputError("terminated must hold only true and false, or 1 and 0")
        return inputs, targets

    def _train(self, epochs: int, valid: Rows | None, reporter: Reporter) -> FitResult:
        rows = self._data.rows
        ended = rows["targets"][:, 0] == 1
        if rows["held_out"][ended].all():  # Endings may be rare, and must not all be held out.
            rows["held_out"] = rows["held_out"] & ~ended
        return super()._train(epochs, valid, reporter)

    def _prepare(self, trained: np.ndarray) -> None:
        self._adapt(self._inputs, self._data.rows["inputs"][trained])

    def _error(self, inputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        return cross_entropy(self._network(inputs), targets)

    def _decode(self, outputs: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
        return tf.cast(tf.sigmoid(outputs), dtype)
