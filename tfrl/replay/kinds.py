"""Other replays that an agent can be given. Each only describes: the agent keeps the state.

Importing this does not load TensorFlow.
"""

import dataclasses
from collections.abc import Callable
from typing import Annotated, Any, Literal

import tyro

from tfrl import checks
from tfrl.errors import InputError

Function = Annotated[Callable[[Any], object] | None, tyro.conf.Suppress]  # It has no flag.


@dataclasses.dataclass(frozen=True, kw_only=True)
class RankedReplay:
    """Draw a transition in proportion to rank ** -alpha. A new one ranks first."""

    alpha: float = 0.5
    by: Literal["error", "density"] = "error"
    """Rank by the size of the last error, or by how unlikely the bonus's model finds the state."""
    negative_td_scaler: float = 1.0
    """Multiplies the error of a DQN's underestimate."""
    count_td_scaler: float = 0.0
    """This multiple of a transition's discounted bonuses is taken off its error."""
    importance_weights: bool = False
    """Undo the bias of the draws in full."""

    def __post_init__(self) -> None:
        for name in ("alpha", "negative_td_scaler", "count_td_scaler"):
            checks.within(name, getattr(self, name), 0, ends="[)")
        checks.choice("by", self.by, ("error", "density"))
        checks.flags(importance_weights=self.importance_weights)
        if self.by == "density" and (self.negative_td_scaler != 1 or self.count_td_scaler):
            raise InputError("the td scalers shape errors: drop them, or rank by 'error'")


@dataclasses.dataclass(frozen=True, kw_only=True)
class BonusReplay:
    """Keep novel transitions in a second buffer too, and make as many updates from that."""

    capacity: int = 10_000
    """Of the second buffer."""
    threshold: float = 0.75
    """The share of the highest recent novelty that a transition must exceed."""

    def __post_init__(self) -> None:
        checks.integers(1, capacity=self.capacity)
        checks.within("threshold", self.threshold, 0, 1, "[)")


@dataclasses.dataclass(frozen=True, kw_only=True)
class SetReplay:
    """Keep only the latest transitions of each pair of a state and an action."""

    per_key: int = 1
    """How many."""
    key: Function = None
    """Maps one observation to the numbers or the string that name its state. Default: itself."""

    def __post_init__(self) -> None:
        checks.integers(1, per_key=self.per_key)
        require_function("key", self.key)


ReplayKind = RankedReplay | BonusReplay | SetReplay


def require_function(name: str, value: object) -> None:
    """Refuse a `Function` that is none."""
    if value is not None and not callable(value):
        raise InputError(f"{name} must be a function of observations, got {value!r}")
