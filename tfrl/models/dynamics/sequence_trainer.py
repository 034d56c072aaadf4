"""Compiled truncated backpropagation through whole episodes."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import tensorflow as tf

from tfrl import device
from tfrl.losses.supervised import squared_error
from tfrl.models.fitting import MIN_UPDATES, Rows
from tfrl.networks.optimizers import Optimizer
from tfrl.networks.recurrent import RecurrentNetwork


class SequenceTrainer:
    """The state crosses chunk borders and the gradient does not. A batch makes one update."""

    def __init__(
        self, network: RecurrentNetwork, optimizer: Optimizer, batch_size: int, backprop_steps: int
    ) -> None:
        self._batch_size, self._chunk = batch_size, backprop_steps
        self._state_size = network.state_size

        def score(
            state: tf.Tensor, inputs: tf.Tensor, targets: tf.Tensor, weights: tf.Tensor
        ) -> tuple[tf.Tensor, tf.Tensor]:
            def step(t: tf.Tensor, state: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, ...]:
                output, state = network(tf.gather(inputs, t), state)
                error = squared_error(output, tf.gather(targets, t))
                return t + 1, state, total + tf.reduce_sum(tf.gather(weights, t) * error)

            _, state, total = tf.while_loop(
                lambda *_: True, step, (0, state, 0.0), maximum_iterations=backprop_steps
            )
            return state, total

        def accumulate(*arguments: tf.Tensor) -> tuple[list[tf.Tensor], tf.Tensor, tf.Tensor]:
            """From `score`'s four arguments, and the sums of the gradients so far."""
            gradients, (state, total) = optimizer.differentiate(
                lambda: ((own := score(*arguments[:4]))[1], own)
            )
            return [a + b for a, b in zip(arguments[4:], gradients, strict=True)], state, total

        self._zeros = [tf.zeros(variable.shape) for variable in optimizer.variables]
        self._score, self._accumulate = device.Compiled(score), device.Compiled(accumulate)
        self._apply = device.Compiled(lambda *gradients: optimizer.apply(gradients))

    def epochs(self, rows: Rows, rng: np.random.Generator) -> Callable[[], float]:
        episodes = _episodes(rows)

        def epoch() -> float:
            losses: list[float] = []
            while len(losses) < MIN_UPDATES:
                shuffled = [episodes[i] for i in rng.permutation(len(episodes))]
                losses += [self._update(rows, batch) for batch in self._batches(shuffled)]
            return float(np.mean(losses))

        return epoch

    def errors(self, rows: Rows) -> np.ndarray:
        total = 0.0
        for batch in self._batches(_episodes(rows)):
            state, chunks = self._pad(rows, batch, steps=len(rows["inputs"]))
            for chunk in chunks:
                state, error = self._score(state, *chunk)
                total += float(error)
        return np.array([total])

    def _update(self, rows: Rows, batch: list[np.ndarray]) -> float:
        state, chunks = self._pad(rows, batch, steps=sum(map(len, batch)))
        gradients, total = self._zeros, 0.0
        for chunk in chunks:
            gradients, state, loss = self._accumulate(state, *chunk, *gradients)
            total += float(loss)
        self._apply(*gradients)
        return total

    def _batches(self, episodes: list[np.ndarray]) -> Iterator[list[np.ndarray]]:
        for start in range(0, len(episodes), self._batch_size):
            yield episodes[start : start + self._batch_size]

    def _pad(
        self, rows: Rows, batch: list[np.ndarray], steps: int
    ) -> tuple[tf.Tensor, Iterator[tuple[np.ndarray, ...]]]:
        """A zero state, and time-major chunks in which real steps weigh `1 / steps`."""
        # Widths are powers of two from 4 on, so that few shapes are ever compiled.
        width = max(4, 1 << (len(batch) - 1).bit_length())
        count = math.ceil(max(map(len, batch)) / self._chunk)
        index = np.zeros((count * self._chunk, width), np.int64)
        weights = np.zeros(index.shape, np.float32)
        for column, episode in enumerate(batch):
            index[: len(episode), column] = episode
            weights[: len(episode), column] = 1 / steps
        chunks = zip(np.split(index, count), np.split(weights, count), strict=True)
        state = tf.zeros([width, self._state_size])
        return state, ((rows["inputs"][i], rows["targets"][i], w) for i, w in chunks)


def _episodes(rows: Rows) -> list[np.ndarray]:
    """The row numbers of each episode. The oldest may have lost its beginning to the ring."""
    return np.split(np.arange(len(rows["first"])), 1 + np.flatnonzero(rows["first"][1:]))
