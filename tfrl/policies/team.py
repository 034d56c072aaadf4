"""Policies that take turns."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from keras import ops

from tfrl import trees
from tfrl.envs.info import EnvInfo
from tfrl.policies.composite import CompositePolicy
from tfrl.policies.network import NetworkPolicy
from tfrl.types import Actor, PolicyState


class TeamPolicy(CompositePolicy):
    """The member that `obs[key]` names gives the action."""

    def __init__(self, env: EnvInfo, members: Mapping[int, NetworkPolicy], key: str) -> None:
        self.quick_init(locals())
        super().__init__(0)
        self.env_info, self.members = env, members
        self.coder = next(iter(members.values())).coder
        self.naming = [leaf.path for leaf in self.coder.leaves].index((key,))

    def act(
        self, obs: Any, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, np.ndarray]]:
        return *self.by_turns(self.members, obs, state, deterministic), {}

    def turns(self, obs: Any) -> dict[int, np.ndarray]:
        """The rows of each member that has any."""
        names = self.coder.encode(obs)[self.naming]
        return {name: np.flatnonzero(names == name) for name in np.unique(names).tolist()}

    def by_turns(
        self, actors: Mapping[int, Actor], obs: Any, state: PolicyState, deterministic: bool
    ) -> tuple[np.ndarray, PolicyState]:
        """An episode's state is handed on with it."""
        state = trees.copied(state)
        actions = np.zeros(trees.length(obs), self.env_info.action_space.dtype)
        for name, rows in self.turns(obs).items():
            own = trees.row(obs, rows), trees.row(state, rows)
            actions[rows], after, _ = actors[name].act(*own, deterministic=deterministic)
            for key, value in after.items():
                state[key][rows] = value
        return actions, state

    def exported_network(self) -> keras.Model:
        """One Keras model, in which all members act and the named one's action is kept."""
        inputs = [
            keras.Input(leaf.shape, name=leaf.name, dtype="float32") for leaf in self.coder.leaves
        ]
        action: keras.KerasTensor = 0
        for index, (name, member) in enumerate(self.members.items()):
            own = member.exported_network(f"member_{index}")(inputs)
            action = ops.where(ops.equal(inputs[self.naming], float(name)), own, action)
        return keras.Model(inputs, action, name="policy")
