"""Where TensorFlow runs. It places work on a visible GPU by itself."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfrl import memory
from tfrl.errors import InputError

Launch = Callable[[Sequence[np.ndarray]], Sequence[tf.Tensor]]


def require_tensorflow_backend() -> None:
    """Importing tfrl chooses that backend, unless Keras has started on another already."""
    if (backend := keras.backend.backend()) != "tensorflow":
        raise InputError(
            f"tfrl needs Keras on TensorFlow, but it has started on {backend}: set "
            "KERAS_BACKEND=tensorflow, or import tfrl before keras and tensorflow"
        )


def allow_memory_growth() -> None:
    """Have GPUs take memory as needed, so that several runs can share a card."""
    for gpu in tf.config.list_physical_devices("GPU"):
        # Too late if the user's program has set the card up already; its choice then stands.
        with contextlib.suppress(RuntimeError, ValueError):
            tf.config.experimental.set_memory_growth(gpu, True)


class Compiled:
    """A function of arrays or tensors, run as one XLA program for each set of shapes.

    Calling the traces directly is quicker than going through `tf.function`, and avoids its
    warnings about retracing, which mistake several controllers for one that misbehaves.
    """

    def __init__(self, function: Callable[..., Any], jit_compile: bool = True) -> None:
        """Without `jit_compile`, it is a graph that may run several XLA programs side by side."""
        # AutoGraph is off: it warns at length about users' lambdas.
        self.function = tf.function(function, jit_compile=jit_compile, autograph=False)
        self.traces: dict[tuple[Any, ...], Any] = {}
        self._calls: dict[tuple[Any, ...], Any] = {}
        self._launches: dict[tuple[Any, ...], Launch | None] = {}

    def __call__(self, *arguments: Any) -> Any:
        tensors = [x if isinstance(x, tf.Tensor) else tf.constant(x) for x in arguments]
        key = _key(tensors)
        if key not in self._calls:
            memory.require_program()
            trace = self.traces[key] = self.function.get_concrete_function(*tensors)
            self._calls[key] = _direct(trace)
        return self._calls[key](tensors)

    def to_arrays(self, *arguments: Any) -> list[np.ndarray]:
        """For a function that gives a sequence of tensors. It is quickest when given arrays."""
        key = _key(arguments) if all(type(x) is np.ndarray for x in arguments) else ()
        if launch := self._launches.get(key):
            return [result.numpy() for result in launch(arguments)]
        results = self(*arguments)
        if key and key not in self._launches:
            self._launches[key] = launcher(self.traces[_key(map(tf.constant, arguments))])
        return [result.numpy() for result in results]


def _key(arguments: Iterable[Any]) -> tuple[Any, ...]:
    return tuple((tuple(x.shape), x.dtype) for x in arguments)


def _direct(trace: Any) -> Callable[[list[tf.Tensor]], Any]:
    """Skip TensorFlow's own check of the arguments, which is a fifth of encoding one frame."""
    if not hasattr(trace, "_call_flat"):
        return lambda tensors: trace(*tensors)
    return functools.partial(trace._call_flat, captured_inputs=trace.captured_inputs)


def launcher(trace: Any) -> Launch | None:
    """Launch a trace that has run before through TensorFlow's internals, if they are as known.

    The layers above them serve gradient tapes and graphs, and take longer than a small update.
    """
    try:
        from tensorflow.python.eager import context, execute
        from tensorflow.python.framework.ops import EagerTensor

        runtime, launch = context.context(), execute.quick_execute
        name, count = trace._inference_function.name.decode(), len(trace.outputs)
        options = sum(runtime.function_call_options.as_attrs().items(), ())
    except (ImportError, AttributeError):
        return None
    captured = list(trace.captured_inputs)

    def run(arrays: Sequence[np.ndarray], _kept_alive: Any = trace) -> Sequence[tf.Tensor]:
        tensors = [EagerTensor(array, None) for array in arrays]
        return launch(name, count, tensors + captured, options, runtime)

    return run


def threads() -> int:
    """Threads that one operation may use. Another count changes the last bits of results."""
    chosen = tf.config.threading.get_intra_op_parallelism_threads()
    chosen = chosen or int(os.environ.get("TF_NUM_INTRAOP_THREADS", 0))
    if chosen > 0:
        return chosen
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def has_gpu() -> bool:
    """Whether TensorFlow places work on a GPU."""
    return bool(tf.config.get_visible_devices("GPU"))


def describe() -> str:
    """The device that models and plans run on, in words."""
    if gpus := tf.config.get_visible_devices("GPU"):
        name = tf.config.experimental.get_device_details(gpus[0]).get("device_name", gpus[0].name)
        return f"GPU ({name})"
    return f"CPU (threads: {threads()})"


require_tensorflow_backend()
allow_memory_growth()  # On import, because it must precede the first tensor.
