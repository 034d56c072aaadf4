"""A policy that chooses among single actions and options (Sutton, Precup and Singh 1999)."""

from collections.abc import Sequence
from typing import Any, Protocol

import keras
import numpy as np

from tfrl import trees
from tfrl.envs.info import EnvInfo
from tfrl.errors import InputError
from tfrl.policies.base import Policy
from tfrl.policies.network import NetworkPolicy
from tfrl.types import PolicyState


class Behaviour(Protocol):
    """An option that looks at each observation. `taken` counts its steps so far."""

    def act(self, obs: Any, taken: int) -> int: ...
    def stops(self, obs: Any, taken: int) -> bool: ...


Option = tuple[int, ...] | Behaviour


class OptionsPolicy(Policy):
    """It keeps to an option until that stops, or has taken `max_option_steps`.

    Its state is the `option` that acted last, or -1, and the steps that this has `taken`.

    Args:
        chooser: picks one of the single actions, or after those one of `options`.
        options: each is a tuple of actions, or a `Behaviour`.
    """

    def __init__(
        self, env: EnvInfo, chooser: NetworkPolicy, options: Sequence[Option], max_option_steps: int
    ) -> None:
        self.quick_init(locals())
        super().__init__(0)
        self.env_info, self.chooser, self._limit = env, chooser, max_option_steps
        space: Any = env.action_space
        self._singles = int(space.n)
        self._options: list[Option] = [*((space.start + i,) for i in range(space.n)), *options]

    @property
    def networks(self) -> dict[str, keras.Model]:
        """Those of the chooser, whose actions are the single ones and then the options."""
        return self.chooser.networks

    @property
    def options(self) -> list[Option]:
        """Those after the single actions."""
        return self._options[self._singles :]

    @options.setter
    def options(self, options: Sequence[Option]) -> None:
        self._init_args["options"] = self._options[self._singles :] = list(options)

    def initial_state(self, n: int) -> PolicyState:
        return {"option": np.full(n, -1), "taken": np.zeros(n, int)}

    def act(
        self, obs: Any, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, np.ndarray]]:
        actions, state = self.follow(obs, state, self.chooser.act(obs, {})[0])
        return actions, state, {"option": state["option"]}

    def follow(
        self, obs: Any, state: PolicyState, choices: np.ndarray
    ) -> tuple[np.ndarray, PolicyState]:
        """The actions of the running options, and of `choices` where none runs."""
        running, taken, actions = state["option"].copy(), state["taken"].copy(), []
        for i, choice in enumerate(choices):
            own = trees.row(obs, i)
            if running[i] < 0 or self._stops(self._options[running[i]], own, int(taken[i])):
                running[i], taken[i] = choice, 0
            option, step = self._options[running[i]], int(taken[i])
            actions.append(option[step] if isinstance(option, tuple) else option.act(own, step))
            if not self.env_info.action_space.contains(actions[-1]):
                raise InputError(
                    f"the option {option!r} must act in {self.env_info.action_space}, got "
                    f"{actions[-1]!r}"
                )
        state = state | {"option": running, "taken": taken + 1}
        return np.array(actions, self.env_info.action_space.dtype), state

    def _stops(self, option: Option, obs: Any, taken: int) -> bool:
        if taken >= self._limit:
            return True
        return taken >= len(option) if isinstance(option, tuple) else bool(option.stops(obs, taken))

    def exported_network(self) -> keras.Model:
        raise InputError("options are no network to export: use the run's policy.pkl")
