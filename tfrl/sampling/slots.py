"""Copies of an environment that restart themselves, and that can be saved in mid-episode."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from tfrl import trees
from tfrl.envs import raw
from tfrl.envs.source import EnvSource
from tfrl.errors import InputError, brief
from tfrl.storage import codec


class Sight(NamedTuple):
    """An observation to act on."""

    obs: Any
    raw: Any  # From before a `NormalizedEnv`, or `None`.


class Outcome(NamedTuple):
    """What one action led to."""

    next_obs: Any
    reward: float
    terminated: bool
    truncated: bool
    info: dict[str, Any]
    sight: Sight  # What to act on next: `next_obs`, or the start of a new episode.


class SlotArguments(NamedTuple):
    """Those of `Slot`."""

    source: EnvSource
    seed: int
    number: int
    max_path_length: int
    saved: bytes | None
    plays: int


def episode_seed(seed: int, index: int, episode: int) -> int:
    """The reset seed of a copy's episode. It does not depend on which process holds the copy."""
    return int(np.random.SeedSequence(seed, spawn_key=(index, episode)).generate_state(1)[0])


class Slot:
    """Copy number `index`. It begins in a new episode, or where `saved` left off.

    Args:
        plays: the episodes in a row that get the same seed.
    """

    def __init__(
        self,
        source: EnvSource,
        seed: int,
        index: int,
        max_path_length: int,
        saved: bytes | None,
        plays: int,
    ) -> None:
        self._plays = plays
        self._source, self._seed, self._index, self.limit = source, seed, index, max_path_length
        self._actions: list[Any]
        self._normalised = raw.hides_observations(source.info)
        self._beyond_replay = "its wrappers' state" if raw.has_memory(source.info) else ""
        if saved is None:
            self.env, self._episode = source.make(), -1
            self.restart()
        else:
            state = codec.loads(saved)
            self._episode, self._actions = state["episode"], state["actions"]
            self._sight = Sight(state["obs"], state.get("raw"))
            self.env = self._replayed() if state["env"] is None else state["env"]

    @property
    def length(self) -> int:
        """The steps of its episode so far."""
        return len(self._actions)

    def observe(self) -> Sight:
        """The observation to act on."""
        return self._sight

    def step(self, action: Any) -> Outcome:
        """Act, and restart if that ends the episode."""
        # Copies, because some environments edit the action or reuse their buffers.
        obs, reward, terminated, truncated, info = self.env.step(trees.copied(action))
        self._actions.append(action)
        next_obs = self._see(obs, info)
        info = {key: _detached(value) for key, value in info.items()}
        truncated = truncated or (len(self._actions) >= self.limit and not terminated)
        if terminated or truncated:
            self.restart()
        reward = float(reward if isinstance(reward, float) else np.asarray(reward).item())
        return Outcome(next_obs, reward, bool(terminated), bool(truncated), info, self._sight)

    def call(self, name: str, args: Any, kwargs: Any) -> Any:
        """Call a method of the environment or of a wrapper, or read an attribute."""
        if not self.env.has_wrapper_attr(name):
            raise InputError(f"neither {self.env.unwrapped} nor its wrappers have {name!r}")
        if not callable(found := self.env.get_wrapper_attr(name)):
            return _detached(found)
        self._beyond_replay = "what Sampler.call did to it"
        result = found(*map(_detached, args), **{k: _detached(v) for k, v in kwargs.items()})
        self._begin_again()
        return result

    def statistics(self) -> raw.Statistics:
        return raw.statistics(self.env)

    def adopt(self, statistics: raw.Statistics, begin_again: bool) -> None:
        """Take on running statistics."""
        raw.adopt(self.env, statistics)
        if begin_again:
            self._begin_again()

    def save(self) -> bytes:
        """The environment itself if it pickles, or else the actions that lead back to its state."""
        state = {"episode": self._episode, "actions": self._actions, **self._sight._asdict()}
        try:
            return codec.dumps(state | {"env": self.env})
        except Exception as error:
            try:
                self._replayed().close()
            except InputError as mismatch:
                raise InputError(
                    f"cannot save {self.env.unwrapped}: it does not pickle ({brief(error)}), and "
                    f"{mismatch}"
                ) from error
        return codec.dumps(state | {"env": None})

    def close(self) -> None:
        """Release the environment."""
        self.env.close()

    def restart(self) -> None:
        """Begin the next episode."""
        self._episode, self._actions = self._episode + 1, []
        self._see(*self._reset(self.env))

    def _begin_again(self) -> None:
        """Repeat the reset of an episode that has no step yet, so that a change applies to it."""
        if not self._actions:
            before = self.statistics()
            self._see(*self._reset(self.env))
            raw.adopt(self.env, before)

    def _see(self, obs: Any, info: dict[str, Any]) -> Any:
        before = info["raw_observation"] if self._normalised else None
        self._sight = Sight(trees.copied(obs), trees.copied(before))
        return self._sight.obs

    def _reset(self, env: gym.Env) -> tuple[Any, dict[str, Any]]:
        return env.reset(seed=episode_seed(self._seed, self._index, self._episode // self._plays))

    def _replayed(self) -> gym.Env:
        if self._beyond_replay:
            raise InputError(f"a replay would lose {self._beyond_replay}: make it picklable")
        env = self._source.make()
        obs = self._reset(env)[0]
        for action in self._actions:
            obs = env.step(trees.copied(action))[0]
        if not data_equivalence(obs, self._sight.obs, exact=True):
            env.close()
            raise InputError(
                "replaying the episode's seed and actions leads to another state: draw all its "
                "randomness from self.np_random, or make it picklable"
            )
        return env


class SlotGroup:
    """The slots that one process holds. Each method answers with one entry for each slot."""

    def __init__(self, slots: Sequence[tuple[Any, ...]]) -> None:
        self._slots = [Slot(*arguments) for arguments in slots]

    def each(self, method: str, *arguments: Any) -> list[Any]:
        """Call the same method of every slot."""
        return [getattr(slot, method)(*arguments) for slot in self._slots]

    def step(self, actions: Sequence[Any]) -> list[Outcome | None]:
        """A slot whose action is `None` rests."""
        pairs = zip(self._slots, actions, strict=True)
        return [None if action is None else slot.step(action) for slot, action in pairs]

    def close(self) -> None:
        for slot in self._slots:
            slot.close()


def _detached(value: Any) -> Any:
    with contextlib.suppress(TypeError):  # A handle in an info cannot be copied, nor need be.
        return trees.copied(value)
    return value
