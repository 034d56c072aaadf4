"""Exact pickling of Gymnasium environments, where their own pickling loses state or fails."""

import copyreg
import inspect
import pickle
import sys
import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np

_SIMULATOR = ("model", "data", "mujoco_renderer", "fullpath")
_VIEW = ("default_cam_config", "width", "height", "camera_id", "max_geom")  # Of the renderer.
_ASSETS = ("tex_", "mesh_", "skin_", "_")  # Megabytes that the constructor loads again.


def reduce(obj: Any) -> Any:
    """The reduction of an environment or a part of one, else `None`."""
    if _is_of_pygame(obj):
        return type(None), ()  # The next render() opens it again.
    if "gymnasium" not in sys.modules:
        return None
    import gymnasium as gym

    if type(obj).__name__ == "MujocoRenderer":
        return _by_attributes(obj, {**vars(obj), "viewer": None, "_viewers": {}})
    if not isinstance(obj, gym.Env):
        return None
    # EzPickle would save only the constructor's arguments.
    if type(obj).__getstate__ is not gym.utils.EzPickle.__getstate__:
        is_plain = type(obj).__getstate__ is object.__getstate__
        has_sprites = is_plain and any(map(_holds_sprites, vars(obj).values()))
        return _by_attributes(obj, without_sprites(obj)) if has_sprites else None
    if _is_stock_mujoco(obj):
        rest = {name: value for name, value in vars(obj).items() if name not in _SIMULATOR}
        arguments = (type(obj), rest["_ezpickle_args"], rest["_ezpickle_kwargs"], _physics(obj))
        return rebuild_mujoco, arguments, rest, None, None, set_attributes
    return _by_attributes(obj, without_sprites(obj))


def _is_of_pygame(obj: object) -> bool:
    """Whether `obj` is a surface, a clock or a font."""
    kind = type(obj)
    return kind.__name__ in ("Surface", "Clock", "Font") and kind.__module__.startswith("pygame")


def without_sprites(env: Any) -> dict[str, Any]:
    """Its attributes as they were before its first frame, so that the next one loads them again.

    Tasks test whether a surface or a collection of them is `None`, or else use `hasattr`.
    """
    asked_for = getattr(getattr(type(env).render, "__code__", None), "co_consts", ())
    gone = {name for name, value in vars(env).items() if _holds_sprites(value)}
    kept = {name: None if name in gone else value for name, value in vars(env).items()}
    return {
        name: value for name, value in kept.items() if name not in gone or name not in asked_for
    }


def _holds_sprites(value: object) -> bool:
    if isinstance(value, dict | list | tuple):
        first = next(iter(value.values() if isinstance(value, dict) else value), None)
        return first is not value and _holds_sprites(first)
    return _is_of_pygame(value)


def _is_stock_mujoco(env: Any) -> bool:
    """Whether the constructor, given the recorded arguments, loads the same model anywhere.

    A subclass records its parent's arguments, and a user's XML file may be gone by then. Those
    environments keep the whole model, which is larger and tied to MuJoCo's version.
    """
    return (
        all(name in vars(env) for name in _SIMULATOR)
        and type(env).__module__.startswith("gymnasium.")
        and Path(env.fullpath).parent == Path(inspect.getfile(type(env))).with_name("assets")
    )


def _by_attributes(obj: Any, attributes: dict[str, Any]) -> Any:
    new = copyreg.__newobj__  # type: ignore[attr-defined]
    return new, (type(obj),), attributes, None, None, set_attributes


def set_attributes(obj: Any, attributes: dict[str, Any]) -> None:
    """Restore attributes without calling the object's own `__setstate__`."""
    vars(obj).update(attributes)


def _physics(env: Any) -> dict[str, Any]:
    import mujoco

    kind = mujoco.mjtState.mjSTATE_INTEGRATION
    vector = np.empty(mujoco.mj_stateSize(env.model, kind))
    mujoco.mj_getState(env.model, env.data, vector, kind)
    fields = {n: getattr(env.model, n) for n in dir(env.model) if not n.startswith(_ASSETS)}
    options = {n: getattr(env.model.opt, n) for n in dir(env.model.opt) if not n.startswith("_")}
    return {
        "version": mujoco.__version__,
        # Users edit these, to change a mass or gravity.
        "model": {n: v.copy() for n, v in fields.items() if isinstance(v, np.ndarray) and v.size},
        "options": {n: v for n, v in options.items() if isinstance(v, np.ndarray | int | float)},
        # Ant's step reads positions left by the previous step, which the state vector omits.
        "data": zlib.compress(pickle.dumps(env.data), 1),
        "vector": vector,
        "view": {name: getattr(env.mujoco_renderer, name) for name in _VIEW},
    }


def rebuild_mujoco(cls: type, args: Any, kwargs: Any, physics: dict[str, Any]) -> Any:
    """Construct a MuJoCo environment, and give it the saved model and simulation data."""
    import mujoco

    env = cls(*args, **kwargs)
    renderer = env.mujoco_renderer
    vars(renderer).update(physics.get("view", {}))
    # The inverted pendulums record their arguments in another order than they take them.
    if not isinstance(renderer.default_cam_config, dict | None):
        renderer.default_cam_config = sys.modules[cls.__module__].DEFAULT_CAMERA_CONFIG
    exact = physics["version"] == mujoco.__version__
    for name, value in physics["model"].items():
        field = getattr(env.model, name, None)
        fits = isinstance(field, np.ndarray) and field.shape == value.shape
        # Integer fields are addresses and enumerations, whose meaning is tied to the version.
        if fits and field is not None and (exact or value.dtype.kind == "f"):
            field[...] = value
    for name, value in physics["options"].items():
        if hasattr(env.model.opt, name) and (exact or not isinstance(value, int)):
            setattr(env.model.opt, name, value)
    if exact:
        mujoco.mj_copyData(env.data, env.model, pickle.loads(zlib.decompress(physics["data"])))
    else:
        warnings.warn(
            f"{cls.__name__} was saved with MuJoCo {physics['version']}. Under "
            f"{mujoco.__version__} it continues from the same state, but not bit for bit.",
            stacklevel=2,
        )
        kind = mujoco.mjtState.mjSTATE_INTEGRATION
        mujoco.mj_setState(env.model, env.data, physics["vector"], kind)
        mujoco.mj_forward(env.model, env.data)
    return env
