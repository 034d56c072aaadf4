"""The policy of every two-level agent."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np

from tfrl import trees
from tfrl.envs.info import EnvInfo
from tfrl.errors import InputError
from tfrl.policies.composite import CompositePolicy
from tfrl.policies.links import LINKS
from tfrl.policies.network import NetworkPolicy
from tfrl.types import PolicyState


class HierarchyPolicy(CompositePolicy):
    """A manager gives a command, which a worker follows until it is met or `max_steps` have passed.

    Its state is the `command` and the steps `taken` under it. The info has the command, as `skill`
    or `subgoal`.

    Args:
        members: the `worker`, and the manager. Several managers choose by their mean Q-values.
        link: a key of `LINKS`.
    """

    def __init__(
        self, env: EnvInfo, members: Mapping[str, NetworkPolicy], link: str, max_steps: int
    ) -> None:
        self.quick_init(locals())
        super().__init__(0)
        self.env_info, self.members, self._limit = env, members, max_steps
        self._managers = [member for name, member in members.items() if name != "worker"]
        self.link = LINKS[link](env.observation_space, self._managers[0].env_info.action_space)

    def initial_state(self, n: int) -> PolicyState:
        return {"command": self.link.blank(n), "taken": np.zeros(n, int)}

    def act(
        self, obs: Any, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, np.ndarray]]:
        answers = [each.act(obs, {}, deterministic=deterministic) for each in self._managers]
        choices = answers[0][0]
        if len(answers) > 1:
            values = sum(info["q_values"] for _, _, info in answers)
            choices = self._managers[0].unit_actions.decode(np.argmax(values, axis=1))
        view, state = self.follow(obs, state, choices)
        actions = self.members["worker"].act(view, {}, deterministic=deterministic)[0]
        return actions, state, {self.link.name: state["command"]}

    def follow(self, obs: Any, state: PolicyState, choices: np.ndarray) -> tuple[Any, PolicyState]:
        """What the worker sees, after `choices` have replaced the commands that are over."""
        link, taken = self.link, state["taken"]
        begins = (taken == 0) | (taken >= self._limit) | link.is_met(obs, state["command"])
        own = {"command": state["command"], "taken": taken + 1}
        fresh = {"command": link.command(obs, choices), "taken": np.ones_like(taken)}
        state = state | trees.replace_rows(own, fresh, begins)
        return link.view(obs, state["command"]), state

    def exported_network(self) -> keras.Model:
        raise InputError("a hierarchy is no single network to export: use the run's policy.pkl")
