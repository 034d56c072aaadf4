"""The settings of agents that discover skills.

Importing this does not load TensorFlow.
"""

import dataclasses
from typing import ClassVar, Literal

from tfrl import checks
from tfrl.agents.core.settings import CriticSettings
from tfrl.agents.goals.settings import EpisodePPOSettings


@dataclasses.dataclass(frozen=True, kw_only=True)
class SkillSACSettings(CriticSettings):
    """Those of `SkillSAC`."""

    n_step: ClassVar[int] = 1  # type: ignore[misc]  # Rewards are computed anew for each draw.

    skill_n: int = 10
    objective: Literal["diayn", "smm"] = "diayn"
    """diayn pays for states that give the skill away. smm pays for rare states too."""
    nu: float = 1.0
    """The weight of the first reward."""
    density_nu: float = 1.0
    """The weight of the second."""
    env_reward: bool = False
    """Add the task's own reward."""
    normalize_inputs: bool = False
    """In place of standardize: scale every entry of a state, and clip it to 5 deviations."""
    temperature: float = 0.1
    """The fixed weight of the policy's entropy."""
    discount: float = 0.98
    tau: float = 0.02
    """The share of the way that the value's target moves after each update."""
    update_every: int = 40
    """Environment steps between rounds of updates."""
    updates: int = 10
    """Updates in each round. They run as one compiled call."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class EDLSettings(EpisodePPOSettings):
    """Those of `EDL`. The ones of PPO are for its last stage."""

    discount: ClassVar[float] = 1.0  # type: ignore[misc]
    standardize: ClassVar[bool] = False  # type: ignore[misc]  # Discovery fixes its statistics.

    learning_rate: float = 2.5e-3
    skill_n: int = 10
    """The size of the codebook."""
    explore_steps: int = 50_000
    """Steps of state marginal matching, unless states are given."""
    code_size: int = 16
    commitment: float = 0.25
    """The weight of the distance from an encoding to its code."""
    discover_updates: int = 3000
    """Of the VQ-VAE."""
    sibling_epsilon: float | None = 5.0
    """Unless it succeeds, the better sibling counts only if both end this near. None is always."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.integers(2, skill_n=self.skill_n)
