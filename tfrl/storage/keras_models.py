"""Pickling of users' Keras models and `tf.function`s, which need not be registered with Keras."""

import copy
import functools
import sys
import types
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from tfrl.errors import InputError, brief


def is_model(obj: Any) -> bool:
    """Whether `obj` is a Keras model or layer. Asking does not import Keras."""
    layers = sys.modules.get("keras.layers")
    return isinstance(obj, getattr(layers, "Layer", ()))


def is_variable(obj: Any) -> bool:
    """Whether `obj` is a TensorFlow or Keras variable. Asking imports neither."""
    homes = (sys.modules.get(name) for name in ("tensorflow", "keras"))
    return any(isinstance(obj, getattr(home, "Variable", ())) for home in homes)


def trial_call(model: Any, inputs: Any) -> Any:
    """Call a model and leave its variables as they were: dropout, for one, advances a seed."""
    before = [(variable, variable.numpy()) for variable in model.variables]
    outputs = model(inputs)
    for variable, value in before:
        variable.assign(value)
    return outputs


def untraced(obj: Any) -> Any:
    """The Python function or method inside a `tf.function`, or else `obj` itself."""
    if not (type(obj).__module__.startswith("tensorflow.") and hasattr(obj, "python_function")):
        return obj
    # TensorFlow binds a method to a weak reference.
    method: Any = getattr(obj.python_function, "__wrapped__", None)
    if type(getattr(method, "__self__", None)).__name__ == "TfMethodTarget":
        return types.MethodType(method.__func__, method.__self__.target)
    return obj.python_function


def reduce(obj: Any) -> Any:
    """The reduction of a Keras model or a `tf.function`, else `None`."""
    if (function := untraced(obj)) is not obj:
        return rebuild_function, (function,)
    if not is_model(obj):
        return None
    import keras

    if _is_plain_subclass(obj):
        internal = _keras_attributes()
        attributes = {k: _untracked(v) for k, v in vars(obj).items() if k not in internal}
        base = {"name": obj.name, "trainable": obj.trainable, "dtype": obj.dtype_policy.name}
        return rebuild_subclass, (type(obj), base, attributes, list(obj._layers), obj.built)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            config = keras.saving.serialize_keras_object(obj)
            values = [np.array(variable.numpy()) for variable in obj.variables]
            arguments = (config, _custom_objects(obj), values)
            _require_same_outputs(obj, rebuild_model(*arguments), config)
    except Exception as error:
        raise InputError(
            f"the Keras model {obj.name!r} would not load again ({brief(error)}): give its "
            "classes get_config and build, and use named functions in Lambda layers"
        ) from error
    return rebuild_model, arguments


def rebuild_function(python_function: Callable[..., Any]) -> Any:
    """A `tf.function` that has yet to be traced."""
    import tensorflow as tf

    return tf.function(python_function)


def rebuild_model(
    config: dict[str, Any], custom_objects: dict[str, Any], values: list[np.ndarray]
) -> Any:
    """Build a model from its configuration, and assign its variables."""
    import keras

    # Safe mode would protect nothing: this runs while a pickle is being loaded. The copy is
    # for Keras to consume.
    model = keras.saving.deserialize_keras_object(
        copy.deepcopy(config) | {"compile_config": None}, custom_objects, safe_mode=False
    )
    for variable, value in zip(model.variables, values, strict=True):
        variable.assign(value)
    for layer in model._flatten_layers():
        if isinstance(layer, keras.layers.Normalization) and layer.built:
            layer.finalize_state()  # It computes with tensors made from its variables.
    return model


def rebuild_subclass(
    cls: Any, base: dict[str, Any], attributes: dict[str, Any], layers: list[Any], built: bool
) -> Any:
    """Put a subclassed model together from its layers, without calling its constructor."""
    import keras

    model = cls.__new__(cls)
    keras.Model.__init__(model, **base)
    for name, value in attributes.items():
        setattr(model, name, value)
    model._layers[:] = layers  # Their order is that of the variables.
    model.built = built
    return model


def _is_plain_subclass(obj: Any) -> bool:
    """Whether `obj` is a model that only holds layers, and has no `get_config` of its own.

    Keras cannot rebuild these: it records the defaults of their arguments, not the values given.
    """
    import keras

    return (
        isinstance(obj, keras.Model)
        and type(obj).get_config is keras.Model.get_config
        and not isinstance(obj, keras.Function)
        and not (obj._trainable_variables or obj._non_trainable_variables or obj._seed_generators)
    )


@functools.cache
def _keras_attributes() -> set[str]:
    """The attributes that Keras itself puts on a model."""
    import keras

    class Blank(keras.Model):
        def call(self, x: Any) -> Any:
            return x

    blank = Blank()
    blank(np.zeros((1, 1)))
    blank.compile(loss="mse")
    return {*vars(blank), "history", "stop_evaluating", "stop_predicting", "_initial_epoch"}


def _untracked(value: Any) -> Any:
    if isinstance(value, list):
        return [_untracked(item) for item in value]
    if isinstance(value, dict):
        return {key: _untracked(item) for key, item in value.items()}
    if isinstance(value, tuple) and not hasattr(value, "_fields"):
        return tuple(map(_untracked, value))
    return value


def _custom_objects(model: Any) -> dict[str, Any]:
    import keras

    found = {}
    for layer in model._flatten_layers():
        for value in (layer, *vars(layer).values()):
            definition = value if hasattr(value, "__qualname__") else type(value)
            is_used = value is layer or hasattr(value, "get_config") or hasattr(value, "__code__")
            if is_used and not definition.__module__.startswith(("keras.", "builtins")):
                found[keras.saving.get_registered_name(definition)] = definition
    return found


def _require_same_outputs(model: Any, rebuilt: Any, config: dict[str, Any]) -> None:
    import keras

    def sample(shape: Any) -> Any:
        if isinstance(shape, dict):
            return {key: sample(each) for key, each in shape.items()}
        if isinstance(shape[0], list | tuple):
            return [sample(each) for each in shape]
        return np.random.default_rng(0).normal(size=[n or 2 for n in shape]).astype(np.float32)

    shape = (config.get("build_config") or {}).get("input_shape")
    shape = shape or getattr(model, "input_shape", None)
    if isinstance(inputs := getattr(model, "_inputs_struct", None), dict):
        shape = keras.tree.map_structure(lambda each: each.shape, inputs)
    if isinstance(shape, list | tuple | dict):
        ours, theirs = (
            keras.tree.flatten(trial_call(each, sample(shape))) for each in (model, rebuilt)
        )
        if not all(
            np.allclose(a, b, atol=1e-5, equal_nan=True) for a, b in zip(ours, theirs, strict=True)
        ):
            raise ValueError("the rebuilt model gives other outputs")
