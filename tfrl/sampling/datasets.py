"""Paths to and from Minari's data sets on the local disk."""

import contextlib
import os
import shutil
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from tfrl import trees
from tfrl.errors import InputError, brief, missing_extra
from tfrl.types import Episode

_KEYS = ("observations", "actions", "rewards", "next_observations", "terminated", "truncated")

_ROOT = "MINARI_DATASETS_PATH"


def load_minari(dataset: Any) -> list[Episode]:
    """The episodes of a data set, as paths that a model's `fit` takes. Nothing is downloaded.

    Args:
        dataset: the id of a local one, or a `minari.MinariDataset`.
    """
    minari = _minari()
    try:
        if isinstance(dataset, str):
            dataset = minari.load_dataset(dataset, download=False)
        if isinstance(dataset, minari.MinariDataset):
            return [_path(episode) for episode in dataset.iterate_episodes()]
    except FileNotFoundError:
        raise InputError(
            f"there is no Minari data set {dataset!r} in {_folder('')}: fetch it with `minari "
            f"download {dataset}`, or set MINARI_DATASETS_PATH"
        ) from None
    except (OSError, ValueError, KeyError, AssertionError) as error:
        raise InputError(
            f"cannot read the Minari data set {getattr(dataset, 'id', dataset)!r} "
            f"({brief(error)}): fetch or write it again"
        ) from error
    raise InputError(f"dataset must be an id or a minari.MinariDataset, got {dataset!r}")


def save_minari(paths: Sequence[Episode], dataset_id: str, env: gym.Env) -> None:
    """Write a sampler's `paths` from `env` as a new local data set, without their infos.

    Args:
        dataset_id: `name-v0` or `namespace/name-v0`.
    """
    minari = _minari()
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_dataset import parse_dataset_id

    if not isinstance(env, gym.Env):
        raise InputError(f"env must be the environment that gave the paths, got {env!r}")
    if not isinstance(paths, list | tuple) or not paths:
        raise InputError("paths must be a list of episodes, as Sampler.obtain_samples returns")
    try:
        parse_dataset_id(dataset_id)
    except (ValueError, TypeError):
        raise InputError(
            "dataset_id must be name-v0, or namespace/name-v0 with a namespace of two characters "
            f"or more, got {dataset_id!r}"
        ) from None
    if (folder := _folder(dataset_id)).exists():
        raise InputError(f"{folder} exists already: choose another name or version")
    buffers = [EpisodeBuffer(**_columns(path, index, env)) for index, path in enumerate(paths)]
    seen = _storable(env.observation_space, [buffer.observations for buffer in buffers])
    try:
        with _absolute_root(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*is (set to )?None")  # Authors and the like.
            minari.create_dataset_from_buffers(
                dataset_id,
                buffers,
                env if _has_plain_spec(env) else None,
                observation_space=seen,
                action_space=env.action_space,
                jpeg_encoding=False,
            )
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)  # A part would pass for the whole.
        raise


@contextlib.contextmanager
def _absolute_root() -> Iterator[None]:
    """Minari fails to write below a relative folder."""
    if given := os.environ.get(_ROOT):
        os.environ[_ROOT] = str(Path(given).absolute())
    try:
        yield
    finally:
        if given:
            os.environ[_ROOT] = given


def _minari() -> Any:
    try:
        import h5py  # noqa: F401
        import minari
    except ImportError:
        raise missing_extra("a Minari data set", "minari") from None
    return minari


def _folder(dataset_id: str) -> Any:
    from minari.storage import get_dataset_path

    return get_dataset_path(dataset_id)


def _path(episode: Any) -> Episode:
    terminated, truncated = (
        np.asarray(x, bool) for x in (episode.terminations, episode.truncations)
    )
    obs = _mapped(np.asarray, episode.observations)  # Minari gives text as lists.
    return {
        "observations": trees.row(obs, slice(-1)),
        "actions": _mapped(np.asarray, episode.actions),
        "rewards": np.asarray(episode.rewards),
        "next_observations": trees.copied(trees.row(obs, slice(1, None))),
        "terminated": terminated,
        "truncated": truncated,
        "dones": terminated | truncated,
    }


def _columns(path: Episode, index: int, env: gym.Env) -> dict[str, Any]:
    """Minari keeps one list of observations, which is one longer than the actions."""
    if not isinstance(path, Mapping) or not path.keys() >= set(_KEYS) or not len(path["rewards"]):
        raise InputError(f"path {index} must have at least one step of {', '.join(_KEYS)}")
    obs, following = path["observations"], path["next_observations"]
    for name, space in (("observations", env.observation_space), ("actions", env.action_space)):
        shape = space.shape
        if shape is not None and np.shape(path[name]) != (len(path["rewards"]), *shape):
            raise InputError(
                f"the {name} of path {index} do not have the shape {list(shape)} of env's: give "
                "the environment that it came from, with its wrappers"
            )
    inner = trees.row(obs, slice(1, None)), trees.row(following, slice(-1))
    begins, ends = _mapped(_text_as_list, inner)
    if not data_equivalence(begins, ends, exact=True):
        raise InputError(
            f"path {index} is not one episode, since a step does not begin where the last ended: "
            "give each episode as a path of its own"
        )
    terminated, truncated = (np.array(path[name], bool) for name in ("terminated", "truncated"))
    truncated[-1] |= not terminated[-1]
    every = trees.joined([obs, trees.row(following, slice(-1, None))])
    return {
        "id": index,
        "observations": _mapped(_text_as_list, every),
        "actions": _mapped(_text_as_list, path["actions"]),
        "rewards": np.asarray(path["rewards"]),
        "terminations": terminated,
        "truncations": truncated,
    }


def _mapped(change: Callable[[Any], Any], tree: Any) -> Any:
    if isinstance(tree, Mapping):
        return {key: _mapped(change, part) for key, part in tree.items()}
    if isinstance(tree, tuple):
        return tuple(_mapped(change, part) for part in tree)
    return change(tree)


def _text_as_list(column: np.ndarray) -> np.ndarray | list[str]:
    """NumPy's type for text depends on the longest entry, and HDF5 does not take it."""
    is_text = all(isinstance(entry, str) for entry in column)
    return list(map(str, column)) if is_text else column


def _storable(space: gym.Space, episodes: Sequence[Any]) -> gym.Space:
    """`space`, with `Text` for any other space of strings, such as MiniGrid's missions."""
    if isinstance(space, gym.spaces.Dict):
        parts = [(key, _storable(space[key], [each[key] for each in episodes])) for key in space]
        return gym.spaces.Dict(parts)
    if isinstance(space, gym.spaces.Tuple):
        return gym.spaces.Tuple(map(_storable, space, zip(*episodes, strict=True)))
    if isinstance(space, gym.spaces.Text) or not isinstance(episodes[0][0], str):
        return space
    texts = {text for episode in episodes for text in episode}
    letters = "".join(sorted(set().union(*texts)))
    return gym.spaces.Text(max(map(len, texts)), min_length=0, charset=letters)


def _has_plain_spec(env: gym.Env) -> bool:
    """Whether JSON can hold the recipe of `env`, so that Minari can build it again."""
    try:
        return env.spec is not None and bool(env.spec.to_json())
    except (TypeError, ValueError):
        return False
