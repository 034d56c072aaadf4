"""Brings vector observations to unit size, as the first step of every network that reads them."""

import contextlib
import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

import keras
import numpy as np
import tensorflow as tf
from keras import ops
from numpy.typing import ArrayLike, DTypeLike

from tfrl.errors import InputError
from tfrl.running import Moments
from tfrl.serializable import assign

_NAME = "statistics"
_LIMIT = 10.0  # In spreads. A spread is at least this part of the range, so nothing seen is cut.
_NO_LIMIT = float(np.finfo(np.float32).max)
_ROUNDING = 2.0**-22  # Of a float32, as a share of its size.
_NARROW = 0.15  # An entry of unit size is standardised up to this range, and not from twice it.
_GOALS = ("achieved_goal",), ("desired_goal",)

Path = tuple[str | int, ...]


class Leaf(Protocol):
    """What is read of the leaves that an `ObservationCoder` describes."""

    @property
    def path(self) -> Path: ...
    @property
    def kind(self) -> str: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> type: ...
    @property
    def name(self) -> str: ...
    @property
    def counts(self) -> tuple[int, ...]: ...
    @property
    def start(self) -> tuple[int, ...]: ...
    @property
    def axes(self) -> tuple[int, ...]: ...
    @property
    def scale(self) -> float: ...
    @property
    def middle(self) -> tuple[float, ...]: ...
    @property
    def is_unit(self) -> tuple[bool, ...]: ...


