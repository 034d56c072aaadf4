"""What normalising wrappers do to observations and actions, as a map of each entry by itself."""

import dataclasses
from collections.abc import Callable, Sequence

import gymnasium as gym
import keras
import numpy as np
from gymnasium import wrappers
from keras import ops
from numpy.typing import ArrayLike

from tfrl.envs.layers import TRANSPARENT
from tfrl.envs.wrappers.normalized import NormalizedEnv
from tfrl.envs.wrappers.rl2 import RL2Env
from tfrl.envs.wrappers.trials import Trials
from tfrl.errors import InputError

_LARGEST = float(np.finfo(np.float32).max)
_KEEP_BOTH = (
    *(gym.Wrapper, gym.RewardWrapper, *TRANSPARENT, Trials),
    *(wrappers.Autoreset, wrappers.NormalizeReward, wrappers.RepeatAction),
)
_KEEP_OBSERVATIONS = (*_KEEP_BOTH, gym.ActionWrapper, wrappers.StickyAction)
_KEEP_ACTIONS = (
    *(*_KEEP_BOTH, gym.ObservationWrapper, wrappers.FrameStackObservation),
    *(wrappers.MaxAndSkipObservation, wrappers.TimeAwareObservation),
)


@dataclasses.dataclass(frozen=True)
class Scaling:
    """`clip((x - shift) * scale, low, high)`. A chain of these is one as well."""

    shift: np.ndarray
    scale: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def identity(cls, shape: Sequence[int]) -> "Scaling":
        return cls(*(np.full(shape, value) for value in (0.0, 1.0, -np.inf, np.inf)))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.clip((x - self.shift) * self.scale, self.low, self.high)

    def standardised(self, mean: ArrayLike, spread: ArrayLike) -> "Scaling":
        """This, and then `(y - mean) / spread` for a positive `spread`."""
        low, high = ((bound - mean) / spread for bound in (self.low, self.high))
        return Scaling(self.shift + mean / self.scale, self.scale / spread, low, high)

    def clipped(self, low: ArrayLike, high: ArrayLike) -> "Scaling":
        """This, and then a clip."""
        return Scaling(self.shift, self.scale, *np.clip([self.low, self.high], low, high))

    def undone(self) -> "Scaling":
        """The inverse, for values within `low` and `high`."""
        return Scaling.identity(self.shift.shape).standardised(-self.shift * self.scale, self.scale)

    def stretched(self, source: gym.spaces.Box, target: gym.spaces.Box) -> "Scaling":
        """This, and then the linear map from the bounds of `source` to those of `target`."""
        old, new = (np.array([box.low, box.high], float) for box in (source, target))
        bounded = np.isfinite([old, new]).all(axis=(0, 1))
        fixed = bounded & (new[0] == new[1])
        moved = self.clipped(*(np.where(fixed, new[0], end) for end in (-np.inf, np.inf)))
        old, new = (np.where(bounded & ~fixed, [b[0], b[1] - b[0]], 1.0) for b in (old, new))
        return moved.standardised(old[0] - new[0] * old[1] / new[1], old[1] / new[1])

    def arranged(self, move: Callable[[np.ndarray], np.ndarray]) -> "Scaling":
        """The same for entries that `move` puts in other places."""
        return Scaling(*map(move, dataclasses.astuple(self)))

    def extended(self, size: int) -> "Scaling":
        """For a vector of `size` entries, whose further ones stay as they are."""
        rest = Scaling.identity([size - self.shift.size])
        return Scaling(*map(np.append, dataclasses.astuple(self), dataclasses.astuple(rest)))

    def in_keras(self, x: keras.KerasTensor) -> keras.KerasTensor:
        """In float32. The shift goes in two parts, lest its rounding outweigh a small spread."""
        shift, scale, low, high = (np.ravel(each) for each in dataclasses.astuple(self))
        coarse = shift.astype(np.float32)
        y = ops.subtract(ops.reshape(x, (-1, shift.size)), coarse)
        fine = ((coarse - shift) * scale).astype(np.float32)
        y = ops.add(ops.multiply(y, scale.astype(np.float32)), fine)
        if np.isfinite([low, high]).any():
            low, high = np.clip([low, high], -_LARGEST, _LARGEST).astype(np.float32)
            y = ops.minimum(ops.maximum(y, low), high)
        return ops.reshape(y, (-1, *x.shape[1:]))


