"""Observations of any supported space as a flat list of arrays."""

import dataclasses
import functools
import math
import re
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import gymnasium as gym
import numpy as np

from tfrl.envs.spaces import space_name
from tfrl.errors import InputError, brief

WORDS = 269  # Slots that words are hashed to. No two of BabyAI's words share one.
_CELL_CODES = (11, 6, 3)  # The objects, colours and states of MiniGrid.
_SMALLEST_PICTURE = 5
_LOOSE_BOUND = 110  # Larger bounds are seldom near the values that occur.
_UNIT_BOUNDS = 1, 10  # Where the larger bound of an entry of about unit size lies.
_MOST_CHANNELS = 16  # In a picture whose channels come first.


@dataclasses.dataclass(frozen=True)
class Leaf:
    """One array of an observation.

    Attributes:
        path: the keys that lead to it through dicts and tuples.
        kind: `codes` are whole numbers from `start` that stand for one of `counts` things; a
            `grid` is MiniGrid's view, with such codes for each cell; `text` is counts of words.
        axes: for a picture, its height and width axes, and then those that make its channels.
        scale: the factor that brings bytes into [0, 1].
        middle: for a vector of floats, that of each entry's bounds, or 0 if they are loose.
        is_unit: for a vector of floats, whether each entry's bounds are of about unit size.
    """

    path: tuple[Any, ...]
    kind: Literal["vector", "codes", "picture", "grid", "text"]
    shape: tuple[int, ...]
    dtype: Any
    counts: tuple[int, ...] = ()
    start: tuple[int, ...] = ()
    axes: tuple[int, ...] = ()
    scale: float = 1.0
    middle: tuple[float, ...] = ()
    is_unit: tuple[bool, ...] = ()

    @property
    def name(self) -> str:
        """A name that every export format accepts."""
        return re.sub(r"[^A-Za-z0-9_]", "_", "_".join(map(str, ("obs", *self.path))))


class ObservationCoder:
    """Splits observations into their `leaves`, and checks them."""

    def __init__(self, space: gym.Space) -> None:
        self.leaves = list(_leaves(space, ()))
        if not self.leaves or len({leaf.name for leaf in self.leaves}) < len(self.leaves):
            raise InputError(
                f"the observation space {space_name(space)} is empty, or has keys that differ only "
                "in punctuation: give each entry a name of letters and digits"
            )

    def encode(self, obs: Any) -> list[np.ndarray]:
        """A batch of observations as one new `[N, *leaf.shape]` array for each leaf."""
        return [_column(leaf, obs) for leaf in self.leaves]


def vectors(*sizes: int) -> list[Leaf]:
    """The leaves of a network whose inputs are plain vectors."""
    return [Leaf((i,), "vector", (size,), np.float32) for i, size in enumerate(sizes)]


def as_given(leaves: Sequence[Leaf], arrays: Sequence[Any]) -> Any:
    """For a user's function: the one array of a plain observation, or a dict keyed as `arm/0`."""
    named = {"/".join(map(str, leaf.path)): x for leaf, x in zip(leaves, arrays, strict=True)}
    return named.get("", named)


def _leaves(space: Any, path: tuple[Any, ...]) -> Iterator[Leaf]:
    spaces = gym.spaces
    if isinstance(space, spaces.Dict):
        of_minigrid = any(map(_is_mission, space.values()))
        for key in sorted(space.keys(), key=str):
            if of_minigrid and key == "image" and _holds_cells(space[key]):
                shape = space[key].shape or ()
                yield Leaf((*path, key), "grid", shape, np.uint8, _CELL_CODES, (0, 0, 0))
            else:
                yield from _leaves(space[key], (*path, key))
    elif isinstance(space, spaces.Tuple):
        for index, part in enumerate(space):
            yield from _leaves(part, (*path, index))
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        sizes, start = (tuple(np.ravel(each).tolist()) for each in (counts, space.start))
        yield Leaf(path, "codes", np.shape(counts), np.int32, sizes, start)
    elif isinstance(space, spaces.Box | spaces.MultiBinary):
        is_bytes = (
            isinstance(space, spaces.Box) and space.dtype == np.uint8 and space.high.max() > 1
        )
        axes = _picture_axes(space.shape, is_bytes)
        dtype = np.uint8 if is_bytes else np.float32
        scale = 1 / int(space.high.max()) if is_bytes else 1.0  # type: ignore[union-attr]
        kind, middle = "picture" if axes else "vector", () if is_bytes else _middle(space)
        is_unit = () if is_bytes or axes else _is_unit(space)
        yield Leaf(path, kind, space.shape, dtype, (), (), axes, scale, middle, is_unit)  # type: ignore[arg-type]
    elif isinstance(space, spaces.Text) or _is_mission(space):
        yield Leaf(path, "text", (WORDS,), np.uint8)
    else:
        raise InputError(
            f"unsupported observation space {space_name(space)}: wrap the environment so that it "
            "shows a Box, Discrete, MultiDiscrete, MultiBinary or Text, or a Dict or Tuple of them"
        )


