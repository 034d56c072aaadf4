"""Scoring a policy on fresh episodes."""

import contextlib
import dataclasses
import math
import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tfrl import checks
from tfrl.envs import rendering
from tfrl.envs.info import env_of
from tfrl.envs.source import EnvLike, EnvSource
from tfrl.errors import InputError
from tfrl.sampling import stages
from tfrl.sampling.sampler import Sampler
from tfrl.sampling.view import keep_statistics, kept_statistics
from tfrl.training.reports.video import filming
from tfrl.types import Actor, Agent, Episode

_SALT = 0xE7A1  # Keeps the starts apart from those of a training run with the same seed.
# Keys of the info at an episode's last step, and the columns that they fill.
_INFO_COLUMNS = {
    "success": "success",
    "is_success": "success",
    "side_effects": "side_effects",
    "level": "level",
    "states_visited": "states_visited",
}


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """The undiscounted return and the length of each episode.

    Attributes:
        success_rate: the share whose last info has `success` or `is_success` set, if all have one.
        side_effects: the mean of that entry of the last infos, if all have one.
    """

    returns: list[float]
    lengths: list[int]
    success_rate: float | None = None
    side_effects: float | None = None

    @property
    def mean_return(self) -> float:
        return float(np.mean(self.returns))


def evaluate(
    policy: Any,
    env: EnvLike | EnvSource | None = None,
    episodes: int = 10,
    *,
    seed: int = 0,
    max_path_length: int | None = None,
    video: str | os.PathLike[str] | None = None,
    deterministic: bool = True,
) -> Evaluation:
    """Run whole episodes. The policy is left as it was.

    Normalisers are frozen, at the statistics that the policy was trained with if it has any, and
    the returns are the task's own. An environment that cannot be copied plays them all in turn.

    Args:
        env: by default, the one that the policy was trained in, or else built for. An id is made
            inside that one's wrappers.
        seed: decides the starts and the policy's own random numbers.
        max_path_length: by default, episodes end as they did in training, or as `env` ends them.
        video: a `.gif` or `.mp4` file, to hold the first episode.
        deterministic: take the policy's best actions, and do not draw them.
    """
    checks.integers(1, episodes=episodes)
    checks.integers(0, seed=seed)
    checks.flags(deterministic=deterministic)
    policy = policy.policy if isinstance(policy, Agent) else policy
    if not isinstance(policy, Actor):
        raise InputError(f"a {type(policy).__name__} cannot be evaluated: give a policy")
    rng = np.random.default_rng([seed, _SALT])
    played: list[tuple[np.ndarray, dict[str, Any]]] = []
    with contextlib.ExitStack() as stack:
        built_for, is_own = env_of(policy), env is None
        if built_for is not None and (env is None or isinstance(env, str)):
            env = stack.enter_context(rendering.closing(built_for.make(env)))
        if env is None:
            raise InputError("this policy does not know its environment: pass env (--env ID)")
        if (source := EnvSource.of(env)) is not env:
            stack.callback(source.close)
        limit = source.path_limit if max_path_length is None else max_path_length
        if built_for is not None and is_own and max_path_length is None:
            limit = built_for.scoring_limit(limit)
        stack.enter_context(_drawing_from(policy, rng.spawn(1)[0]))
        statistics = kept_statistics(policy)
        # The sampler would put those of a frozen environment in their place.
        stack.callback(keep_statistics, policy, statistics)
        batches = stages.batches(source, episodes, statistics, built_for and built_for.trained_in)
        stack.callback(batches.close)
        for envs in batches:
            with contextlib.ExitStack() as film:
                if video is not None and not played:
                    envs = [
                        film.enter_context(filming(envs[0], video, not source.is_open)),
                        *envs[1:],
                    ]
                own_seed = int(rng.integers(2**63))
                sampler = Sampler(source.lending(envs), policy, len(envs), limit, seed=own_seed)
                played += sampler.score(deterministic)
    returns = [float(rewards.sum()) for rewards, _ in played]
    for number, value in enumerate(returns, 1):
        if not math.isfinite(value):
            raise InputError(
                f"the rewards of episode {number} add up to {value}, so it has no score: check the "
                "environment, and the actions that the policy gives it"
            )
    ends = [outcomes({"env_infos": infos}) for _, infos in played]
    rate = _mean([bool(end["success"]) if "success" in end else None for end in ends])
    damage = _mean([end.get("side_effects") for end in ends])
    return Evaluation(returns, [len(rewards) for rewards, _ in played], rate, damage)


def outcomes(path: Episode) -> dict[str, float]:
    """What the last info says of an episode, by the columns of `progress.csv`."""
    found = {}
    for key, column in _INFO_COLUMNS.items():
        last = path["env_infos"].get(key, [None])
        if not isinstance(last, Mapping) and isinstance(
            last[-1], int | float | np.number | np.bool_
        ):
            found[column] = float(last[-1])
    return found


def _mean(values: list[Any]) -> float | None:
    return None if None in values or not np.isfinite(values).all() else float(np.mean(values))


@contextlib.contextmanager
def _drawing_from(policy: Any, rng: np.random.Generator) -> Iterator[None]:
    own = getattr(policy, "rng", None)
    if not isinstance(own, np.random.Generator):
        yield
        return
    policy.rng = rng
    try:
        yield
    finally:
        policy.rng = own
