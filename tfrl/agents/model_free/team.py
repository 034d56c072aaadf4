"""Q-learners that hand a task on to one another, as in Q-routing (Boyan and Littman 1994)."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl import checks, trees
from tfrl.agents.core.composed import Crew
from tfrl.agents.model_free.dqn import DQN
from tfrl.agents.model_free.settings import TeamSettings
from tfrl.device import Compiled
from tfrl.envs.info import EnvInfo
from tfrl.errors import InputError
from tfrl.models import backbones
from tfrl.policies.team import TeamPolicy
from tfrl.replay.buffer import Batch
from tfrl.replay.kinds import ReplayKind
from tfrl.rewards.bonuses import Bonus
from tfrl.types import PolicyState, Step

_COUNTS = "action_counts"


class DQNTeam(Crew):
    """A `DQN` for each value of the Discrete `obs[key]`, which names the one that must act.

    Each has its own network, optimiser, replay and counters. It bootstraps from the values of the
    member that acts next. Other keyword arguments are those of a `DQN`, less `model`.

    Args:
        action_counts: how many of the actions each member has. Default: the environment's
            attribute of that name, or else all of them.

    Attributes:
        agents: the members by name.
    """

    settings_type = TeamSettings
    _policy: TeamPolicy

    def __init__(
        self,
        env: gym.Env | EnvInfo,
        action_counts: Mapping[int, int] | None = None,
        *,
        key: str = "agent",
        backbone: object = None,
        bonus: Bonus | None = None,
        replay: ReplayKind | None = None,
        seed: int | None = None,
        **settings: Any,
    ) -> None:
        if isinstance(env, gym.Env) and action_counts is None and env.has_wrapper_attr(_COUNTS):
            action_counts = env.get_wrapper_attr(_COUNTS)
        env, settings = EnvInfo.of(env), dataclasses.asdict(TeamSettings.of("DQNTeam", settings))
        action_counts = _checked_counts(env, key, action_counts)
        backbone = backbones.own_copy("backbone", backbone)
        self.quick_init(locals())
        rng, start = checks.generator(seed), getattr(env.action_space, "start", 0)
        self.agents: dict[int, DQN] = {}
        parts: dict[str, Any] = {"backbone": backbone, "bonus": bonus, "replay": replay}
        for name, count in action_counts.items():
            own = env.clone(action_space=gym.spaces.Discrete(count, start=start))
            self.agents[name] = DQN(own, seed=int(rng.integers(2**63)), **parts, **settings)
            self.agents[name].transforms.append(self._hand_on)
        self.members = dict(self.agents.items())
        self._values = {
            name: Compiled(lambda *obs, agent=agent: [agent.learner.value_of(obs)]).packed
            for name, agent in self.agents.items()
        }
        self._policy = TeamPolicy(env, {n: agent.policy for n, agent in self.agents.items()}, key)

    def initial_state(self, n: int) -> PolicyState:
        return next(iter(self.agents.values())).initial_state(n)

    def act(
        self, obs: Any, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, np.ndarray]]:
        return *self._policy.by_turns(self.agents, obs, state, deterministic), {}

    def observe(self, step: Step) -> None:
        for name, rows in self._policy.turns(step.observations).items():
            self.agents[name].observe(Step._make([*trees.row(step[:-1], rows), []]))
        for path in step.paths:  # An episode counts for each member that took part.
            for name in self._policy.turns(path["observations"]):
                self.agents[name].count_episodes([path])

    def draw_pictures_into(self, folder: Path) -> None:
        for name, agent in self.agents.items():
            agent.draw_pictures_into(folder / f"member-{name}")

    def _hand_on(self, batch: Batch) -> Batch:
        """Add the next member's value to each reward, so that a member adds none of its own."""
        rows = [leaf.reshape(-1, *leaf.shape[2:]) for leaf in batch.next_obs]
        names, values = rows[self._policy.naming], np.zeros(batch.rewards.size, np.float32)
        for name in np.unique(names).tolist():  # On all rows, since each shape is compiled anew.
            values = np.where(names == name, self._values[name](*rows)[0], values)
        rewards = batch.rewards + batch.discounts * values.reshape(batch.rewards.shape)
        return batch._replace(rewards=rewards, discounts=np.zeros_like(batch.discounts))


def _checked_counts(env: EnvInfo, key: str, counts: Mapping[int, int] | None) -> dict[int, int]:
    space, actions = env.observation_space, env.action_space
    naming = space.get(key) if isinstance(space, gym.spaces.Dict) else None
    if not isinstance(naming, gym.spaces.Discrete) or not isinstance(actions, gym.spaces.Discrete):
        raise InputError(
            f"a DQNTeam needs Discrete actions, and a Dict of observations whose {key!r} is a "
            "Discrete that names the member to act: use DQN for one agent, or SAC for a Box"
        )
    names = range(naming.start, naming.start + naming.n)
    counts = dict.fromkeys(names, int(actions.n)) if counts is None else counts
    if set(counts) != set(names) or not all(n in range(1, actions.n + 1) for n in counts.values()):
        raise InputError(
            f"action_counts must give each of the members {list(names)} from 1 to {actions.n} "
            f"actions, got {counts!r}"
        )
    return {name: int(counts[name]) for name in names}
