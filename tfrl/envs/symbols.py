"""Observations as short rows of small whole numbers, which can be counted."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl import checks, trees
from tfrl.envs.observations import Leaf, ObservationCoder, as_given
from tfrl.envs.spaces import has_bounds
from tfrl.errors import InputError

_PICTURE_LEVELS, _FEATURE_LEVELS = 8, 32


class Quantiser:
    """Rounds each value to one of `levels` between its bounds; one without them is squashed first.

    A picture is made grey, with at most `size` rows and columns. Of a stack of frames the newest
    counts, and channels that are not colours lie side by side. Codes and words stay as they are.

    Args:
        features: maps observations to `[N, D]` numbers, which take their place. Floats are rounded.

    Attributes:
        shape: `(H, W)` if the observation is one picture, and otherwise `(D,)`.
        levels: all symbols lie below this. It is `None` for features that are integers.
    """

    def __init__(
        self,
        space: gym.Space,
        leaves: Sequence[Leaf],
        levels: int | None = None,
        size: int = 42,
        features: Callable[[Any], Any] | None = None,
    ) -> None:
        self._leaves, self._size, self._features = leaves, size, features
        is_picture = features is None and len(leaves) == 1 and _is_picture(leaves[0])
        self._top = (levels or (_PICTURE_LEVELS if is_picture else _FEATURE_LEVELS)) - 1
        self._scales = [_scale(_part(space, leaf), leaf) for leaf in leaves]
        example = copy.deepcopy(space)
        example.seed(0)
        parts = self._parts(ObservationCoder(space).encode(trees.stack([example.sample()])))
        self.shape = parts[0].shape[1:] if is_picture else (sum(part.size for part in parts),)
        counts = [] if features else [count for leaf in leaves for count in leaf.counts]
        is_exact = features is not None and parts[0].dtype.kind in "iub"
        most = max([self._top + 1, *counts])
        self.levels: Any = None if is_exact else most
        self._dtype = np.int64 if is_exact or most > 256 else np.uint8

    def __call__(self, arrays: Sequence[np.ndarray]) -> np.ndarray:
        """`[N, D]` symbols for the leaves of `N` observations."""
        parts = [part.reshape(len(part), -1) for part in self._parts(arrays)]
        return np.concatenate(parts, axis=1, dtype=self._dtype, casting="unsafe")

    def pictures(self, arrays: Sequence[np.ndarray]) -> np.ndarray:
        """`[N, H, W, C]` bytes to look at: the observation's picture, or its symbols in a row."""
        if len(self._leaves) == 1 and _is_picture(self._leaves[0]):
            unit = _channels_last(self._leaves[0], _unit(arrays[0], *self._scales[0]))
        else:
            unit = self(arrays)[:, None, :, None] / ((self.levels or _FEATURE_LEVELS) - 1)
        return np.rint(255 * unit.clip(0, 1)).astype(np.uint8)

    def _parts(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        if self._features is not None:
            given = self._features(as_given(self._leaves, arrays))
            values = checks.batch("the features", given, np.shape(given)[1:])
            if len(values) != len(arrays[0]) or not values.size:
                raise InputError(
                    f"features must give a row of numbers for each of {len(arrays[0])} "
                    f"observations, got the shape {list(values.shape)}"
                )
            given = np.asarray(given)
            return [given if given.dtype.kind in "iub" else self._rounded(_squashed(values))]
        return list(map(self._symbols, self._leaves, arrays, self._scales))

    def _symbols(self, leaf: Leaf, array: np.ndarray, scale: Any) -> np.ndarray:
        if leaf.kind == "codes":
            return array.reshape(len(array), -1) - leaf.start
        if scale is None:
            return np.minimum(array, max((self._top, *leaf.counts)))
        unit = _unit(array, *scale)
        return self._rounded(self._shrunk(_grey(leaf, unit)) if _is_picture(leaf) else unit)

    def _shrunk(self, pictures: np.ndarray) -> np.ndarray:
        for axis in (1, 2):
            if (length := pictures.shape[axis]) > self._size:
                edges = np.arange(self._size + 1) * length // self._size
                widths = np.diff(edges).reshape(-1, *[1] * (3 - axis))
                pictures = np.add.reduceat(pictures, edges[:-1], axis) / widths
        return pictures.transpose(0, 1, 3, 2).reshape(*pictures.shape[:2], -1)

    def _rounded(self, unit: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(np.rint(unit * self._top), 0), self._top)


def _is_picture(leaf: Leaf) -> bool:
    """One channel makes a picture also where it is too small to convolve."""
    return bool(leaf.axes) or (leaf.kind == "vector" and leaf.shape[2:] == (1,))


def _grey(leaf: Leaf, pictures: np.ndarray) -> np.ndarray:
    """`[N, H, W, planes]`. Channels are taken for colours if their number divides by three."""
    pictures = _channels_last(leaf, pictures)
    if len(leaf.axes) == 4:
        pictures = pictures[..., -leaf.shape[3] :]
    if pictures.shape[3] % 3:
        return pictures
    return pictures.reshape(*pictures.shape[:3], -1, 3).mean(axis=4)


def _channels_last(leaf: Leaf, pictures: np.ndarray) -> np.ndarray:
    pictures = pictures.transpose(0, *(axis + 1 for axis in leaf.axes or (0, 1, 2)))
    return pictures.reshape(*pictures.shape[:3], -1)


def _unit(array: np.ndarray, low: Any, factor: Any, bounded: Any) -> np.ndarray:
    unit = (array - low) * factor
    return unit if bounded is None else np.where(bounded, unit, _squashed(array))


def _squashed(values: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * values / (1.0 + np.abs(values))


def _part(space: Any, leaf: Leaf) -> Any:
    for key in leaf.path:
        space = space[key]
    return space


def _scale(space: Any, leaf: Leaf) -> Any:
    """What to subtract, what to multiply by, and where that holds if not everywhere."""
    if leaf.kind not in ("vector", "picture"):
        return None
    if not isinstance(space, gym.spaces.Box):
        return 0.0, 1.0, None
    bounded = has_bounds(space.low, space.high)
    low, high = (np.where(bounded, x, 0).astype(np.float32) for x in (space.low, space.high))
    return low, 1 / np.where(high > low, high - low, 1), None if bounded.all() else bounded
