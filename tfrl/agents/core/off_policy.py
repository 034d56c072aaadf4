"""The composition of agents that explore, keep a replay, and learn from draws of it."""

import abc
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, cast

import numpy as np

from tfrl import memory, schedules
from tfrl.agents.core import replays
from tfrl.agents.core.base import Leaves, ModelFreeAgent
from tfrl.agents.core.noise import ActionNoise
from tfrl.agents.core.settings import ReplaySettings
from tfrl.envs import raw
from tfrl.errors import InputError
from tfrl.learners.replay import ReplayLearner
from tfrl.models import backbones
from tfrl.networks.builder import Builder, join
from tfrl.networks.fast.flat import Network
from tfrl.replay.buffer import Batch, Store
from tfrl.replay.kinds import BonusReplay, RankedReplay, SetReplay
from tfrl.replay.windows import Entries, WindowReplay
from tfrl.rewards.bonuses import BONUSES
from tfrl.rewards.counts import Counts
from tfrl.types import Episode, PolicyState, Step

_ADAPT_EVERY = 256  # Steps between changes of the statistics, and the most rows in one.
_FIRST_ROWS = 1024  # Until the statistics have this many, they change before every update.


class OffPolicyAgent(ModelFreeAgent):
    """A subclass builds a learner, and may explore in a way of its own.

    Attributes:
        replay: what it has kept.
        transforms: applied to each draw from that, in order.
    """

    _takes: ClassVar[tuple[type, ...]] = (*BONUSES, RankedReplay, BonusReplay, SetReplay)
    _needs_windows: ClassVar[bool] = False  # Whether it reads the single entries of its replay.
    _config: ReplaySettings
    _noise: ActionNoise | None = None
    learner: ReplayLearner
    _updated_at: int

    @property
    def epsilon(self) -> float | None:
        """The present chance of a random action, if it takes any."""
        return self._config.epsilon_at(self._steps, self._episodes)

    def initial_state(self, n: int) -> PolicyState:
        own = {"epsilon": np.zeros(n)} if self._bonus and self._bonus.epsilon_scaler else {}
        return own | (self._noise.initial_state(n) if self._noise else {})

    def act(
        self, obs: Any, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, np.ndarray]]:
        leaves = self._observations.encode(obs)
        if deterministic:
            actions = self._policy.choose(self._policy.outputs(leaves, {})[0], True)
        else:
            actions, state = self._explore(leaves, state)
        return self._actions.decode(actions), state, {}

    def update(self) -> dict[str, float]:
        config = self._config
        since, self._updated_at = max(self._updated_at, config.random_steps), self._steps
        rounds = schedules.is_due(config.update_every, since, self._steps)
        if rounds < 1 or not len(self.replay):
            return {}
        batches, places = self.replay.sample(
            (rounds * config.updates, config.batch_size), self._rng
        )
        self._adapt_if_due(batches, since)
        for transform in self.transforms:
            batches = transform(batches)
        extras = self._extras(batches, places)
        metrics, errors = self.learner.update(batches, self._rng, self._rate_share(), extras)
        self.replay.learned(places, errors)
        return metrics if (epsilon := self.epsilon) is None else metrics | {"epsilon": epsilon}

    def pseudo_counts(self, obs: Any, actions: np.ndarray | None = None) -> np.ndarray:
        """How often the bonus's model takes each of a batch of observations to have been seen.

        If it counts pairs, give an action for each. Asking changes nothing.
        """
        if self._counts is None:
            raise InputError("this agent keeps no counts: build it with bonus=tfrl.CountBonus()")
        leaves = self._observations.encode(obs)
        if not self._counts.by_action:
            return self._counts.of(leaves, leaves[0])
        if actions is None or len(actions) != len(leaves[0]):
            raise InputError("this bonus counts pairs: give one action for each observation")
        return self._counts.of(leaves, self._actions.encode(actions))

    def get_state(self) -> dict[str, Any]:
        own = {"replay": self.replay.get_state(), "updated_at": self._updated_at}
        own |= {"counts": self._counts.get_state()} if self._counts else {}
        return super().get_state() | own

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self.replay.set_state(state["replay"])
        self._updated_at = state["updated_at"]
        if self._counts:
            self._counts.set_state(state["counts"])

    @abc.abstractmethod
    def _build_learner(self) -> ReplayLearner:
        """One for `_policy`."""

    def _build(self) -> None:
        leaves, space = self._observations.leaves, self.env_info.observation_space
        self._counts = Counts(self._bonus, space, leaves, self._actions) if self._bonus else None
        config, floats = self._config, self._obs_floats
        memory.require_batch(config.batch_size, floats + sum(config.hidden_sizes))
        memory.require_batch(config.updates * config.batch_size, 2 * floats + 3, "updates")
        self.replay = self._build_replay()
        if self._recognises_states() and raw.hides_observations(self.env_info):
            warnings.warn(
                "standardised observations drift, so a state is not known when it comes again: "
                "turn NormalizedEnv's normalize_obs off, since the agent standardises by itself",
                stacklevel=4,
            )
        self.transforms: list[Callable[[Batch], Batch]] = []
        self.learner, self._updated_at = self._build_learner(), 0

    def require_room_for(self, steps: int) -> None:
        if self._replay_kind is None:  # The other kinds may keep fewer.
            self.replay.require_room(steps)

    def _recognises_states(self) -> bool:
        return bool(self._bonus) or isinstance(self._replay_kind, SetReplay)

    def _build_replay(self) -> Store:
        layout = (self._config, self._critic_leaves(), self._actions)
        return replays.build(self._replay_kind, *layout, self._counts, self._needs_windows)

    def _critic(self, towers: int) -> Network:
        """Towers that each value an action that is given, or else every Discrete one."""
        config, actions, own = self._config, self._actions, self._own.get("critic")
        size = actions.size if actions.discrete else 1
        builder = Builder(self._critic_leaves(), self._rng, self.standardiser)
        x = [] if own else [builder.features(self._backbone, config.cameras, self._policy.frame)]
        x += [] if actions.discrete else [builder.input(actions.size, "action")]
        if own:
            return builder.network(
                builder.own_critic(own, size, towers, lambda: backbones.own_copy("critic", own))
            )
        joined, shape = join(x), (config.hidden_sizes, config.activation, size)
        return builder.network([builder.tower(joined, f"q{i}", *shape, 1.0) for i in range(towers)])

    def _store(self, step: Step, rewards: np.ndarray) -> None:
        obs = self._observations.encode(step.observations)
        actions = self._actions.encode(step.actions)
        next_obs = self._observations.encode(step.next_observations)
        endings = np.asarray(step.terminated, bool), np.asarray(step.truncated, bool)
        self._keep(obs, actions, rewards, next_obs, *endings)

    def _take(self, path: Episode, obs: Leaves, rewards: np.ndarray, next_obs: Leaves) -> None:
        """It takes `_needs_windows`. A step with `spans` of k is discounted k times."""
        terminated, nothing = path["terminated"], np.zeros(len(rewards))
        discounts = ~terminated * self._config.discount ** path.get("spans", 1)
        ended, actions = terminated | path["truncated"], self._actions.encode(path["actions"])
        entries = Entries(obs, actions, rewards, next_obs, discounts, ended, nothing, nothing)
        cast(WindowReplay, self.replay).extend_stretches(entries)

    def _keep(self, obs: Leaves, actions: np.ndarray, *outcome: Any) -> np.ndarray | None:
        """Take what `Store.add` does. Returns the novelties, if there are counts."""
        novelties = self._counts.observe(obs, actions) if self._counts else None
        self.replay.add(obs, actions, *outcome, novelties)  # type: ignore[call-arg]
        return novelties

    def _adapt_if_due(self, batches: Batch, since: int) -> None:
        """With a draw from the replay, whose raw values are read by the present statistics."""
        is_new = self.standardiser.is_on and self.standardiser.count < _FIRST_ROWS
        if is_new or schedules.is_due(_ADAPT_EVERY, since, self._steps):
            self._adapt([x.reshape(-1, *x.shape[2:])[:_ADAPT_EVERY] for x in batches.obs])

    def _extras(self, batches: Batch, places: np.ndarray) -> list[np.ndarray]:
        """Further `[K, B, ...]` arrays that the learner needs."""
        return []

    def _explore(self, leaves: Leaves, state: PolicyState) -> tuple[np.ndarray, PolicyState]:
        """The unit actions to take."""
        return self._dither(leaves, *self._intend(leaves, state))

    def _intend(self, leaves: Leaves, state: PolicyState) -> tuple[np.ndarray, PolicyState]:
        """The actions before any of them is replaced by a random one."""
        outputs = self._hopeful(leaves, self._policy.outputs(leaves, {})[0])
        actions = self._policy.choose(outputs, False)
        return self._noise(leaves, actions, state) if self._noise else (actions, state)

    def _hopeful(self, leaves: Leaves, outputs: np.ndarray) -> np.ndarray:
        """The values or logits of discrete actions, with any optimism."""
        if self._counts and self._counts.config.optimism and self._actions.discrete:
            return outputs + self._counts.optimism(leaves)
        return outputs

    def _dither(
        self, leaves: Leaves, actions: np.ndarray, state: PolicyState
    ) -> tuple[np.ndarray, PolicyState]:
        chance: Any = self.epsilon
        if self._counts and self._bonus and self._bonus.epsilon_scaler:
            novelty = self._counts.novelty(leaves, actions)
            wanted = (
                self._bonus.epsilon_scaler * novelty / np.maximum(self._counts.highest, novelty)
            )
            chance = np.maximum(wanted, self._bonus.epsilon_decay * state["epsilon"]).clip(
                chance, 1
            )
            state = state | {"epsilon": chance}
        if chance is not None and any((drawn := self._rng.random(len(actions)) < chance).tolist()):
            actions = np.where(drawn, self._random(len(actions)).T, actions.T).T
        if self._steps < self._config.random_steps:
            actions = self._random(len(actions))
        return actions, state

    def _random(self, count: int) -> np.ndarray:
        if self._actions.discrete:
            return self._rng.integers(self._actions.size, size=count)
        return self._rng.uniform(-1, 1, (count, self._actions.size))

    def draw_pictures_into(self, folder: Path) -> None:
        """Bring its pictures in a run's folder up to date."""
        if self._counts:
            self._counts.draw(folder / "visits.png")