def of_observations(layers: Sequence[gym.Wrapper]) -> Scaling | None:
    """From the values before all normalisers to those that the outermost of `layers` shows."""
    scaling = None
    for layer in reversed(layers):
        if isinstance(layer, wrappers.NormalizeObservation):
            mean, spread = layer.obs_rms.mean, np.sqrt(layer.obs_rms.var + layer.epsilon)
            is_stock = type(layer).observation is wrappers.NormalizeObservation.observation
        elif isinstance(layer, NormalizedEnv) and layer.normalize_obs:
            mean, spread = layer.statistics["obs_mean"], np.sqrt(layer.statistics["obs_var"]) + 1e-8
            is_stock = _steps_as(layer, NormalizedEnv, RL2Env)
        else:
            scaling = scaling and _shown_by(layer, scaling)
            continue
        if not is_stock:
            raise _in_the_way(layer, "observations")
        scaling = (scaling or Scaling.identity(np.shape(mean))).standardised(mean, spread)
        if isinstance(layer, RL2Env):
            scaling = _shown_by(layer, scaling)
    return scaling


def of_actions(layers: Sequence[gym.Wrapper]) -> Scaling | None:
    """From the actions that the outermost of `layers` takes to those after every rescaling."""
    rescaling = [index for index, layer in enumerate(layers) if _rescales(layer)]
    if not rescaling:
        return None
    scaling = Scaling.identity(layers[rescaling[-1]].action_space.shape or ())
    for layer in layers[: rescaling[-1] + 1]:
        outer, inner = layer.action_space, layer.env.action_space
        if _steps_as(layer, *_KEEP_ACTIONS) or type(layer) is wrappers.StickyAction:
            continue
        if not (isinstance(outer, gym.spaces.Box) and isinstance(inner, gym.spaces.Box)):
            raise _in_the_way(layer, "actions")
        if _steps_as(layer, NormalizedEnv, RL2Env) or type(layer) is wrappers.RescaleAction:
            scaling = scaling.stretched(outer, inner)
        elif type(layer) is not wrappers.ClipAction:
            raise _in_the_way(layer, "actions")
        scaling = scaling.clipped(inner.low, inner.high)
    return scaling


def _shown_by(layer: gym.Wrapper, scaling: Scaling) -> Scaling:
    """`scaling`, carried through a wrapper that lies outside a normaliser."""
    shape = layer.observation_space.shape
    if shape is None:
        raise _in_the_way(layer, "observations")
    if _steps_as(layer, NormalizedEnv, *_KEEP_OBSERVATIONS):
        return scaling
    if _steps_as(layer, RL2Env) or type(layer) is wrappers.TimeAwareObservation:
        return scaling.extended(shape[0])
    if type(layer) in (wrappers.FlattenObservation, wrappers.ReshapeObservation):
        return scaling.arranged(lambda entries: entries.reshape(shape))
    if type(layer) is wrappers.FrameStackObservation and layer.padding_type == "reset":
        return scaling.arranged(lambda entries: np.broadcast_to(entries, shape))
    if type(layer) is wrappers.TransformObservation and shape == scaling.shift.shape:
        return scaling.clipped(*_clip_in(layer, shape))
    raise _in_the_way(layer, "observations")


def _clip_in(layer: gym.ObservationWrapper, shape: tuple[int, ...]) -> list[np.ndarray]:
    """The bounds of a function that only clips, as is usual after `NormalizeObservation`."""
    rng = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        bounds = [layer.observation(np.full(shape, end, np.float32)) for end in (-np.inf, np.inf)]
        for size in np.geomspace(1e-3, 1e6, 200):
            x = rng.normal(0, size, shape).astype(np.float32)
            if not np.array_equal(layer.observation(x.copy()), np.clip(x, *bounds)):
                raise _in_the_way(layer, "observations")
    return bounds


def _rescales(layer: gym.Wrapper) -> bool:
    space = layer.action_space
    is_float = isinstance(space, gym.spaces.Box) and np.issubdtype(space.dtype, np.floating)
    return isinstance(layer, NormalizedEnv) and is_float


def _steps_as(layer: gym.Wrapper, *known: type[gym.Wrapper]) -> bool:
    """Whether it has the `step` and `reset` of one of these, as its subclasses may not."""
    return any((type(layer).step, type(layer).reset) == (cls.step, cls.reset) for cls in known)


def _in_the_way(layer: gym.Wrapper, what: str) -> InputError:
    return InputError(
        f"the export cannot hold the normaliser, because the wrapper {type(layer).__name__} lies "
        f"between it and the policy, and may change the {what}: train with that wrapper inside "
        "the normaliser, or use policy.pkl"
    )
