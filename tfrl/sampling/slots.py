"""Copies of an environment that restart themselves, and that can be saved in mid-episode."""

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from tfrl import trees
from tfrl.envs import learned, raw, rendering
from tfrl.envs.blueprint import Blueprint
from tfrl.envs.contexts import Contexts
from tfrl.envs.source import EnvSource
from tfrl.errors import InputError
from tfrl.sampling import chance
from tfrl.storage import codec, simulators

_PLAIN = (float, int, np.ndarray, np.generic, str, type(None))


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


def keeps_episode(saved: bytes) -> bool:
    """Whether the result of `Slot.save` leads back into its episode."""
    return not codec.loads(saved).get("is_lost")


def without_episode(saved: bytes) -> bytes:
    """The result of `Slot.save`, to go on from in a new environment."""
    state = codec.loads(saved)
    if isinstance(env := state["env"], gym.Env):
        state["statistics"] = raw.statistics(env)
    return codec.dumps(state | {"env": None, "blank": None, "is_lost": True})


class Slot:
    """Copy number `index`. It begins in a new episode, or where `saved` left off if it can.

    Args:
        plays: the episodes in a row that get the same seed.
    """

    env: gym.Env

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
        self._normalised = raw.hides_observations(source.info)
        state: Any = {"episode": 0, "actions": []} if saved is None else codec.loads(saved)
        self._episode: int = state["episode"]
        self._actions: list[Any] = state["actions"]
        # Of a simulator that repeats: it and its generators from before this episode's reset.
        self._start: tuple[Blueprint | None, Any] | None = None
        self._globals = chance.Globals(np.random.SeedSequence(seed, spawn_key=(index,)))
        self._is_resumed = saved is None or self._take_up(state)
        self._globals.set_state(state.get("globals"))
        if saved is None or not self._is_resumed:
            self._episode += bool(self._actions)
            self._open(state.get("blank"))
            if saved is not None and self.env is source.held(index):
                learned.given(self.env, source.info.learned)
            if statistics := state.get("statistics"):
                raw.adopt(self.env, statistics)
            self._begin()

    @property
    def length(self) -> int:
        """The steps of its episode so far."""
        return len(self._actions)

    def is_resumed(self) -> bool:
        """False if it was saved without its episode, and so began another."""
        return self._is_resumed

    def observe(self) -> Sight:
        """The observation to act on."""
        return self._sight

    def step(self, action: Any) -> Outcome:
        """Act, and restart if that ends the episode."""
        obs, reward, terminated, truncated, info = self._play(action)
        self._actions.append(action)
        next_obs = self._see(obs, info)
        info = {key: _detached(value) for key, value in info.items()}
        truncated = truncated or (len(self._actions) >= self.limit and not terminated)
        if (terminated or truncated) and not self._source.is_lent:
            self.restart()
        return Outcome(next_obs, reward, bool(terminated), bool(truncated), info, self._sight)

    def call(self, name: str, args: Any, kwargs: Any) -> Any:
        """Call a method of the environment or of a wrapper, or read an attribute."""
        if not self.env.has_wrapper_attr(name):
            raise InputError(f"neither {self.env.unwrapped} nor its wrappers have {name!r}")
        if not callable(found := self.env.get_wrapper_attr(name)):
            return _copy_or_itself(found)
        self._start = None  # A replay would lose what the method does.
        kwargs = {key: _copy_or_itself(value) for key, value in kwargs.items()}
        with self._globals, self._contexts:
            result = found(*map(_copy_or_itself, args), **kwargs)
        self.begin_again()
        return result

    def statistics(self) -> raw.Statistics:
        return raw.statistics(self.env)

    def adopt(self, statistics: raw.Statistics, begin_again: bool) -> None:
        """Take on running statistics."""
        raw.adopt(self.env, statistics)
        if begin_again:
            self.begin_again()

    def gathered(self) -> learned.Data:
        """What the user's own wrappers have gathered, asked of the first copy only."""
        return {} if self._index else learned.read(self.env)

    def sole(self) -> gym.Env | None:
        """Its environment, if that cannot be copied and so may be a device."""
        blueprint = Blueprint.of(self.env)
        is_copy = blueprint is not None and blueprint.is_copy
        return None if is_copy and self._source.held(self._index) is None else self.env

    def save(self) -> bytes:
        """The environment if it pickles, or the way back to its state if it is known to repeat.

        Of any other, what a new episode can use. This never fails, and never steps or opens one.
        """
        state = {"episode": self._episode, "actions": self._actions, **self._sight._asdict()}
        state |= {"globals": self._globals.get_state(), "statistics": self.statistics()}
        is_held = self._source.held(self._index) is not None
        state["env"] = None if is_held else Blueprint.exact(self.env)
        if state["env"] is None:
            if self._start is not None:
                state |= {"start": self._start, "mark": simulators.mark(self.env.unwrapped)}
            state["blank"], state["is_lost"] = self._blank(), self._start is None
        return codec.dumps(state)

    def close(self) -> None:
        """Release the environment, unless it is the source's."""
        if self.env is not self._source.held(self._index):
            rendering.close(self.env)

    def restart(self) -> None:
        """Begin the next episode."""
        self._episode += 1
        self._begin()

    def begin_again(self) -> None:
        """Repeat the reset of an episode that has no step yet, so that a change applies to it."""
        if not self._actions:
            before = self.statistics()
            self._begin()
            raw.adopt(self.env, before)

    def _open(self, blank: Blueprint | None) -> None:
        with self._globals:
            env = self._source.held(self._index) or (blank or self._source).make()
        key = (self._index, self._episode, 0)
        chance.reseed(env, np.random.SeedSequence(self._seed, spawn_key=key))
        self._use(env)

    def _use(self, env: gym.Env) -> None:
        self.env, self._step = env, raw.stepper(env)
        self._contexts = Contexts(env)
        if env is not self._source.held(self._index):
            weakref.finalize(self, self._contexts.free)  # For a sampler that is never closed.
        self._repeats = simulators.repeats(env.unwrapped)
        self._globals.is_needed = chance.may_use_globals(env)

    def _begin(self) -> None:
        self._actions = []
        blank = self._blank() if self._repeats else None
        self._start = None if blank is None else (blank, self._globals.get_state())
        self._see(*self._reset())

    def _blank(self) -> Blueprint | None:
        blank = Blueprint.of(self.env) if simulators.is_known(self.env.unwrapped) else None
        return blank if blank and blank.is_copy else None

    def _reset(self) -> tuple[Any, dict[str, Any]]:
        seed = episode_seed(self._seed, self._index, self._episode // self._plays)
        with self._globals, self._contexts:
            return self.env.reset(seed=seed)

    def _play(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        with self._globals, self._contexts:
            # A copy, because some environments edit the action.
            obs, reward, terminated, truncated, info = self._step(trees.copied(action))
        return obs, raw.as_number(reward), terminated, truncated, info

    def _see(self, obs: Any, info: dict[str, Any]) -> Any:
        before = info["raw_observation"] if self._normalised else None
        self._sight = Sight(trees.copied(obs), trees.copied(before))
        return self._sight.obs

    def _take_up(self, state: dict[str, Any]) -> bool:
        """Return to the saved episode, if that is possible."""
        self._sight = Sight(state["obs"], state.get("raw"))
        if state.get("is_lost"):
            return False
        if (env := state["env"]) is not None:
            try:
                self._use(env if isinstance(env, gym.Env) else env.make())
            except InputError:
                raise  # It names the code to supply.
            except Exception:  # Some objects pickle, and then fail to load.
                return False
            return True
        # Some files hold only the actions, which lead on from a new environment.
        self._start = blank, generators = state.get("start", (None, None))
        self._globals.set_state(generators)
        if blank is None:
            self._open(None)
        else:
            self._use(blank.make())
        if self._repeats:
            obs = self._reset()[0]
            for action in self._actions:
                obs = self._play(action)[0]
            mark = simulators.mark(self.env.unwrapped)
            if state["mark"] == mark if blank else data_equivalence(obs, state["obs"], exact=True):
                raw.adopt(self.env, state.get("statistics", []))
                return True
        self.close()
        return False


class SlotGroup:
    """The slots that one process holds. Each method answers with one entry for each slot."""

    def __init__(self, slots: Sequence[tuple[Any, ...]]) -> None:
        self._slots = [Slot(*arguments) for arguments in slots]
        if len({id(slot.env.unwrapped) for slot in self._slots}) < len(self._slots):
            raise InputError(
                "the function returns the same environment each time: make a new one in it, or "
                "pass the environment itself"
            )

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


def _copy_or_itself(value: Any) -> Any:
    try:
        return trees.copied(value)
    except Exception:  # A handle cannot be copied, nor need be.
        return value


def _detached(value: Any) -> Any:
    """A handle in an info becomes its description, so that the path can be saved."""
    if type(value) is dict:
        return {key: _detached(item) for key, item in value.items()}
    try:
        if not isinstance(value, _PLAIN):
            codec.dumps(value)
        return trees.copied(value)
    except Exception:
        return repr(value)
