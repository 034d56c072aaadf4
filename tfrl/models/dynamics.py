"""The base of the dynamics models, which predict the change of the observation."""

import abc
import functools
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfrl import checks, device
from tfrl.models.base import Model
from tfrl.networks.ensemble import EnsembleMLP


class Prediction(NamedTuple):
    """Each member's next observation: E members, B rows, D entries."""

    mean: tf.Tensor  # [E, B, D]
    std: tf.Tensor | None  # [E, B, D], or None for a deterministic model.
    hidden: tf.Tensor  # [E, B, S]. S is 0 for a model without memory.


class Dynamics(Model):
    """Predicts the next observation from the observation, the action and a hidden state."""

    _PATH_KEYS = ("observations", "actions", "next_observations")
    _hidden_size = 0
    _can_round = False  # Whether its network also runs in bfloat16.

    def fit(
        self, obs: Any, actions: Any = None, next_obs: Any = None, *, epochs: int = 1000
    ) -> dict[str, float]:
        """Add new data to what the model has kept, and train on all of it.

        Call it as `fit(obs, actions, next_obs)` with arrays `[N, ...]`, or as `fit(paths)`.

        Returns:
            The `epochs` run, the last `train_loss`, and the `holdout_error`: the mean squared
            error of the standardised change, for which predicting the average scores about 1.
        """
        return self._fit((obs, actions, next_obs), epochs)

    @abc.abstractmethod
    def _change(self, inputs: tf.Tensor, hidden: tf.Tensor, precision: str | None) -> Prediction:
        """The standardised change, given standardised inputs `[E, B, I]`."""

    def _step(
        self, obs: tf.Tensor, actions: tf.Tensor, hidden: tf.Tensor, precision: str | None = None
    ) -> Prediction:
        """One step from `[E, B, ...]`, with actions as `ActionCoder` encodes them.

        Only plans give a `precision`: see `EnsembleMLP.call`.
        """
        change = self._change(self._inputs(tf.concat([obs, actions], axis=-1)), hidden, precision)
        std = None if change.std is None else change.std * self._targets.std
        return Prediction(obs + self._targets.invert(change.mean), std, change.hidden)

    @functools.cached_property
    def _traced_step(self) -> device.Compiled:
        """`_step` as a graph, for loops that are too short to repay XLA's compiling."""
        return device.Compiled(self._step, jit_compile=False)

    def _novelty(self, obs: tf.Tensor) -> tf.Tensor:
        """How far `obs` `[B, D]` lies from the training data, `[B]`: 0 at their mean."""
        padded = tf.pad(obs, [[0, 0], [0, self._coder.size]])
        standardised = self._inputs(padded)[:, : self._obs_size]
        return tf.math.log1p(tf.reduce_mean(tf.square(standardised), axis=-1))

    def _predict(self, obs: Any, actions: Any, hidden: Any = None) -> Prediction:
        """`_step` for a user's arrays `[B, ...]`, which every member receives."""
        obs = checks.batch("obs", obs, (self._obs_size,))
        if hidden is None:
            hidden = np.zeros((len(obs), self._hidden_size))
        hidden = checks.batch("hidden", hidden, (self._hidden_size,))
        columns = {"obs": obs, "actions": self._coder.encode(actions), "hidden": hidden}
        checks.same_length(**columns)
        return self._step(*(tf.stack([column] * self._members) for column in columns.values()))

    @property
    def _width(self) -> int:
        return self._network.width if isinstance(self._network, EnsembleMLP) else 0

    def _sizes(self) -> tuple[int, int]:
        return self._obs_size + self._coder.size, self._obs_size

    def _rows(self, *columns: Any) -> tuple[np.ndarray, np.ndarray]:
        obs, actions, next_obs = self._transitions(*columns)
        return np.concatenate([obs, actions], axis=1), next_obs - obs
