"""Gradient descent on one vector of weights."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

_OPTIMIZERS: dict[str, Callable[..., Any]] = {
    "adam": lambda **options: keras.optimizers.Adam(epsilon=1e-6, **options),
    "rmsprop": lambda **options: keras.optimizers.RMSprop(epsilon=1e-5, **options),
    "sgd": keras.optimizers.SGD,
}


class Descent:
    """An optimiser for one vector of weights.

    Attributes:
        gradient: the latest one, before clipping.
    """

    def __init__(self, weights: Any, learning_rate: float, config: Any, plain: bool = False):
        """A `plain` one is Adam without clipping or decay, whatever `config` says."""
        self.weights, self._rate = weights, float(learning_rate)
        options = {
            "global_clipnorm": config.max_grad_norm,
            "weight_decay": config.weight_decay or None,
        }
        self.optimizer = _OPTIMIZERS["adam" if plain else config.optimizer](
            learning_rate=self._rate, name="descent", **({} if plain else options)
        )
        self.optimizer.build([weights])
        self.gradient = tf.Variable(tf.zeros(weights.shape), trainable=False)

    def minimize(self, loss: Callable[[], tuple[tf.Tensor, Any]]) -> Any:
        """One step on the scalar that `loss` returns first. Returns its second result."""
        return minimize_all([self], loss)

    def apply(self, gradient: tf.Tensor) -> None:
        self.gradient.assign(gradient)
        self.optimizer.apply([gradient], [self.weights])

    def scale_rate(self, share: tf.Tensor) -> None:
        self.optimizer.learning_rate.assign(self._rate * share)


def minimize_all(descents: Sequence[Descent], loss: Callable[[], tuple[tf.Tensor, Any]]) -> Any:
    """`Descent.minimize` for several that share a loss."""
    weights = [descent.weights.value for descent in descents]
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(weights)
        value, extra = loss()
    for descent, gradient in zip(descents, tape.gradient(value, weights), strict=True):
        descent.apply(gradient)
    return extra
