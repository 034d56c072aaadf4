"""What a planner is given, and what planners share.

Shapes: M environments, N candidate plans, H steps, A entries in an action.
"""

from collections.abc import Mapping
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
import tensorflow as tf

from tfrl import memory
from tfrl.errors import InputError


class Objective(Protocol):
    """What a planner sees of the world."""

    def __call__(self, plans: tf.Tensor, /) -> tf.Tensor:
        """Score plans `[M, N, H, A]` as `[M, N]`. Higher is better; a failed rollout is `-inf`."""


class Bounds(NamedTuple):
    """The actions to search: `low` and `high` are `[A]`. Discrete actions are one-hot."""

    low: tf.Tensor
    high: tf.Tensor
    discrete: bool

    def shifted(self, plans: tf.Tensor) -> tf.Tensor:
        """Plans `[..., H, A]` one step later, ending in the middle of the range."""
        padding = tf.broadcast_to((self.low + self.high) / 2, plans[..., :1, :].shape)
        return tf.concat([plans[..., 1:, :], padding], axis=-2)


class Planner(Protocol):
    """An optimiser of action sequences, written in operations that XLA compiles."""

    def __call__(
        self, objective: Objective, start: tf.Tensor, bounds: Bounds, seed: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Search from the guess `start` `[M, H, A]`, with the stateless `seed` `[2]`.

        Returns:
            The chosen plan `[M, H, A]` and the best score seen `[M]`.
        """


@runtime_checkable
class StatefulPlanner(Protocol):
    """A planner that carries arrays from step to step, and weighs a guide's proposals itself."""

    def initial_state(self, start: np.ndarray) -> Mapping[str, np.ndarray]:
        """Arrays `[M, ...]` for episodes that begin with the guess `start` `[M, H, A]`.

        They join the policy's state, which has the names `plan` and `hidden` already.
        """

    def search(
        self,
        objective: Objective,
        start: tf.Tensor,
        bounds: Bounds,
        seed: tf.Tensor,
        proposals: tf.Tensor,
        state: Mapping[str, tf.Tensor],
    ) -> tuple[tf.Tensor, tf.Tensor, Mapping[str, tf.Tensor]]:
        """As a `Planner`, with the guide's plans `[M, N, H, A]`, where N is 0 without a guide.

        Returns:
            The chosen plan, the best score, and the state for the next step.
        """


@runtime_checkable
class SizedPlanner(Protocol):
    """A planner whose faults show when a controller is built, and not at its first plan."""

    def plans_at_once(self, horizon: int, discrete: bool) -> int:
        """The plans that it scores together, which must fit in memory. It may refuse the task."""


class Stateless(NamedTuple):
    """A `Planner` as a `StatefulPlanner`. It starts from the best proposal, and must beat that."""

    planner: Planner

    def initial_state(self, start: np.ndarray) -> Mapping[str, np.ndarray]:
        return {}

    def search(
        self,
        objective: Objective,
        start: tf.Tensor,
        bounds: Bounds,
        seed: tf.Tensor,
        proposals: tf.Tensor,
        state: Mapping[str, tf.Tensor],
    ) -> tuple[tf.Tensor, tf.Tensor, Mapping[str, tf.Tensor]]:
        if not proposals.shape[1]:
            return *self.planner(objective, start, bounds, seed), state
        plans = tf.concat([start[:, None], proposals], axis=1)
        guess, to_beat = best_of(plans, objective(plans))
        plan, score = self.planner(objective, guess, bounds, seed)
        plan = tf.where((to_beat > score)[:, None, None], guess, plan)
        return plan, tf.maximum(to_beat, score), state


def require_smoothable(name: str, horizon: int, discrete: bool) -> None:
    """Refuse a task for which the planner `name` cannot draw smooth noise."""
    if discrete:
        raise InputError(
            f"{name} plans continuous actions only: for Discrete ones, use CEM or random shooting"
        )
    memory.require("smoothing noise", 8 * int(horizon) ** 2, "horizon")


def best_of(plans: tf.Tensor, scores: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each environment's best plan `[M, H, A]` and its score `[M]`."""
    index = tf.argmax(scores, axis=1, output_type=tf.int32)
    return tf.gather(plans, index, batch_dims=1), tf.reduce_max(scores, axis=1)
