"""A policy that plays one of several skills in each episode."""

import numbers
from collections.abc import Mapping
from typing import Any, Self

import gymnasium as gym
import keras
import numpy as np
from numpy.typing import ArrayLike

from tfrl import checks
from tfrl.envs import goals
from tfrl.envs.info import EnvInfo
from tfrl.envs.spaces import space_name
from tfrl.errors import InputError
from tfrl.policies.composite import CompositePolicy
from tfrl.policies.network import NetworkPolicy
from tfrl.running import Moments
from tfrl.types import PolicyState

_CLIP = 5.0


def worker_env(env: EnvInfo, code_size: int) -> EnvInfo:
    """What the network of a `SkillPolicy` is built for."""
    space: Any = env.observation_space
    space = space["observation"] if goals.has_goals(space) else space
    if not isinstance(space, gym.spaces.Box) or len(space.shape) != 1:
        raise InputError(
            f"skills are told apart by a vector of state, got {space_name(space)}: wrap the "
            "environment in gymnasium.wrappers.FlattenObservation, or use SNNHRL for a Discrete"
        )
    sizes = {"skill": code_size, "state": space.shape[0]}
    boxes: Any = {name: gym.spaces.Box(-np.inf, np.inf, (size,)) for name, size in sizes.items()}
    return env.clone(observation_space=gym.spaces.Dict(boxes))


class SkillPolicy(CompositePolicy):
    """Draws a skill for each episode, and gives its number in the info as `skill`.

    Its network sees the skill's code and the state, which for a task with goals is `observation`.
    """

    def __init__(
        self,
        env: EnvInfo,
        members: Mapping[str, NetworkPolicy],
        skill_n: int,
        normalize_inputs: bool,
        seed: int | None = None,
    ) -> None:
        self.quick_init(locals())
        super().__init__(seed)
        self.env_info, self.members, self._normalizes = env, members, normalize_inputs
        code, self._state_leaf = members["worker"].coder.leaves
        self._codes = np.eye(skill_n, *code.shape, dtype=np.float32)
        self._centroids = np.zeros((skill_n, *self._state_leaf.shape), np.float32)
        self.skill_n, self.code_use = skill_n, np.zeros(skill_n)
        self.moments = Moments(self._state_leaf.shape)
        self._blend: np.ndarray | None = None

    @property
    def centroids(self) -> np.ndarray | None:
        """`[skill_n, S]` states that the skills head for, once `EDL` has discovered them."""
        return self._centroids.copy() if self.code_use.any() else None

    def place_skills(self, codes: ArrayLike, centroids: ArrayLike, shares: ArrayLike) -> None:
        """Take what `EDL` has discovered: each skill's code, target and share of the states."""
        self._codes[...], self._centroids[...], self.code_use[...] = codes, centroids, shares

    def with_skill(self, skill: Any) -> Self:
        """A copy that always plays one skill, given by its number or as a weight for each skill."""
        count = self.skill_n
        if isinstance(skill, numbers.Integral) and skill in range(count):
            skill = np.eye(count)[int(skill)]
        if np.shape(skill) != (count,):
            raise InputError(
                f"skill must be a number from 0 to {count - 1}, or {count} weights, got {skill!r}"
            )
        twin = self.whole_copy()
        twin.set_state(twin.get_state() | {"blend": checks.batch("skill", skill, ())})
        return twin

    def initial_state(self, n: int) -> PolicyState:
        return {"skill": np.full(n, -1)}

    def act(
        self, obs: Any, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, np.ndarray]]:
        state = self.with_skills(state)
        view = self.standardised(self.view(obs, state["skill"]))
        actions = self.members["worker"].act(view, {}, deterministic=deterministic)[0]
        return actions, state, {"skill": state["skill"]}

    def get_params(self) -> dict[str, Any]:
        own = {"codes": self._codes, "centroids": self._centroids, "code_use": self.code_use}
        return super().get_params() | own | self.moments.params

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"blend": self._blend}

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self._blend = state["blend"]

    def with_skills(self, state: PolicyState) -> PolicyState:
        """With a skill for each episode that has just begun."""
        skills = state["skill"].copy()
        if self._blend is not None:
            skills[:] = self._blend.argmax()
        elif count := np.count_nonzero(skills < 0):
            skills[skills < 0] = self.rng.integers(self.skill_n, size=count)
        return state | {"skill": skills}

    def view(self, obs: Any, skills: np.ndarray) -> dict[str, np.ndarray]:
        """The codes of `skills`, and the raw states."""
        states = obs["observation"] if isinstance(obs, Mapping) and "observation" in obs else obs
        states = checks.batch("the observation", states, self._state_leaf.shape)
        if self._blend is None:
            return {"skill": self._codes[skills], "state": states}
        return {"skill": np.tile(self._blend @ self._codes, (len(states), 1)), "state": states}

    def standardised(self, view: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """A `view` as the worker gets it."""
        return view | {"state": self.standard(view["state"])}

    def standard(self, states: np.ndarray) -> np.ndarray:
        """States as the worker gets them."""
        if not self._normalizes:
            return states
        return ((states - self.moments.mean) / self.moments.deviation).clip(-_CLIP, _CLIP)

    def exported_network(self) -> keras.Model:
        raise InputError("skills are no single network to export: use the run's policy.pkl")
