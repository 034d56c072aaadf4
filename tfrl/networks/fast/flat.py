"""A Keras model whose trainable weights are one vector.

A compiled call pays for each variable that it touches, and so do an optimiser and a target update.
With small networks that is most of the time.
"""

import functools
import math
from collections.abc import Callable, Mapping, Sequence

import keras
import numpy as np
import tensorflow as tf

from tfrl.device import Compiled
from tfrl.errors import InputError


class _Weights(keras.Variable):
    is_read = False  # Whether `Network.arrays` has the present value.

    def assign(self, value: object) -> tf.Tensor:
        self.is_read = False
        return super().assign(value)


class Network:
    """Computes what `model` does, from weights of its own. The model's are only the first values.

    Args:
        parts: the layers of `model` that have variables. Their order is that of the vector, and
            so part of the file format.
        quick: a model that computes the same from the same variables, and is called in its place.

    Attributes:
        weights: the trainable weights.
        shapes: those of the layers' variables within it.
        buffers: the other variables, such as frozen weights and batch-norm statistics.
        suits_loops: false with convolutions, which XLA runs many times slower inside a loop.
        is_mirrored: whether a `Mirror` reads `arrays` after each update.
    """

    is_mirrored = False

    def __init__(
        self, model: keras.Model, parts: Mapping[str, keras.Layer], quick: keras.Model | None = None
    ) -> None:
        self.model, self._parts, self._quick = model, parts, model if quick is None else quick
        self.suits_loops = not any("Conv" in type(x).__name__ for x in model._flatten_layers())
        self._trained: dict[str, keras.Variable] = {}
        self._kept: dict[str, keras.Variable] = {}
        for owner, part in parts.items():
            trainable = set(map(id, part.trainable_variables))
            for index, variable in enumerate(part.variables):
                group = self._trained if id(variable) in trainable else self._kept
                group[f"{owner}/{index}"] = variable
        values = [np.ravel(variable.numpy()) for variable in self._trained.values()]
        self._sizes = [len(value) for value in values]
        self._ends = np.cumsum(self._sizes).tolist()
        self.shapes = [tuple(variable.shape) for variable in self._trained.values()]
        self.weights = _Weights(np.concatenate(values), dtype="float32", name="weights")
        self._mirror = np.empty(self._ends[-1], np.float32)
        self._arrays = self.by_layer(self._mirror)
        self.buffers = {
            name: keras.Variable(
                variable.numpy(), dtype=variable.dtype, trainable=False, name="own"
            )
            for name, variable in self._kept.items()
        }
        self._views: dict[str, keras.Model] = {}
        self._copier: Compiled | None = None

    @property
    def params(self) -> dict[str, keras.Variable]:
        """All variables by name."""
        return {"weights": self.weights, **self.buffers}

    def __call__(self, inputs: Sequence[tf.Tensor], training: bool = False) -> list[tf.Tensor]:
        """The model's outputs. With `training`, batch-norm statistics and dropout seeds move on."""
        return self.bound(training)(inputs)

    def bound(
        self, training: bool, weights: np.ndarray | None = None
    ) -> Callable[[Sequence[tf.Tensor]], list[tf.Tensor]]:
        """For many calls in a row, which then share one cut of its vector, or of `weights`."""
        shaped = cut(self.weights.value if weights is None else weights, self.shapes)
        return functools.partial(self._outputs, shaped, training)

    def _outputs(
        self, shaped: list[tf.Tensor], training: bool, inputs: Sequence[tf.Tensor]
    ) -> list[tf.Tensor]:
        values = [*shaped, *map(tf.convert_to_tensor, self.buffers.values())]
        variables = [*self._trained.values(), *self._kept.values()]
        with keras.StatelessScope(list(zip(variables, values, strict=True))) as scope:
            floats = [tf.cast(each, tf.float32) for each in inputs]
            outputs = self._quick(floats[0] if len(floats) == 1 else floats, training=training)
        if training:
            for name, variable in self._kept.items():
                self.buffers[name].assign(scope.get_current_value(variable))
        return [tf.cast(each, tf.float32) for each in tf.nest.flatten(outputs)]

    def twin(self) -> "Network":
        """Another with the same values, as for a target."""
        twin = Network(self.model, self._parts, self._quick)
        twin.follow(self)
        return twin

    def follow(self, other: "Network", share: float | tf.Tensor | None = None) -> None:
        """Move every variable by `share` of the way to that of `other`, or else copy it."""
        for ours, theirs in zip(self.params.values(), other.params.values(), strict=True):
            if share is None or ours.dtype != "float32":
                ours.assign(theirs)
            else:
                ours.assign(tf.where(share < 1, ours + share * (theirs - ours), theirs))

    def load(self, other: "Network") -> None:
        """Take each layer's values from one that may have other parts frozen, or further layers."""
        values = other.arrays() | {name: each.numpy() for name, each in other.buffers.items()}
        for name, variable in (self._trained | self._kept).items():
            if name not in values or values[name].shape != tuple(variable.shape):
                raise InputError(f"it has no weights {name!r} of shape {tuple(variable.shape)}")
        self.weights.assign(np.concatenate([values[name] for name in self._trained], axis=None))
        for name, buffer in self.buffers.items():
            buffer.assign(values[name].copy())

    def changed(self, weights: np.ndarray | None = None) -> None:
        """To be called after a compiled program has written the weights, with them if at hand."""
        self.weights.is_read = weights is not None
        if weights is not None:
            self._mirror[:] = weights

    def arrays(self) -> dict[str, np.ndarray]:
        """The trainable weights by layer and position, in NumPy arrays that are used again."""
        if not self.weights.is_read:
            self.changed(self.weights.value.numpy())
        return self._arrays

    def by_layer(self, vector: np.ndarray) -> dict[str, np.ndarray]:
        """Views of a vector that is laid out as the weights are."""
        layout = zip(self._trained, self._ends, self._sizes, self.shapes, strict=True)
        return {name: vector[end - size : end].reshape(shape) for name, end, size, shape in layout}

    def as_keras(self) -> keras.Model:
        """`model`, after giving it the present values."""
        self._copy_to_model()
        return self.model

    def view(self, name: str, build: Callable[[], keras.Model]) -> keras.Model:
        """A model on the layers of `as_keras`, built once, which `refresh_views` keeps current."""
        if name not in self._views:
            self._views[name] = build()
        return self._views[name]

    def refresh_views(self) -> None:
        """To be called after the variables have changed. It costs nothing until there is a view."""
        if self._views:
            self._copier = self._copier or Compiled(self._copy_to_model, jit_compile=False)
            self._copier()

    def _copy_to_model(self) -> None:
        values = [*cut(self.weights.value, self.shapes), *self.buffers.values()]
        for variable, value in zip((self._trained | self._kept).values(), values, strict=True):
            variable.assign(value)


def cut(vector: tf.Tensor, shapes: Sequence[tuple[int, ...]]) -> list[tf.Tensor]:
    """A vector's consecutive pieces, in these shapes."""
    pieces = tf.split(vector, list(map(math.prod, shapes)))
    return [tf.reshape(piece, shape) for piece, shape in zip(pieces, shapes, strict=True)]
