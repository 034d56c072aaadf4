"""The settings of the agents that are made for sparse rewards.

Importing this does not load TensorFlow.
"""

import dataclasses
from typing import Literal

from tfrl.agents.core.settings import EpsilonSettings
from tfrl.agents.model_free.settings import DQNSettings


@dataclasses.dataclass(frozen=True, kw_only=True)
class SparseDQNSettings(DQNSettings):
    """A DQN's settings, with the defaults that suit mazes."""

    discount: float = 0.98
    learning_rate: float = 1e-3
    decay_steps: int = 30_000
    """If not 0, the steps over which learning rates fall to decay_to of their start."""
    decay_to: float = 0.1
    tau: float = 0.05
    """The share of the way that a soft target moves after each update."""
    buffer_size: int = 10_000
    """The newest transitions that are kept."""
    batch_size: int = 32
    random_steps: int = 100
    """Steps at random before the first update."""
    n_step: int = 10
    """Rewards that are summed before a target bootstraps."""
    epsilon_steps: int = 1000
    """The length of the linear fall."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelDQNSettings(SparseDQNSettings):
    """Those of `ModelDQN`."""

    model_loss: float = 0.25
    """The weight of the predicted observation's error. The values get the rest."""
    lookahead_depth: int = 2
    """The length of the action sequences that are scored."""
    lookahead_plan: bool = True
    """Play the best sequence while its predictions are credible, and not only its first action."""
    only_leaf: bool = False
    """Add optimism only to the last action of a sequence."""
    model_save_image: int = 10_000
    """Steps between pictures of predicted and true observations."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class GoalDQNSettings(SparseDQNSettings):
    """Those of `GoalDQN`."""

    goal_state_interval: int = 1000
    """The fewest steps between two goals."""
    goal_state_threshold: float = 0.5
    """The share of the highest recent novelty that makes a state a goal."""
    goal_iters: int = 1000
    """Updates that train each option."""
    max_option_steps: int = 100
    max_options: int = 3
    """The latest options that run, oldest first, at the start of an episode."""
    option_chance: float = 0.5
    """The share of episodes that start with them."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class OptionsDQNSettings(SparseDQNSettings):
    """Those of `OptionsDQN`."""

    n_step: int = 1
    """Options whose rewards are summed before a target bootstraps."""
    num_macros: int = 10
    """Random action sequences that serve as options where none are given."""
    max_macro_length: int = 10
    max_option_steps: int = 100
    train_primitives: bool = True
    """Learn from the single steps inside options too."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class NECSettings(EpsilonSettings):
    """Those of `NEC`."""

    optimizer: Literal["adam", "rmsprop", "sgd"] = "rmsprop"
    buffer_size: int = 50_000
    """The newest transitions that are kept."""
    batch_size: int = 32
    random_steps: int = 0
    """Steps at random before the first update."""
    update_every: int = 4
    """Environment steps between rounds of updates."""
    updates: int = 1
    """Updates in each round. They run as one compiled call."""
    n_step: int = 30
    """Rewards that are summed before a return bootstraps."""
    epsilon_start: float = 0.02
    epsilon_end: float = 0.02
    dnd_size: int = 10_000
    """The keys in each action's dictionary."""
    nec_embedding: int = 64
    """The length of a key."""
    nec_neighbours: int = 10
    nec_alpha: float = 0.5
    """The share of the way that a stored value moves to a new return."""
    nec_prior: float = 0.0
    """The weight of a value of 0 in each read, where an equal key weighs 1,000."""
