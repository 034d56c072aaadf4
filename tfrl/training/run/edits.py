"""Noticing that an environment or a user's function was edited while its run was stopped.

Nothing is run for this, since the environment may be a device. The code that its steps can reach
is read instead. That code is marked, and so is each value that it holds and never changes.
"""

import argparse
import enum
import functools
import hashlib
import inspect
import os
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl.descriptions import differences
from tfrl.envs.layers import TRANSPARENT, layers
from tfrl.envs.wrappers.frames import shows_pictures
from tfrl.serializable import Serializable, recipe
from tfrl.storage import bytecode, keras_models

Marks = dict[str, Any]

_CONSTRUCTORS = {"__init__", "__post_init__"}
_ENTRIES = {"__call__", "reset", "step", "reward", "termination"}
_OF_DISPLAY = {"render_mode", "metadata", "_metadata", "spec"}
_RECORDS = ("_saved_kwargs", "_ezpickle", "__")
# What gives another result in each process, beside any name with `random` in it.
_UNSTEADY = {
    *("time", "time_ns", "monotonic", "perf_counter", "datetime", "now", "strftime", "getpid"),
    *("gethostname", "id", "next", "uuid1", "uuid4", "secrets", "tempfile", "mkdtemp"),
    *("default_rng", "sample", "randint", "uniform", "choice"),
}
_MUJOCO = (
    *("opt.gravity", "opt.timestep", "opt.wind", "opt.density", "opt.viscosity", "body_mass"),
    *("geom_friction", "dof_damping", "dof_armature", "jnt_stiffness", "actuator_gear"),
    *("geom_size", "body_inertia", "jnt_range", "actuator_ctrlrange", "actuator_gainprm"),
)
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_SHOWN = 60  # Characters. A longer value is marked by its hash.
_MOST_CALLS = 4  # Through which chance is followed into an attribute.
_MOST_ITEMS = 64  # Of a collection that is searched for functions and objects.


def marks(env: gym.Env, agent: object) -> Marks:
    """Those of `env`, and of the functions that `agent` was built with."""
    stack = [
        x for x in layers(env) if type(x) not in TRANSPARENT or type(x) is gym.wrappers.TimeLimit
    ]
    survey = _Survey({type(layer).__module__.partition(".")[0] for layer in stack})
    survey.names |= {"render"} if shows_pictures(env.observation_space) else set()
    for depth, layer in enumerate(stack):
        repeats = sum(type(other) is type(layer) for other in stack[:depth])
        survey.hold(layer, (type(layer).__name__ + "'" * repeats,))
    for name, function in _functions_of(agent):
        survey.meet(function, (name,))
    survey.follow()
    survey.follow_constructors()
    values = {"layers": [type(layer).__name__ for layer in stack]} | survey.settings()
    return {"python": sys.version_info[:2], "code": survey.code, "values": values}


def between(old: Marks, new: Marks) -> list[str]:
    """What was edited, by name."""
    if not old:
        return []
    found = differences(old["values"], new["values"])
    if old["python"] == new["python"]:  # Another Python compiles the same source differently.
        found += [f"the code of {k}" for k, v in new["code"].items() if old["code"].get(k, v) != v]
    return found


