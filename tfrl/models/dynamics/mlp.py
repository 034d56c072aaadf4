"""Deterministic feed-forward dynamics."""

import functools
from collections.abc import Sequence

import gymnasium as gym
import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tfrl import checks, memory
from tfrl.envs.info import EnvInfo
from tfrl.errors import InputError, brief
from tfrl.losses.supervised import squared_error
from tfrl.models.dynamics.base import Dynamics
from tfrl.models.dynamics.world_model import Prediction
from tfrl.models.fitting import FitConfig
from tfrl.models.network import UsersNetwork
from tfrl.models.paths import like
from tfrl.models.row_trainer import floats_per_row
from tfrl.networks import activations, optimizers
from tfrl.networks.ensemble import EnsembleMLP
from tfrl.storage import keras_models


class MLPDynamics(Dynamics):
    """One network, trained by mean squared error.

    Args:
        network: your own Keras model, in place of `hidden_sizes` and `activation`. It maps the
            standardised observation and action `[B, D + A]` to the standardised change `[B, D]`.
    """

    _network: EnsembleMLP | UsersNetwork

    def __init__(
        self,
        env: gym.Env | EnvInfo,
        *,
        hidden_sizes: Sequence[int] = (500, 500),
        activation: str | activations.Activation = "tanh",
        network: keras.Model | None = None,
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
        super().__init__(env, FitConfig.pick(locals()), 1, seed)
        inputs, outputs = self._sizes()
        if network is None:
            self._network = self._new_network(hidden_sizes, outputs, activation)
        else:
            memory.require_batch(batch_size, floats_per_row(inputs + outputs, ()))
            _require_shapes(network, inputs, outputs)
            self._network = UsersNetwork(network)

    @functools.cached_property
    def network(self) -> keras.Model:
        """A Keras model that shares its weights, of the form that `network=` takes."""
        if isinstance(self._network, UsersNetwork):
            return self._network.model
        return self._network.as_model((self._obs_size,))

    def predict(self, obs: ArrayLike, actions: ArrayLike) -> np.ndarray:
        """The next observations, `[B, D]`."""
        return like(obs, self.step(*self._checked(obs, actions)).numpy())

    def _change(self, inputs: tf.Tensor, hidden: tf.Tensor, precision: str | None) -> Prediction:
        if isinstance(self._network, UsersNetwork):
            return Prediction(self._network(inputs), None, hidden)
        return Prediction(self._network(inputs, precision), None, hidden)

    def _loss(self, inputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        if not isinstance(self._network, UsersNetwork):
            return tf.reduce_mean(self._error(inputs, targets))
        error = squared_error(self._network(inputs, training=True), targets)
        return tf.reduce_mean(error) + sum(self._network.layer.losses)

    def _weights(self) -> dict[str, keras.Variable]:
        is_users = isinstance(self._network, UsersNetwork)
        return self._argument_params() if is_users else super()._weights()


def _require_shapes(network: object, inputs: int, outputs: int) -> None:
    fix = f"network must be a Keras model from shape [B, {inputs}] to [B, {outputs}]"
    if not isinstance(network, keras.Layer):
        raise InputError(f"{fix}, got {network!r}")
    try:
        shape = tuple(keras_models.trial_call(network, tf.zeros([2, inputs])).shape)
    except Exception as error:
        raise InputError(f"{fix}, but calling it failed ({brief(error)})") from error
    if shape != (2, outputs):
        raise InputError(f"{fix}, but for B = 2 it gives {list(shape)}")
