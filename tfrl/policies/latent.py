"""Acting on pictures through a VAE's codes."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl.envs import raw
from tfrl.envs.info import EnvInfo
from tfrl.envs.wrappers.frames import shows_pictures
from tfrl.errors import InputError
from tfrl.images import pixels
from tfrl.models.vae.vae import VAE
from tfrl.policies.base import Policy
from tfrl.types import PolicyState


class LatentPolicy(Policy):
    """Takes the frames of an `ImgWrapperEnv`, encodes each, and lets `inner` act on the codes.

    `inner` sees the newest frame's code, then the change of the code in each earlier step. An older
    frame that is all zero, as after a reset, counts as no change. A VAE with as many channels as
    the whole stack encodes it as one picture.

    Args:
        inner: a policy built for `LatentPolicy.inner_env(env, vae)`.

    Attributes:
        stack_shape: that of an observation, `(H, W, C)`.
        history: the frames in it.
    """

    takes_raw_observations = True

    def __init__(self, env: gym.Env | EnvInfo, vae: VAE, inner: Policy) -> None:
        raw.require_visible(EnvInfo.of(env), warn=isinstance(env, gym.Env))
        env = EnvInfo.of(env)
        self.quick_init(locals())
        latent = self.inner_env(env, vae)
        if not isinstance(inner, Policy):
            raise InputError(f"inner must be a tfrl.Policy, got {inner!r}")
        latent.require_suits(inner)
        self.env_info, self._vae, self._inner = env, vae, inner
        height, width, channels = (*(env.observation_space.shape or ()), 1)[:3]
        self.stack_shape = height, width, channels
        self.history = channels // vae.channels

    vae = property(lambda self: self._vae)
    inner = property(lambda self: self._inner)
    exported_encoder = property(lambda self: self._vae.encoder)  # What a run folder gets.

    @property
    def rng(self) -> np.random.Generator:
        """That of `inner`, which draws all the random numbers."""
        return self._inner.rng

    @rng.setter
    def rng(self, rng: np.random.Generator) -> None:
        self._inner.rng = rng

    @staticmethod
    def inner_env(env: gym.Env | EnvInfo, vae: VAE) -> EnvInfo:
        """What to pass as `env` to the inner policy and its models."""
        info = EnvInfo.of(env)
        if not isinstance(vae, VAE):
            raise InputError(f"vae must be a tfrl.VAE, got {vae!r}")
        if not shows_pictures(space := info.observation_space):
            raise InputError(
                f"a LatentPolicy encodes frames itself, but the observations are {space}: use "
                "tfrl.ImgWrapperEnv, without a vae"
            )
        shape = (*(space.shape or ()), 1)[:3]
        if shape[:2] != vae.img_size or shape[2] % vae.channels:
            raise InputError(
                f"the VAE takes pictures of shape {(*vae.img_size, vae.channels)}, of which the "
                f"observations {shape} are no stack: give it the wrapper's size and channels"
            )
        size = shape[2] // vae.channels * vae.latent_dim
        return EnvInfo(gym.spaces.Box(-np.inf, np.inf, (size,)), info.action_space, None, [], {})

    def set_params(self, values: Mapping[str, Any]) -> None:
        # `inner` goes first, since a controller may gain parameters as it learns.
        inner = {n.removeprefix("inner/"): v for n, v in values.items() if n.startswith("inner/")}
        before = self._inner.get_param_values()
        self._inner.set_params(inner)
        try:
            super().set_params(values)
        except InputError:
            self._inner.set_params(before)
            raise

    def initial_state(self, n: int) -> PolicyState:
        return self._inner.initial_state(n)

    def act(
        self, obs: Any, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, np.ndarray]]:
        if np.ndim(obs) < 3:
            raise InputError(
                f"obs must be frames [N, {', '.join(map(str, self.stack_shape))}], got shape "
                f"{list(np.shape(obs))}: this policy encodes them itself"
            )
        frames = np.split(pixels.batch("obs", obs, self.stack_shape)[0], self.history, axis=-1)
        codes = np.split(self._vae.encode(np.concatenate(frames)), self.history)
        for age in range(1, self.history):
            shown = frames[age].max(axis=(1, 2, 3)) > 0
            codes[age] = np.where(shown[:, None], codes[age], codes[age - 1])
        return self._inner.act(_joined(codes), state, deterministic=deterministic)

    def states_of(self, film: np.ndarray) -> np.ndarray:
        """What `inner` would see at each frame of an episode, `[T + 1, H, W, C]`."""
        codes, times = self._vae.encode(film), np.arange(len(film))
        return _joined([codes[np.maximum(times - age, 0)] for age in range(self.history)])


def _joined(codes: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([codes[0], *-np.diff(codes, axis=0)], axis=-1)
