"""The settings that model-free agents share: keyword arguments in Python, and flags of the scripts.

Importing this does not load TensorFlow.
"""

import dataclasses
import difflib
import math
import typing
from collections.abc import Mapping
from typing import Any, Literal, Self

from tfrl import checks, schedules
from tfrl.errors import InputError

_SHARES = ("discount", "gae_lambda", "epsilon_start", "epsilon_end", "priority_beta", "decay_to")
_RATES = ("learning_rate", "critic_learning_rate", "learning_rate_lo")  # These may be schedules.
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
        return cls(**spelled_out(values))

    def completed(self, owner: str, env: object) -> Self:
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

    def epsilon_at(self, steps: int, episodes: int) -> float | None:
        """The chance of a random action after that many, for an agent that takes any."""
        return None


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

    def epsilon_at(self, steps: int, episodes: int) -> float:
        ends = (self.epsilon_start, self.epsilon_end)
        if self.epsilon_schedule == "linear":
            return schedules.linear(*ends, self.epsilon_steps, steps)
        schedule = schedules.inverse if self.epsilon_schedule == "inverse" else schedules.triangle
        return schedule(*ends, self.epsilon_episodes, episodes)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CriticSettings(ReplaySettings):
    """Those of agents with an actor and a critic."""

    tau: float = 0.005
    """The share of the way that a target moves after each update."""
    critic_learning_rate: float | None = None
    """Default: learning_rate."""


def spelled_out(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With a Keras optimiser or schedule as its recipe, which can be stored and compared.

    An optimiser's rate is the default of `learning_rate`. A schedule turns the default decay off.
    """
    found = dict(settings)
    for name in ("optimizer", *_RATES):
        if hasattr(found.get(name), "get_config"):
            from tfrl.networks import optimizers

            found[name] = optimizers.recipe_of(name, found[name])
            if name == "optimizer":
                found.setdefault("learning_rate", optimizers.rate_of(found[name]))
    if isinstance(found.get("learning_rate"), dict):
        found.setdefault("decay_steps", 0)
    return found


def _checked(field: "dataclasses.Field[object]", value: Any) -> object:
    """`value` as a plain Python value, if it has the field's type and range."""
    name, kinds = field.name, typing.get_args(field.type) or (field.type,)
    low, high, ends = _RANGES.get(name, (0, math.inf, "()"))
    if name.endswith("hidden_sizes"):
        return checks.layer_sizes(value, name)
    if name in (*_RATES, "optimizer") and isinstance(value, dict) and "classes" in value:
        return value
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
