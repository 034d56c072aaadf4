"""Checking the paths and the arrays that models are given."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from tfrl import checks
from tfrl.envs import raw
from tfrl.envs.spaces import ActionCoder
from tfrl.errors import InputError
from tfrl.types import Episode

TRANSITION = ("observations", "actions", "next_observations")

_Result = TypeVar("_Result")


def each_path(
    paths: object, keys: Sequence[str], read: Callable[[Episode], _Result]
) -> list[_Result]:
    """`read` of each path, which must have the `keys`, with raw values for normalised ones."""
    if not isinstance(paths, list | tuple) or not all(isinstance(p, Mapping) for p in paths):
        raise InputError(
            f"expected a list of paths, which are dicts with {', '.join(keys)}, as "
            f"Sampler.obtain_samples returns; got a {type(paths).__name__}"
        )
    results = []
    for index, path in enumerate(paths):
        if missing := [key for key in keys if key not in path]:
            raise InputError(f"path {index} lacks {', '.join(missing)}; it needs {', '.join(keys)}")
        try:
            results.append(read(raw.steady(path)))
        except InputError as error:
            raise InputError(f"in episode {index} (path {index} of the list), {error}") from None
    return results


def encoded(coder: ActionCoder, actions: ArrayLike) -> np.ndarray:
    """`ActionCoder.encode` in float64."""
    if coder.discrete:
        return coder.encode(actions).astype(np.float64)
    return checks.batch("actions", actions, coder.space.shape, "float64").reshape(-1, coder.size)


def transitions(
    obs_size: int, coder: ActionCoder, obs: ArrayLike, actions: ArrayLike, next_obs: ArrayLike
) -> list[np.ndarray]:
    """The three columns in float64, with the actions encoded."""
    columns = {
        "obs": checks.batch("obs", obs, (obs_size,), "float64"),
        "actions": encoded(coder, actions),
        "next_obs": checks.batch("next_obs", next_obs, (obs_size,), "float64"),
    }
    checks.same_length(**columns)
    return list(columns.values())


def like(obs: ArrayLike, values: np.ndarray) -> np.ndarray:
    """Results in float32 if `obs` were given so, and otherwise in float64."""
    return values.astype(np.float32) if np.asarray(obs).dtype == np.float32 else values
