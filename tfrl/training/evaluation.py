"""Scoring a policy on fresh episodes."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tfrl import checks
from tfrl.envs import raw
from tfrl.envs.info import env_of
from tfrl.envs.source import EnvLike, EnvSource
from tfrl.errors import InputError
from tfrl.sampling.sampler import Sampler
from tfrl.sampling.slots import episode_seed
from tfrl.sampling.view import keeper_of_statistics
from tfrl.training.video import Camera
from tfrl.types import Actor, Agent, Episode

_BATCH = 32  # Episodes that run side by side.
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

    A `NormalizedEnv` is frozen, at the statistics that the policy was trained with if it has any.
    The returns are the environment's own.

    Args:
        env: by default, the one that the policy was built for. An id is made inside that one's
            wrappers.
        seed: decides the starts and the policy's own random numbers.
        max_path_length: by default the environment's time limit, or 1000 if it has none.
        video: a `.gif` or `.mp4` file, to hold the first episode.
        deterministic: take the policy's best actions, and do not draw them.
    """
    checks.integers(1, episodes=episodes)
    checks.integers(0, seed=seed)
    checks.flags(deterministic=deterministic)
    policy = policy.policy if isinstance(policy, Agent) else policy
    if not isinstance(policy, Actor):
        raise InputError(f"a {type(policy).__name__} cannot be evaluated: give a policy")
    if (built_for := env_of(policy)) is not None and (env is None or isinstance(env, str)):
        env = built_for.make(env)
    if env is None:
        raise InputError("this policy does not know its environment: pass env (--env ID)")
    keeper = keeper_of_statistics(policy)
    source = _frozen(EnvSource.of(env), [] if keeper is None else keeper.env_statistics)
    limit = source.path_limit if max_path_length is None else max_path_length
    rng = np.random.default_rng([seed, _SALT])
    paths: list[Episode] = []
    with contextlib.ExitStack() as stack:
        camera = None if video is None else stack.enter_context(Camera(source, video))
        stack.enter_context(_drawing_from(policy, rng.spawn(1)[0]))
        if keeper is not None:  # The sampler would put those of a frozen `env` in their place.
            stack.callback(setattr, keeper, "env_statistics", keeper.env_statistics)
        while (count := min(_BATCH, episodes - len(paths))) > 0:
            with Sampler(source, policy, count, limit, seed=int(rng.integers(2**63))) as sampler:
                batch = sampler._episodes(count, random=False, deterministic=deterministic)
            if camera is not None and not paths:
                camera.film(episode_seed(sampler._seed, 0, 0), batch[0]["actions"])
            paths += batch
    rewards = [raw.steady(path)["rewards"] for path in paths]
    won, done = ([outcomes(path).get(key) for path in paths] for key in ("success", "side_effects"))
    rate = None if None in won else sum(map(bool, won)) / len(won)
    damage = None if None in done else float(np.mean(np.array(done)))
    return Evaluation([float(r.sum()) for r in rewards], [len(r) for r in rewards], rate, damage)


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


def _frozen(source: EnvSource, trained_with: raw.Statistics) -> EnvSource:
    if not trained_with and not raw.settings(source.info):
        return source
    return EnvSource(
        source.info, source.path_limit, lambda: raw.frozen(source.make(), trained_with)
    )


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
