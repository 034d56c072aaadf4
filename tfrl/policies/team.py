"""Policies that take turns."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from keras import ops

from tfrl import trees
from tfrl.envs.info import EnvInfo
from tfrl.policies.base import Policy
from tfrl.policies.network import NetworkPolicy
from tfrl.types import PolicyState


class TeamPolicy(Policy):
    """The member that `obs[key]` names gives the action."""

    def __init__(self, env: EnvInfo, members: Mapping[int, NetworkPolicy], key: str) -> None:
        self.quick_init(locals())
        super().__init__(0)
        self.env_info, self._members = env, members
        self._observations = next(iter(members.values()))._observations
        self._naming = [leaf.path for leaf in self._observations.leaves].index((key,))

    def act(
        self, obs: Any, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, np.ndarray]]:
        return *self._by_turns(self._members, obs, state, deterministic), {}

    def _turns(self, obs: Any) -> dict[int, np.ndarray]:
        """The rows of each member that has any."""
        names = self._observations.encode(obs)[self._naming]
        return {name: np.flatnonzero(names == name) for name in np.unique(names).tolist()}

    def _by_turns(
        self, actors: Mapping[int, Any], obs: Any, state: PolicyState, deterministic: bool
    ) -> tuple[np.ndarray, PolicyState]:
        """An episode's state is handed on with it."""
        state = trees.copied(state)
        actions = np.zeros(trees.length(obs), self.env_info.action_space.dtype)
        for name, rows in self._turns(obs).items():
            own = trees.row(obs, rows), trees.row(state, rows)
            actions[rows], after, _ = actors[name].act(*own, deterministic=deterministic)
            for key, value in after.items():
                state[key][rows] = value
        return actions, state

    def exported_network(self) -> Any:
        """One Keras model, in which all members act and the named one's action is kept."""
        inputs = [
            keras.Input(leaf.shape, name=leaf.name, dtype="float32")
            for leaf in self._observations.leaves
        ]
        action: Any = 0
        for index, (name, member) in enumerate(self._members.items()):
            own = member.exported_network(f"member_{index}")(inputs)
            action = ops.where(ops.equal(inputs[self._naming], float(name)), own, action)
        return keras.Model(inputs, action, name="policy")
