"""Agents whose members are agents."""

import abc
import dataclasses
from collections.abc import Mapping
from typing import Any, TypeVar

import gymnasium as gym
import keras
import numpy as np

from tfrl import checks
from tfrl.agents.core.base import (
    COLUMNS,
    ModelFreeAgent,
    OwnerOfNetworks,
    checked_rewards,
    expected,
    require_served,
)
from tfrl.envs.info import EnvInfo
from tfrl.envs.spaces import UnitActions
from tfrl.errors import InputError
from tfrl.policies.composite import CompositePolicy
from tfrl.rewards.bonuses import CURIOSITIES, ICM, RND
from tfrl.serializable import assign
from tfrl.types import Episode, Step

Member = TypeVar("Member", bound=ModelFreeAgent)


class Crew(OwnerOfNetworks):
    """Updates and saves its members, and a policy that is made of theirs."""

    members: dict[Any, "ModelFreeAgent | Composed"]
    _policy: CompositePolicy

    @property
    def policy(self) -> CompositePolicy:
        return self._policy

    @property
    def networks(self) -> dict[str, keras.Model]:
        """Those of its members, named as `worker/critic`."""
        members = self.members.items()
        return {f"{name}/{k}": v for name, each in members for k, v in each.networks.items()}

    def policy_snapshot(self) -> CompositePolicy:
        """A copy of the policy."""
        return self._policy.whole_copy()

    def update(self) -> dict[str, float]:
        updates = {name: member.update() for name, member in self._learning().items()}
        return {f"{name}/{k}": v for name, metrics in updates.items() for k, v in metrics.items()}

    def get_params(self) -> dict[str, Any]:
        members = self.members.items()
        named = {f"{name}/{k}": v for name, each in members for k, v in each.get_params().items()}
        return named | self._policy.params_beside_members

    def get_state(self) -> dict[str, Any]:
        members = {name: member.get_state() for name, member in self.members.items()}
        return {"agents": members, "policy": self._policy.get_state()}

    def set_state(self, state: Mapping[str, Any]) -> None:
        for name, member in self.members.items():
            member.set_state(state["agents"][name])
        self._policy.set_state(state["policy"])

    def require_room_for(self, steps: int) -> None:
        """A member sees only some of the steps, so its replay is checked as it grows."""
        for member in self.members.values():
            member.require_room_for(1)

    def _learning(self) -> Mapping[Any, "ModelFreeAgent | Composed"]:
        """The members that learn at present."""
        return self.members

    def take_networks_of(self, other: object) -> None:
        theirs = expected(other.policy if isinstance(other, Crew) else other, type(self._policy))
        if theirs.members.keys() != self._policy.members.keys():
            raise InputError(f"it has the members {list(theirs.members)}")
        for name, member in theirs.members.items():
            ours = self._policy.members[name]
            ours.env_info.require_same_spaces(member.env_info, f"this {name}", "its")
        for name, member in theirs.members.items():
            source = other.members[name] if isinstance(other, Crew) else member
            self.members[name].take_networks_of(source)
        assign(self._policy.params_beside_members, theirs.params_beside_members)

    def reset_targets(self) -> None:
        for member in self.members.values():
            member.reset_targets()

    def named_histograms(self) -> dict[str, np.ndarray]:
        members = self.members.items()
        return {
            f"{k}/{name}": v for name, each in members for k, v in each.named_histograms().items()
        }


class Composed(Crew):
    """Its members learn from what it makes of each finished episode.

    Their schedules count the environment's steps, for as long as they are learning.
    """

    _serves: tuple[str, ...]
    shows_trails = True

    def __init__(
        self,
        env: gym.Env | EnvInfo,
        *,
        bonus: ICM | RND | None = None,
        seed: int | None = None,
        **settings: Any,
    ) -> None:
        name = type(self).__name__
        for unknown in settings.keys() & {"backbone", "model", "replay"}:
            raise InputError(f"{name} takes no {unknown}: leave it out")
        settings, env = self._configure(settings, env), EnvInfo.of(env)
        require_served(name, UnitActions(env.action_space), self._serves)
        if bonus is not None and not isinstance(bonus, CURIOSITIES):
            raise InputError(f"{name} cannot take bonus={bonus!r}: give tfrl.ICM() or tfrl.RND()")
        self.quick_init(locals())
        self.env_info, self._rng, self._steps = env, checks.generator(seed), 0
        self._build(bonus)

    def observe(self, step: Step) -> None:
        checked_rewards(step)
        for path in step.paths:
            self.absorb({name: path[name] for name in COLUMNS}, len(step.rewards))
        self.count(step)

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"rng": self._rng.bit_generator.state, "steps": self._steps}

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self._rng.bit_generator.state, self._steps = state["rng"], state["steps"]

    @abc.abstractmethod
    def _build(self, bonus: ICM | RND | None) -> None:
        """Make `members` and `_policy`."""

    @abc.abstractmethod
    def absorb(self, path: Episode, copies: int) -> None:
        """Hand the members their parts of a path of one of `copies` environments."""

    def count(self, step: Step) -> None:
        """Move the schedules of its members on."""
        for member in self._learning().values():
            member.count(step)
        self._steps += len(step.rewards)

    def _member(self, kind: type[Member], env: EnvInfo, **given: Any) -> Member:
        """An agent with the settings of this one that it knows too, unless they are `given`."""
        names = {field.name for field in dataclasses.fields(kind.settings_type)}
        shared = {name: value for name, value in vars(self._config).items() if name in names}
        return kind(env, seed=self._seed(), **shared | given)

    def _seed(self) -> int:
        return int(self._rng.integers(2**63))
