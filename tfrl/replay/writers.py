"""Turning the steps of parallel environments into rows for a replay."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

Columns = dict[str, np.ndarray]


def follows(after: Iterable[np.ndarray], ended: np.ndarray, now: Iterable[np.ndarray]) -> bool:
    """Whether the episodes that had not `ended` go on from the observations that they led to.

    They do not when an agent meets a new sampler, which begins episodes of its own.
    """
    for old, new in zip(after, now, strict=True):
        if len(old) != len(new):
            return False
        if old.tobytes() != new.tobytes() and not np.array_equal(old[~ended], new[~ended]):
            return False
    return True


class NStepWriter:
    """Sums `n` rewards for each step, or as many as its episode has left.

    A row's `discounts` multiplies the value of its next observation. It is `discount ** k` after
    `k` steps, also at a time limit, and 0 after a true ending.
    """

    def __init__(self, n: int, discount: float) -> None:
        self._n, self._factors = n, np.array([discount, 0.0])  # By whether a step terminated.
        self.waiting: list[Columns] = []  # The last steps. `open` marks rows not yet written.
        self._after: Columns = {}

    def add(
        self,
        now: Columns,
        actions: np.ndarray,
        rewards: np.ndarray,
        after: Columns,
        terminated: np.ndarray,
        truncated: np.ndarray,
    ) -> list[Columns]:
        """Take one step of every environment, and return the rows that are complete."""
        written = []
        if self.waiting and not follows(
            self._after.values(), ~self.waiting[-1]["open"], now.values()
        ):
            written = [self._close(step, step["open"]) for step in self.waiting]
            self.waiting = []
        factor = self._factors.take(terminated)
        for step in self.waiting:
            step["rewards"] = step["rewards"] + step["discounts"] * rewards
            step["discounts"] = step["discounts"] * factor
        newest = {"actions": actions, "rewards": rewards, "discounts": factor}
        if self._n == 1:
            return [now | newest | after]
        self.waiting.append(now | newest | {"open": np.ones(len(rewards), bool)})
        self._after = after
        if len(self.waiting) == self._n:
            oldest = self.waiting.pop(0)
            written.append(self._close(oldest, oldest["open"]))
        if self.waiting and np.count_nonzero(ended := terminated | truncated):
            written += [self._close(step, step["open"] & ended) for step in self.waiting]
        return [rows for rows in written if rows]

    def get_state(self) -> dict[str, Any]:
        return copy.deepcopy({"waiting": self.waiting, "after": self._after})

    def set_state(self, state: Mapping[str, Any]) -> None:
        self.waiting, self._after = copy.deepcopy((state["waiting"], state["after"]))

    def _close(self, step: Columns, due: np.ndarray) -> Columns:
        if not (count := np.count_nonzero(due)):
            return {}
        rows, step["open"] = step | self._after, step["open"] & ~due
        return rows if count == len(due) else {name: row[due] for name, row in rows.items()}
