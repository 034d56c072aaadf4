"""The settings of agents that reach goals.

Importing this does not load TensorFlow.
"""

import contextlib
import dataclasses
from typing import Any, ClassVar, Literal, Self

from tfrl.agents.core.settings import AgentSettings, CriticSettings
from tfrl.errors import InputError

_USUAL_DISCOUNT = 0.98


@dataclasses.dataclass(frozen=True, kw_only=True)
class GoalSettings(AgentSettings):
    """Those that say how progress towards a goal is paid."""

    discount: float | None = None  # type: ignore[assignment]
    """Default: 1 under terminal shaping, and otherwise 0.98."""
    reward: Literal["sparse", "distance", "rivalry"] = "rivalry"
    """1 at the goal; that less the distance to it; or that plus the distance to a sibling's end."""
    shaping: Literal["terminal", "dense", "dense_diff"] = "terminal"
    """Distances are paid at an episode's last step, at every step, or as each step's change."""
    sibling_epsilon: float | None = 5.0
    """Unless it succeeds, the better sibling counts only if both end this near. None is always."""
    success_radius: float | None = None
    """A goal counts as reached from this near. Default: as the task's compute_reward has it."""
    success_ends: bool | None = None
    """Whether that ends an episode. Default: as the task's compute_terminated has it."""

    @property
    def pays_at_the_end(self) -> bool:
        return self.reward in ("distance", "rivalry") and self.shaping == "terminal"

    @property
    def factor(self) -> float:
        """The discount, or its default."""
        usual = 1.0 if self.pays_at_the_end else _USUAL_DISCOUNT
        return usual if self.discount is None else self.discount

    @property
    def copies(self) -> int:
        """The most copies of a step that aim at other goals."""
        return 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pays_at_the_end and self.discount not in (None, 1):
            raise InputError(
                "a discount would reward putting off the penalty of terminal shaping: leave "
                "discount out, or choose dense or dense_diff shaping"
            )

    def resolved(self) -> Self:
        return dataclasses.replace(self, discount=self.factor)

    def completed(self, owner: str, env: Any) -> Self:
        from tfrl.envs import goals
        from tfrl.envs.info import EnvInfo

        found: dict[str, Any] = {}
        if names := [n for n in ("success_radius", "success_ends") if getattr(self, n) is None]:
            size = goals.goal_size(EnvInfo.of(env), owner)
            with contextlib.ExitStack() as stack:
                task = stack.enter_context(env.make()) if isinstance(env, EnvInfo) else env
                found |= {name: getattr(goals, name)(task, size) for name in names}
        return dataclasses.replace(self, **found)


@dataclasses.dataclass(frozen=True, kw_only=True)
class EpisodePPOSettings(AgentSettings):
    """Those of a PPO that learns from whole episodes."""

    critic: ClassVar[bool] = False  # Within the policy's network.
    value_weight: ClassVar[float] = 0.0
    memory_size: ClassVar[int] = 0

    hidden_sizes: tuple[int, ...] = (64, 64, 64)
    """Layer widths of each network."""
    max_grad_norm: float | None = 0.5
    """Each network's gradient is scaled down to this length."""
    rollout_steps: int = 2000
    """A round of updates follows once the episodes to learn from have this many steps."""
    batch_size: int = 500
    epochs: int = 4
    clip: float | None = 0.2
    """How far a probability ratio may leave 1 and still be pushed. None turns clipping off."""
    gae_lambda: float = 0.98
    entropy_weight: float = 0.02
    """It falls with the learning rate."""
    learning_rate: float = 1.5e-3


@dataclasses.dataclass(frozen=True, kw_only=True)
class GoalPPOSettings(EpisodePPOSettings, GoalSettings):
    """Those of `GoalPPO`."""

    discount: float | None = None  # type: ignore[assignment]
    """Default: 1 under terminal shaping, and otherwise 0.98."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class GoalDDPGSettings(GoalSettings, CriticSettings):
    """Those of `GoalDDPG`."""

    hidden_sizes: tuple[int, ...] = (64, 64, 64)
    """Layer widths of each network."""
    reward: Literal["sparse", "hindsight", "distance", "rivalry"] = "hindsight"  # type: ignore[assignment]
    """hindsight is sparse, with copies of each step that aim at points which were reached later."""
    hindsight_goals: int = 4
    """The most copies of a step."""
    buffer_size: int = 500_000
    """The newest transitions that are kept, with their copies."""
    update_every: int = 40
    """Environment steps between rounds of updates."""
    updates: int = 20
    """Updates in each round. They run as one compiled call."""
    tau: float = 0.02
    """The share of the way that a target moves after each update."""
    noise_sigma: float = 0.1
    """The deviation of the white noise on actions, which span -1 to 1."""
    epsilon: float = 0.2
    """The chance of a random action."""
    action_penalty: float = 0.05
    """The weight of the mean squared action in the actor's loss."""

    @property
    def copies(self) -> int:
        return self.hindsight_goals if self.reward == "hindsight" else 0

    def epsilon_at(self, steps: int, episodes: int) -> float:
        return self.epsilon
