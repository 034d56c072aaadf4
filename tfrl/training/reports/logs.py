"""Scalars and histograms for TensorBoard, and for Weights & Biases if that is asked for."""

import collections
import contextlib
import secrets
import statistics
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl.errors import InputError, brief, missing_extra
from tfrl.storage import atomic

_SECONDS = 0.25  # Writing a scalar takes as long as a small update, so quicker ones are averaged.


def require_wandb() -> Any:
    """The `wandb` module."""
    try:
        import wandb
    except ImportError:
        raise missing_extra("logging to Weights & Biases", "wandb") from None
    return wandb


class Log:
    """Writes into a run's folder. A resumed run goes on in the same run of `wandb_project`."""

    def __init__(self, folder: Path, config: Mapping[str, Any], wandb_project: str | None) -> None:
        self._wandb = wandb_project and _wandb_run(wandb_project, folder.resolve(), config)
        self._folder = folder
        with self._writing():
            self._writer = tf.summary.create_file_writer(str(folder))
        self._waiting: dict[str, list[float]] = collections.defaultdict(list)
        self._steps: dict[str, int] = {}  # That of each name's latest value.
        self._due = 0.0

    def averaged(self, values: Mapping[str, float], step: int) -> None:
        """Log values that may come at every step."""
        for name, value in values.items():
            self._waiting[name].append(value)
            self._steps[name] = step
        if time.monotonic() >= self._due:
            self._write_waiting()

    def scalars(self, values: Mapping[str, float], step: int) -> None:
        """Log values at once."""
        with self._writing(), self._writer.as_default():
            for name, value in values.items():
                tf.summary.scalar(name, value, step=step)
        if self._wandb:
            self._wandb.log({**values, "env_step": step})

    def histograms(self, arrays: Mapping[str, np.ndarray], step: int) -> None:
        with self._writing(), self._writer.as_default():
            for name, array in arrays.items():
                tf.summary.histogram(name, array, step=step)
        if self._wandb:
            counted = {name: require_wandb().Histogram(x.ravel()) for name, x in arrays.items()}
            self._wandb.log({**counted, "env_step": step})

    def flush(self) -> None:
        self._write_waiting()
        with self._writing():
            self._writer.flush()

    def close(self) -> None:
        with self._writing():
            self._writer.close()
        if self._wandb:
            self._wandb.finish()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.ResourceExhaustedError as error:
            raise atomic.full_disk(self._folder / "events") from error

    def _write_waiting(self) -> None:
        for step in sorted({self._steps[name] for name in self._waiting}):
            due = (name for name in self._waiting if self._steps[name] == step)
            self.scalars({name: statistics.fmean(self._waiting[name]) for name in due}, step)
        self._waiting.clear()
        self._due = time.monotonic() + _SECONDS


def _wandb_run(project: str, folder: Path, config: Mapping[str, Any]) -> Any:
    wandb = require_wandb()
    # Its own folders end in the id. A new run gets a new one, since a deleted id is never accepted.
    earlier = sorted(folder.glob("wandb/*run-*-*"), key=lambda path: path.name.split("-")[-2])
    identity = earlier[-1].name.rpartition("-")[2] if earlier else secrets.token_hex(8)
    try:
        run = wandb.init(
            project=project,
            dir=folder,
            name=folder.name,
            id=identity,
            resume="allow",
            config=dict(config),
            reinit="create_new",
        )
    except wandb.Error as error:
        raise InputError(
            f"Weights & Biases did not start ({brief(error)}): run wandb login, or set "
            "WANDB_MODE=offline"
        ) from None
    # Its own step may not go back, as that of a run does which resumes after being killed.
    run.define_metric("*", step_metric="env_step")
    return run
