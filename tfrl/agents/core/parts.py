"""Parts that attach to model-free agents. Each only describes: an agent keeps the state.

Importing this does not load TensorFlow.
"""

import dataclasses
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal

import tyro

from tfrl import checks
from tfrl.errors import InputError

_Function = Annotated[Callable[[Any], Any] | None, tyro.conf.Suppress]  # It has no flag.


@dataclasses.dataclass(frozen=True, kw_only=True)
class CountBonus:
    """Explore by pseudo-counts. A state seen N times has the novelty 1 / sqrt(N + 0.01)."""

    beta: float = 0.01
    """The reward for a novelty of 1."""
    optimism: float = 0.0
    """The weight of each action's novelty when acting. It turns per_action on."""
    ucb: bool = False
    """Scale that weight by sqrt(2 log N), with N the count of the state."""
    epsilon_scaler: float = 0.0
    """The chance of a random action in the most novel state."""
    epsilon_decay: float = 0.99
    """The share of that chance which lasts to the episode's next step."""
    stale_limit: int | None = None
    """Rounds of updates after which a drawn bonus is computed again. 0 is always; None, never."""
    per_action: bool = False
    """Count pairs of a state and an action."""
    density: Literal["auto", "cts", "table"] = "auto"
    """auto is an exact table for up to a million possible states, else context tree switching."""
    levels: int | None = None
    """The steps that values are rounded to. Default: 8 for a picture, and otherwise 32."""
    picture_size: int = 42
    """Larger pictures are shrunk to this many rows and columns."""
    features: _Function = None
    """Maps a batch of observations to [N, D] numbers, which are counted in their place. Integers
    are counted as they are, and floats should be of about unit size."""

    def __post_init__(self) -> None:
        for name in ("beta", "optimism", "epsilon_scaler"):
            checks.within(name, getattr(self, name), 0, ends="[)")
        checks.within("epsilon_decay", self.epsilon_decay, 0, 1)
        checks.choice("density", self.density, ("auto", "cts", "table"))
        checks.integers(0, stale_limit=self.stale_limit or 0)
        checks.integers(2, levels=2 if self.levels is None else self.levels)
        checks.integers(1, picture_size=self.picture_size)
        checks.flags(ucb=self.ucb, per_action=self.per_action)
        _require_function("features", self.features)
        if self.ucb and not self.optimism:
            raise InputError("ucb only scales the optimism: give optimism above 0 too")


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
    key: _Function = None
    """Maps one observation to the numbers or the string that name its state. Default: itself."""

    def __post_init__(self) -> None:
        checks.integers(1, per_key=self.per_key)
        _require_function("key", self.key)


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Curiosity:
    optimizer: ClassVar[str] = "adam"
    max_grad_norm: ClassVar[float] = 10.0
    weight_decay: ClassVar[float] = 0.0

    beta: float = 0.01
    """The reward for an error of 1."""
    scale: bool = True
    """Divide errors by the root mean square of all so far."""
    hidden_sizes: tuple[int, ...] = (64, 64)
    embedding_size: int = 16
    learning_rate: float = 1e-3
    update_every: int = 16
    """Steps for each update of its networks."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "hidden_sizes", checks.layer_sizes(self.hidden_sizes))
        checks.within("beta", self.beta, 0, ends="[)")
        checks.within("learning_rate", self.learning_rate, 0, ends="()")
        checks.integers(1, update_every=self.update_every)
        checks.integers(2, embedding_size=self.embedding_size)
        checks.flags(scale=self.scale)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ICM(_Curiosity):
    """Pay for surprise: the error of a model of what an action does to a learned embedding."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class RND(_Curiosity):
    """Pay for novelty: the error of a network that learns to copy a fixed random one."""


CURIOSITIES = (ICM, RND)
BONUSES = (CountBonus, *CURIOSITIES)
Bonus = CountBonus | ICM | RND
ReplayKind = RankedReplay | BonusReplay | SetReplay


def _require_function(name: str, value: Any) -> None:
    if value is not None and not callable(value):
        raise InputError(f"{name} must be a function of observations, got {value!r}")
