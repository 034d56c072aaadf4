"""Q-routing's task (Boyan and Littman 1994): each junction sends a vehicle on to another."""

from typing import Any, ClassVar

import gymnasium as gym

from tfrl.errors import InputError

# For each junction, its exits as (junction, time). The quick way out of 0 leads to a slow road.
ROADS = (
    ((1, 1.0), (2, 2.0)),
    ((0, 1.0), (3, 8.0)),
    ((0, 2.0), (3, 2.0), (4, 3.0)),
    ((1, 8.0), (2, 2.0), (5, 1.0)),
    ((2, 3.0), (5, 4.0)),
    ((3, 1.0), (4, 4.0)),
)


class Routing(gym.Env):
    """A trip between two random junctions. A step pays minus the time of the road taken.

    The observation's `agent` is the junction that must choose an exit. `reset` takes the option
    `trip=(start, destination)`.

    Attributes:
        action_counts: the exits of each junction.
    """

    action_counts: ClassVar[dict[int, int]] = dict(enumerate(map(len, ROADS)))

    def __init__(self) -> None:
        places = {name: gym.spaces.Discrete(len(ROADS)) for name in ("agent", "destination")}
        self.observation_space = gym.spaces.Dict(places)  # type: ignore[arg-type]
        self.action_space = gym.spaces.Discrete(max(self.action_counts.values()))
        self._at = self._destination = 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        drawn = self.np_random.choice(len(ROADS), 2, replace=False).tolist()
        self._at, self._destination = (options or {}).get("trip", drawn)
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise InputError(f"the action must lie in {self.action_space}, got {action!r}")
        exits = ROADS[self._at]
        self._at, time = exits[int(action) % len(exits)]  # For agents that do not know the counts.
        return self._observe(), -time, self._at == self._destination, False, {}

    def _observe(self) -> dict[str, int]:
        return {"agent": self._at, "destination": self._destination}
