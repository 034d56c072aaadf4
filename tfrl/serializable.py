"""Objects that pickle as the recipe that built them, plus what they have learned."""

import copy
import inspect
import sys
from collections.abc import Mapping
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from tfrl import memory
from tfrl.errors import InputError
from tfrl.storage import codec, keras_models


class Serializable(codec.Shared):
    """Base of models, policies, agents and samplers.

    A subclass calls `self.quick_init(locals())` in its constructor. The variables and Keras
    models that it builds there are saved. It adds anything else that changes to `get_state` and
    `set_state`. Constructor arguments are pickled by reference, so a shared model stays shared.
    """

    _init_args: dict[str, Any]
    _init_args_are_a_parents = False

    def quick_init(self, locals_: Mapping[str, Any]) -> None:
        """Record the constructor's arguments. Only the first call counts."""
        if "_init_args" in vars(self):
            return
        constructor = inspect.unwrap(type(self).__init__)
        caller = sys._getframe(1).f_code
        if caller.co_name == "__init__" and caller is not getattr(constructor, "__code__", None):
            self._init_args_are_a_parents = True
            names = list(locals_.keys() - {"self", "__class__"})
        else:
            names = list(inspect.signature(constructor).parameters)[1:]
        self._init_args = {name: locals_[name] for name in names}

    def get_params(self) -> dict[str, Any]:
        """Variables by name: those of the arguments, then those of attributes, as `owner/name`."""
        params = self._argument_params()
        listed = set(map(id, params.values()))
        attributes = {name: value for name, value in vars(self).items() if name != "_init_args"}
        return params | {n: v for n, v in _params_of(attributes).items() if id(v) not in listed}

    def get_param_values(self) -> dict[str, np.ndarray]:
        """NumPy copies of `get_params()`."""
        return {name: _read(variable) for name, variable in self.get_params().items()}

    def set_params(self, values: Mapping[str, Any]) -> None:
        """Assign every variable in place. Wrong names or shapes raise, and change nothing."""
        assign(self.get_params(), values)

    def get_state(self) -> dict[str, Any]:
        """What has changed since construction, as plain values and NumPy arrays."""
        return {"params": {name: _read(value) for name, value in self._own_params().items()}}

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Adopt the result of `get_state`."""
        assign(self._own_params(), state["params"])

    def clone(self, **overrides: Any) -> Self:
        """Build another, with some constructor arguments replaced.

        An unchanged clone has the same state. With overrides it starts afresh, but keeps the
        parameters if their shapes still fit. Serializable arguments are shared, not copied.
        """
        arguments = {
            name: codec.loads(codec.dumps(value)) if keras_models.is_model(value) else value
            for name, value in recipe(self).items()
        }
        parameters = inspect.signature(type(self)).parameters.values()
        extra = next((p.name for p in parameters if p.kind is p.VAR_KEYWORD), None)
        for name, value in overrides.items():
            if name in arguments:
                arguments[name] = value
            elif extra is not None:
                arguments[extra] = {**arguments[extra], name: value}
            else:
                raise InputError(
                    f"{type(self).__name__} has no argument {name!r}; it takes "
                    f"{', '.join(arguments)}"
                )
        twin = type(self).__new__(type(self))
        twin._construct(arguments)
        if not overrides:
            twin.set_state(copy.deepcopy(self.get_state()))
        else:
            values = {name: _read(value) for name, value in self._own_params().items()}
            if _mismatch(twin._own_params(), values) is None:
                assign(twin._own_params(), values)
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return {"init_args": recipe(self), "state": self.get_state()}

    def __setstate__(self, record: Mapping[str, Any]) -> None:
        with memory.unchecked():
            self._construct(record["init_args"])
            self.set_state(record["state"])

    def _argument_params(self) -> dict[str, Any]:
        return _params_of(getattr(self, "_init_args", {}))

    def _own_params(self) -> dict[str, Any]:
        """The variables that no constructor argument saves already."""
        inherited = {id(variable) for variable in self._argument_params().values()}
        return {name: v for name, v in self.get_params().items() if id(v) not in inherited}

    def _construct(self, arguments: Mapping[str, Any]) -> None:
        signature = inspect.signature(type(self))
        if unknown := arguments.keys() - signature.parameters.keys():
            raise InputError(
                f"the saved {type(self).__name__} has arguments that this one lacks: "
                f"{', '.join(sorted(unknown))}; load it with the version of the code that saved it"
            )
        bound = signature.bind_partial()
        bound.arguments.update(arguments)
        type(self).__init__(self, *bound.args, **bound.kwargs)


def recipe(obj: Serializable) -> dict[str, Any]:
    """The constructor arguments of `obj`, by name."""
    if "_init_args" not in vars(obj) or obj._init_args_are_a_parents:
        raise InputError(
            f"{type(obj).__name__} cannot be rebuilt: start its __init__ with "
            "self.quick_init(locals())"
        )
    return dict(obj._init_args)


def restore(target: Any, source: Any) -> None:
    """Give `target`, and the parts it was built from, the state of an equally built `source`."""
    if isinstance(target, Serializable):
        parts = recipe(source)
        for name, part in recipe(target).items():
            restore(part, parts[name])
        target.set_state(source.get_state())
    elif keras_models.is_model(target):
        restore(target.variables, source.variables)
    elif keras_models.is_variable(target):
        target.assign(_read(source))
    elif isinstance(target, list | tuple) and isinstance(source, list | tuple):
        for part, saved in zip(target, source, strict=True):
            restore(part, saved)
    elif isinstance(target, dict):
        for name, part in target.items():
            restore(part, source.get(name))


@runtime_checkable
class Dispensable(Protocol):
    """A parameter that values may come without."""

    def switch(self, on: bool) -> None: ...


def assign(variables: Mapping[str, Any], values: Mapping[str, Any]) -> None:
    """Assign all of `variables`, or none."""
    absent = {n: v for n, v in variables.items() if n not in values and isinstance(v, Dispensable)}
    variables = {name: each for name, each in variables.items() if name not in absent}
    if problem := _mismatch(variables, values):
        raise InputError(f"{problem}; the values must come from an object of the same architecture")
    for each in absent.values():
        each.switch(False)
    for name, variable in variables.items():
        if isinstance(variable, np.ndarray):
            variable[...] = values[name]
        else:
            variable.assign(values[name])


def _mismatch(variables: Mapping[str, Any], values: Mapping[str, Any]) -> str | None:
    if missing := [name for name in variables if name not in values]:
        return f"no value is given for the parameter {missing[0]!r}"
    if unknown := [name for name in values if name not in variables]:
        return f"there is no parameter {unknown[0]!r}"
    for name, variable in variables.items():
        if tuple(variable.shape) != np.shape(values[name]):
            return f"{name!r} has shape {tuple(variable.shape)}, got {np.shape(values[name])}"
    return None


def _params_of(value: Any) -> dict[str, Any]:
    if isinstance(value, Serializable):
        return value.get_params()
    if keras_models.is_model(value):
        # Keras numbers layers by a global counter, so only positions repeat between processes.
        value = value.variables
    if isinstance(value, list | tuple):
        value = dict(enumerate(value))
    params = {}
    for owner, part in value.items() if isinstance(value, dict) else ():
        if keras_models.is_variable(part):
            params[str(owner)] = part
        else:
            params |= {f"{owner}/{name}": variable for name, variable in _params_of(part).items()}
    return params


def _read(variable: Any) -> np.ndarray:
    return np.array(variable if isinstance(variable, np.ndarray) else variable.numpy())
