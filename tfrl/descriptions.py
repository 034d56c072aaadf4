"""Settings as plain values, to be recorded and compared."""

import dataclasses
import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl.serializable import Serializable, recipe
from tfrl.storage import keras_models


def describe(value: Any) -> Any:
    """`value` in JSON's types. Code is described by its name, and a network by its shapes."""
    if isinstance(value, Serializable):
        return {"class": type(value).__name__} | describe(recipe(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {"class": type(value).__name__} | describe(vars(value))
    if isinstance(value, Mapping):
        return {str(name): describe(item) for name, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return describe(value.tolist())
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if (isinstance(value, float) and not np.isfinite(value)) or isinstance(value, gym.Space):
        return re.sub(r" at 0x\w+", "", str(value))  # MiniGrid's missions show a function.
    if isinstance(value, PurePath):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if keras_models.is_model(value):
        return [list(variable.shape) for variable in value.variables]
    return getattr(value, "__qualname__", type(value).__qualname__)


def differences(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> list[str]:
    """The settings that both descriptions have, with different values."""
    found = []
    for name in (name for name in new if name in old):
        if isinstance(old[name], dict) and isinstance(new[name], dict):
            found += differences(old[name], new[name], f"{prefix}{name}.")
            if name.endswith(
                "kwargs"
            ):  # An argument that only one environment was given differs too.
                found += [f"{prefix}{name}.{key}" for key in old[name].keys() ^ new[name].keys()]
        elif old[name] != new[name]:
            found.append(f"{prefix}{name} (was {_short(old[name])}, now {_short(new[name])})")
    return found


def _short(value: Any) -> str:
    return repr(value["class"] if isinstance(value, dict) and "class" in value else value)[:60]
