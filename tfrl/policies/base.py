"""The base of all policies."""

import abc
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tfrl import checks, trees
from tfrl.errors import InputError
from tfrl.serializable import Serializable
from tfrl.types import PolicyState


class Policy(Serializable, abc.ABC):
    """Chooses actions for a batch of environments.

    A subclass writes `act`, and `initial_state` if it has a memory. It draws its random numbers
    from `self.rng`, which snapshots keep and `evaluate` seeds.

    Attributes:
        env_statistics: those of each wrapper that normalises observations, from the outside in,
            when a sampler last used this policy. The next sampler starts from them, and `evaluate`
            holds them still.
    """

    _held: PolicyState | None = None  # The state that `get_actions` holds for its caller.
    _held_rows = 0
    takes_raw_observations = (
        False  # Whether it acts on the observations from before a `NormalizedEnv`.
    )
    env_statistics: Any = ()

    def __init__(self, seed: int | None = None) -> None:
        self.quick_init(locals())
        self.rng = checks.generator(seed)

    def initial_state(self, n: int) -> PolicyState:
        """The state of `n` episodes that have just begun: a dict of arrays with `n` rows."""
        return {}

    @abc.abstractmethod
    def act(
        self, obs: Any, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, np.ndarray]]:
        """Actions, the next state and diagnostics. `state` itself is left unchanged."""

    def get_actions(self, obs: Any) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """`act` on a batch, with the state held here. Another batch size starts new episodes."""
        rows = trees.length(obs)
        held = self._held if self._held_rows == rows else None
        actions, self._held, info = self.act(obs, held or self.initial_state(rows))
        self._held_rows = rows
        return actions, info

    def get_action(self, obs: Any) -> tuple[Any, dict[str, Any]]:
        """`get_actions` for a single observation."""
        actions, info = self.get_actions(trees.stack([obs]))
        return actions[0], trees.row(info, 0)

    def reset(self, dones: ArrayLike | None = None) -> None:
        """Forget the episodes flagged in `dones`, or all of them."""
        if dones is None or self._held is None or np.all(dones):
            self._held = None
            return
        flags = np.asarray(dones, bool).reshape(-1)
        if len(flags) != self._held_rows:
            raise InputError(
                f"dones needs a flag for each of {self._held_rows} environments, got {len(flags)}"
            )
        self._held = trees.replace_rows(self._held, self.initial_state(len(flags)), flags)

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {
            "rng": self.rng.bit_generator.state if hasattr(self, "rng") else None,
            "held": self._held,
            "held_rows": self._held_rows,
            "env_statistics": self.env_statistics,
        }

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        if state["rng"] is not None:
            self.rng.bit_generator.state = state["rng"]
        self._held, self._held_rows = state["held"], state["held_rows"]
        self.env_statistics = state.get("env_statistics", self.env_statistics)
