"""Pictures, stored once however many observations show them."""

import hashlib
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tfrl import memory
from tfrl.storage import chunks

_RECENT = 4096  # Planes that a new one is compared with: many steps of many environments.
_MOST_OF_MEMORY = 0.9  # The system would kill the process before frames had taken it all.


class FrameStore:
    """Keeps each channel of a picture as a plane of its own, under a number that only grows.

    A plane that equals a recent one gets that one's number. So a frame that is the next observation
    of one step, the observation of another, and part of several stacks takes its room once.

    Args:
        axes: the picture's height and width axes, then its other axes.
    """

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike, axes: tuple[int, ...]) -> None:
        sizes = [shape[axis] for axis in axes]
        self.planes = math.prod(sizes[2:])
        self._order = (0, *(axis + 1 for axis in (*axes[2:], *axes[:2])))
        self._shape, self._dtype = (*sizes[2:], *sizes[:2]), dtype
        self._plane_bytes = math.prod(sizes[:2]) * np.dtype(dtype).itemsize
        self._per_block = max(chunks.BYTES // self._plane_bytes, 1)
        self._blocks: dict[int, chunks.Chunk] = {}
        self._recent: dict[bytes, int] = {}
        self._count = 0

    @property
    def blocks(self) -> int:
        """How many blocks of planes were ever begun. Memory grows only when this does."""
        return -(-self._count // self._per_block)

    def add(self, pictures: np.ndarray) -> np.ndarray:
        """Store `[N, ...]` pictures, and return the numbers of their planes, `[N, planes]`."""
        planes = pictures.transpose(self._order).reshape(-1, *self._shape[-2:])
        return np.array([self._number(plane) for plane in planes]).reshape(-1, self.planes)

    def get(self, numbers: np.ndarray) -> np.ndarray:
        """The pictures for numbers of shape `[..., planes]`."""
        indices, places = np.divmod(numbers.ravel(), self._per_block)
        if (indices == indices[0]).all():
            planes = self._blocks[indices[0]].array.take(places, axis=0)
        else:
            planes = np.stack([self._plane(number) for number in numbers.ravel().tolist()])
        pictures = planes.reshape(-1, *self._shape).transpose(np.argsort(self._order))
        return pictures.reshape(*numbers.shape[:-1], *pictures.shape[1:])

    def forget_before(self, number: int) -> None:
        """Free the blocks that hold only older planes, none of them recent."""
        first = min(number, self._count - _RECENT) // self._per_block
        self._blocks = {index: block for index, block in self._blocks.items() if index >= first}

    def get_state(self) -> dict[str, Any]:
        blocks, (index, filled) = dict(self._blocks), divmod(self._count, self._per_block)
        if filled:
            blocks[index] = chunks.Chunk(blocks[index].array[:filled].copy())
        return {"count": self._count, "per_block": self._per_block, "blocks": blocks}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._count, self._per_block = state["count"], state["per_block"]
        self._blocks = dict(state["blocks"])
        index, filled = divmod(self._count, self._per_block)
        if filled:
            self._begin(index)[:filled] = state["blocks"][index].array
        recent = range(max(self._count - _RECENT, 0), self._count)
        self._recent = {_digest(self._plane(number)): number for number in recent}

    def _number(self, plane: np.ndarray) -> int:
        key = _digest(plane)
        if key not in self._recent:
            index, place = divmod(self._count, self._per_block)
            (self._blocks[index].array if place else self._begin(index))[place] = plane
            self._recent[key] = self._count
            self._count += 1
            if len(self._recent) > _RECENT:
                del self._recent[next(iter(self._recent))]
        return self._recent[key]

    def _begin(self, index: int) -> np.ndarray:
        """The open block is the one chunk that still changes, so states get a copy of it."""
        held = len(self._blocks) * self._per_block * self._plane_bytes
        memory.require("the replay's frames", held / _MOST_OF_MEMORY, "buffer_size")
        block = np.empty((self._per_block, *self._shape[-2:]), self._dtype)
        self._blocks[index] = chunks.Chunk(block)
        return block

    def _plane(self, number: int) -> np.ndarray:
        index, place = divmod(number, self._per_block)
        return self._blocks[index].array[place]


def _digest(plane: np.ndarray) -> bytes:
    return hashlib.sha256(plane.tobytes()).digest()
