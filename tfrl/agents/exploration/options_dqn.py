"""Q-learning over options, from a replay whose entries cover a whole option each."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl import checks
from tfrl.agents.core.base import expected, require_served
from tfrl.agents.exploration.settings import OptionsDQNSettings
from tfrl.agents.model_free.dqn import DQN
from tfrl.envs.info import EnvInfo
from tfrl.envs.spaces import UnitActions
from tfrl.errors import InputError
from tfrl.models import backbones
from tfrl.policies.options import Behaviour, Option, OptionsPolicy
from tfrl.replay.kinds import BonusReplay, RankedReplay, ReplayKind
from tfrl.replay.options import OptionWriter
from tfrl.replay.windows import WindowReplay
from tfrl.rewards.bonuses import BONUSES, Bonus
from tfrl.types import PolicyState, Step


class OptionsDQN(DQN):
    """A DQN whose choices are the single actions, and after them some options.

    Args:
        options: each is a sequence of actions, or an object with `act(obs, taken)` and
            `stops(obs, taken)`, where `taken` counts its steps so far. An option takes at least
            one. Default: `num_macros` random sequences.
        backbone: encodes pictures: a Keras model, a `VAE`, or a `.keras` file. It is copied.
        bonus: an `ICM`, an `RND`, or a `CountBonus`, which pays for an option's first state.
        replay: a `RankedReplay` or a `BonusReplay`.
    """

    settings_type = OptionsDQNSettings
    _takes = (*BONUSES, RankedReplay, BonusReplay)
    _needs_windows = True
    _config: OptionsDQNSettings
    replay: WindowReplay

    def __init__(
        self,
        env: gym.Env | EnvInfo,
        options: Sequence[Sequence[int] | Behaviour] | None = None,
        *,
        backbone: object = None,
        bonus: Bonus | None = None,
        replay: ReplayKind | None = None,
        seed: int | None = None,
        **settings: Any,
    ) -> None:
        config, env = OptionsDQNSettings.of("OptionsDQN", settings), EnvInfo.of(env)
        self._singles = self._actions = UnitActions(env.action_space)
        require_served("OptionsDQN", self._actions, self._serves)
        options = given = None if options is None else _checked(options, env.action_space)
        settings, backbone = dataclasses.asdict(config), backbones.own_copy("backbone", backbone)
        self.quick_init(locals())
        self._draws_macros = options is None
        held = _macros(config, self._singles, checks.generator(seed)) if given is None else given
        choices = env.clone(action_space=gym.spaces.Discrete(self._singles.size + len(held)))
        super().__init__(
            choices, backbone=backbone, bonus=bonus, replay=replay, seed=seed, **settings
        )
        self.env_info = env
        self._whole = OptionsPolicy(env, self._policy, held, config.max_option_steps)
        self._writer = OptionWriter()
        self._acted: tuple[np.ndarray, PolicyState] | None = None  # From `act` to `observe`.

    @property
    def policy(self) -> OptionsPolicy:  # type: ignore[override]
        return self._whole

    def policy_snapshot(self) -> OptionsPolicy:  # type: ignore[override]
        """A copy of the policy."""
        twin = self._whole.clone(chooser=self._policy.clone())
        twin.env_statistics = self._whole.env_statistics
        return twin

    def initial_state(self, n: int) -> PolicyState:
        return super().initial_state(n) | self._whole.initial_state(n)

    def act(
        self, obs: Any, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, np.ndarray]]:
        choices, state, _ = super().act(obs, state, deterministic=deterministic)
        self._acted = actions, state = self._whole.follow(obs, state, choices)
        return actions, state, {}

    def get_state(self) -> dict[str, Any]:
        own = {"whole": self._whole.get_state(), "writer": self._writer.get_state()}
        return (
            super().get_state()
            | own
            | {"macros": self._whole.options if self._draws_macros else None}
        )

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        if state["macros"] is not None:
            self._whole.options = state["macros"]
        self._whole.set_state(state["whole"])
        self._writer.set_state(state["writer"])

    def _store(self, step: Step, rewards: np.ndarray) -> None:
        acted, self._acted = self._acted, None
        singles = self._singles.encode(step.actions)
        running, begins = singles, np.ones(len(singles), bool)
        if acted is not None and np.array_equal(acted[0], step.actions):  # Or another chose them.
            running, begins = acted[1]["option"], acted[1]["taken"] == 1
        obs, next_obs = map(self._observations.encode, (step.observations, step.next_observations))
        endings = np.asarray(step.terminated, bool), np.asarray(step.truncated, bool)
        novelties = self._counts.observe(obs, running) if self._counts else None
        steps = self.replay.entries(obs, running, rewards, next_obs, *endings, novelties)
        for entry in self._writer.add(steps, begins):
            self.replay.extend(entry)
        if self._config.train_primitives and (inside := running >= self._singles.size).any():
            apart = steps._replace(actions=singles, streams=-1 - steps.streams)
            self.replay.extend(apart.picked(inside))

    def take_networks_of(self, other: object) -> None:
        policy = expected(other.policy if isinstance(other, OptionsDQN) else other, OptionsPolicy)
        ours, theirs = (
            [each if isinstance(each, tuple) else type(each).__name__ for each in owner.options]
            for owner in (self._whole, policy)
        )
        longest = self._config.max_macro_length
        are_macros = all(isinstance(each, tuple) and len(each) <= longest for each in theirs)
        if ours != theirs and not (are_macros and self._draws_macros):
            raise InputError(f"its values are for other options, {theirs}")
        super().take_networks_of(other if isinstance(other, OptionsDQN) else policy.chooser)
        if self._draws_macros:  # Values belong to the sequences that they were learned for.
            self._whole.options = policy.options

    @property
    def _taken_actions(self) -> UnitActions:
        return self._singles


def _macros(
    config: OptionsDQNSettings, actions: UnitActions, rng: np.random.Generator
) -> list[Option]:
    lengths = rng.integers(
        min(2, config.max_macro_length), config.max_macro_length + 1, config.num_macros
    )
    return [tuple((actions.start + rng.integers(actions.size, size=n)).tolist()) for n in lengths]


def _checked(options: Any, space: gym.Space) -> list[Option]:
    found: list[Any] = []
    for option in options if isinstance(options, Iterable) else [None]:
        is_object = all(callable(getattr(option, name, None)) for name in ("act", "stops"))
        actions = tuple(option) if isinstance(option, Iterable) and not is_object else ()
        if not is_object and not (actions and all(map(space.contains, actions))):
            raise InputError(
                f"options must be a list, each of them a sequence of actions in {space} or an "
                f"object with act(obs, taken) and stops(obs, taken); got {options!r}"
            )
        found.append(option if is_object else tuple(map(int, actions)))
    return found