class _Survey:
    """Follows names from code to objects, and from objects to their code.

    Args:
        packages: those of the environment's layers, which count as the user's even if installed.
    """

    def __init__(self, packages: set[str]) -> None:
        self._packages = packages - {"gymnasium"}
        self.names = set(_ENTRIES)
        self.code: dict[str, str] = {}
        self._seen: dict[int, object] = {}
        self._holders: list[tuple[object, tuple[str, ...]]] = []
        self._values: dict[tuple[str, ...], object] = {}
        self._assigned: set[str] = set()
        self._altered: set[str] = set()
        self._building: list[tuple[str, bytecode.Facts]] = []  # What only constructors reach.
        self._is_building = False
        self._done: set[tuple[int, str]] = set()

    def hold(self, holder: object, path: tuple[str, ...]) -> None:
        """Take on an object, a class or a module, whose attributes the code may name."""
        if self._is_new(holder):
            self._holders.append((holder, path))

    def meet(self, value: Any, path: tuple[str, ...]) -> None:
        """Take on a value of any kind."""
        value = keras_models.untraced(value)
        if isinstance(value, types.FunctionType):
            self._read(value, path)
        elif isinstance(value, types.MethodType):
            self.meet(value.__func__, path)
            self.meet(value.__self__, path)
        elif isinstance(value, functools.partial):
            self.meet((value.func, value.args, value.keywords), path)
        elif isinstance(value, property | staticmethod | classmethod):
            self.meet(value.fget if isinstance(value, property) else value.__func__, path)
        elif _is_plain(value):
            self._values[path] = value
        elif isinstance(value, dict | list | tuple):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            for key, item in items if len(value) <= _MOST_ITEMS and self._is_new(value) else ():
                self.meet(item, (*path, str(key)))
        elif isinstance(
            value, gym.Env | types.SimpleNamespace | argparse.Namespace
        ) or self._is_users(value):
            self.hold(value, path)

    def follow(self) -> None:
        """Until no code names anything new."""
        while todo := [
            (holder, path, name)
            for holder, path in self._holders
            for name in sorted(
                self.names | set(vars(holder) if isinstance(holder, gym.Env) else ())
            )
            if (id(holder), name) not in self._done
        ]:
            for holder, path, name in todo:
                self._done.add((id(holder), name))
                self._look_up(holder, path, name)

    def follow_constructors(self) -> None:
        """After `follow`, the code that builds the objects, and what it draws from chance."""
        self.names, self._is_building = self.names | _CONSTRUCTORS, True
        self.follow()
        unsteady = _UNSTEADY | {name for name in self.names if "random" in name.lower()}
        for _ in range(_MOST_CALLS):
            for name, facts in self._building:
                local = set(unsteady)
                for statement in facts.statements:
                    is_counter = statement.is_increment and "self" not in statement.read
                    if is_counter or statement.read & local:
                        local |= statement.written
                        unsteady |= statement.assigned
                if facts.names & unsteady:  # Chance may also decide which entries it fills in.
                    unsteady |= ({name} - _CONSTRUCTORS) | (facts.altered - {"self"})
        self._assigned |= unsteady

    def settings(self) -> dict[str, str]:
        """The values that stay as they are while the environment runs."""
        found = {}
        for path, value in self._values.items():
            is_fixed = len(path) <= 2 and not isinstance(value, list | dict | set | np.ndarray)
            changing = self._assigned | (set() if is_fixed else self._altered)
            is_place = isinstance(value, str) and os.path.isabs(value)  # noqa: PTH117
            if not is_place and changing.isdisjoint(path[1:]):
                found[".".join(path)] = _mark(value)
        return found

    def _look_up(self, holder: Any, path: tuple[str, ...], name: str) -> None:
        own = getattr(holder, "__dict__", {})
        is_data = name not in _OF_DISPLAY and not name.startswith(_RECORDS)
        if is_data and name in own:
            self.meet(own[name], (*path, name))
        for cls in inspect.getmro(holder if isinstance(holder, type) else type(holder)):
            found = vars(cls).get(name)
            if callable(found) or isinstance(found, property | classmethod):
                self.meet(found, (cls.__name__, name))
            elif is_data and isinstance(found, types.MemberDescriptorType):  # A slot.
                self.meet(getattr(holder, name, None), (*path, name))
            elif is_data and name in vars(cls) and name not in own and _is_plain(found):
                self._values.setdefault((*path, name), found)
        if name == "step" and isinstance(holder, gym.Env):
            self._values |= {(*path, "model", k): v for k, v in _physics(holder).items()}

    def _read(self, function: types.FunctionType, path: tuple[str, ...]) -> None:
        if not self._is_new(function):
            return
        facts = bytecode.facts(function.__code__)
        self.names |= facts.names
        if self._is_building or function.__name__ in _CONSTRUCTORS:
            self._building.append((function.__name__, facts))
        else:
            self._assigned.update(*(statement.assigned for statement in facts.statements))
            self._altered |= facts.altered
        if (wrapped := getattr(function, "__wrapped__", None)) is not None:
            self.meet(wrapped, path)
        if not self._is_users(function):
            return
        label = ".".join(path)
        self.code[label] = facts.digest
        used = {n: function.__globals__[n] for n in facts.globals if n in function.__globals__}
        used |= bytecode.enclosed(function) | (function.__kwdefaults__ or {})
        for name, value in sorted((used | {"defaults": function.__defaults__}).items()):
            self.meet(value, (label, name))

    def _is_new(self, obj: object) -> bool:
        is_new = id(obj) not in self._seen
        self._seen[id(obj)] = obj
        return is_new

    def _is_users(self, obj: object) -> bool:
        if isinstance(obj, Serializable) or keras_models.is_model(obj):
            return False
        definition = obj if isinstance(obj, type | types.FunctionType) else type(obj)
        name = obj.__name__ if isinstance(obj, types.ModuleType) else str(definition.__module__)
        package, file = name.partition(".")[0], getattr(sys.modules.get(name), "__file__", None)
        if package == "tfrl" or package in sys.stdlib_module_names - {"__main__"}:
            return False
        if package in self._packages or name == "__main__":
            return True
        return file is not None and not file.startswith(_INSTALLED)


def _functions_of(part: object, name: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(part, Serializable):
        part = recipe(part)
    if isinstance(part, Mapping):
        for key, value in part.items():
            yield from _functions_of(value, str(key))
    elif callable(part) and not isinstance(part, type) and not keras_models.is_model(part):
        yield name, part


def _physics(env: Any) -> dict[str, object]:
    """What users edit in a MuJoCo model, also in one of dm_control's."""
    holder = getattr(vars(env).get("_env"), "physics", None)
    model = vars(env).get("model") if holder is None else holder.model
    if not hasattr(model, "body_mass"):
        return {}
    return {name: np.array(functools.reduce(getattr, name.split("."), model)) for name in _MUJOCO}


def _is_plain(value: object) -> bool:
    if isinstance(value, dict | list | tuple | set | frozenset):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    if isinstance(value, np.ndarray):
        return not value.dtype.hasobject
    is_constant = type(value).__name__ == "EagerTensor"
    return is_constant or isinstance(
        value, bool | int | float | str | np.generic | enum.Enum | None
    )


def _mark(value: Any) -> Any:
    """Floats are rounded to single precision, since another machine may differ in the last bits."""
    if isinstance(value, dict):
        value = sorted((str(key), _mark(item)) for key, item in value.items())
    elif isinstance(value, set | frozenset):
        value = sorted(map(_mark, value), key=repr)
    elif isinstance(value, enum.Enum):
        value = value.name
    elif isinstance(value, list | tuple):
        value = list(map(_mark, value))
    elif value is not None and not isinstance(value, str | int):
        array = np.asarray(value)
        with np.errstate(over="ignore"):
            array = array.astype(np.float32) if array.dtype.kind == "f" else array
        if array.size > _SHOWN:
            return hashlib.sha256(array.tobytes()).hexdigest()[:8]
        if array.ndim:
            return _mark(list(array))
        value = array.item()
        if isinstance(value, float):
            value = float(str(array)) if np.isfinite(value) else str(value)
    is_short = len(text := repr(value)) <= _SHOWN
    return value if is_short else hashlib.sha256(text.encode()).hexdigest()[:8]
