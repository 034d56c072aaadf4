"""The settings of DQN, DDPG, SAC, PPO and REINFORCE.

They are apart from their agents, so that a script's `--help` does not load TensorFlow.
"""

import dataclasses
from typing import ClassVar, Literal

from tfrl.agents.core.settings import AgentSettings, CriticSettings, EpsilonSettings
from tfrl.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class DQNSettings(EpsilonSettings):
    """Those of `DQN`."""

    discount: float = 0.995
    learning_rate: float = 2e-3
    decay_steps: int = 100_000
    """If not 0, the steps over which learning rates fall to decay_to of their start."""
    batch_size: int = 64
    update_every: int = 16
    """Environment steps between rounds of updates."""
    n_step: int = 5
    """Rewards that are summed before a target bootstraps."""
    tau: float = 0.02
    """The share of the way that a soft target moves after each update."""
    double: bool = True
    """The network picks the next action, and its target values it."""
    dueling: bool = False
    target: Literal["soft", "hard", "none"] = "soft"
    target_every: int = 100
    """Updates between copies to a hard target."""
    huber: bool = False
    """Huber's loss in place of the squared error."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class TeamSettings(DQNSettings):
    """Those of each member of a `DQNTeam`."""

    n_step: int = 1
    """Must be 1, because the next step is another member's."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_step != 1:
            raise InputError("a team's n_step must be 1, because the next step is another member's")


@dataclasses.dataclass(frozen=True, kw_only=True)
class DDPGSettings(CriticSettings):
    """Those of `DDPG`."""

    noise_sigma: float = 0.25
    """The size of a step of the Ornstein-Uhlenbeck noise, where actions span -1 to 1."""
    noise_theta: float = 0.15
    """Its pull towards zero. 1 makes it white noise."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class SoftSettings(CriticSettings):
    """Those that both kinds of soft actor-critic have."""

    temperature: float = 1.0
    """The weight of the policy's entropy; if it is tuned, its first value."""
    tune_temperature: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tune_temperature and not self.temperature:
            raise InputError("a temperature of 0 cannot be tuned: turn tune_temperature off")


@dataclasses.dataclass(frozen=True, kw_only=True)
class SACSettings(SoftSettings, DDPGSettings):
    """Those of `SAC`."""

    noise_sigma: float = 0.0
    """If not 0, the size of a step of Ornstein-Uhlenbeck noise that is added to the actions."""
    target_entropy: float | None = None
    """Default: minus the size of an action."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class DiscreteSACSettings(SoftSettings):
    """Those of `DiscreteSAC`."""

    learning_rate: float = 2e-3
    decay_steps: int = 100_000
    """If not 0, the steps over which learning rates fall to decay_to of their start."""
    update_every: int = 32
    """Environment steps between rounds of updates."""
    n_step: int = 5
    """Rewards that are summed before a target bootstraps."""
    tau: float = 0.02
    """The share of the way that a target moves after each update."""
    entropy_share: float = 0.7
    """The target entropy, as a share of that of uniform actions."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class _GradientSettings(AgentSettings):
    activation: Literal["relu", "tanh", "elu", "swish"] = "tanh"
    max_grad_norm: float | None = 0.5
    """The gradient is scaled down to this length."""
    distribution: Literal["auto", "categorical", "gaussian", "beta"] = "auto"
    """auto is categorical for Discrete actions and gaussian for a Box."""
    entropy_weight: float = 0.0
    normalize_advantages: bool = True
    """Standardise them over each round."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class PPOSettings(_GradientSettings):
    """Those of `PPO`."""

    reward_to_go: ClassVar[bool] = True

    discount: float = 0.98
    decay_steps: int = 200_000
    """If not 0, the steps over which learning rates fall to decay_to of their start."""
    rollout_steps: int = 1024
    """Steps of all environments together in a round. Without a critic, episodes are finished."""
    batch_size: int = 64
    epochs: int = 10
    clip: float | None = 0.2
    """How far a probability ratio may leave 1 and still be pushed. None turns clipping off."""
    critic: bool = True
    """Without one, an advantage is the discounted return from its step on."""
    gae_lambda: float = 0.95
    value_weight: float = 0.5
    normalize_rewards: bool = True
    """Divide rewards by the spread of the discounted returns so far."""
    memory_size: int = 0
    """If not 0, the width of a GRU that runs through each episode."""
    sequence_length: int = 16
    """Steps that gradients flow back through the memory."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class REINFORCESettings(_GradientSettings):
    """Those of `REINFORCE`."""

    batch_size: ClassVar[None] = None
    epochs: ClassVar[int] = 1
    clip: ClassVar[None] = None
    critic: ClassVar[bool] = False
    normalize_rewards: ClassVar[bool] = False
    memory_size: ClassVar[int] = 0
    sequence_length: ClassVar[int] = 1
    gae_lambda: ClassVar[float] = 1.0
    value_weight: ClassVar[float] = 0.0

    learning_rate: float = 2e-3
    decay_steps: int = 300_000
    """If not 0, the steps over which learning rates fall to decay_to of their start."""
    rollout_steps: int = 1
    """Update when episodes have ended with at least this many steps. 1 means after each."""
    reward_to_go: bool = True
    """Weigh a step by the return from there on, not by that of its whole episode."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.reward_to_go and self.normalize_advantages:
            raise InputError(
                "without reward_to_go, a round of one episode standardises to zero, and nothing "
                "would be learned: turn normalize_advantages off too"
            )
