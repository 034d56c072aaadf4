"""Writing a Keras model as `keras`, `savedmodel` or `onnx`, and opening the result again."""

import functools
import importlib.util
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tfrl.errors import InputError, missing_extra
from tfrl.storage.atomic import replacing

if TYPE_CHECKING:
    import keras

Arrays = Sequence[np.ndarray]
Run = Callable[[Arrays], Arrays]
"""A model as a function from its inputs to its outputs, each in the model's order."""


def require(kind: str, path: Path) -> None:
    """Refuse what `write` could not do, before anything slow is loaded."""
    if kind == "keras" and path.suffix != ".keras":
        raise InputError(f"Keras only opens files that end in .keras: rename {path}")
    if kind == "onnx" and not all(map(importlib.util.find_spec, ("tf2onnx", "onnxruntime"))):
        raise missing_extra("ONNX", "onnx")


def write(model: "keras.Model", kind: str, path: Path) -> None:
    """Write `model` to `path`, which the caller owns. A `keras` file is replaced atomically."""
    if kind == "keras":
        with replacing(path) as partial:
            model.save(partial)
        return
    import tensorflow as tf

    specs = [tf.TensorSpec(source.shape, tf.float32, source.name) for source in model.inputs]
    # Keras exports only what it has called.
    call(model, [np.zeros(shape, np.float32) for shape in input_shapes(model, 1)])
    if kind == "onnx":
        from tfrl.export import onnx_ops

        onnx_ops.register()
    signature = specs if len(specs) == 1 else [specs]
    name = "onnx" if kind == "onnx" else "tf_saved_model"
    model.export(str(path), name, verbose=False, input_signature=signature)


def opened(kind: str, path: Path) -> Run:
    """What `write` wrote, in the runtime that its users have."""
    if kind == "onnx":
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        names = [source.name for source in session.get_inputs()]
        return lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))
    import keras
    import tensorflow as tf

    if kind == "keras":
        return functools.partial(call, keras.saving.load_model(path, compile=False))
    loaded = tf.saved_model.load(str(path))
    return lambda inputs: call(loaded.serve, inputs)


def input_shapes(model: "keras.Model", rows: int) -> list[list[int]]:
    """Shapes that `model` takes. An axis of any length gets 64."""
    return [[rows, *(size or 64 for size in source.shape[1:])] for source in model.inputs]


def call(model: Callable[..., object], inputs: Arrays) -> Arrays:
    """Run a Keras model or a SavedModel's endpoint."""
    import keras

    outputs = model(inputs[0] if len(inputs) == 1 else list(inputs))
    return [np.asarray(output) for output in keras.tree.flatten(outputs)]
