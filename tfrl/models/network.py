"""What a model needs of its network, and a user's Keras model in that form."""

import functools
from collections.abc import Callable, Mapping
from typing import Protocol

import keras
import tensorflow as tf


class Network(Protocol):
    """Works on standardised inputs and targets."""

    @property
    def __call__(self) -> Callable[..., tf.Tensor]:
        """The form that training and plans use."""

    @property
    def weights(self) -> Mapping[str, keras.Variable]:
        """By the names that snapshots have for them."""

    @property
    def model(self) -> keras.Model:
        """The same function of the same weights, for users."""


class UsersNetwork:
    """A Keras model or layer of rows `[B, I]`, as an ensemble of one."""

    def __init__(self, layer: keras.Layer) -> None:
        self.layer = layer
        self.weights = {str(index): weight for index, weight in enumerate(layer.weights)}

    def __call__(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        return tf.cast(self.layer(x[0], training=training), tf.float32)[None]

    @functools.cached_property
    def model(self) -> keras.Model:
        return self.layer if isinstance(self.layer, keras.Model) else keras.Sequential([self.layer])
