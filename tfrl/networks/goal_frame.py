"""Inputs that make a small goal in a large space easy to hit."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from tfrl.networks.standardiser import Leaf

_REACH = 4.5  # In radii of the goal: the gap at which its input nears saturation.


class GoalFrame:
    """Adds the squashed gap to the goal.

    From positions alone, a policy learns to sweep the goal's region with its noise, and its
    deterministic action then misses.

    Args:
        leaves: those of a Dict with the two goals.
        radius: within which a goal is reached. 0 measures the gap in units of 1.
    """

    def __init__(self, leaves: Sequence[Leaf], radius: float) -> None:
        paths = [leaf.path for leaf in leaves]
        self._goals = paths.index(("achieved_goal",)), paths.index(("desired_goal",))
        self._scale = 1 / (_REACH * radius) if radius else 1.0

    def __call__(self, xp: ModuleType, arrays: Sequence[Any]) -> Any:
        """The gap, from raw leaves. `xp` is `np`, or `keras.ops` to build a network."""
        achieved, desired = (arrays[i] for i in self._goals)
        if xp is np:
            achieved, desired = np.float32(achieved), np.float32(desired)
        return xp.tanh((desired - achieved) * self._scale)
