"""Pictures of more than 8 bits, which seldom use all the 16 that they are stored in."""

from collections.abc import Iterable

import numpy as np

FULL = 65535
_RARE = 1e-3  # The largest share of a set's pixels that is taken for faults of the sensor.


def is_deep(values: np.ndarray) -> bool:
    """Whether these are `uint16`, in either byte order."""
    return values.dtype.kind == "u" and values.dtype.itemsize == 2


def white_level(pictures: Iterable[np.ndarray]) -> int | None:
    """The least `2**bits - 1` that holds the deep ones of `pictures`, if there are any.

    Hot pixels do not count. Those are brighter than all their neighbours, or else are rare and
    lie above a whole bit that no pixel of the set uses.
    """
    counts, brightest = np.zeros(17, int), 0
    for picture in filter(is_deep, pictures):
        counts += np.bincount(np.frexp(_despeckled(picture))[1].ravel(), minlength=17)
        brightest = max(brightest, int(picture.max()))
    if not counts.any():
        return None
    used = np.flatnonzero(counts[1:]) + 1
    is_last = [not counts[n + 1 : n + 2].any() for n in used]
    enough = [n for n in used[is_last] if counts[n + 1 :].sum() <= _RARE * counts.sum()]
    return 2 ** max(int(min(enough, default=brightest.bit_length())), 8) - 1


def unit_range(values: np.ndarray, white: int) -> np.ndarray:
    """As float32 in [0, 1]."""
    return np.minimum(values / np.float32(white), 1, dtype=np.float32)


def _despeckled(picture: np.ndarray) -> np.ndarray:
    """`[H, W]` or `[H, W, C]`, with no pixel brighter than the brightest of its neighbours."""
    height, width = picture.shape[:2]
    padded = np.pad(picture, [(1, 1), (1, 1), (0, 0)][: picture.ndim])
    around = np.zeros_like(picture)
    for y, x in set(np.ndindex(3, 3)) - {(1, 1)}:
        np.maximum(around, padded[y : y + height, x : x + width], out=around)
    return np.minimum(picture, around)
