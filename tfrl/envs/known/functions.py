"""Users' reward, termination and dynamics functions, on their way into a compiled plan."""

import contextlib
import contextvars
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
import tensorflow as tf

from tfrl import device, memory
from tfrl.envs.spaces import ActionCoder
from tfrl.errors import InputError, brief
from tfrl.storage import codec, keras_models

_trusting = contextvars.ContextVar("trusting", default=False)


@contextlib.contextmanager
def trusted() -> Iterator[None]:
    """Skip `require_compilable` for a copy. TensorFlow never frees a program that it compiles."""
    token = _trusting.set(True)
    try:
        yield
    finally:
        _trusting.reset(token)


def examples(observation_space: gym.Space, action_space: gym.Space) -> tuple[Any, Any, Any]:
    """A batch `(obs, action, next_obs)`, whose size no axis of either space shares."""
    obs_shape, action_shape = observation_space.shape or (), action_space.shape or ()
    rows = max((*obs_shape, *action_shape, 1)) + 2
    obs = tf.zeros([rows, *obs_shape])
    if isinstance(action_space, gym.spaces.Discrete):
        return obs, tf.fill([rows], int(action_space.start)), obs
    return obs, tf.zeros([rows, *action_shape]), obs


def native(coder: ActionCoder, actions: tf.Tensor) -> tf.Tensor:
    """Vectors `[B, A]` as the environment takes them."""
    if coder.discrete:
        return coder.start + tf.argmax(actions, axis=-1, output_type=tf.int32)
    return tf.reshape(actions, [-1, *coder.space.shape])


def call(function: Callable[..., Any], *inputs: tf.Tensor) -> tf.Tensor:
    """The result in the type of the first input. A function that refuses float64 gets float32."""
    dtype = inputs[0].dtype
    if dtype == tf.float64:
        with contextlib.suppress(TypeError, ValueError, tf.errors.InvalidArgumentError):
            return tf.cast(function(*inputs), dtype)
        inputs = tuple(tf.cast(x, tf.float32) if x.dtype == dtype else x for x in inputs)
    return tf.cast(function(*inputs), dtype)


def require_compilable(
    name: str, function: Callable[..., Any], inputs: Sequence[Any], row_shape: tuple[int, ...]
) -> None:
    """Refuse a function that XLA cannot compile, or that does not give one result a row."""
    if _trusting.get():
        return
    memory.require_program()  # Before the `try`, which would blame the function.
    try:
        shape = tuple(
            device.Compiled(lambda *xs: tf.convert_to_tensor(function(*xs)))(*inputs).shape
        )
    except Exception as error:
        shapes = ", ".join(str(list(x.shape)) for x in inputs)
        raise InputError(
            f"{name} cannot be compiled into the plan ({brief(error)}). It is given float32 "
            f"tensors (int32 for discrete actions), here of shapes {shapes}. Write it with "
            "TensorFlow operations: tf.cos for np.cos, tf.where for if, and no tf.numpy_function"
        ) from error
    expected = (len(inputs[0]), *row_shape)
    if shape not in (expected, (*expected, 1)):
        raise InputError(
            f"{name} must give shape {list(expected)} for a batch of {expected[0]}, got "
            f"{list(shape)}: index as obs[:, i], and reduce over the last axis only"
        )


def detach(env: gym.Env, name: str) -> Callable[..., Any]:
    """The method `name` of `env`, bound to a stand-in that has only the attributes it reads."""
    method = keras_models.untraced(getattr(env, name))
    label = f"{type(env).__name__}.{name}"
    inputs = examples(env.observation_space, env.action_space)
    require_compilable(label, method, inputs, ())
    if getattr(method, "__self__", None) is not env:
        return method
    read: set[str] = set()

    def record(self: Any, attribute: str) -> Any:
        read.add(attribute)
        return object.__getattribute__(self, attribute)

    spy: Any = object.__new__(type("Spy", (type(env),), {"__getattribute__": record}))
    vars(spy).update(vars(env))
    method.__func__(spy, *inputs)
    kept = {key: value for key, value in vars(env).items() if key in read}
    _require_constant(env, label, kept)
    if "mujoco_renderer" in vars(env) and kept.keys() & {"data", "model"}:
        return method  # A simulator pickles only as a whole.
    stand_in = object.__new__(type(env))
    vars(stand_in).update(kept)
    return types.MethodType(method.__func__, stand_in)


def _require_constant(env: gym.Env, label: str, attributes: dict[str, Any]) -> None:
    """A compiled plan would go on using the first value of a goal that each reset draws anew."""
    numbers = {name: found for name, value in attributes.items() if (found := _numbers(value))}
    changed = []
    # Best effort: an environment that cannot be copied is taken on trust.
    with contextlib.suppress(Exception):
        if numbers:
            with contextlib.closing(codec.loads(codec.dumps(env))) as probe:
                for seed in range(4):
                    probe.reset(seed=seed)
                    probe.step(probe.action_space.sample())
                    changed += [k for k in numbers if _numbers(vars(probe)[k]) != numbers[k]]
    if changed:
        raise InputError(
            f"{label} reads self.{changed[0]}, which changes as the environment runs, and a "
            "compiled plan would keep its first value: put it in the observation"
        )


def _numbers(value: Any) -> list[bytes]:
    """The numbers, arrays, tensors and variables in a nest, in a form that can be compared."""
    leaves = (x.numpy() if hasattr(x, "numpy") else x for x in tf.nest.flatten(value))
    return [
        np.asarray(x).tobytes()
        for x in leaves
        if isinstance(x, int | float | np.ndarray | np.number)
    ]
