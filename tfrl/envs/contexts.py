"""Keeping the OpenGL contexts of MuJoCo environments apart.

Gymnasium draws in whichever context was made current last. MuJoCo frees a renderer's buffers there
too, also when the garbage collector finds one, and so blanks the frames of another environment.
"""

import functools
import gc
import weakref
from typing import Any

import gymnasium as gym

from tfrl.envs.layers import parts

_of_user: "weakref.WeakValueDictionary[int, Any]" = weakref.WeakValueDictionary()


class Contexts:
    """Those of one environment. They are current only inside `with`, where nothing is collected."""

    def __init__(self, env: gym.Env) -> None:
        self._renderers = _renderers(env)
        self._was_collecting = False

    def __enter__(self) -> None:
        if self._renderers:
            self._was_collecting = gc.isenabled()
            gc.disable()
            for viewer in _viewers(self._renderers):
                viewer.make_context_current()

    def __exit__(self, *_: object) -> None:
        if self._renderers:
            for viewer in _viewers(self._renderers)[:1]:
                _step_aside(viewer)
            if self._was_collecting:
                gc.enable()

    def free(self) -> None:
        """Free each in its own context. Gymnasium's `close` would also end GLFW for all others."""
        for renderer in self._renderers:
            for viewer in _viewers([renderer]):
                with self:
                    viewer.make_context_current()
                    viewer.con.free()
                viewer.free()
                renderer.viewer = None
                vars(renderer)["_viewers"] = {}


def remember(env: gym.Env) -> None:
    """Note an environment of the user's, whose context is made current again after a copy's."""
    _of_user.update({id(renderer): renderer for renderer in _renderers(env)})


def _renderers(env: gym.Env) -> list[Any]:
    return [part for part in parts(env) if type(part).__name__ == "MujocoRenderer"]


def _viewers(renderers: list[Any]) -> list[Any]:
    """Those that are open, and are no windows."""
    opened = (renderer.viewer for renderer in renderers)
    return [viewer for viewer in opened if hasattr(viewer, "opengl_context")]


def _step_aside(viewer: Any) -> None:
    for own in reversed(_viewers(list(_of_user.values()))):
        if own is not viewer and getattr(own.opengl_context, "_context", None):  # It is not closed.
            return own.make_context_current()
    kind: type = type(viewer.opengl_context)
    return _spare(kind).make_current()


@functools.cache
def _spare(kind: type) -> Any:
    """A context that holds nothing."""
    weakref.finalize(context := kind(1, 1), context.free)  # Before its library is gone.
    return context
