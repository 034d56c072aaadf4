"""A policy or a critic, together with the normalisers of its environment."""

import contextlib
import copy
from collections.abc import Mapping
from typing import Protocol, runtime_checkable

import gymnasium as gym
import keras
import numpy as np

from tfrl import trees
from tfrl.envs import raw
from tfrl.envs.info import EnvInfo
from tfrl.envs.layers import layers
from tfrl.envs.observations import Leaf, ObservationCoder
from tfrl.envs.spaces import has_bounds
from tfrl.envs.wrappers.normalized import NormalizedEnv
from tfrl.errors import InputError
from tfrl.export import formats, scaling
from tfrl.export.checked import ROWS, Export
from tfrl.export.scaling import Scaling
from tfrl.types import Actor

_NORMALISERS = (NormalizedEnv, gym.wrappers.NormalizeObservation)


@runtime_checkable
class Exportable(Actor, Protocol):
    """A policy that is one network, or that can say why it is not."""

    env_info: EnvInfo
    env_statistics: raw.Statistics

    def exported_network(self) -> keras.Model:
        """From the leaves of an observation and any memory, to the action and the next memory."""


@runtime_checkable
class HasNetworks(Protocol):
    """An agent or a policy whose networks are Keras models."""

    @property
    def networks(self) -> Mapping[str, keras.Model]:
        """By name. Each takes the leaves of an observation first, and any `action` last."""


def of_policy(policy: Exportable) -> Export:
    """It takes observations from before the normalisers, and gives actions from after them."""
    model, rng = policy.exported_network(), np.random.default_rng(0)
    before, after = _scalings(policy)
    inputs, obs = _observations(policy, before, rng)
    state = {
        name: rng.uniform(-1, 1, start.shape).astype(np.float32)
        for name, start in policy.initial_state(ROWS).items()
    }
    actions, next_state, _ = policy.act(obs, state, deterministic=True)
    return Export(
        _between({0: before}, model, after),
        [column.astype(np.float32) for column in (*inputs, *state.values())],
        [after(actions) if after else actions, *next_state.values()],
    )


def of_network(owner: HasNetworks, name: str, policy: Exportable) -> Export:
    """One of `owner.networks`. It takes the observations and actions of `policy`'s export."""
    model, rng = owner.networks[name], np.random.default_rng(0)
    before, after = _scalings(policy)
    if "/" in name and (before or after):
        raise InputError(
            f"{name} does not see the environment itself, so its export cannot hold the "
            "normalisers: load the checkpoint, and save it from agent.networks"
        )
    given, obs = _observations(policy, before, rng)
    coder = ObservationCoder(policy.env_info.observation_space)
    known = {(x.name, x.shape): y for x, y in zip(coder.leaves, coder.encode(obs), strict=True)}
    shown = [
        known.get((x.name, x.shape[1:]), rng.uniform(-1, 1, (ROWS, *x.shape[1:])))
        for x in model.inputs
    ]
    inputs, scalings = [*given, *shown[1:]] if before else list(shown), {0: before}
    if after and model.inputs[-1].name == "action":
        inputs[-1], scalings[len(inputs) - 1] = after(shown[-1]), after.undone()
        shown[-1] = after.undone()(inputs[-1])
    inputs, shown = ([x.astype(np.float32) for x in each] for each in (inputs, shown))
    return Export(_between(scalings, model, None), inputs, formats.call(model, shown))


def _observations(
    policy: Exportable, before: Scaling | None, rng: np.random.Generator
) -> tuple[list[np.ndarray], object]:
    """Random inputs for an export, and the observations that the policy gets for them."""
    space = policy.env_info.observation_space
    if before is None:
        coder = ObservationCoder(space)
        obs = _samples(space, (), {leaf.path: leaf for leaf in coder.leaves}, rng)
        return coder.encode(obs), obs
    spreads = rng.standard_normal((ROWS, *before.shift.shape))
    given = (before.shift + spreads / before.scale).astype(np.float32)
    return [given], before(given)


def _scalings(policy: Exportable) -> tuple[Scaling | None, Scaling | None]:
    info = policy.env_info.trained_in or policy.env_info
    if not policy.env_statistics and not any(_normalises(cls) for cls, _ in info.wrappers):
        return None, None
    try:
        env = info.make()
    except InputError as error:
        cause = str(error).partition(": ")[0]  # Its advice is for commands that take --env.
        raise InputError(
            f"the export needs the environment's normalisers, but {cause}: use policy.pkl, or "
            "train in an environment that has an id or can be pickled"
        ) from error
    with contextlib.closing(env):
        found = layers(raw.frozen(env, policy.env_statistics))
        wrappers = [layer for layer in found if isinstance(layer, gym.Wrapper)]
        return scaling.of_observations(wrappers), scaling.of_actions(wrappers)


def _normalises(wrapper: type | str) -> bool:
    if isinstance(wrapper, str):  # A wrapper that could not be kept is known by its name.
        return wrapper in [cls.__name__ for cls in _NORMALISERS]
    return issubclass(wrapper, _NORMALISERS)


def _between(
    before: Mapping[int, Scaling | None], model: keras.Model, after: Scaling | None
) -> keras.Model:
    """`model`, behind a scaling for the inputs at some places, and before one of its output."""
    if not (after or any(before.values())):
        return model
    inputs = [keras.Input(x.shape[1:], name=x.name, dtype="float32") for x in model.inputs]
    shown = [each.in_keras(x) if (each := before.get(i)) else x for i, x in enumerate(inputs)]
    action, *memory = keras.tree.flatten(model(shown if shown[1:] else shown[0]))
    action = after.in_keras(action) if after else action
    outputs = [action, *memory] if memory else action
    return keras.Model(inputs if inputs[1:] else inputs[0], outputs, name=f"scaled_{model.name}")


def _samples(
    space: gym.Space,
    path: tuple[object, ...],
    leaves: Mapping[tuple[object, ...], Leaf],
    rng: np.random.Generator,
) -> object:
    """A batch of observations. A Box's own draws may be absurdly large, or no MiniGrid's codes."""
    if isinstance(space, gym.spaces.Dict):
        return {key: _samples(part, (*path, key), leaves, rng) for key, part in space.items()}
    if isinstance(space, gym.spaces.Tuple):
        return tuple(_samples(part, (*path, i), leaves, rng) for i, part in enumerate(space))
    shape = (ROWS, *leaves[path].shape)
    if leaves[path].kind == "grid":
        return rng.integers(leaves[path].counts, size=shape)
    if isinstance(space, gym.spaces.Box):
        bounded = has_bounds(space.low, space.high)
        low, high = np.where(bounded, space.low, -2.0), np.where(bounded, space.high, 2.0)
        return np.clip(rng.uniform(low, high, shape), space.low, space.high).astype(space.dtype)
    space = copy.deepcopy(space)
    space.seed(int(rng.integers(2**31)))
    return trees.stack([space.sample() for _ in range(ROWS)])
