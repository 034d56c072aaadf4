"""The base of the dynamics models, which predict the change of the observation."""

import abc
import contextlib
import functools
from collections.abc import Mapping, Sequence
from typing import Any, Self

import gymnasium as gym
import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tfrl import checks, device
from tfrl.envs.info import EnvInfo
from tfrl.errors import InputError
from tfrl.models import columns
from tfrl.models.base import Data, Model
from tfrl.models.dataset import UNKNOWN
from tfrl.models.dynamics.world_model import Prediction
from tfrl.models.epochs import Callbacks, FitResult
from tfrl.models.fitting import FitConfig, Rows
from tfrl.models.paths import TRANSITION, encoded
from tfrl.networks.ensemble import EnsembleMLP
from tfrl.networks.normalizer import blurs
from tfrl.types import Episode


class Dynamics(Model):
    """Predicts the next observation from the observation, the action and a hidden state.

    It is a `tfrl.WorldModel`.
    """

    _PATH_KEYS = TRANSITION
    hidden_size = 0

    def __init__(self, env: EnvInfo, config: FitConfig, members: int, seed: int | None):
        super().__init__(env, config, members, seed)
        # As `columns.turns` gives them. They count among the parameters once an entry wraps.
        self._turns = tf.Variable(np.zeros((2, self._obs_size)), trainable=False, name="turns")

    def fit(
        self,
        obs: Data = None,
        actions: Data = None,
        next_obs: Data = None,
        *,
        epochs: int = 1000,
        validation_data: Sequence[ArrayLike | Episode] | None = None,
        callbacks: Callbacks = None,
    ) -> FitResult:
        """Add new data to what the model has kept, and train on all of it.

        Call it as `fit(obs, actions, next_obs)` with arrays `[N, ...]`, or as `fit(paths)`.
        `fit()` trains on with the data that it has.

        Args:
            validation_data: paths, or a tuple of the three arrays. They are scored in place of the
                hold-out and are not kept, and none of the new data is held out.
            callbacks: Keras callbacks, which hear of each epoch. An `EarlyStopping` takes the place
                of the model's `patience`.

        Returns:
            The `epochs` run, the last `train_loss`, and the `holdout_error`: the mean squared
            error of the standardised change, for which predicting the average scores about 1.
            Its attribute `history` has each epoch's `loss`, `val_loss` and `learning_rate`.
        """
        return self._fit((obs, actions, next_obs), epochs, validation_data, callbacks)

    def step(self, obs: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        """The expected next observations `[B, D]`, as tensors that compile and differentiate.

        It takes actions as the environment does. It computes in float64 if `obs` are.
        """
        return tf.reduce_mean(self._predict(obs, actions).mean, axis=0)

    def get_params(self) -> dict[str, keras.Variable]:
        return super().get_params() | ({"turns": self._turns} if self._turns.numpy().any() else {})

    def set_params(self, values: Mapping[str, Any]) -> None:
        before = self._turns.numpy()
        self.expect(values)
        try:
            super().set_params(values)
        except InputError:
            self._turns.assign(before)
            raise

    def set_state(self, state: Mapping[str, Any]) -> None:
        self.expect(state["params"])
        super().set_state(state)

    def clone(self, **overrides: Any) -> Self:
        twin = super().clone(**overrides)
        if "turns" in self.get_params():
            with contextlib.suppress(InputError):  # Then the parameters no longer fit.
                twin.set_params(self.get_param_values())
        return twin

    def expect(self, values: Mapping[str, Any], prefix: str = "") -> None:
        """Wrap the entries that the parameters `values` wrap, so that their names match."""
        turns = values.get(f"{prefix}turns", 0)
        fits = np.shape(turns) == tuple(self._turns.shape)
        self._turns.assign(np.asarray(turns, np.float64) if fits else np.zeros(self._turns.shape))
        self.forget_precision()

    def wrapped(self, obs: tf.Tensor) -> tf.Tensor:
        """Observations `[..., D]`, with their angles brought into range."""
        return obs - self._excess(obs)

    @property
    def periods(self) -> np.ndarray:
        """The length of a full turn of each entry, `[D]`: 0 where it is no angle."""
        return self._turns.numpy()[1]

    @property
    def width(self) -> int:
        """That of the widest layer of tfrl's own feed-forward networks, and otherwise 0."""
        return self._network.width if isinstance(self._network, EnsembleMLP) else 0

    @property
    def standardises(self) -> bool:
        """Whether it takes the statistics of its data, which `novelty` needs."""
        return self._config.normalize_input

    @property
    def data_version(self) -> int:
        """A number that rises when it is given data."""
        return self._data.version

    def flagged_steps(self) -> Episode:
        """The transitions that it keeps and that came with `terminated`, as one path."""
        rows = {k: v[self._data.rows["ended"] != UNKNOWN] for k, v in self._data.rows.items()}
        obs, actions = np.split(rows["inputs"], [self._obs_size], axis=1)
        if self._coder.discrete:
            actions = self._coder.decode(actions)
        return {
            "observations": obs,
            "actions": actions.reshape(-1, *self._coder.space.shape),
            "next_observations": obs + rows["targets"],
            "terminated": rows["ended"] == 1,
        }

    @abc.abstractmethod
    def _change(self, inputs: tf.Tensor, hidden: tf.Tensor, precision: str | None) -> Prediction:
        """The standardised change, given standardised inputs `[E, B, I]`."""

    def step_members(
        self, obs: tf.Tensor, actions: tf.Tensor, hidden: tf.Tensor, precision: str | None = None
    ) -> Prediction:
        """One step from `[E, B, ...]`, with actions as `ActionCoder` encodes them.

        The result has the type of `obs` and `actions`. Its angles may lie beyond their range, so
        that members can be averaged. Only plans give a `precision`: see `EnsembleMLP`.
        """
        obs = self.wrapped(obs)
        change = self._change(self._inputs(tf.concat([obs, actions], axis=-1)), hidden, precision)
        std = None if change.std is None else change.std * self._targets.std
        return Prediction(obs + self._targets.invert(change.mean, obs.dtype), std, change.hidden)

    def _excess(self, obs: tf.Tensor) -> tf.Tensor:
        """The whole turns by which each entry lies beyond its range."""
        start, length = tf.unstack(tf.cast(self._turns, obs.dtype))
        return length * tf.floor((obs - start) * tf.math.reciprocal_no_nan(length))

    @functools.cached_property
    def traced_step(self) -> device.Compiled:
        """`step_members` as a graph, for loops that are too short to repay XLA's compiling."""
        return device.Compiled(self.step_members, jit_compile=False)

    def novelty(self, obs: tf.Tensor) -> tf.Tensor:
        """How far `obs` `[B, D]` lies from the training data, `[B]`: 0 at their mean."""
        padded = tf.pad(obs, [[0, 0], [0, self._coder.size]])
        standardised = self._inputs(padded)[:, : self._obs_size]
        return tf.math.log1p(tf.reduce_mean(tf.square(standardised), axis=-1))

    def _checked(self, obs: ArrayLike, actions: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """A user's arrays in float64, if they are finite and the actions are the environment's."""
        obs = checks.batch("obs", obs, (self._obs_size,), "float64")
        checks.same_length(obs=obs, actions=encoded(self._coder, actions))
        return obs, np.asarray(actions, np.float64)

    def _predict(
        self, obs: tf.Tensor, actions: tf.Tensor, hidden: tf.Tensor | None = None
    ) -> Prediction:
        """`step_members` for a user's tensors `[B, ...]`, with the members' mean in range."""
        obs, coder = tf.convert_to_tensor(obs), self._coder
        dtype = tf.float64 if obs.dtype == tf.float64 else tf.float32
        obs = _rows("obs", obs, (self._obs_size,), dtype)
        actions = _rows("actions", actions, coder.space.shape, dtype, obs.shape[0])
        if coder.discrete:
            actions = tf.one_hot(tf.cast(actions, tf.int32) - coder.start, coder.size, dtype=dtype)
        if hidden is None:
            hidden = tf.zeros([tf.shape(obs)[0], self.hidden_size])
        hidden = _rows("hidden", hidden, (self.hidden_size,), tf.float32, obs.shape[0])
        given = obs, tf.reshape(actions, [-1, coder.size]), hidden
        mean, *rest = self.step_members(*(tf.stack([x] * self._members) for x in given))
        return Prediction(mean - self._excess(tf.reduce_mean(mean, axis=0)), *rest)

    def _sizes(self) -> tuple[int, int]:
        return self._obs_size + self._coder.size, self._obs_size

    def _rows(self, *columns: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        return self._changes(*columns)

    def _prepare(self, trained: np.ndarray) -> None:
        inputs, change = self._data.rows["inputs"], self._data.rows["targets"]
        obs, space = inputs[:, : self._obs_size], self.env_info.observation_space
        assert isinstance(space, gym.spaces.Box)
        self._turns.assign(turns := columns.turns(obs, change, space.low, space.high))
        change = columns.shortest(change, turns[1])
        self._adapt(self._inputs, inputs[trained])
        # A change is rounded as the observation is, which may be much larger.
        both = np.concatenate([obs[trained], obs[trained] + self._data.rows["targets"][trained]])
        is_steady = np.ptp(change[trained], axis=0) <= 2 * columns.resolution(both)
        self._adapt(self._targets, change[trained], is_steady | columns.are_constant(both))

    def _standardised(self, rows: Rows) -> Rows:
        change = columns.shortest(rows["targets"], self.periods)
        return super()._standardised({**rows, "targets": change})

    def _is_blurred(self) -> bool:
        mean, std = (x.numpy()[: self._obs_size] for x in (self._inputs.mean, self._inputs.std))
        change = np.hypot(self._targets.mean.numpy(), self._targets.std.numpy()) * (std > 0)
        return self._inputs.needs_float64() or blurs(np.abs(mean) + std, change)


def _rows(
    name: str, values: tf.Tensor, shape: Sequence[int], dtype: tf.DType, count: int | None = None
) -> tf.Tensor:
    """`values` as a tensor of that type, if they are `count` rows of that `shape`."""
    values = tf.cast(tf.convert_to_tensor(values, dtype_hint=dtype), dtype)
    if not values.shape.is_compatible_with([count, *shape]):
        expected = ", ".join(map(str, ("N" if count is None else count, *shape)))
        raise InputError(f"{name} must have shape [{expected}], got {values.shape.as_list()}")
    return values
