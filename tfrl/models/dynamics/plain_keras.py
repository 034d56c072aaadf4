"""Fitting a user's Keras model of `[obs, action]`, which works in the task's own units."""

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tfrl.envs.info import EnvInfo
from tfrl.envs.known import functions
from tfrl.losses.supervised import squared_error
from tfrl.models import fitting
from tfrl.models.base import Model
from tfrl.models.network import UsersNetwork
from tfrl.models.paths import TRANSITION


class KerasFit(Model):
    """Trains `network` in place, on the squared error of the standardised change."""

    _PATH_KEYS = TRANSITION

    def __init__(self, env: EnvInfo, network: keras.Model) -> None:
        super().__init__(env, fitting.FitConfig(**fitting.SMALL), 1, seed=0)
        self._network, self._layer = UsersNetwork(network), network

    def _sizes(self) -> tuple[int, int]:
        return self._obs_size + self._coder.size, self._obs_size

    def _rows(self, *columns: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        return self._changes(*columns)

    def _error(self, inputs: tf.Tensor, targets: tf.Tensor, training: bool = False) -> tf.Tensor:
        obs, actions = tf.split(self._inputs.invert(inputs[0]), [self._obs_size, -1], axis=-1)
        after = self._layer([obs, functions.native(self._coder, actions)], training=training)
        change = tf.reshape(tf.cast(after, tf.float32), obs.shape) - obs
        return squared_error(self._targets(change)[None], targets)

    def _loss(self, inputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(self._error(inputs, targets, True)) + sum(self._layer.losses)
