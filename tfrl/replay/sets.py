"""Set replay: a state that was seen once weighs as much as one that was seen at every step."""

import collections
import dataclasses
import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tfrl.replay.buffer import Replay
from tfrl.replay.ring import Field
from tfrl.replay.selectors import Uniform
from tfrl.replay.writers import Columns, NStepWriter


def digest(arrays: Sequence[np.ndarray]) -> bytes:
    """A short name for the values of some arrays."""
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).digest()[:16]


class KeyedReplay(Replay):
    """The latest `per_key` transitions of each pair of a state and an action.

    When it is full, a new pair takes the place of the one that was written longest ago.

    Args:
        state_of: maps the leaves of one observation to arrays that name its state.
    """

    def __init__(
        self,
        leaves: Sequence[Any],
        action: Field,
        capacity: int,
        writer: NStepWriter,
        beta: float,
        per_key: int,
        state_of: Callable[[list[np.ndarray]], Sequence[np.ndarray]],
    ) -> None:
        # Whole pictures: a store of frames frees only the oldest, and here those may stay for good.
        plain = [dataclasses.replace(leaf, axes=()) for leaf in leaves]
        super().__init__(plain, action, capacity, writer, Uniform(), beta)
        self._per_key, self._state_of = per_key, state_of
        self._places: collections.OrderedDict[bytes, list[int]] = collections.OrderedDict()

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"places": {k: list(v) for k, v in self._places.items()}}

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self._places = collections.OrderedDict((k, list(v)) for k, v in state["places"].items())

    def _write(self, rows: Columns) -> None:
        for i, action in enumerate(rows["actions"]):
            key = digest([*self._state_of([rows[name][i] for name in self._names["obs"]]), action])
            row = {name: column[i : i + 1] for name, column in rows.items()}
            if len(self._places.get(key, ())) == self._per_key:
                place = self._ring.put(self._release(key), **row)
            elif len(self) == self._ring.capacity:
                place = self._ring.put(self._release(next(iter(self._places))), **row)
            else:
                place = int(self._ring.add(**row)[0])
            self._places.setdefault(key, []).append(place)
            self._places.move_to_end(key)

    def _release(self, key: bytes) -> int:
        """The place of a key's oldest transition."""
        place = self._places[key].pop(0)
        if not self._places[key]:
            del self._places[key]
        return place
