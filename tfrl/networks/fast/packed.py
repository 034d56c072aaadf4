"""Compiled calls from NumPy to NumPy, with as little as possible around the program itself."""

import functools
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl import device

_BYTES = "B"


class Packed:
    """A function from tensors to a list of them, run as one XLA program for each set of shapes.

    Handing TensorFlow an array takes as long as a small network's pass, so all but bytes travel
    as one float32 vector. Whole numbers must be below 2**24.
    """

    def __init__(self, function: Callable[..., Sequence[tf.Tensor]]) -> None:
        self._function, self._uses_xla = function, True
        self._programs: dict[tuple[Any, ...], device.Launch] = {}

    def __call__(self, *arrays: Any) -> list[np.ndarray]:
        layout = tuple([(array.shape, array.dtype.char) for array in arrays])
        numbers = [x for x, (_, kind) in zip(arrays, layout, strict=True) if kind != _BYTES]
        packed = [np.concatenate(numbers or [[]], axis=None, dtype=np.float32)]
        if len(numbers) < len(arrays):
            packed += [array for array in arrays if array.dtype.char == _BYTES]
        program = self._programs.get(layout)
        return [x.numpy() for x in (program(packed) if program else self._first(layout, packed))]

    def by_rows(self, size: int, *arrays: np.ndarray) -> np.ndarray:
        """The first result, a row for each of theirs. One program for `size` rows serves any."""
        count = len(arrays[0])
        places = np.arange(math.ceil(count / size) * size).reshape(-1, size)
        found = [self(*(x.take(rows, 0, mode="clip") for x in arrays))[0] for rows in places]
        return np.concatenate(found)[:count]

    def by_fitting_rows(self, sizes: Sequence[int], *arrays: np.ndarray) -> np.ndarray:
        """`by_rows`, at the first of `sizes` that holds them all, or else at the last."""
        return self.by_rows(next((n for n in sizes if n >= len(arrays[0])), sizes[-1]), *arrays)

    def _first(self, layout: Any, packed: list[np.ndarray]) -> Sequence[tf.Tensor]:
        compiled = device.Compiled(functools.partial(self._unpacked, layout), self._uses_xla)
        try:
            outputs = compiled(*packed)
        except tf.errors.InvalidArgumentError as error:
            if not self._uses_xla or "unsupported operations" not in error.message:
                raise
            warnings.warn("XLA cannot compile a layer, so updates are slower", stacklevel=2)
            self._uses_xla = False
            return self._first(layout, packed)
        (trace,) = compiled.traces.values()
        self._programs[layout] = device.launcher(trace) or (lambda arrays: compiled(*arrays))
        return outputs

    def _unpacked(self, layout: Any, vector: tf.Tensor, *others: tf.Tensor) -> list[tf.Tensor]:
        arguments, rest, start = [], iter(others), 0
        for shape, kind in layout:
            if kind == _BYTES:
                arguments.append(next(rest))
                continue
            piece = tf.reshape(vector[start : (start := start + math.prod(shape))], shape)
            arguments.append(tf.cast(piece, tf.int32) if np.dtype(kind).kind == "i" else piece)
        return list(self._function(*arguments))
