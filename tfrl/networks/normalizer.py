"""Standardisation whose statistics are variables, so that compiled code follows a refit."""

import keras
import numpy as np
import tensorflow as tf

from tfrl.networks.ensemble import variable


class Normalizer(keras.Layer):
    """Standardises the last axis. It is the identity until `adapt` is called."""

    def __init__(self, size: int) -> None:
        super().__init__(name="normalizer", dtype="float32")
        self.mean = variable(self, "mean", np.zeros(size), trainable=False)
        self.std = variable(self, "std", np.ones(size), trainable=False)
        self.built = True

    def adapt(self, rows: np.ndarray) -> None:
        """Take the statistics of `[N, size]`. A spread within float32's rounding counts as 0."""
        mean, std = rows.mean(axis=0, dtype=np.float64), rows.std(axis=0, dtype=np.float64)
        self.mean.assign(mean)
        self.std.assign(np.where(std > 1e-10 + 1e-7 * np.abs(mean), std, 0.0))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        """Standardise. A constant dimension is only centred."""
        return (x - self.mean) * (1.0 / tf.where(self.std > 0.0, self.std, 1.0))

    def invert(self, z: tf.Tensor) -> tf.Tensor:
        """Map back. A constant dimension comes out as exactly that constant."""
        return z * self.std + self.mean
