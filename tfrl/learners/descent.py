"""Gradient descent on one vector of weights."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import keras
import tensorflow as tf

from tfrl.networks.fast.flat import cut

Rate: TypeAlias = "float | keras.optimizers.schedules.LearningRateSchedule"
_OPTIMIZERS: dict[str, Callable[..., keras.Optimizer]] = {
    "adam": lambda **options: keras.optimizers.Adam(epsilon=1e-6, **options),
    "rmsprop": lambda **options: keras.optimizers.RMSprop(epsilon=1e-5, **options),
    "sgd": keras.optimizers.SGD,
}
_CLIPS = ("clipnorm", "clipvalue", "global_clipnorm")


class Descending(Protocol):
    """The settings of an optimiser, which is a name, or a Keras one's `class` and configuration."""

    @property
    def optimizer(self) -> str | Mapping[str, Any]: ...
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
        self.weights, self._rate, self._pieces = weights, rate, []
        kind = config.optimizer if config else "adam"
        options = {"name": "descent", "learning_rate": 0.0 if callable(rate) else float(rate)}
        clip = {"global_clipnorm": config.max_grad_norm} if config else {}
        options |= {"weight_decay": config.weight_decay} if config and config.weight_decay else {}
        if isinstance(kind, str):
            self.optimizer = _OPTIMIZERS[kind](**options, **clip)
        else:
            own: dict[str, Any] = (
                dict(kind) | options | ({} if any(map(kind.get, _CLIPS)) else clip)
            )
            self.optimizer = own.pop("class").from_config(own)
            self._pieces = [
                keras.Variable(tf.zeros(shape), dtype="float32", name=f"piece_{index}")
                for index, shape in enumerate(shapes)
            ]
        self.optimizer.build(self._pieces or [weights])
        self.gradient = tf.Variable(tf.zeros(weights.shape), trainable=False)

    def scale_rate(self, share: tf.Tensor) -> None:
        """For the updates that follow within a compiled function."""
        self._share = share
        if not callable(self._rate):
            self.optimizer.learning_rate.assign(self._rate * share)

    def apply(self, gradient: tf.Tensor) -> None:
        self.gradient.assign(gradient)
        if callable(self._rate):
            rate = tf.cast(self._rate(tf.convert_to_tensor(self.optimizer.iterations)), tf.float32)
            self.optimizer.learning_rate.assign(rate * self._share)
        if not self._pieces:
            self.optimizer.apply([gradient], [self.weights])
            return
        shapes = [tuple(piece.shape) for piece in self._pieces]
        for piece, value in zip(self._pieces, cut(self.weights.value, shapes), strict=True):
            piece.assign(value)
        self.optimizer.apply(cut(gradient, shapes), self._pieces)
        self.weights.assign(tf.concat([tf.reshape(x.value, [-1]) for x in self._pieces], axis=0))
