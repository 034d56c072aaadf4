"""Bonuses for exploring. Each only describes: an agent keeps the state.

Importing this does not load TensorFlow.
"""

import dataclasses
from typing import ClassVar, Literal

from tfrl import checks
from tfrl.errors import InputError
from tfrl.replay.kinds import Function, require_function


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
    features: Function = None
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
        require_function("features", self.features)
        if self.ucb and not self.optimism:
            raise InputError("ucb only scales the optimism: give optimism above 0 too")


@dataclasses.dataclass(frozen=True, kw_only=True)
class CuriosityBonus:
    """What `ICM` and `RND` share."""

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
class ICM(CuriosityBonus):
    """Pay for surprise: the error of a model of what an action does to a learned embedding."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class RND(CuriosityBonus):
    """Pay for novelty: the error of a network that learns to copy a fixed random one."""


CURIOSITIES = (ICM, RND)
BONUSES = (CountBonus, *CURIOSITIES)
Bonus = CountBonus | ICM | RND
