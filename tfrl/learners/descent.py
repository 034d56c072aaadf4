"""Gradient descent on one vector of weights."""

from collections.abc import Sequence
from typing import Protocol

import keras
import tensorflow as tf

from tfrl.networks.fast.flat import cut
from tfrl.networks.optimizers import Optimizer, Rate, Recipe

_STOCK: dict[str, tuple[type[keras.Optimizer], dict[str, object]]] = {
    "adam": (keras.optimizers.Adam, {"epsilon": 1e-6}),
    "rmsprop": (keras.optimizers.RMSprop, {"epsilon": 1e-5}),
    "sgd": (keras.optimizers.SGD, {}),
}
_CLIPS = ("clipnorm", "clipvalue", "global_clipnorm")


class Descending(Protocol):
    """The settings of an optimiser, which is a name, or the recipe of a Keras one."""

    @property
    def optimizer(self) -> str | Recipe: ...
    @property
    def learning_rate(self) -> Rate: ...
    @property
    def max_grad_norm(self) -> float | None: ...
    @property
    def weight_decay(self) -> float: ...


class Descent:
    """An optimiser for one vector of weights.

    Args:
        config: without one, it is Adam without clipping or decay.
        shapes: those of the layers' variables within the vector. A user's optimiser gets these one
            by one, because it may treat each by its norm or its shape, as Lamb and `clipnorm` do.

    Attributes:
        gradient: the latest one, before clipping.
    """

    def __init__(
        self,
        weights: keras.Variable,
        rate: Rate,
        config: Descending | None = None,
        shapes: Sequence[tuple[int, ...]] = (),
    ) -> None:
        self.weights, self._pieces = weights, []
        given = config.optimizer if config else "adam"
        kind, options = _STOCK[given] if isinstance(given, str) else (given, {})
        options = options | {"name": "descent"}
        if config and config.weight_decay:
            options["weight_decay"] = config.weight_decay
        if config and (isinstance(given, str) or not any(map(given["config"].get, _CLIPS))):
            options["global_clipnorm"] = config.max_grad_norm
        if not isinstance(given, str):
            self._pieces = [
                keras.Variable(tf.zeros(shape), dtype="float32", name=f"piece_{index}")
                for index, shape in enumerate(shapes)
            ]
        descending = Optimizer(self._pieces or [weights], rate, kind, **options)
        self.optimizer, self.scale_rate = descending.inner, descending.scale_rate
        self.gradient = tf.Variable(tf.zeros(weights.shape), trainable=False)

    def apply(self, gradient: tf.Tensor) -> None:
        self.gradient.assign(gradient)
        if not self._pieces:
            self.optimizer.apply([gradient], [self.weights])
            return
        shapes = [tuple(piece.shape) for piece in self._pieces]
        for piece, value in zip(self._pieces, cut(self.weights.value, shapes), strict=True):
            piece.assign(value)
        self.optimizer.apply(cut(gradient, shapes), self._pieces)
        self.weights.assign(tf.concat([tf.reshape(x.value, [-1]) for x in self._pieces], axis=0))
