"""The base of policies that are made of others."""

import copy
from collections.abc import Mapping
from typing import Any, Self

import keras
import numpy as np

from tfrl.envs.info import EnvInfo
from tfrl.policies.base import Policy
from tfrl.policies.network import NetworkPolicy


class CompositePolicy(Policy):
    """Its constructor takes `members`."""

    env_info: EnvInfo
    members: Mapping[Any, NetworkPolicy]

    @property
    def networks(self) -> dict[str, keras.Model]:
        """Those of its members, named as `worker/policy`."""
        members = self.members.items()
        return {f"{name}/{k}": v for name, each in members for k, v in each.networks.items()}

    @property
    def params_beside_members(self) -> dict[str, np.ndarray]:
        """Those of its parameters that no member holds."""
        return self._own_params()

    def set_params(self, values: Mapping[str, Any]) -> None:
        super().set_params(values)
        for member in self.members.values():
            member.network.refresh_views()

    def whole_copy(self) -> Self:
        """A copy that shares no member with it, as a `clone` does."""
        twin = self.clone(members={name: each.clone() for name, each in self.members.items()})
        twin.set_state(copy.deepcopy(self.get_state()))
        return twin
