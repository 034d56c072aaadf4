"""A stack of Keras's recurrent cells, whose whole state is one vector."""

import functools
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from tfrl import memory
from tfrl.networks.activations import Activation, swish

CELLS = {
    "lstm": keras.layers.LSTMCell,
    "gru": keras.layers.GRUCell,
    "rnn": keras.layers.SimpleRNNCell,
}


class RecurrentNetwork:
    """One time step: `[B, sizes[0]]` and the state `[B, state_size]` give `[B, sizes[-1]]`."""

    def __init__(
        self, cell_type: str, sizes: Sequence[int], activation: Activation, rng: np.random.Generator
    ) -> None:
        memory.require_network([sizes[0], *np.repeat(sizes[1:-1], 2), sizes[-1]])

        def seed() -> int:
            return int(rng.integers(2**31))

        self.cells = [
            CELLS[cell_type](
                units,
                activation="swish" if activation is swish else activation,  # It loads anywhere.
                kernel_initializer=keras.initializers.GlorotUniform(seed()),
                recurrent_initializer=keras.initializers.Orthogonal(seed=seed()),
                seed=seed(),
                name=f"cell_{index}",
                dtype="float32",
            )
            for index, units in enumerate(sizes[1:-1])
        ]
        self.head = keras.layers.Dense(
            sizes[-1],
            kernel_initializer=keras.initializers.GlorotUniform(seed()),
            name="head",
            dtype="float32",
        )
        for layer, size in zip([*self.cells, self.head], sizes[:-1], strict=True):
            layer.build((None, size))
        self._parts = 2 if cell_type == "lstm" else 1
        self._widths = tuple(self._parts * units for units in sizes[1:-1])
        self.state_size = sum(self._widths)
        self.weights = {
            f"{layer.name}/{weight.name}": weight
            for layer in (*self.cells, self.head)
            for weight in layer.weights
        }

    def __call__(self, x: tf.Tensor, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        new_state = []
        for cell, own in zip(self.cells, tf.split(state, list(self._widths), -1), strict=True):
            x, parts = cell(x, tf.split(own, self._parts, axis=-1))
            new_state += tf.nest.flatten(parts)
        return self.head(x), tf.concat(new_state, axis=-1)

    @functools.cached_property
    def model(self) -> keras.Model:
        """Whole episodes from a zero state: `[B, T, sizes[0]]` to `[B, T, sizes[-1]]`."""
        layers = [  # Unlike the layers LSTM and GRU, these never take cuDNN, which XLA refuses.
            keras.layers.RNN(cell, return_sequences=True, name=f"rnn_{index}", dtype="float32")
            for index, cell in enumerate(self.cells)
        ]
        inputs = keras.Input((None, self.cells[0].kernel.shape[0]), name="inputs", dtype="float32")
        return keras.Sequential([inputs, *layers, self.head], name="recurrent")
