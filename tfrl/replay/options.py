"""Turning steps into entries that each cover a whole option."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from tfrl.replay.windows import Entries


class OptionWriter:
    """Sums an option's discounted rewards. After k steps, its entry's discount is `discount ** k`.

    That an option has stopped shows when the next begins, so its entry is written a step late.
    """

    def __init__(self) -> None:
        self._open: dict[int, Entries] = {}  # By stream, with one row each.

    def add(self, steps: Entries, begins: np.ndarray) -> list[Entries]:
        """Take single steps, whose `actions` are the running options. Returns finished entries."""
        finished = []
        for i, stream in enumerate(steps.streams.tolist()):
            step, entry = steps.picked([i]), self._open.pop(stream, None)
            if entry is not None and begins[i]:
                finished.append(entry)
            elif entry is not None:
                step = entry._replace(
                    rewards=entry.rewards + entry.discounts * step.rewards,
                    discounts=entry.discounts * step.discounts,
                    next_obs=step.next_obs,
                    ended=step.ended,
                )
            if steps.ended[i]:
                finished.append(step)
            else:
                self._open[stream] = step
        return finished

    def get_state(self) -> dict[str, Any]:
        return {"open": copy.deepcopy([entry._asdict() for entry in self._open.values()])}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._open = {
            int(row["streams"][0]): Entries(**row) for row in copy.deepcopy(state["open"])
        }
