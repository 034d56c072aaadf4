"""Explore, Discover and Learn (Campos et al. 2020)."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self, cast

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from tfrl import checks, trees
from tfrl.agents.core.base import ModelFreeAgent, noted
from tfrl.agents.core.composed import Composed
from tfrl.agents.goals.ppo import GoalPPO
from tfrl.agents.goals.rewards import distance, name_of
from tfrl.agents.skills.quantizer import Quantizer
from tfrl.agents.skills.settings import EDLSettings
from tfrl.agents.skills.skill_sac import SkillSAC, WithSkills
from tfrl.envs import goals
from tfrl.envs.info import EnvInfo
from tfrl.envs.observations import vectors
from tfrl.errors import InputError
from tfrl.networks.builder import Builder
from tfrl.policies.skills import worker_env
from tfrl.rewards.bonuses import ICM, RND
from tfrl.types import Episode, PolicyState

_STATES = 4096  # That are drawn from the explorer's replay.
_NEAR = 0.2  # As a share of the mean distance from a centroid to the next.
_STAYING = 3.0  # Paid for a whole episode that near. It makes a skill hurry, and so go straight.


class _Worker(GoalPPO):
    """Its paths hold the goals beside the observation, so the policy does not see them."""

    def _goal_size(self) -> int:
        space: Any = self.env_info.observation_space
        return space["state"].shape[0]


class EDL(WithSkills):
    """Explores, sorts the states into skills with a VQ-VAE, and learns to reach each skill's own.

    The last stage is PPO with Sibling Rivalry. `policy.with_skill(z)` plays one skill or a blend,
    and `policy.centroids` holds their targets.

    Args:
        states: `[N, S]` that cover the space, in place of exploring.
        bonus: an `ICM` or an `RND`, for the explorer.
    """

    settings_type = EDLSettings
    _serves = ("bounded",)
    episodes_per_start = 2
    _config: EDLSettings
    _first: dict[bytes, int]  # The skills of first siblings, by their starts.

    def __init__(
        self,
        env: gym.Env | EnvInfo,
        states: ArrayLike | None = None,
        *,
        bonus: ICM | RND | None = None,
        seed: int | None = None,
        **settings: Any,
    ) -> None:
        env, settings = EnvInfo.of(env), dataclasses.asdict(EDLSettings.of("EDL", settings))
        goals.require_steady(env)
        if states is not None:
            space: Any = worker_env(env, 1).observation_space
            states = checks.batch("states", states, space["state"].shape).copy()
            if len(np.unique(states, axis=0)) < settings["skill_n"]:
                raise InputError("states must hold at least skill_n different rows: give more")
            if bonus is not None:
                raise InputError("a bonus is for the explorer, which states replace: drop one")
        self.quick_init(locals())
        self._states = states
        super().__init__(env, bonus=bonus, seed=seed, **settings)

    @property
    def code_use(self) -> np.ndarray:
        """Each skill's share of the states, or zeros until they are sorted."""
        return self._policy.code_use.copy()

    def act(
        self, obs: Any, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, np.ndarray]]:
        stage = {"learning": np.full(len(state["skill"]), self._has_skills)}
        actor: Any = super()
        if not deterministic and self._has_skills:
            state = self._as_siblings(obs, state)
        elif not deterministic:
            actor = self.members.get("explorer", actor)
        actions, state, notes = actor.act(obs, state, deterministic=deterministic)
        return actions, state, notes | stage

    def update(self) -> dict[str, float]:
        states = self._states
        if self._has_skills or (states is None and self._steps < self._config.explore_steps):
            return super().update()
        if states is None:
            states = cast(SkillSAC, self.members["explorer"]).visited(_STATES)
        return self._discover(states) if len(states) else {}

    def clone(self, **overrides: Any) -> Self:
        """With other `states`, it discovers its skills anew."""
        twin = super().clone(**overrides)
        if "states" in overrides:
            twin.policy.code_use[...] = twin.policy.moments.count[...] = 0
        return twin

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"first": dict(self._first)}

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self._first = dict(state["first"])

    @property
    def _has_skills(self) -> bool:
        return bool(self._policy.code_use.any())

    @property
    def _centroids(self) -> np.ndarray:
        return self._policy.params_beside_members["centroids"]

    @property
    def _radius(self) -> float:
        """An episode that ends this near its centroid succeeds.

        Without that prize, siblings that merely scatter around it would earn the most there is.
        """
        centroids = self._centroids
        gaps = np.sort(np.linalg.norm(centroids[:, None] - centroids, axis=2), axis=1)
        return _NEAR * float(gaps[:, 1].mean())

    def _build(self, bonus: ICM | RND | None) -> None:
        config = self._config
        goal = {"reward": "rivalry", "success_radius": 0.0, "success_ends": False}
        goal |= {"standardize": False}  # Discovery fixes the statistics.
        self._join(self._member(_Worker, worker_env(self.env_info, config.code_size), **goal), True)
        if self._states is None:
            own = {
                name: getattr(config, name) for name in ("skill_n", "hidden_sizes", "activation")
            }
            own |= {"objective": "smm", "normalize_inputs": True}
            self.members["explorer"] = SkillSAC(
                self.env_info, bonus=bonus, seed=self._seed(), **own
            )
        self._first = {}

    def _learning(self) -> Mapping[str, ModelFreeAgent | Composed]:
        stage = "worker" if self._has_skills else "explorer"
        return {name: member for name, member in self.members.items() if name == stage}

    def _discover(self, states: np.ndarray) -> dict[str, float]:
        config, policy, moments = self._config, self._policy, self._policy.moments
        sizes = states.shape[1], config.code_size
        networks = [
            Builder(vectors(given), self._rng).mlp(config.hidden_sizes, config.activation, made)
            for given, made in (sizes, sizes[::-1])
        ]
        moments.add(states)
        found = Quantizer(config, *networks).fit(policy.standard(states), self._rng)
        codes = found.codes - found.codes.mean(axis=0)  # Their offset and scale are arbitrary.
        codes /= np.linalg.norm(codes, axis=1).mean() or 1.0
        policy.place_skills(codes, moments.mean + moments.deviation * found.centroids, found.shares)
        return {"codes_used": float(np.count_nonzero(found.shares))}

    def _as_siblings(self, obs: Any, state: PolicyState) -> PolicyState:
        """An episode that repeats the start of another gets its skill."""
        fresh, state = np.flatnonzero(state["skill"] < 0), self._policy.with_skills(state)
        for index in fresh.tolist():
            if (start := name_of(trees.row(obs, index))) in self._first:
                state["skill"][index] = self._first.pop(start)
            else:
                self._first[start] = int(state["skill"][index])
        while len(self._first) > 8 * len(state["skill"]):  # Their siblings will not come.
            del self._first[next(iter(self._first))]
        return state

    def absorb(self, path: Episode, copies: int) -> None:
        if not self._has_skills and "explorer" in self.members:
            self.members["explorer"].absorb(path, copies)
        elif self._has_skills and noted(path, "learning", self)[0]:
            views, policy = self._views(path), self._policy
            goal = {"desired_goal": self._centroids[path["agent_infos"]["skill"]]}
            for side, view in views.items():
                views[side] = policy.standardised(view) | goal | {"achieved_goal": view["state"]}
            gaps = distance(views["next_observations"]["achieved_goal"], goal["desired_goal"])
            is_near, is_last = gaps < self._radius, path["terminated"] | path["truncated"]
            own = {"reached": is_near & is_last, "bonuses": _STAYING * is_near / len(gaps)}
            self._worker.absorb(path | views | own, copies)
