"""One compiled gradient step on a batch of pictures."""

from collections.abc import Callable, Mapping

import numpy as np
import tensorflow as tf

from tfrl import device
from tfrl.errors import InputError
from tfrl.networks.optimizers import Optimizer

_Terms = Mapping[str, tf.Tensor]


class Updater:
    """Descent on a loss that is a mean over rows.

    On a CPU, the two halves of a batch run as XLA programs side by side. That keeps two cores
    busier than one program does, and halves the scratch memory that each step must page in.

    Args:
        terms: maps tensors with one row for each example to named `[B]` terms. The mean of the one
            named `loss` is minimised.
    """

    def __init__(self, terms: Callable[..., _Terms], optimizer: Optimizer) -> None:
        self.optimizer = optimizer

        @tf.function(jit_compile=True, autograph=False)
        def sums(*columns: tf.Tensor) -> tuple[list[tf.Tensor], _Terms]:
            def loss() -> tuple[tf.Tensor, _Terms]:
                totals = {name: tf.reduce_sum(term) for name, term in terms(*columns).items()}
                return totals["loss"], totals

            return optimizer.differentiate(loss)

        @tf.function(jit_compile=True, autograph=False)
        def descend(parts: list[object], rows: int) -> tuple[_Terms, tf.Tensor]:
            gradients, means = tf.nest.map_structure(lambda *xs: sum(xs) / rows, *parts)

            def apply() -> bool:
                optimizer.apply(gradients)
                return True

            # A NaN anywhere in the backward pass reaches the first layer.
            sound = tf.math.is_finite(means["loss"] + tf.reduce_sum(gradients[0]))
            return means, tf.cond(sound, apply, lambda: False)

        def step(*columns: tf.Tensor) -> tuple[_Terms, tf.Tensor]:
            rows = columns[0].shape[0]
            halves = 1 if rows % 2 or device.has_gpu() else 2
            shares = zip(*(tf.split(column, halves) for column in columns), strict=True)
            return descend([sums(*share) for share in shares], rows)

        self._step = device.Compiled(step, jit_compile=False)

    def __call__(self, *columns: np.ndarray) -> dict[str, float]:
        """Update, and return the mean of each term from before the update."""
        means, sound = self._step(*columns)
        if not sound:
            raise InputError(
                "training diverged to NaN or infinity, so this update was left out: lower the "
                "learning rate"
            )
        return {name: float(value) for name, value in means.items()}
