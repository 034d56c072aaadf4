"""Users' Keras models, taken over as parts of an agent's networks."""

import contextlib
import os
import random
from collections.abc import Iterator
from pathlib import Path

import keras

from tfrl.errors import InputError, brief
from tfrl.models.vae.vae import VAE
from tfrl.storage import codec, keras_models


def own_copy(name: str, model: object) -> keras.Model | None:
    """A copy of a Keras model, of a VAE's encoder, or of the model in a `.keras` file, if any."""
    if model is None:
        return None
    if isinstance(model, str | os.PathLike):
        model = from_file(Path(model))
    model = model.encoder if isinstance(model, VAE) else model
    if not keras_models.is_model(model):
        raise InputError(f"{name} must be a Keras model, got {model!r}")
    return codec.loads(codec.dumps(model))


@contextlib.contextmanager
def seeded(seed: int | None) -> Iterator[None]:
    """Decide the weights of a model that is not built yet, which Keras seeds from `random`."""
    before = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(before)


def frozen(backbone: keras.Model | None) -> keras.Model:
    """A copy that does not learn."""
    if backbone is None:
        raise InputError("freeze_backbone needs a backbone: give one, or turn it off")
    backbone = codec.loads(codec.dumps(backbone))
    backbone.trainable = False
    return backbone


def from_file(path: Path) -> keras.Model:
    """The model in a `.keras` file."""
    if path.suffix != ".keras" or not path.is_file():
        raise InputError(f"{path} is no .keras file: give one, such as RUN/encoder.keras")
    try:
        return keras.saving.load_model(path, compile=False)
    except Exception as error:
        raise InputError(f"{path} is not a Keras model ({brief(error)})") from None
