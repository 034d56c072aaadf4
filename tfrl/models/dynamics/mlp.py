"""Deterministic feed-forward dynamics."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import keras
import numpy as np
import tensorflow as tf

from tfrl import checks, memory
from tfrl.envs.info import EnvInfo
from tfrl.errors import InputError, brief
from tfrl.losses.supervised import squared_error
from tfrl.models.base import like
from tfrl.models.dynamics.base import Dynamics, Prediction
from tfrl.models.fitting import FitConfig
from tfrl.models.row_trainer import floats_per_row
from tfrl.networks import activations
from tfrl.storage import keras_models


class MLPDynamics(Dynamics):
    """One network, trained by mean squared error.

    Args:
        network: your own Keras model, in place of `hidden_sizes` and `activation`. It maps the
            standardised observation and action `[B, D + A]` to the standardised change `[B, D]`.
    """

    def __init__(
        self,
        env: gym.Env | EnvInfo,
        *,
        hidden_sizes: Sequence[int] = (500, 500),
        activation: str | activations.Activation = "tanh",
        network: keras.Model | None = None,
        learning_rate: float = 1e-3,
        weight_decay: float = 0.0,
        batch_size: int = 500,
        buffer_size: int | None = 100_000,
        normalize_input: bool = True,
        valid_split_ratio: float = 0.2,
        patience: int = 5,
        rolling_average_persitency: float | None = None,
        seed: int | None = None,
    ) -> None:
        env, hidden_sizes = EnvInfo.of(env), checks.layer_sizes(hidden_sizes)
        self.quick_init(locals())
        super().__init__(env, FitConfig.pick(locals()), 1, seed)
        inputs, outputs = self._sizes()
        self._is_users, self._can_round = network is not None, network is None
        if network is None:
            network = self._new_network(hidden_sizes, outputs, activation)
        else:
            memory.require_batch(batch_size, floats_per_row(inputs + outputs, ()))
            _require_shapes(network, inputs, outputs)
        self._network = network

    def predict(self, obs: Any, actions: Any) -> np.ndarray:
        """The next observations, `[B, D]`."""
        return like(obs, self._predict(obs, actions).mean[0].numpy())

    def _forward(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        if self._is_users:
            return tf.cast(self._network(inputs[0], training=training), tf.float32)[None]
        return self._network(inputs)

    def _change(self, inputs: tf.Tensor, hidden: tf.Tensor, precision: str | None) -> Prediction:
        change = (
            self._forward(inputs) if self._is_users else self._network(inputs, precision=precision)
        )
        return Prediction(change, None, hidden)

    def _error(self, inputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        return squared_error(self._forward(inputs), targets)

    def _loss(self, inputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        error = squared_error(self._forward(inputs, training=True), targets)
        return tf.reduce_mean(error) + sum(self._network.losses)

    def _weights(self) -> dict[str, Any]:
        return self._argument_params() if self._is_users else super()._weights()


def _require_shapes(network: Any, inputs: int, outputs: int) -> None:
    fix = f"network must be a Keras model from shape [B, {inputs}] to [B, {outputs}]"
    if not isinstance(network, keras.Layer):
        raise InputError(f"{fix}, got {network!r}")
    try:
        shape = tuple(keras_models.trial_call(network, tf.zeros([2, inputs])).shape)
    except Exception as error:
        raise InputError(f"{fix}, but calling it failed ({brief(error)})") from error
    if shape != (2, outputs):
        raise InputError(f"{fix}, but for B = 2 it gives {list(shape)}")
