"""Stacked recurrent cells whose whole state is one vector."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from tfrl import memory
from tfrl.networks.activations import Activation

CELLS = {
    "lstm": keras.layers.LSTMCell,
    "gru": keras.layers.GRUCell,
    "rnn": keras.layers.SimpleRNNCell,
}


class RecurrentNetwork(keras.Model):
    """One time step: `[B, sizes[0]]` and the state `[B, state_size]` give `[B, sizes[-1]]`."""

    def __init__(
        self, cell_type: str, sizes: Sequence[int], activation: Activation, rng: np.random.Generator
    ) -> None:
        super().__init__(name="recurrent", dtype="float32")
        memory.require_network([sizes[0], *np.repeat(sizes[1:-1], 2), sizes[-1]])

        def seed() -> int:
            return int(rng.integers(2**31))

        self.cells = [
            CELLS[cell_type](
                units,
                activation=activation,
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
        self.built = True

    def call(self, x: tf.Tensor, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        new_state = []
        for cell, own in zip(self.cells, tf.split(state, list(self._widths), -1), strict=True):
            x, parts = cell(x, tf.split(own, self._parts, axis=-1))
            new_state += tf.nest.flatten(parts)
        return self.head(x), tf.concat(new_state, axis=-1)

    def named_weights(self) -> dict[str, keras.Variable]:
        """The weights, under names that do not depend on Keras's global layer counter."""
        layers = {f"cell_{index}": cell for index, cell in enumerate(self.cells)}
        return {
            f"{name}/{weight.name}": weight
            for name, layer in {**layers, "head": self.head}.items()
            for weight in layer.trainable_weights
        }
