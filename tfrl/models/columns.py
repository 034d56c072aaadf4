"""What data shows about its columns: which vary only by rounding, and which are angles."""

import numpy as np

_EPS32, _EPS64 = (float(np.finfo(dtype).eps) for dtype in (np.float32, np.float64))
_LEVELS = 32  # Rounding leaves a few values for each power of two that its operands span.
_OPERAND = 256  # The largest number that a column's rounding is put down to, beyond its own size.
_TURNS = ((-np.pi, 2 * np.pi), (0.0, 2 * np.pi), (-180.0, 360.0), (0.0, 360.0))


def resolution(rows: np.ndarray) -> np.ndarray:
    """The step in which each column of `[N, D]` was rounded, at its largest value."""
    return _precision(rows) * np.abs(rows).max(axis=0)


def are_constant(rows: np.ndarray) -> np.ndarray:
    """Which columns of `[N, D]` vary by no more than rounding does, in whatever units they are."""
    width, size, eps = np.ptp(rows, axis=0), np.abs(rows).max(axis=0), _precision(rows)
    constant = (width <= 4 * eps * size) | (width <= 2 * _EPS64 * min(width.max(), 1.0))
    # Subtracting larger numbers leaves a few values on a coarse binary grid. A small unit does not.
    for index in np.flatnonzero(~constant & (width <= 4 * eps * _OPERAND)):
        values = np.unique(rows[:, index])
        grid = 2.0 ** np.floor(np.log2(width[index]) - 14)
        constant[index] = len(values) <= _LEVELS and not (values % grid).any()
    return constant


def turns(obs: np.ndarray, change: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The start and the length of the range in which each column wraps, `[2, D]`, or zeros.

    The space's bounds and the usual ranges of radians and degrees are tried, the tightest first.
    """
    found = np.zeros((2, obs.shape[1]))
    for index, (before, moves) in enumerate(zip(obs.T, change.T, strict=True)):
        after = before + moves
        least, most = min(before.min(), after.min()), max(before.max(), after.max())
        own = (float(low[index]), float(high[index]) - float(low[index]))
        for start, length in sorted((own, *_TURNS), key=lambda turn: turn[1]):
            slack = 1e-6 * length
            is_inside = start - slack <= least and most <= start + length + slack
            is_round = 0 < length < np.inf and is_inside and _wraps(moves / length)
            if is_round and not _piles_up((after[moves != 0] - start) / length):
                found[:, index] = start, length
                break
    return found


def shortest(change: np.ndarray, length: np.ndarray) -> np.ndarray:
    """Changes `[..., D]`, the short way round in the columns whose turn has a `length`."""
    return change - length * np.round(change / np.where(length > 0, length, np.inf))


def _wraps(moves: np.ndarray) -> bool:
    """Whether the jumps among `moves`, in turns, are ordinary moves that cross the seam.

    A switch jumps by the whole range, and a value that is drawn anew by any part of it.
    """
    jumps, short = np.abs(moves) > 0.5, np.abs(moves - np.round(moves))
    if not jumps.any() or not short[~jumps].any() or (short[jumps] < 1e-6).mean() > 0.5:
        return False
    # A move crosses in proportion to its size, so that is the weight of the ordinary ones.
    usual = np.average(short[~jumps], weights=short[~jumps])
    return bool(short[jumps].mean() < min(5 * usual, 0.25) and usual < 0.25)


def _piles_up(arrivals: np.ndarray) -> bool:
    """Whether moves stop at the ends of the range from 0 to 1, as in a tank that is flushed."""
    places, counts = np.unique(np.round(arrivals, 6), return_counts=True)
    at_end = places % 1 == 0
    return bool(counts[at_end].max(initial=0) > 3 * counts[~at_end].max(initial=1))


def _precision(rows: np.ndarray) -> np.ndarray:
    """Float32's for columns that it holds exactly, unless they count in whole numbers."""
    with np.errstate(over="ignore"):
        is_single = (rows.astype(np.float32) == rows).all(axis=0)
    return np.where(is_single & (rows % 1).any(axis=0), _EPS32, _EPS64)
