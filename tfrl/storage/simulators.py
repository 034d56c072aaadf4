"""Simulators whose engine cannot be pickled: Box2D's tasks and Atari's games.

A *blank* of one has all its other attributes and a new engine, so it is good from its next reset.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from tfrl.storage.environments import set_attributes

_ENGINES = ("Box2D", "ale_py._", "gymnasium.envs.box2d.car_dynamics")
_ATARI_SETTINGS = {
    "repeat_action_probability": "Float",
    "frame_skip": "Int",
    "max_num_frames_per_episode": "Int",
}


class _Known(NamedTuple):
    read: Callable[[Any], Any]  # The engine's own settings, which users edit.
    write: Callable[[Any, Any], None]
    mark: Callable[[Any], Any] | None  # Tells states apart. `None` if episodes do not repeat.


def _gravity(env: Any) -> tuple[float, ...]:
    return tuple(env.world.gravity)


def _set_gravity(env: Any, gravity: tuple[float, ...]) -> None:
    env.world.gravity = gravity


def _atari_settings(env: Any) -> dict[str, float]:
    return {name: getattr(env.ale, f"get{kind}")(name) for name, kind in _ATARI_SETTINGS.items()}


def _set_atari_settings(env: Any, values: dict[str, float]) -> None:
    for name, value in values.items():
        getattr(env.ale, f"set{_ATARI_SETTINGS[name]}")(name, value)


# The walker and the car keep their world across resets, so a used one differs from a new one.
_KNOWN = {
    "gymnasium.envs.box2d.bipedal_walker.BipedalWalker": _Known(_gravity, _set_gravity, None),
    "gymnasium.envs.box2d.car_racing.CarRacing": _Known(_gravity, _set_gravity, None),
    "gymnasium.envs.box2d.lunar_lander.LunarLander": _Known(
        _gravity, _set_gravity, lambda env: (*env.lander.position, env.lander.angle)
    ),
    "ale_py.env.AtariEnv": _Known(
        _atari_settings, _set_atari_settings, lambda env: env.ale.getRAM().tobytes()
    ),
}


def is_known(env: object) -> bool:
    """Whether a blank can be made of this unwrapped environment."""
    return _stock_class(type(env)) is not None


def repeats(env: object) -> bool:
    """Whether a seed and actions lead a blank to the same state. A subclass may not."""
    return (known := _KNOWN.get(_name(type(env)))) is not None and known.mark is not None


def mark(env: object) -> object:
    """A value that differs between the states of a simulator that `repeats`."""
    read = _KNOWN[_name(type(env))].mark
    return read and read(env)


def reduce_to_blank(obj: object, kept: Callable[[Any], dict[str, Any]]) -> Any:
    """The reduction of a known simulator to a blank with the attributes `kept`, else `None`."""
    if (stock := _stock_class(type(obj))) is None:
        return None
    rest = {name: value for name, value in kept(obj).items() if not _holds_engine(value)}
    recorded = rest["_ezpickle_args"], rest["_ezpickle_kwargs"]
    arguments = (type(obj), *recorded, _KNOWN[_name(stock)].read(obj))
    return rebuild, arguments, rest, None, None, set_attributes


def rebuild(
    cls: type, args: tuple[object, ...], kwargs: dict[str, object], settings: object
) -> object:
    """Run the stock constructor, whose arguments a subclass records in place of its own."""
    stock: Any = _stock_class(cls)
    env: object = object.__new__(cls)
    stock.__init__(env, *args, **kwargs)
    _KNOWN[_name(stock)].write(env, settings)
    return env


def _name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def _stock_class(cls: type) -> type | None:
    return next((base for base in cls.__mro__ if _name(base) in _KNOWN), None)


def _holds_engine(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_engine, value))
    return any(str(base.__module__).startswith(_ENGINES) for base in type(value).__mro__)