def _middle(space: Any) -> tuple[float, ...]:
    if not isinstance(space, gym.spaces.Box) or len(space.shape) != 1:
        return ()
    is_tight = np.abs([space.low, space.high], dtype=float).max(axis=0) <= _LOOSE_BOUND
    bounds = np.where(is_tight, [space.low, space.high], 0)
    return tuple(bounds.mean(axis=0, dtype=float).tolist())


def _is_unit(space: gym.Space) -> tuple[bool, ...]:
    if not isinstance(space, gym.spaces.Box):
        return ()
    reach = np.abs([space.low, space.high], dtype=float).max(axis=0).ravel()
    return tuple(((reach >= _UNIT_BOUNDS[0]) & (reach <= _UNIT_BOUNDS[1])).tolist())


def _is_mission(space: gym.Space) -> bool:
    return any(base.__name__ == "MissionSpace" for base in type(space).__mro__)


def _holds_cells(space: Any) -> bool:
    """MiniGrid's pixel wrappers keep the key and the type, so only the size tells them apart."""
    return len(space.shape) == 3 and space.shape[2] == 3 and max(space.shape) < 32


def _picture_axes(shape: tuple[int, ...], is_bytes: bool) -> tuple[int, ...]:
    axes: tuple[int, ...] = ()
    if len(shape) == 2 and is_bytes:
        axes = (0, 1)
    elif len(shape) == 3:
        channels_first = shape[0] < min(shape[1:]) and shape[0] <= _MOST_CHANNELS
        axes = (1, 2, 0) if channels_first else (0, 1, 2)
    elif len(shape) == 4:  # Gymnasium's stack of frames.
        axes = (1, 2, 0, 3)
    return axes if axes and min(shape[axis] for axis in axes[:2]) >= _SMALLEST_PICTURE else ()


def _column(leaf: Leaf, obs: Any) -> np.ndarray:
    try:
        for key in leaf.path:
            obs = obs[key]
        given = np.array([_words(str(t)) for t in obs]) if leaf.kind == "text" else np.asarray(obs)
        column = given.astype(leaf.dtype)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(
            f"{_label(leaf)} does not fit the observation space ({brief(error)}): give "
            "observations of the environment that this was built for"
        ) from None
    if column.ndim == 0 or column.shape[1:] != leaf.shape:
        expected = ", ".join(map(str, ("N", *leaf.shape)))
        raise InputError(f"{_label(leaf)} must have shape [{expected}], got {list(column.shape)}")
    if leaf.dtype is np.float32:
        # For a few numbers, Python is quicker than NumPy.
        total = sum(column.ravel().tolist()) if column.size < 64 else column.sum(dtype=float)
        if not math.isfinite(total):
            raise InputError(f"{_label(leaf)} holds NaN or infinity: fix the environment")
    elif given.dtype != column.dtype and not np.array_equal(given, column):
        raise InputError(
            f"{_label(leaf)} must hold whole numbers, as its space says: give pictures as 0 to 255"
        )
    if leaf.kind == "grid" and (column.max(axis=(0, 1, 2)) >= leaf.counts).any():
        raise InputError(
            f"{_label(leaf)} holds pixels, at a size where MiniGrid's codes are expected: draw "
            "it with a tile_size of 5 or more, or drop the mission with ImgObsWrapper"
        )
    if leaf.kind == "codes":
        codes = column.reshape(len(column), -1) - leaf.start
        if ((codes < 0) | (codes >= leaf.counts)).any():
            raise InputError(f"{_label(leaf)} lies outside its space: fix the environment")
    return column


def _label(leaf: Leaf) -> str:
    return "the observation" + "".join(f"[{key!r}]" for key in leaf.path)


@functools.lru_cache(maxsize=4096)
def _words(text: str) -> np.ndarray:
    slots = [zlib.crc32(word.encode()) % WORDS for word in re.findall(r"\w+", text.lower())]
    return np.minimum(np.bincount(np.array(slots, int), minlength=WORDS), 255).astype(np.uint8)
