"""Returns and advantages of a round of T steps in N environments, in NumPy."""

import numpy as np


def discounted_sums(values: np.ndarray, ended: np.ndarray, discount: float) -> np.ndarray:
    """Each step's value plus the discounted ones after it, up to the end of its episode.

    Args:
        values: [T, N], or [T] for episodes that lie end to end.
        ended: the same shape, true at the last step of an episode.
    """
    sums, factors = np.array(values, np.float64), discount * ~ended
    if sums.ndim > 1:
        for t in range(len(sums) - 2, -1, -1):
            sums[t] += factors[t] * sums[t + 1]
        return sums
    reach = 1  # Each sum covers this many steps. Doubling it spares a loop over one long column.
    while factors[:-reach].any():
        sums[:-reach] += factors[:-reach] * sums[reach:]
        factors[:-reach] *= factors[reach:].copy()
        reach *= 2
    return sums


def advantages(
    rewards: np.ndarray,
    values: np.ndarray,
    next_values: np.ndarray,
    terminated: np.ndarray,
    ended: np.ndarray,
    discount: float,
    gae_lambda: float,
) -> np.ndarray:
    """Generalised advantage estimates (Schulman et al. 2016). All arrays are [T, N].

    `next_values` are those of the observations that the steps led to, so a time limit bootstraps.
    """
    errors = rewards + discount * ~terminated * next_values - values
    return discounted_sums(errors, ended, discount * gae_lambda)


def from_episode_start(sums: np.ndarray, ended: np.ndarray) -> np.ndarray:
    """[T, N] `sums`, with each step given the one at the first step of its episode."""
    firsts = np.where(np.roll(ended, 1, axis=0), np.arange(len(sums))[:, None], 0)
    return np.take_along_axis(sums, np.maximum.accumulate(firsts, axis=0), axis=0)
