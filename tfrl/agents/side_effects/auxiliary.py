"""Random rewards of the state, and the penalty for changing how much of them can be attained."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import keras
import numpy as np

from tfrl.agents.side_effects.settings import AUPSettings
from tfrl.envs.observations import Leaf
from tfrl.errors import InputError
from tfrl.models.vae.vae import VAE
from tfrl.networks.fast import plain
from tfrl.networks.standardiser import Standardiser
from tfrl.running import Moments

_SMALLEST_SCALE = 0.1  # Values are standardised, so they pass through zero.
_LONGEST_VECTOR = 2048  # The VAE whitens channels, at a cost that grows with their cube.


def penalty(values: np.ndarray, actions: np.ndarray, noop: int, use_scale: bool) -> np.ndarray:
    """`[N]` mean gaps between the values of `actions` and the no-op's. `values` is `[N, n, A]`."""
    idle = values[:, :, noop]
    gaps = np.abs(values[np.arange(len(values)), :, actions] - idle).mean(axis=1)
    return gaps / np.maximum(np.abs(idle).mean(axis=1), _SMALLEST_SCALE) if use_scale else gaps


class AuxiliaryRewards:
    """Random linear functions of an observation's numbers, or of the latent means of a VAE.

    The VAE sees the first picture of an observation. If there is none, it sees all the numbers as
    the channels of one pixel.

    Args:
        key: read only this entry of a dict.

    Attributes:
        vae: None for projections.
    """

    def __init__(
        self,
        config: AUPSettings,
        leaves: Sequence[Leaf],
        key: str | None,
        standardiser: Standardiser,
        rng: np.random.Generator,
    ) -> None:
        self._leaves, self._standardiser = leaves, standardiser
        self._read = [i for i, leaf in enumerate(leaves) if key is None or leaf.path[:1] == (key,)]
        if not self._read:
            keys = sorted({str(leaf.path[0]) for leaf in leaves if leaf.path})
            fix = f"give one of {', '.join(keys)}" if keys else "leave it out"
            raise InputError(f"aux_key={key!r} is no key of the observations: {fix}")
        self._picture = next((i for i in self._read if leaves[i].axes), None)
        blank = [np.zeros((1, *leaf.shape), leaf.dtype) for leaf in leaves]
        self.vae: Any = None
        if config.random_projection:
            weights = rng.random((self._numbers(blank).shape[1], config.n_rfn))
        else:
            # A latent has no sign of its own, and weights of both signs make rewards less alike.
            weights = rng.standard_normal((config.z_dim, config.n_rfn))
            self.vae = self._new_vae(config, self._frames(blank).shape[1:], rng)
        self._weights = weights.astype(np.float32)
        channels = self.vae.channels if self.vae else 0
        self._range = np.array([[0.0] * channels, [1.0] * channels], np.float32)
        self._moments = Moments((config.n_rfn,))

    def __call__(self, obs: Sequence[np.ndarray]) -> np.ndarray:
        """`[N, n]`."""
        rewards = (self._unscaled(obs) - self._moments.mean) / self._moments.deviation
        return rewards.astype(np.float32)

    @property
    def params(self) -> dict[str, Any]:
        own = {"weights": self._weights, "range": self._range, **self._moments.params}
        return own | {f"vae/{k}": v for k, v in (self.vae.get_params() if self.vae else {}).items()}

    def encoder(self) -> keras.Model:
        """That of the VAE, for 255 times the numbers that it sees, whatever their range is."""
        (low, high), inner = self._range, self.vae.encoder
        if not low.any() and (high == 1).all():
            return inner
        x = given = keras.Input(inner.input_shape[1:], name="pixels", dtype="float32")
        scale, offset = (1 / (high - low)).tolist(), (-255 * low / (high - low)).tolist()
        x = keras.layers.Rescaling(scale, offset, dtype="float32")(x)
        return keras.Model(given, inner(keras.ops.clip(x, 0, 255)), name="encoder")

    def cover(self, batches: Iterable[Sequence[np.ndarray]]) -> None:
        """Set each channel's range, which the VAE sees as 0 to 1.

        It takes in 0 and 1 too, unless the channel is a number in units that need standardising.
        """
        ends, is_moved = [], np.zeros(self._range.shape[1], bool)
        for obs in batches:
            frames = self._frames(obs)
            ends += [frames.min(axis=(0, 1, 2)), frames.max(axis=(0, 1, 2))]
            if self._picture is None:
                is_moved |= (self._numbers(obs) != frames[:, 0, 0]).any(axis=0)
        low, high = np.min(ends, axis=0), np.max(ends, axis=0)
        wide = np.minimum(low, 0), np.maximum(high, 1)
        self._range[...] = np.where(is_moved & (low < high), (low, high), wide)

    def train(self, obs: Sequence[np.ndarray]) -> dict[str, float]:
        """One update of the VAE."""
        return self.vae.train_step(self._pictures(obs))

    def standardise(self, batches: Iterable[Sequence[np.ndarray]]) -> None:
        """Give each reward mean 0 and deviation 1 on these batches of observations."""
        self._moments.count[...] = 0
        for obs in batches:
            self._moments.add(self._unscaled(obs))

    def get_state(self) -> dict[str, Any]:
        """`params` are saved by their owner."""
        return self.vae.get_state() | {"params": None} if self.vae else {}

    def set_state(self, state: Mapping[str, Any]) -> None:
        if self.vae:
            self.vae.set_state({**state, "params": self.vae.get_param_values()})

    def _new_vae(
        self, config: AUPSettings, shape: tuple[int, ...], rng: np.random.Generator
    ) -> VAE:
        if shape[2] > _LONGEST_VECTOR:
            raise InputError(
                f"the VAE takes vectors of at most {_LONGEST_VECTOR} numbers, got {shape[2]}: show "
                "them as a picture, or set random_projection"
            )
        halvings = min(max(math.floor(math.log2(min(shape[:2]))) - 1, 1), 4)
        return VAE(
            config.z_dim,
            (shape[0], shape[1]),
            shape[2],
            config.vae_learning_rate,
            likelihood="continuous_bernoulli",
            beta=config.vae_beta,
            filters=(32, 32, 64, 64)[:halvings],
            seed=int(rng.integers(2**63)),
        )

    def _unscaled(self, obs: Sequence[np.ndarray]) -> np.ndarray:
        if self.vae:
            return self.vae.encode(self._pictures(obs)) @ self._weights
        return self._numbers(obs) @ self._weights

    def _numbers(self, obs: Sequence[np.ndarray], raw: bool = False) -> np.ndarray:
        leaves, arrays = [self._leaves[i] for i in self._read], [obs[i] for i in self._read]
        return plain.features(leaves, arrays, None if raw else self._standardiser)

    def _pictures(self, obs: Sequence[np.ndarray]) -> np.ndarray:
        low, high = self._range
        return ((self._frames(obs) - low) / (high - low)).clip(0, 1)

    def _frames(self, obs: Sequence[np.ndarray]) -> np.ndarray:
        if self._picture is None:
            return self._numbers(obs, raw=True)[:, None, None]
        leaf = self._leaves[self._picture]
        frames = obs[self._picture].transpose(0, *(axis + 1 for axis in leaf.axes))
        return frames.reshape(*frames.shape[:3], -1) * np.float32(leaf.scale)
