"""Compiled minibatch training on independent rows."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from tfrl import device
from tfrl.models.fitting import MIN_UPDATES, Rows
from tfrl.networks.optimizers import Optimizer

# The programs take fixed shapes, so that a growing data set compiles nothing new.
_BATCHES_PER_CALL = 32
_ROWS_PER_SCORING = 256


def floats_per_row(columns: int, hidden_sizes: Sequence[int]) -> int:
    """What each row of a member's batch takes during a call, at the least."""
    return _BATCHES_PER_CALL * columns + sum(hidden_sizes)


class RowTrainer:
    """Trains an ensemble, each member on a bootstrap sample of its own.

    Args:
        loss: `(inputs [E, B, I], targets [E, B, O])` to the scalar to minimise.
        error: the same arguments to each row's error, `[E, B]`.
    """

    def __init__(
        self,
        loss: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
        error: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
        optimizer: Optimizer,
        members: int,
        batch_size: int,
    ) -> None:
        self._members, self._batch_size = members, batch_size

        def run(inputs: tf.Tensor, targets: tf.Tensor, count: tf.Tensor) -> list[tf.Tensor]:
            def update(i: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
                gradients, value = optimizer.differentiate(
                    lambda: (own := loss(inputs[i], targets[i]), own)
                )
                optimizer.apply(gradients)
                return i + 1, total + value

            return [tf.while_loop(lambda i, _: i < count, update, (0, 0.0))[1]]

        def score(*columns: tf.Tensor) -> list[tf.Tensor]:
            return [error(*(tf.broadcast_to(c, [members, *c.shape]) for c in columns))]

        self._run, self._score = device.Compiled(run), device.Compiled(score)

    def epochs(self, rows: Rows, rng: np.random.Generator) -> Callable[[], float]:
        size = len(rows["inputs"])
        sample = bootstrap(size, self._members, rng)
        updates = max(math.ceil(size / self._batch_size), MIN_UPDATES)
        needed = updates * self._batch_size

        def epoch() -> float:
            passes = [rng.permuted(sample, axis=1) for _ in range(math.ceil(needed / size))]
            order = np.concatenate(passes, axis=1)[:, :needed]
            batches = order.reshape(self._members, updates, -1).swapaxes(0, 1)
            total = 0.0
            for start in range(0, updates, _BATCHES_PER_CALL):
                index = batches.take(range(start, start + _BATCHES_PER_CALL), axis=0, mode="clip")
                count = np.array(min(updates - start, _BATCHES_PER_CALL), np.int32)
                columns = rows["inputs"][index], rows["targets"][index]
                total += float(self._run.to_arrays(*columns, count)[0])
            return total / updates

        return epoch

    def errors(self, rows: Rows) -> np.ndarray:
        size = len(rows["inputs"])
        parts = []
        for start in range(0, size, _ROWS_PER_SCORING):
            index = np.arange(start, start + _ROWS_PER_SCORING) % size
            parts += self._score.to_arrays(rows["inputs"][index], rows["targets"][index])
        return np.concatenate(parts, axis=1)[:, :size].mean(axis=1)


def bootstrap(size: int, members: int, rng: np.random.Generator) -> np.ndarray:
    """Row numbers `[members, size]`, drawn with replacement. A lone member gets every row."""
    return rng.integers(size, size=(members, size)) if members > 1 else np.arange(size)[None]
