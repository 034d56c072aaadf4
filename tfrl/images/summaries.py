"""A VAE's losses and pictures in TensorBoard. Without a writer, nothing is done."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl.images import sheets

EVERY = 10  # Updates between two records of the losses.
_SHOWN = 3


@contextlib.contextmanager
def writer(folder: str | os.PathLike[str] | None) -> Iterator[Any]:
    """A writer of events into `folder`, or `None`."""
    if folder is None:
        yield None
    else:
        with contextlib.closing(tf.summary.create_file_writer(os.fspath(folder))) as opened:
            yield opened


def scalars(log: Any, losses: Mapping[str, float], step: int) -> None:
    """Write the result of `VAE.train_step`."""
    if log is None:
        return
    values = {
        "KL": losses["kl"],
        "Log Likelihood": losses["log_likelihood"],
        "ELBO": losses["log_likelihood"] - losses["kl"],
        "Beta ELBO": -losses["loss"],
    }
    with log.as_default():
        for name, value in values.items():
            tf.summary.scalar(name, value, step=step)


def pictures(log: Any, inputs: np.ndarray, reconstructions: np.ndarray, step: int) -> None:
    """Write a few of each."""
    with log.as_default():
        for name, batch in (("State", inputs), ("Reconstruction", reconstructions)):
            tf.summary.image(name, sheets.viewable(batch[:_SHOWN]), step=step, max_outputs=_SHOWN)
