"""Putting the networks of model-free agents together, from stock Keras layers."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import keras
import numpy as np
from keras import layers, ops

from tfrl import memory
from tfrl.errors import InputError, brief
from tfrl.networks.fast import thin
from tfrl.networks.fast.flat import Network
from tfrl.networks.goal_frame import GoalFrame
from tfrl.networks.standardiser import Leaf, Standardiser

Symbol: TypeAlias = keras.KerasTensor
_FLOAT = {"dtype": "float32"}  # Whatever the user's global Keras settings are.
_HIDDEN_GAIN = math.sqrt(2)
_PICTURE_FEATURES = 128
_CELL_WIDTHS = (32, 4)
_TEXT_FEATURES = 32


class Builder:
    """Makes seeded layers for one network, and notes them in order.

    Args:
        leaves: the arrays of an observation, as an `ObservationCoder` describes them.
        standardiser: that `features` reads vectors through.

    Attributes:
        inputs: one for each leaf, then any that `input` adds.
    """

    def __init__(
        self,
        leaves: Sequence[Leaf],
        rng: np.random.Generator,
        standardiser: Standardiser | None = None,
    ) -> None:
        self._leaves, self._rng, self._standardiser = leaves, rng, standardiser
        self._parts: dict[str, keras.Layer] = {}
        self._dense: list[layers.Dense] = []
        self.inputs = [keras.Input(leaf.shape, name=leaf.name, **_FLOAT) for leaf in leaves]

    def input(self, size: int, name: str) -> Symbol:
        """A further input: a vector."""
        self.inputs.append(keras.Input((size,), name=name, **_FLOAT))
        return self.inputs[-1]

    def network(self, outputs: Sequence[Symbol]) -> Network:
        """The finished network."""
        inputs = self.inputs[0] if len(self.inputs) == 1 else self.inputs
        model = keras.Model(inputs, list(outputs), name="network")
        return Network(model, self._parts, thin.quickened(model, self._dense))

    def mlp(self, hidden: Sequence[int], activation: str, size: int) -> Network:
        """A finished network of one tower on all leaves."""
        x = self.features(None, 1)
        return self.network([self.tower(x, "layer", hidden, activation, size, 1.0)])

    def dense(
        self,
        x: Symbol,
        units: int,
        name: str,
        activation: str | None = None,
        gain: float = _HIDDEN_GAIN,
    ) -> Symbol:
        """A dense layer. Calls with the same name share it."""
        if name not in self._parts:
            memory.require_network((x.shape[-1], units), settings="the networks' layer sizes")
            start = keras.initializers.Orthogonal(gain, self._seed())
            self._parts[name] = layers.Dense(
                units, activation, kernel_initializer=start, name=name, **_FLOAT
            )
            self._dense.append(self._parts[name])
        return self._parts[name](x)

    def tower(
        self, x: Symbol, name: str, hidden: Sequence[int], activation: str, size: int, gain: float
    ) -> Symbol:
        """An MLP of the layers `name_0`, `name_1` and so on, whose last is linear."""
        x = self.trunk(x, name, hidden, activation)
        return self.dense(x, size, f"{name}_{len(hidden)}", gain=gain)

    def trunk(self, x: Symbol, name: str, hidden: Sequence[int], activation: str) -> Symbol:
        """The hidden layers of a `tower`."""
        for index, units in enumerate(hidden):
            x = self.dense(x, units, f"{name}_{index}", activation)
        return x

    def convolution(
        self,
        x: Symbol,
        channels: int,
        name: str,
        kernel: int,
        stride: int,
        transposed: bool = False,
    ) -> Symbol:
        """One with a ReLU. Calls with the same name share it."""
        if name not in self._parts:
            self._parts[name] = (layers.Conv2DTranspose if transposed else layers.Conv2D)(
                channels,
                kernel,
                stride,
                padding="same",
                activation="relu",
                kernel_initializer=keras.initializers.HeUniform(self._seed()),
                data_format="channels_last",
                name=name,
                **_FLOAT,
            )
        return self._parts[name](x)

    def remember(self, x: Symbol, size: int) -> Symbol:
        """One step of a GRU, whose last state is a further input."""
        before = self.input(size, "memory")
        gates = self.dense(join([x, before]), 2 * size, "memory_gates", "sigmoid", 1.0)
        update, reset = gates[:, :size], gates[:, size:]
        new = self.dense(join([x, reset * before]), size, "memory_candidate", "tanh", 1.0)
        return before + update * (new - before)

    def features(
        self, backbone: keras.Model | None, cameras: int, frame: GoalFrame | None = None
    ) -> Symbol:
        """All leaves as one vector."""
        gap = [frame(ops, self.inputs)] if frame else []
        pairs = list(zip(self._leaves, self.inputs, strict=False))
        if (backbone is not None or cameras > 1) and not any(leaf.axes for leaf in self._leaves):
            raise InputError(
                "a backbone and cameras are for pictures, and the observations hold none: leave "
                "them out, or wrap the environment in tfrl.ImgWrapperEnv"
            )
        texts = [
            self.dense(x, _TEXT_FEATURES, f"words_{index}", gain=3.0)
            for index, (leaf, x) in enumerate(pairs)
            if leaf.kind == "text"
        ]
        found = []
        for leaf, x in pairs:
            if leaf.kind == "picture":
                found += self._picture(leaf, x, backbone, cameras)
            elif leaf.kind == "grid":
                found.append(self._grid(leaf, x, join(texts)))
            elif leaf.kind == "codes":
                found.append(_one_hot(leaf, _flat(x)))
            elif leaf.kind == "vector":
                x = _flat(x) if leaf.scale == 1 else _flat(x) * leaf.scale
                found.append(self._standardiser.layer(leaf, x) if self._standardiser else x)
        has_grid = any(leaf.kind == "grid" for leaf in self._leaves)
        return join((found if has_grid else found + texts) + gap)

    def own_policy(self, name: str, model: keras.Model, size: int, meaning: str) -> Symbol:
        """A user's model on the observation. A list of outputs is joined to one of `size`."""
        outputs = self._users(name, model, self._observation())
        shapes = [list(x.shape[1:]) for x in outputs]
        if any(len(shape) != 1 for shape in shapes) or sum(s[0] for s in shapes) != size:
            raise _wrong_outputs(name, size, meaning, shapes)
        _require_trainable(name, model)
        return join(outputs)

    def own_critic(
        self, model: keras.Model, size: int, towers: int, twin: Callable[[], keras.Model]
    ) -> list[Symbol]:
        """A user's model on the observation and any further input, as `towers` of `size` values.

        Args:
            twin: copies the model, where that has one output and two are needed.
        """
        x, further = self._observation(), self.inputs[len(self._leaves) :]
        if further:
            takes_one = isinstance(model, keras.Sequential) or (
                isinstance(model, keras.Function) and len(model.inputs) == 1
            )
            x = join([*map(_flat, keras.tree.flatten(x)), *further]) if takes_one else [x, *further]
        outputs = self._users("critic", model, x)
        shapes = [list(each.shape[1:]) or [1] for each in outputs]
        if len(shapes) > towers or any(shape != [size] for shape in shapes):
            raise _wrong_outputs("critic", size, "one for each action" if size > 1 else "", shapes)
        _require_trainable("critic", model)
        if len(outputs) < towers:
            outputs += self._users("twin", self._shuffled(twin()), x)
        return list(map(_flat, outputs))

    def _observation(self) -> Symbol | dict[str, Symbol]:
        """As a user's model gets it: a dict of its leaves if it has keys."""
        given = {}
        for leaf, x in zip(self._leaves, self.inputs, strict=False):
            if leaf.kind == "codes":
                x = _one_hot(leaf, _flat(x))
            elif leaf.kind == "vector" and self._standardiser and self._standardiser.shape[1]:
                x = self._standardiser.layer(leaf, _flat(x))
                x = x if len(leaf.shape) == 1 else ops.reshape(x, (-1, *leaf.shape))
            given["/".join(map(str, leaf.path))] = x
        return given.get("", given)

    def _shuffled(self, model: keras.Model) -> keras.Model:
        """With other first values of the same distribution, whatever its initialisers were."""
        for weight in model.trainable_weights:
            if len(weight.shape) > 1:
                weight.assign(self._rng.permuted(weight.numpy()))
        return model

    def _picture(
        self, leaf: Leaf, x: Symbol, backbone: keras.Model | None, cameras: int
    ) -> list[Symbol]:
        """The features of each view, from one shared network."""
        height, width, *rest = (leaf.shape[axis] for axis in leaf.axes)
        channels = math.prod(rest)
        if cameras > 1 and len(rest) == 2 and rest[1] % cameras == 0:
            # Each camera gets its own part of every frame in the stack.
            x = ops.reshape(x, (-1, *leaf.shape[:3], cameras, rest[1] // cameras))
            x = ops.reshape(ops.transpose(x, (0, 2, 3, 4, 1, 5)), (-1, height, width, channels))
        elif leaf.axes != (0, 1, 2):
            x = ops.transpose(x, (0, *(axis + 1 for axis in leaf.axes)))
            x = ops.reshape(x, (-1, height, width, channels))
        each = _channels_of(backbone) or channels // cameras
        if (
            not each
            or channels % each
            or channels % cameras
            or cameras not in (1, channels // each)
        ):
            raise InputError(
                f"the pictures have {channels} channels, which do not make views of {each} for "
                f"{cameras} camera(s): change cameras, or give a backbone that takes one view"
            )
        views = (
            [x[..., at : at + each] for at in range(0, channels, each)] if each < channels else [x]
        )
        if backbone is not None:
            return [self._encoded(backbone, view) for view in views]
        return [
            self._convolve(view * leaf.scale, f"picture_{height}_{width}_{each}") for view in views
        ]

    def _convolve(self, x: Symbol, name: str) -> Symbol:
        """Halve the picture until it has at most 8 rows and columns; a small one keeps its size."""
        halvings = max(math.ceil(math.log2(max(x.shape[1:3]) / 8)), 0)
        for index in range(max(halvings, 1)):
            window = (4, 2) if halvings else (3, 1)
            x = self.convolution(x, 32 if index else 16, f"{name}_{index}", *window)
        return self.dense(_flat(x), _PICTURE_FEATURES, f"{name}_features", "relu")

    def _grid(self, leaf: Leaf, x: Symbol, text: Symbol) -> Symbol:
        """Each cell alone, scaled and shifted by the text (FiLM, Perez et al. 2018)."""
        wide, narrow = _CELL_WIDTHS
        x = self.dense(
            _one_hot(leaf, ops.reshape(x, (-1, math.prod(leaf.shape[:2]), 3))), wide, "cells"
        )
        film = ops.expand_dims(self.dense(text, 2 * wide, "film", gain=1.0), 1)
        x = ops.relu(x * (1 + film[..., :wide]) + film[..., wide:])
        return _flat(self.dense(x, narrow, "cell_features"))

    def _encoded(self, backbone: keras.Model, view: Symbol) -> Symbol:
        if len(found := self._users("backbone", backbone, view)) != 1:
            raise InputError(f"the backbone must have one output, got {len(found)}")
        return _flat(found[0])

    def _users(self, name: str, model: keras.Model, x: object) -> list[Symbol]:
        if name != "backbone":
            model.name = f"own_{name}"  # It is a copy, and Keras refuses two of one name.
        try:
            outputs = model(x)
        except Exception as error:
            shapes = keras.tree.map_structure(lambda each: list(each.shape[1:]), x)
            what = "observations" + " and actions" * (len(self.inputs) > len(self._leaves))
            raise InputError(
                f"the {name} cannot take {what} of shape {shapes} ({brief(error)}): build it "
                "for that shape"
            ) from error
        if isinstance(outputs, dict) and len(outputs) > 1:
            raise InputError(f"the {name} gives a dict, which has no order: return a list")
        if any(weight.constraint for weight in model.trainable_weights):
            raise InputError(
                f"the constraints on the weights of the {name} would not hold: drop them"
            )
        self._parts[name] = model
        return [ops.cast(each, "float32") for each in keras.tree.flatten(outputs)]

    def _seed(self) -> int:
        return int(self._rng.integers(2**31))


def join(parts: Sequence[Symbol]) -> Symbol:
    """Concatenate along the last axis."""
    return parts[0] if len(parts) == 1 else ops.concatenate(list(parts), axis=-1)


def _flat(x: Symbol) -> Symbol:
    return x if len(x.shape) == 2 else ops.reshape(x, (-1, math.prod(x.shape[1:])))


def _one_hot(leaf: Leaf, x: Symbol) -> Symbol:
    codes = ops.cast(x, "int32")
    pairs = enumerate(zip(leaf.counts, leaf.start, strict=True))
    return join([ops.one_hot(codes[..., i] - start, n, dtype="float32") for i, (n, start) in pairs])


def _channels_of(backbone: keras.Model | None) -> int | None:
    shape = getattr(backbone, "input_shape", None)
    return shape[-1] if isinstance(shape, tuple) else None


def _wrong_outputs(name: str, size: int, meaning: str, shapes: list[list[int]]) -> InputError:
    wanted = f"{size} values, {meaning}" if meaning else "one value"
    return InputError(
        f"the {name} must give {wanted}; its output has shape {', '.join(map(str, shapes))}: end "
        f"it in keras.layers.Dense({size})"
    )


def _require_trainable(name: str, model: keras.Model) -> None:
    if not model.trainable_variables:
        raise InputError(f"the {name} must have trainable weights: set its trainable to True")
