"""Frames from environments, on machines without a display too."""

import ctypes.util
import os
import sys
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl.errors import InputError, brief, missing_extra


def prefer_offscreen() -> None:
    """Defaults for a command that renders, to be set before MuJoCo or pygame is imported."""
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    _prefer_osmesa()


def frame(env: gym.Env) -> np.ndarray:
    """`env.render()` as an array of its own, or an error that names what is missing."""
    inner: Any = env.unwrapped
    is_mujoco = hasattr(getattr(inner, "model", None), "light_castshadow")
    if is_mujoco and getattr(getattr(inner, "mujoco_renderer", None), "viewer", None) is None:
        _prefer_osmesa()
        # Shadows, reflections and multisampling make a software renderer eight times slower.
        model = inner.model
        model.light_castshadow[:] = model.mat_reflectance[:] = model.vis.quality.offsamples = 0
    try:
        picture = env.render()
    except gym.error.DependencyNotInstalled:
        raise missing_extra("rendering this environment", "video") from None
    except Exception as error:
        if not is_mujoco:
            raise
        raise InputError(
            f"MuJoCo cannot render ({brief(error)}): without a display, install OSMesa "
            "(apt-get install libosmesa6) and set MUJOCO_GL=osmesa"
        ) from error
    if np.ndim(picture) not in (2, 3):  # type: ignore[arg-type]
        raise InputError(
            f"{inner} rendered {type(picture).__name__} of shape {list(np.shape(picture))}: in "  # type: ignore[arg-type]
            "rgb_array mode, render() must return a picture [H, W, 3]"
        )
    frame = np.array(picture)  # Some renderers add an opaque fourth channel.
    return frame[..., :3] if frame.ndim == 3 and frame.shape[2] == 4 else frame


def _prefer_osmesa() -> None:
    headless = sys.platform == "linux" and not os.environ.get("DISPLAY")
    if headless and "MUJOCO_GL" not in os.environ and ctypes.util.find_library("OSMesa"):
        os.environ["MUJOCO_GL"] = "osmesa"
