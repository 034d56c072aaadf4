"""Object graphs to bytes and back: cloudpickle, made exact and independent of tfrl's layout."""

import contextvars
import functools
import io
import pickle
import sys
import types
import uuid
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import cloudpickle

from tfrl.errors import InputError, brief
from tfrl.storage import environments, keras_models, registry

Reducer = Callable[[Any], Any]
"""Gives the reduction of an object, or `None` to leave it to the pickler."""

_PROTOCOL = 5
_PYTHON = "{}.{}".format(*sys.version_info)
_supplied: contextvars.ContextVar[Mapping[str, Any]] = contextvars.ContextVar("supplied")
# A class that comes back to its own process is left alone. cloudpickle would overwrite its
# methods with copies, which no longer see the script's globals.
_live_classes: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()


class Shared:
    """Marks objects that keep their identity even where a user's function closes over them."""

    _lent_variables: Any = ()  # Those that a user may build a Keras model of their own on.


class Pickler(cloudpickle.Pickler):
    """Writes one graph, and notes what it holds in `classes` and `user_code`."""

    def __init__(self, file: io.BytesIO, special: Reducer | None = None) -> None:
        super().__init__(file, protocol=_PROTOCOL)
        self._special = special
        self.classes: set[str] = set()
        self.user_code: dict[str, Any] = {}
        self._owners: dict[int, Any] = {}

    def persistent_id(self, obj: Any) -> str | None:
        return _registered_name(obj)

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Shared):
            self.classes.add(type(obj).__name__)
            self._require_sole_owner(obj, obj._lent_variables)
        if _travels_by_value(obj):
            return self._reduce_user_code(obj)
        reduction = self._special and self._special(obj)
        reduction = reduction or environments.reduce(obj) or keras_models.reduce(obj)
        if reduction and reduction[0] is keras_models.rebuild_model:
            self._require_sole_owner(obj, obj.variables)
        return reduction or super().reducer_override(obj)

    def _require_sole_owner(self, model: Any, variables: Any) -> None:
        for variable in variables:
            if (owner := self._owners.setdefault(id(variable), model)) is not model:
                first, second = (getattr(x, "name", type(x).__name__) for x in (owner, model))
                raise InputError(
                    f"the models {first!r} and {second!r} share weights, and would "
                    "load as separate copies: hold the shared part as an attribute of subclassed "
                    "models, or save the two in separate files"
                )

    def _reduce_user_code(self, obj: Any) -> Any:
        """Bytecode is sealed in a pickle of its own, which another Python leaves unopened."""
        name, count = obj.__qualname__, 1
        while self.user_code.setdefault(name, obj) is not obj:
            count += 1
            name = f"{obj.__qualname__}#{count}"
        token = ""
        if isinstance(obj, type):
            token = next((t for t, cls in _live_classes.items() if cls is obj), uuid.uuid4().hex)
            _live_classes[token] = obj
        file = io.BytesIO()
        pickler = _UserCodePickler(file)
        pickler.dump(obj)
        return rebuild_user_code, (name, _PYTHON, token, file.getvalue(), pickler.outside)


class _UserCodePickler(cloudpickle.Pickler):
    """Leaves tfrl's objects, models, variables and environments to the enclosing pickler."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=_PROTOCOL)
        self.outside: list[Any] = []

    def persistent_id(self, obj: Any) -> int | None:
        env_type = getattr(sys.modules.get("gymnasium"), "Env", Shared)
        if (
            isinstance(obj, Shared | env_type)
            or keras_models.is_model(obj)
            or keras_models.is_variable(obj)
            or _registered_name(obj)
        ):
            self.outside.append(obj)
            return len(self.outside) - 1
        return None

    def reducer_override(self, obj: Any) -> Any:
        return keras_models.reduce(obj) or super().reducer_override(obj)


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, outside: list[Any] | None = None) -> None:
        super().__init__(io.BytesIO(data))
        self._outside = outside or []

    def persistent_load(self, pid: Any) -> Any:
        return self._outside[pid] if isinstance(pid, int) else registry.lookup(pid)

    def find_class(self, module: str, name: str) -> Any:
        if name in _supplied.get({}):
            return _supplied.get()[name]
        if module.startswith("tfrl.") and name.partition(".")[0] in registry.ADDRESSES:
            return registry.lookup(name)  # Some files name a task's methods by their module.
        try:
            return super().find_class(module, name)
        except (ImportError, AttributeError) as error:
            raise InputError(
                f"it needs {module}.{name}, which cannot be imported ({brief(error)}): install "
                f"that module or put it on PYTHONPATH, or {_how_to_supply(name)}"
            ) from error


def dumps(obj: Any, special: Reducer | None = None) -> bytes:
    """Pickle `obj`. `special` is asked first about each of its parts."""
    file = io.BytesIO()
    Pickler(file, special).dump(obj)
    return file.getvalue()


def loads(data: bytes, code: Mapping[str, Any] | None = None) -> Any:
    """Unpickle. `code` stands in for the user's functions and classes, in nested loads too."""
    token = _supplied.set(_supplied.get({}) if code is None else code)
    try:
        return _Unpickler(data).load()
    finally:
        _supplied.reset(token)


def has_supplied_code() -> bool:
    """Whether a `loads` is under way that was given `code`."""
    return bool(_supplied.get({}))


def rebuild_user_code(name: str, python: str, token: str, data: bytes, outside: list[Any]) -> Any:
    """A function or class from the user's script or notebook."""
    if name in _supplied.get({}):
        return _supplied.get()[name]
    if python != _PYTHON:
        raise InputError(
            f"it holds your {name!r} as code for Python {python}, which Python {_PYTHON} cannot "
            f"run: use Python {python}, or {_how_to_supply(name)}"
        )
    if (live := _live_classes.get(token)) is not None:
        return live
    obj = _Unpickler(data, outside).load()
    if token:
        _live_classes[token] = obj
    return obj


def _how_to_supply(name: str) -> str:
    return f"supply it again with tfrl.load(path, code={{{name!r}: ...}})"


def _registered_name(obj: Any) -> str | None:
    return registry.name_of(obj) if isinstance(obj, type | types.FunctionType) else None


def _travels_by_value(obj: Any) -> bool:
    """Whether `obj` is a function or class that another process could not import."""
    if not isinstance(obj, type | types.FunctionType) or obj.__module__ == "builtins":
        return False
    if obj.__module__ == "__main__":
        return True
    try:
        home = sys.modules[obj.__module__]
        return functools.reduce(getattr, obj.__qualname__.split("."), home) is not obj
    except (KeyError, AttributeError):
        return True
