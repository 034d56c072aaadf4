"""The settings of model-free agents: keyword arguments in Python, and flags of the scripts.

Importing this does not load TensorFlow.
"""

import dataclasses
import difflib
import math
import typing
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from tfrl import checks
from tfrl.errors import InputError

_SHARES = ("discount", "gae_lambda", "epsilon_start", "epsilon_end", "priority_beta", "decay_to")
_MAY_BE_ZERO = (
    *("random_steps", "memory_size", "weight_decay", "entropy_weight", "value_weight"),
    *("temperature", "noise_sigma", "priority_alpha", "decay_steps", "nec_prior"),
    *("sibling_epsilon", "success_radius", "hindsight_goals", "action_penalty", "n_lo_epochs"),
    *("entropy_lambda_lo", "regularisation_weight", "nu", "density_nu", "commitment"),
    *("pretrain_steps", "lambda_start", "lambda_end", "vae_beta"),
)
# The low end, the high end and the brackets. Any other number must be above zero.
_RANGES: dict[str, tuple[float, float, str]] = {
    **dict.fromkeys((*_SHARES, "epsilon", "discount_lo"), (0, 1, "[]")),
    **dict.fromkeys(_MAY_BE_ZERO, (0, math.inf, "[)")),
    **dict.fromkeys(("tau", "noise_theta", "nec_alpha", "option_chance"), (0, 1, "(]")),
    "visitations_decay": (0, 1, "(]"),
    **dict.fromkeys(("entropy_share", "clip"), (0, 1, "()")),
    **dict.fromkeys(("model_loss", "goal_state_threshold", "aux_discount"), (0, 1, "[)")),
    "target_entropy": (-math.inf, math.inf, "()"),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Checked:
    """Checks the type and the range of each field."""

    @classmethod
    def of(cls, owner: str, values: Mapping[str, Any]) -> Self:
        """From the keyword arguments of the class `owner`."""
        names = [field.name for field in dataclasses.fields(cls)]
        for name in values.keys() - set(names):
            near = difflib.get_close_matches(name, names, 1)
            hint = f"did you mean {near[0]}?" if near else f"drop it, or see help(tfrl.{owner})"
            raise InputError(f"{owner} has no setting {name!r}: {hint}")
        return cls(**values)

    def completed(self, owner: str, env: Any) -> Self:
        """With those filled in whose defaults depend on the environment."""
        return self

    def resolved(self) -> Self:
        """With those filled in whose defaults depend on other settings."""
        return self

    @classmethod
    def names(cls) -> set[str]:
        """The fields that an agent takes. A script's settings derive from these, and have more."""
        own = (base for base in cls.__mro__ if base.__module__.startswith("tfrl.agents."))
        return {field.name for base in own for field in dataclasses.fields(base)}

    def __post_init__(self) -> None:
        names = self.names()
        for field in dataclasses.fields(self):
            if field.name in names:
                object.__setattr__(self, field.name, _checked(field, getattr(self, field.name)))


@dataclasses.dataclass(frozen=True, kw_only=True)
class AgentSettings(Checked):
    """Those of every model-free agent."""

    hidden_sizes: tuple[int, ...] = (64, 64)
    """Layer widths of each network."""
    activation: Literal["relu", "tanh", "elu", "swish"] = "relu"
    cameras: int = 1
    """Views that lie side by side in a picture's channels. One network encodes them all."""
    freeze_backbone: bool = False
    standardize: bool = True
    """Bring vector observations to unit size, by statistics that the policy keeps."""
    discount: float = 0.99
    optimizer: Literal["adam", "rmsprop", "sgd"] = "adam"
    learning_rate: float = 1e-3
    decay_steps: int = 0
    """If not 0, the steps over which learning rates fall to decay_to of their start."""
    decay_to: float = 0.05
    winning_score: float | None = None
    """Cut learning rates as the mean of the last 100 returns nears this."""
    weight_decay: float = 0.0
    max_grad_norm: float | None = 10.0
    """Each network's gradient is scaled down to this length."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReplaySettings(AgentSettings):
    """Those of agents that learn from a replay."""

    buffer_size: int = 200_000
    """The newest transitions that are kept."""
    batch_size: int = 128
    random_steps: int = 1000
    """Steps at random before the first update."""
    update_every: int = 8
    """Environment steps between rounds of updates."""
    updates: int = 8
    """Updates in each round. They run as one compiled call."""
    n_step: int = 1
    """Rewards that are summed before a target bootstraps."""
    prioritized: bool = False
    """Draw transitions by their last error, with importance weights."""
    priority_alpha: float = 0.6
    priority_beta: float = 0.4
    priority_beta_steps: int = 100_000
    """Steps over which beta rises to 1."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class EpsilonSettings(ReplaySettings):
    """Those of epsilon-greedy agents."""

    epsilon_schedule: Literal["linear", "inverse", "cyclic"] = "linear"
    epsilon_start: float = 1.0
    epsilon_end: float = 0.05
    epsilon_steps: int = 10_000
    """The length of the linear fall."""
    epsilon_episodes: int = 100
    """The episodes that halve an inverse epsilon, or the period of a cyclic one."""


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
class CriticSettings(ReplaySettings):
    """Those of agents with an actor and a critic."""

    tau: float = 0.005
    """The share of the way that a target moves after each update."""
    critic_learning_rate: float | None = None
    """Default: learning_rate."""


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


def _checked(field: dataclasses.Field[Any], value: Any) -> Any:
    """`value` as a plain Python value, if it has the field's type and range."""
    name, kinds = field.name, typing.get_args(field.type) or (field.type,)
    low, high, ends = _RANGES.get(name, (0, math.inf, "()"))
    if name.endswith("hidden_sizes"):
        return checks.layer_sizes(value, name)
    if typing.get_origin(field.type) is Literal:
        checks.choice(name, value, kinds)
    elif value is None and type(None) in kinds:
        pass
    elif bool in kinds:
        checks.flags(**{name: value})
        return bool(value)
    elif int in kinds:
        checks.integers(int(ends[0] == "("), **{name: value})
        return int(value)
    else:
        checks.within(name, value, low, high, ends)
        return float(value)
    return value
