"""What the sampler and the training loop need from policies and agents."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

Episode = dict[str, Any]
"""One path: arrays, or dicts of arrays, whose first axis is time."""

SIDES = ("observations", "next_observations")
"""The columns of a path that hold observations."""

PolicyState = dict[str, np.ndarray]
"""What a policy remembers within an episode: arrays with one row for each environment."""

TransitionFn = Callable[[Any, Any, Any], Any]
"""A batched TensorFlow function `(obs, action, next_obs) -> [B]`."""


class Step(NamedTuple):
    """One step of every environment. The first axis is the environment."""

    observations: Any
    actions: np.ndarray
    rewards: np.ndarray
    next_observations: Any  # What the action led to, never the start of the next episode.
    terminated: np.ndarray
    truncated: np.ndarray
    paths: list[Episode]  # The episodes that this step finished.


@runtime_checkable
class Actor(Protocol):
    """Chooses actions for a batch of environments; the caller holds its state."""

    def initial_state(self, n: int) -> PolicyState:
        """The state of `n` episodes that have just begun."""

    def act(
        self, obs: Any, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, np.ndarray]]:
        """Actions, the next state and diagnostics, each with one row for each environment."""


@runtime_checkable
class Agent(Actor, Protocol):
    """Acts to gather experience, learns from it, and hands out the policy to evaluate.

    `tfrl.abilities` names what else it may have.
    """

    @property
    def policy(self) -> Any:
        """The part that acts without exploring or learning."""

    def observe(self, step: Step) -> None:
        """Take note of a step."""

    def update(self) -> Mapping[str, float]:
        """Learn, if that is due, and return metrics to log."""

    def policy_snapshot(self) -> Any:
        """The policy as it is now, without what only training needs."""