class Standardiser:
    """Subtracts each entry's mean and divides by its spread, in NumPy and in Keras alike.

    All networks that are built with one read the same variable, so compiled programs and targets
    follow it. Only `add` moves it. The two goals of a task share their statistics.

    Flags stay as they are. So do entries that the space declares to be of unit size and that do
    vary by as much: a rare pixel of a flattened picture would otherwise outweigh all the rest.

    To its owner it is one parameter, `[5, D]`: the count, mean, variance, lowest and highest value.

    Args:
        leaves: it serves the vectors of floats among them.
        centred: what stays as it is still has the middle of its bounds moved to 0.

    Attributes:
        is_identity: whether it changes no value at present.
    """

    def __init__(self, leaves: Sequence[Leaf], centred: bool = False) -> None:
        self._leaves = {
            i: x
            for i, x in enumerate(leaves)
            if x.kind == "vector" and x.dtype is np.float32 and all(x.shape)
        }
        self._columns: dict[Path, slice] = {}
        is_unit: list[bool] = []
        middle: list[float] = []
        for leaf in self._leaves.values():
            size = math.prod(leaf.shape)
            self._columns[leaf.path] = slice(len(middle), len(middle) + size)
            is_unit += leaf.is_unit or [False] * size
            middle += (centred and leaf.middle) or [0.0] * size
        self._is_unit, self._middle = np.array(is_unit, bool), np.array(middle)
        self.shape = (5, len(middle))
        self._moments, self._range = Moments((len(middle),)), np.zeros((2, len(middle)))
        self._variable = tf.Variable(tf.zeros([4, len(middle)]), trainable=False)
        self._layers: dict[str, Leaf] = {}
        self._stock: keras.Layer | None = None
        self.switch(True)

    @property
    def params(self) -> dict[str, "Standardiser"]:
        """Nothing while it is off."""
        return {_NAME: self} if self.is_on else {}

    @property
    def count(self) -> int:
        """The rows that it has taken in."""
        return int(self._moments.count)

    def switch(self, on: bool) -> None:
        """While it is off, values pass unchanged."""
        self.is_on = on and bool(self._leaves)
        self._refresh()

    @contextlib.contextmanager
    def taking(self, params: Mapping[str, object]) -> Iterator[None]:
        """Around assigning `params`. Weights that come without statistics read raw values."""
        before = self.is_on
        self.switch(any(name.endswith(_NAME) for name in params))
        try:
            yield
        except InputError:
            self.switch(before)
            raise

    def follow(self, other: "Standardiser") -> None:
        """Become as `other`, whose networks' weights have been taken."""
        with self.taking(other.params):
            assign(self.params, other.params)

    def add(self, arrays: Sequence[np.ndarray]) -> None:
        """Take in observations, as leaves with any leading axes."""
        if not self.is_on:
            return
        parts = {x.path: arrays[i].reshape(-1, math.prod(x.shape)) for i, x in self._leaves.items()}
        rows = np.hstack(list(parts.values()))
        if len({parts[path].shape if path in parts else path for path in _GOALS}) == 1:
            swapped = parts | {a: parts[b] for a, b in (_GOALS, _GOALS[::-1])}
            rows = np.vstack([rows, np.hstack(list(swapped.values()))])
        ends = np.vstack([rows, self._range]) if self.count else rows
        self._range[...] = ends.min(axis=0), ends.max(axis=0)
        self._moments.add(rows)
        self._refresh()

    def numpy(self) -> np.ndarray:
        moments = self._moments
        counts = np.full(self.shape[1], moments.count)
        return np.vstack([counts, moments.mean, moments.variance, self._range])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.numpy(), dtype)

    def assign(self, value: ArrayLike) -> None:
        moments, value = self._moments, np.asarray(value)
        moments.count[...], moments.mean[...], moments.variance[...] = (
            value[0, 0],
            value[1],
            value[2],
        )
        self._range[...] = value[3:]
        self._refresh()

    def __call__(self, leaf: Leaf, rows: np.ndarray) -> np.ndarray:
        """The standardised `[N, size]` values of a leaf."""
        if self.is_identity or leaf.path not in self._columns:
            return rows
        shift, scale, low, high = self._parts[leaf.path]
        return np.minimum(np.maximum((rows - shift) * scale, low), high)

    def tensor(self, leaf: Leaf, rows: tf.Tensor) -> tf.Tensor:
        """The same in TensorFlow."""
        return self._applied(leaf, rows, tf.unstack(self._variable[:, self._columns[leaf.path]]))

    def layer(self, leaf: Leaf, rows: keras.KerasTensor) -> keras.KerasTensor:
        """The same while a Keras model is built."""
        if leaf.path not in self._columns:
            return rows
        name = f"standardised_{len(self._layers)}"
        self._layers[name] = leaf
        function = functools.partial(self.tensor, leaf)
        return keras.layers.Lambda(function, rows.shape[1:], name=name, dtype="float32")(rows)

    def scale(self, leaf: Leaf) -> tf.Tensor | float:
        """The present factors that bring differences of a leaf's values to unit size."""
        if leaf.path not in self._columns:
            return leaf.scale
        return tf.reshape(self._variable[1, self._columns[leaf.path]], leaf.shape)

    def read_as_goal(self, path: Path) -> None:
        """Let `layer` serve a further input, whose first entries are a goal."""
        if _GOALS[0] in self._columns:
            self._columns[path] = self._columns[_GOALS[0]]

    def in_stock_layers(self, model: keras.Model) -> keras.Model:
        """`model`, with the statistics in a frozen stock layer, which every format can hold."""
        width = self.shape[1]
        if self._stock is None and self._layers:  # An embedding of one row is a plain variable.
            self._stock = keras.layers.Embedding(
                1, 4 * width, "zeros", name=_NAME, trainable=False, dtype="float32"
            )
            self._stock.build()
            self._refresh()
        stock: keras.Layer = self._stock

        def call(layer: keras.Layer, *inputs: keras.KerasTensor, **options: object) -> object:
            if (leaf := self._layers.get(layer.name)) is None:
                return layer(*inputs, **options)
            table, part = stock(ops.zeros_like(inputs[0][:, 0], "int32")), self._columns[leaf.path]
            rows = [table[:, at + part.start : at + part.stop] for at in range(0, 4 * width, width)]
            return self._applied(leaf, inputs[0], rows)

        return keras.models.clone_model(model, clone_function=lambda same: same, call_function=call)

    def _applied(self, leaf: Leaf, rows: tf.Tensor, table: Sequence[tf.Tensor]) -> tf.Tensor:
        """For tensors, and for those of a Keras model that is being built."""
        shift, scale, limit, middle = table
        if leaf.path in {x.path for x in self._leaves.values()}:
            return ops.maximum(ops.minimum((rows - (shift + middle)) * scale, limit), -limit)
        size = shift.shape[-1]
        goal = ops.maximum(ops.minimum((rows[:, :size] - shift) * scale, limit), -limit)
        return ops.concatenate([goal, rows[:, size:]], axis=1)

    def _refresh(self) -> None:
        mean, (low, high) = self._moments.mean, self._range
        span = high - low
        spread = np.max([np.sqrt(self._moments.variance), span / _LIMIT, _ROUNDING * abs(mean)], 0)
        spread = np.where(span > 1 / _NO_LIMIT**0.9, spread, 1.0)  # A constant is only centred.
        # A range only grows, so `share` fades out and no network's inputs jump.
        width = span / np.maximum(np.maximum(-low, high), 1)
        share = np.where(self._is_unit, np.clip(2 - width / _NARROW, 0, 1) * (span > 0), 1.0)
        is_flag = ((low == 0) | (low == 1)) & ((high == 0) | (high == 1))
        share = share * ~is_flag * self.is_on
        is_limited = (~self._is_unit | (share > 0)) & self.is_on
        limit = np.where(is_limited, _LIMIT, _NO_LIMIT)
        rows = [share * mean, spread**-share, limit, (1 - share) * self._middle]
        self._table = shift, scale, limit, middle = np.array(rows, np.float32)
        self._variable.assign(self._table)
        if self._stock is not None:
            self._stock.set_weights([self._table.reshape(1, -1)])
        self.is_identity = not (is_limited.any() or middle.any())
        whole = shift + middle, scale, -limit, limit
        self._parts = {path: [x[part] for x in whole] for path, part in self._columns.items()}
