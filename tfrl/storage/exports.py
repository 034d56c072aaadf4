"""Keras models in formats that open without tfrl."""

import contextlib
import importlib.util
import io
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from tfrl.errors import InputError, brief, missing_extra
from tfrl.storage.atomic import replacing


def check(kind: str, path: str | os.PathLike[str]) -> None:
    """Refuse what `write` could not do, before anything slow is loaded."""
    path = Path(path)
    if kind == "keras" and path.suffix != ".keras":
        raise InputError(f"Keras only opens files that end in .keras: rename {path}")
    if kind == "onnx" and importlib.util.find_spec("tf2onnx") is None:
        raise missing_extra("ONNX", "onnx")
    if kind == "savedmodel" and path.exists() and not _is_replaceable(path):
        raise InputError(f"{path} exists, and holds more than a SavedModel: give a new folder")


def write(model: Any, kind: str, path: str | os.PathLike[str]) -> None:
    """Write `model` as `keras`, `savedmodel` or `onnx`. If that fails, an earlier export stays."""
    check(kind, path)
    if kind == "keras":
        with replacing(path) as partial:
            _save_keras(model, partial)
        return
    import tensorflow as tf

    specs = [tf.TensorSpec(source.shape, tf.float32, source.name) for source in model.inputs]
    zeros = [np.zeros((1, *spec.shape[1:]), np.float32) for spec in specs]
    signature = specs if len(specs) == 1 else [specs]
    model(zeros[0] if len(zeros) == 1 else zeros)  # Keras exports only what it has called.
    if kind == "onnx":
        with replacing(path) as partial, contextlib.redirect_stdout(io.StringIO()):
            model.export(str(partial), "onnx", verbose=False, input_signature=signature)
        return
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".export-", dir=target.parent))
    try:
        model.export(
            str(scratch / "new"), "tf_saved_model", verbose=False, input_signature=signature
        )
        if target.exists():
            target.rename(scratch / "old")
        (scratch / "new").rename(target)
    finally:
        shutil.rmtree(scratch)


def _save_keras(model: Any, path: Path) -> None:
    import keras

    if all(type(layer).__module__.startswith("keras.") for layer in model._flatten_layers()):
        model.save(path)
        return
    try:
        model.save(path)
        keras.saving.load_model(path)
    except Exception as error:
        raise InputError(
            f"Keras could not open this model again ({brief(error)}): register your own classes "
            "with it, or export as savedmodel or onnx"
        ) from error


def _is_replaceable(path: Path) -> bool:
    own = {"assets", "fingerprint.pb", "saved_model.pb", "variables"}
    names = {entry.name for entry in path.iterdir()} if path.is_dir() else {""}
    return not names or ("saved_model.pb" in names and names <= own)
