"""Standardisation whose statistics are variables, so that compiled code follows a refit."""

import keras
import numpy as np
import tensorflow as tf

from tfrl.networks.ensemble import variable

_FLOAT32_LEVELS = 2.0**13  # Beyond this many spreads from 0, float32 has under 1,000 steps in one.


class Normalizer(keras.Layer):
    """Standardises the last axis. It is the identity until `adapt` is called.

    It centres in the type of its input, so float64 keeps the detail beside a large offset.
    """

    def __init__(self, size: int) -> None:
        super().__init__(name="normalizer", dtype="float32", autocast=False)
        self.mean = variable(self, "mean", np.zeros(size), trainable=False, dtype="float64")
        self.std = variable(self, "std", np.ones(size), trainable=False)
        self.built = True

    def adapt(self, rows: np.ndarray, constant: np.ndarray | bool = False) -> None:
        """Take the statistics of `[N, size]`. The columns flagged as `constant` get no spread."""
        self.mean.assign(rows.mean(axis=0, dtype=np.float64))
        std = rows.std(axis=0, dtype=np.float64)
        self.std.assign(np.where(constant | (np.ptp(rows, axis=0) == 0), 0.0, std))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        """Standardise, to float32. A constant dimension is only centred."""
        centred = tf.cast(x - tf.cast(self.mean, x.dtype), tf.float32)
        return centred * (1.0 / tf.where(self.std > 0.0, self.std, 1.0))

    def invert(self, z: tf.Tensor, dtype: tf.DType = tf.float32) -> tf.Tensor:
        """Map back. A constant dimension comes out as exactly that constant."""
        return tf.cast(z * self.std, dtype) + tf.cast(self.mean, dtype)

    def needs_float64(self) -> bool:
        """Whether float32 would blur a dimension that varies."""
        return blurs(self.mean.numpy(), self.std.numpy())


def blurs(size: np.ndarray, detail: np.ndarray) -> bool:
    """Whether float32 is too coarse for any `detail` above 0, in numbers of that `size`."""
    return bool(((detail > 0) & (np.abs(size) / _FLOAT32_LEVELS > detail)).any())
