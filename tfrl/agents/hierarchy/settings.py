"""The settings of two-level agents. A name with `lo` is for the lower level alone.

Importing this does not load TensorFlow.
"""

import dataclasses
from typing import Literal

from tfrl.agents.goals.settings import GoalDDPGSettings, GoalPPOSettings, GoalSettings
from tfrl.agents.model_free.settings import DQNSettings
from tfrl.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Subgoals:
    hi_skip: int = 10
    """Steps under each subgoal."""
    a_range: float = 5.0
    """How far along each axis a subgoal may lie from the present position."""
    n_lo_epochs: int = 1
    """Passes of the lower level over each of its rounds. 0 leaves it as it started."""
    entropy_lambda_lo: float = 0.02
    """The weight of its entropy for each entry of an action."""
    rollout_steps_lo: int = 500
    """The steps in one of its rounds."""
    learning_rate_lo: float = 1e-3
    discount_lo: float = 0.98


@dataclasses.dataclass(frozen=True, kw_only=True)
class HierarchicalPPOSettings(GoalPPOSettings, _Subgoals):
    """Those of `HierarchicalPPO`."""

    rollout_steps: int = 400
    """A round of updates follows once the episodes to learn from have this many subgoals."""
    batch_size: int = 100


@dataclasses.dataclass(frozen=True, kw_only=True)
class HierarchicalDDPGSettings(GoalDDPGSettings, _Subgoals):
    """Those of `HierarchicalDDPG`."""

    update_every: int = 200
    """Environment steps between rounds of updates."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class _TwoDQNs(DQNSettings):
    discount: float = 0.99
    learning_rate: float = 1e-3
    decay_steps: int = 0
    """If not 0, the steps over which learning rates fall to decay_to of their start."""
    buffer_size: int = 100_000
    """The newest transitions that each level keeps."""
    update_every: int = 64
    """Environment steps between rounds of updates."""
    n_step: int = 1
    """Commands whose rewards are summed before a target bootstraps."""
    epsilon_steps: int = 50_000
    """The length of the linear fall."""
    discount_lo: float = 0.9
    learning_rate_lo: float = 1e-3
    epsilon_steps_lo: int = 20_000
    n_step_lo: int = 1


@dataclasses.dataclass(frozen=True, kw_only=True)
class HDQNSettings(_TwoDQNs):
    """Those of `HDQN`."""

    hi_skip: int = 30
    """The most steps under one subgoal."""
    meta_controllers: int = 1
    """With several, one acts in each episode, and the policy follows their mean values."""
    hindsight_goals: int = 4
    """Copies of each of the controller's steps, aimed at states that came later."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.meta_controllers > 1 and self.n_step > 1:
            raise InputError("several meta_controllers get single commands: leave n_step at 1")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ControllerSettings(DQNSettings, GoalSettings):
    """Those of the lower level of `HDQN`."""

    reward: Literal["hindsight"] = "hindsight"  # type: ignore[assignment]
    success_radius: float = 0.0
    success_ends: bool = True
    hindsight_goals: int = 0

    @property
    def copies(self) -> int:
        return self.hindsight_goals


@dataclasses.dataclass(frozen=True, kw_only=True)
class SNNHRLSettings(_TwoDQNs):
    """Those of `SNNHRL`."""

    skill_n: int = 4
    hi_skip: int = 6
    """Steps under each of the manager's choices."""
    pretrain_steps: int = 50_000
    """Steps in which only the skills learn, one in each episode. Then only the manager does."""
    regularisation_weight: float = 1.5
    """Of the log of a skill's share of the visits to a state."""
    visitations_decay: float = 0.9999
    """The share of all counted visits that lasts to the next step."""
    env_reward: bool = False
    """Pay the skills the task's reward too, and let them see its endings."""
