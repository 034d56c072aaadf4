"""Observing an environment through its pictures."""

from typing import Any

import gymnasium as gym
import numpy as np

from tfrl import checks, memory
from tfrl.envs import rendering
from tfrl.errors import InputError
from tfrl.images import pixels


class ImgWrapperEnv(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Shows the last `time_steps` frames as `uint8` `[H, W, C * time_steps]`, newest first.

    After a reset, the older frames are zero. Frames are rendered if `env` was made with
    `render_mode="rgb_array"`, and are otherwise its observations, which must then be pictures.

    Args:
        vae: show its code of the whole stack instead. It needs `C * time_steps` channels.
        use_img: `False` leaves the observations as they are.
        img_size: `(H, W, C)`, where `C` is 3 for colour and 1 for grey.
        latent_dim: only checked against that of `vae`.
    """

    def __init__(
        self,
        env: gym.Env,
        vae: Any = None,
        use_img: bool = True,
        img_size: tuple[int, int, int] = (64, 64, 3),
        latent_dim: int | None = None,
        time_steps: int = 4,
    ) -> None:
        shape: Any = pixels.size("img_size", img_size, ("height", "width", "channels"))
        gym.utils.RecordConstructorArgs.__init__(
            self,
            vae=vae,
            use_img=use_img,
            img_size=shape,
            latent_dim=latent_dim,
            time_steps=time_steps,
            _disable_deepcopy=True,
        )
        super().__init__(env)
        checks.integers(1, time_steps=time_steps)
        self.vae, self.use_img, self.img_size, self.time_steps = vae, use_img, shape, time_steps
        self.renders = use_img and env.render_mode == "rgb_array"
        if vae is not None and not use_img:
            raise InputError("a VAE encodes frames, and use_img=False shows none: drop one of them")
        if latent_dim is not None and latent_dim != getattr(vae, "latent_dim", None):
            raise InputError(
                f"latent_dim is {latent_dim}, but no vae with that many latents is given: leave "
                "latent_dim out, or pass such a VAE"
            )
        if not use_img:
            return
        if not self.renders and not shows_pictures(env.observation_space):
            raise InputError(
                f"{env.unwrapped} gives no frames, because its render_mode is {env.render_mode!r}: "
                'make it with gym.make(ID, render_mode="rgb_array")'
            )
        if self.renders:
            checks.choice("the channels in img_size", str(shape[2]), ("1", "3"))
            self.metadata = {**env.metadata, "render_modes": ["rgb_array"]}
        size = int(shape[0]) * int(shape[1]) * int(shape[2]) * int(time_steps)
        memory.require("an observation", size, "img_size or time_steps")
        self._stack = np.zeros((*shape[:2], shape[2] * time_steps), np.uint8)
        self.observation_space = gym.spaces.Box(0, 255, self._stack.shape, np.uint8)
        if vae is not None:
            self.observation_space = code_space(vae, self.observation_space)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, options=options)
        if self.use_img:
            self._stack = np.zeros_like(self._stack)
        return self._observe(obs), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        return self._observe(obs), reward, terminated, truncated, info

    def _observe(self, obs: Any) -> Any:
        if not self.use_img:
            return obs
        picture = pixels.in_range("the frame", rendering.frame(self.env) if self.renders else obs)
        newest = pixels.resized(pixels.to_bytes(picture), self.img_size)
        self._stack = np.concatenate([newest, self._stack[..., : -self.img_size[2]]], axis=-1)
        return self._stack.copy() if self.vae is None else self.vae.encode(self._stack[None])[0]


def shows_pictures(space: gym.Space) -> bool:
    """Whether observations are `[H, W, C]`, or grey `uint8` `[H, W]`."""
    return isinstance(space, gym.spaces.Box) and (
        len(space.shape) == 3 or (len(space.shape) == 2 and space.dtype == np.uint8)
    )


def code_space(vae: Any, frames: gym.Space) -> gym.spaces.Box:
    """The space of the codes that `vae` gives to observations in `frames`, if it takes them."""
    if not all(hasattr(vae, name) for name in ("encode", "latent_dim", "img_size", "channels")):
        raise InputError(f"vae must be a tfrl.VAE, got {vae!r}")
    if not shows_pictures(frames):
        raise InputError(
            f"a VAE encodes pictures, but the observations are {frames}. Frames are encoded once: "
            "use tfrl.ImgWrapperEnv, and give the VAE either to it or to the Sampler"
        )
    shape = (*(frames.shape or ()), 1)[:3]
    if (*vae.img_size, vae.channels) != shape:
        raise InputError(
            f"the VAE takes pictures of shape {(*vae.img_size, vae.channels)}, but the stack of "
            f"frames has shape {shape}: build it with img_size={shape[:2]}, channels={shape[2]}, "
            "or change the wrapper's img_size and time_steps"
        )
    return gym.spaces.Box(-np.inf, np.inf, (vae.latent_dim,))
