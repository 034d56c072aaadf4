"""Where and how TensorFlow runs. It places work on a visible GPU by itself."""

import contextlib
import functools
import math
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import keras
import numpy as np
import tensorflow as tf

from tfrl import memory
from tfrl.errors import InputError

Trace: TypeAlias = tf.types.experimental.ConcreteFunction
Layout = tuple[tuple[tuple[int, ...], Any], ...]  # The shape and type of each argument.
Call = Callable[..., Any]
Launch = Callable[[Sequence[np.ndarray]], Sequence[tf.Tensor]]
_BYTES = "B"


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
        self.traces: dict[Layout, Trace] = {}
        self._python, self._uses_xla = function, jit_compile
        self._calls: dict[Layout, Call] = {}
        self._launches: dict[Layout, Launch] = {}
        self._packed: dict[Layout, Launch] = {}

    def __call__(self, *arguments: object) -> Any:
        tensors = [x if isinstance(x, tf.Tensor) else tf.constant(x) for x in arguments]
        key = _key(tensors)
        if key not in self._calls:
            memory.require_program()
            trace = self.traces[key] = self.function.get_concrete_function(*tensors)
            self._calls[key] = _quickest(_direct_call)(trace)
        return self._calls[key](tensors)

    def to_arrays(self, *arguments: Any) -> list[np.ndarray]:
        """For a function that gives a sequence of tensors. It is quickest when given arrays."""
        key = _key(arguments) if all(type(x) is np.ndarray for x in arguments) else ()
        if launch := self._launches.get(key):
            return [result.numpy() for result in launch(arguments)]
        results = self(*arguments)
        if key:
            trace = self.traces[_key(map(tf.constant, arguments))]
            self._launches[key] = _quickest(_direct_launch)(trace)
        return [result.numpy() for result in results]

    def packed(self, *arrays: np.ndarray | np.generic) -> list[np.ndarray]:
        """`to_arrays` for many small arrays. Floats arrive as float32, and integers as int32.

        Handing TensorFlow an array takes as long as a small network's pass, so all but bytes travel
        as one float32 vector. Whole numbers must be below 2**24.
        """
        layout = tuple([(array.shape, array.dtype.char) for array in arrays])
        numbers = [x for x, (_, kind) in zip(arrays, layout, strict=True) if kind != _BYTES]
        packed: list[Any] = [np.concatenate(numbers or [np.empty(0)], axis=None, dtype=np.float32)]
        if len(numbers) < len(arrays):
            packed += [array for array in arrays if array.dtype.char == _BYTES]
        launch = self._packed.get(layout)
        return [x.numpy() for x in (launch(packed) if launch else self._first(layout, packed))]

    def by_rows(self, sizes: Sequence[int], *arrays: np.ndarray) -> np.ndarray:
        """The first `packed` result, with a row for each of theirs, from few programs.

        Args:
            sizes: the numbers of rows to compile for. It takes the first that holds them all, or
                else the last several times.
        """
        count = len(arrays[0])
        size = next((n for n in sizes if n >= count), sizes[-1])
        places = np.arange(math.ceil(count / size) * size).reshape(-1, size)
        found = [self.packed(*(x.take(rows, 0, mode="clip") for x in arrays))[0] for rows in places]
        return np.concatenate(found)[:count]

    def _first(self, layout: Layout, packed: list[np.ndarray]) -> Sequence[tf.Tensor]:
        compiled = Compiled(functools.partial(self._unpacked, layout), self._uses_xla)
        try:
            outputs = compiled(*packed)
        except tf.errors.InvalidArgumentError as error:
            if not self._uses_xla or "unsupported operations" not in error.message:
                raise
            warnings.warn("XLA cannot compile a layer, so updates are slower", stacklevel=2)
            self._uses_xla = False
            return self._first(layout, packed)
        self._packed[layout] = _quickest(_direct_launch)(*compiled.traces.values())
        return outputs

    def _unpacked(self, layout: Layout, vector: tf.Tensor, *others: tf.Tensor) -> list[tf.Tensor]:
        arguments, rest, start = [], iter(others), 0
        for shape, kind in layout:
            if kind == _BYTES:
                arguments.append(next(rest))
                continue
            piece = tf.reshape(vector[start : (start := start + math.prod(shape))], shape)
            arguments.append(tf.cast(piece, tf.int32) if np.dtype(kind).kind == "i" else piece)
        return list(self._python(*arguments))


def _key(arguments: Iterable[np.ndarray | tf.Tensor]) -> Layout:
    return tuple((tuple(x.shape), x.dtype) for x in arguments)


@functools.cache
def _quickest(short_cut: Callable[[Trace], Call]) -> Callable[[Trace], Call]:
    """A way through TensorFlow's private API if a first call comes out right, else the public one.

    That call is to a program of its own, because one that changes variables cannot be repeated.
    """
    with tf.init_scope(), contextlib.suppress(Exception):
        gain, x = tf.Variable(2.0), np.array([1, 3], np.float32)
        function = tf.function(lambda x: [gain * x, x - 1], autograph=False)
        trace = function.get_concrete_function(tf.constant(x))
        trace(tf.constant(x))
        results = short_cut(trace)([tf.constant(x) if short_cut is _direct_call else x])
        if [each.numpy().tolist() for each in results] == [[2, 6], [0, 2]]:
            return short_cut
    return lambda trace: lambda inputs: trace(*map(tf.convert_to_tensor, inputs))


def _direct_call(trace: Trace) -> Call:
    """Skip TensorFlow's own check of the arguments, which is a fifth of encoding one frame."""
    return functools.partial(trace._call_flat, captured_inputs=trace.captured_inputs)


def _direct_launch(trace: Trace) -> Launch:
    """Run a trace that has run before on arrays, and get its flat results.

    The layers that this skips serve gradient tapes and graphs, and take longer than a small update.
    """
    from tensorflow.python.eager import context, execute
    from tensorflow.python.framework.ops import EagerTensor

    runtime, launch = context.context(), execute.quick_execute
    name, count = trace._inference_function.name.decode(), len(trace.outputs)
    options = sum(runtime.function_call_options.as_attrs().items(), ())
    captured = list(trace.captured_inputs)

    def run(arrays: Sequence[np.ndarray], _kept_alive: Trace = trace) -> Sequence[tf.Tensor]:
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
