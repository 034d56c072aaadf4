"""Frames from environments: on machines without a display, and from several copies side by side."""

import contextlib
import ctypes.util
import os
import sys
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl.envs.contexts import Contexts
from tfrl.envs.layers import parts
from tfrl.errors import InputError, brief, missing_extra
from tfrl.storage.environments import without_sprites

# These look at `render_mode` when they render, and prepare nothing for it before.
_READ_THEIR_MODE = ("gymnasium.", "tfrl.", "shimmy.", "ale_py.", "minigrid.")


def prefer_offscreen() -> None:
    """Defaults for a command that renders, to be set before MuJoCo or pygame is imported."""
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    prefer_osmesa()


def prefer_osmesa() -> None:
    """Choose MuJoCo's software renderer if there is no display. dm_control chooses at import."""
    headless = sys.platform == "linux" and not os.environ.get("DISPLAY")
    if headless and "MUJOCO_GL" not in os.environ and _has_osmesa():
        os.environ["MUJOCO_GL"] = "osmesa"


def frame(env: gym.Env) -> np.ndarray:
    """`env.render()` as an array of its own, or an error that names what is missing."""
    inner: Any = env.unwrapped
    is_mujoco = hasattr(getattr(inner, "model", None), "light_castshadow")
    renderer = vars(inner).get("mujoco_renderer")
    if is_mujoco and getattr(renderer, "viewer", None) is None:
        prefer_osmesa()
        # Shadows, reflections and multisampling make a software renderer eight times slower.
        model = inner.model
        model.light_castshadow[:] = model.mat_reflectance[:] = model.vis.quality.offsamples = 0
    try:
        with Contexts(env) if is_mujoco else contextlib.nullcontext():
            picture = env.render()
    except gym.error.DependencyNotInstalled:
        raise missing_extra("rendering this environment", "video") from None
    except Exception as error:
        if not (is_mujoco or _is_dm_control(inner)):
            raise
        raise InputError(
            f"MuJoCo cannot render ({brief(error)}): without a display, install OSMesa "
            "(apt-get install libosmesa6) and set MUJOCO_GL=osmesa before Python starts"
        ) from error
    if np.ndim(picture) not in (2, 3):  # type: ignore[arg-type]
        raise InputError(
            f"{inner} rendered {type(picture).__name__} of shape {list(np.shape(picture))}: in "  # type: ignore[arg-type]
            "rgb_array mode, render() must return a picture [H, W, 3]"
        )
    frame = np.array(picture)  # Some renderers add an opaque fourth channel.
    return frame[..., :3] if frame.ndim == 3 and frame.shape[2] == 4 else frame


def frame_rate(env: gym.Env) -> float | None:
    """The steps in a second of the task's own time, if it says."""
    inner: Any = env.unwrapped
    # Shimmy gives milliseconds a step as its rate.
    return 1 / inner.dt if _is_dm_control(inner) else env.metadata.get("render_fps")


def close(env: gym.Env) -> None:
    """Close `env` without quitting pygame or GLFW, so that other copies can still render."""
    if env.render_mode != "human":
        Contexts(env).free()
        for task in _tasks(env):
            task.__dict__ = without_sprites(task)
    env.close()


@contextlib.contextmanager
def closing(env: gym.Env) -> Iterator[gym.Env]:
    """`close` at the end of the block."""
    try:
        yield env
    finally:
        close(env)


def set_mode(env: gym.Env, mode: str | None) -> None:
    """Change the `render_mode` of the task, and of any that it plays through."""
    for task in _tasks(env):
        vars(task)["render_mode"] = mode


@contextlib.contextmanager
def switched_on(env: gym.Env, is_copy: bool) -> Iterator[None]:
    """Let `env` itself render pictures within the block. Only for a copy is anything else made."""
    inner, before = env.unwrapped, env.unwrapped.render_mode
    if before == "rgb_array":
        yield
        return
    if "rgb_array" not in inner.metadata.get("render_modes", ()):
        raise InputError(f"{inner} has no rgb_array mode: leave out the video")
    if is_copy and not type(inner).__module__.startswith(_READ_THEIR_MODE):
        vars(inner).update(_prepared_for_pictures(inner))
    set_mode(env, "rgb_array")
    try:
        yield
    finally:
        set_mode(env, before)


def _prepared_for_pictures(task: gym.Env) -> dict[str, Any]:
    """The attributes that its constructor sets only when it is given the mode."""
    if task.spec is None:
        return {}
    plain, drawing = (gym.make(task.spec, render_mode=m).unwrapped for m in (None, "rgb_array"))
    unset = {name for name in vars(drawing) if _is_unset(vars(plain).get(name))}
    return {name: x for name, x in vars(drawing).items() if name in unset and not _is_unset(x)}


def _is_unset(value: object) -> bool:
    return value is None or value is False


def _tasks(env: gym.Env) -> list[gym.Env]:
    return [x for x in parts(env) if isinstance(x, gym.Env) and not isinstance(x, gym.Wrapper)]


def _is_dm_control(env: gym.Env) -> bool:
    return type(env).__name__ == "DmControlCompatibilityV0"


def _has_osmesa() -> bool:
    return ctypes.util.find_library("OSMesa") is not None
