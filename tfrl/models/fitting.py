"""Training until the hold-out error stops falling."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import keras
import numpy as np

from tfrl import checks
from tfrl.errors import InputError
from tfrl.models.epochs import FitResult, Reporter
from tfrl.networks.optimizers import OptimizerConfig

Rows = Mapping[str, np.ndarray]
"""Columns `inputs` and `targets`, and `first`, which flags the rows that begin a sequence."""

MIN_UPDATES = 10  # In an epoch. With fewer, a small data set would run out of patience at once.
_MIN_GAIN = 0.01

SMALL: dict[str, Any] = {
    **{"learning_rate": 3e-3, "weight_decay": 0.0, "batch_size": 64, "buffer_size": 100_000},
    **{"normalize_input": True, "valid_split_ratio": 0.1, "patience": 10},
    "rolling_average_persitency": None,
}
"""The settings of the models that a controller or an agent adds by itself."""


class Diverged(InputError):
    """A fit led to NaN or infinity."""

    def __init__(self, message: str = "training diverged to NaN or infinity") -> None:
        super().__init__(message)


@dataclasses.dataclass(frozen=True, kw_only=True)
class FitConfig(OptimizerConfig):
    """The training settings that every model takes."""

    batch_size: int
    buffer_size: int | None
    normalize_input: bool
    valid_split_ratio: float
    patience: int
    rolling_average_persitency: float | None

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.within("valid_split_ratio", self.valid_split_ratio, 0, 1, "[)")
        checks.integers(1, batch_size=self.batch_size, patience=self.patience)
        if self.buffer_size is not None:
            checks.integers(1, buffer_size=self.buffer_size)
        if self.rolling_average_persitency is not None:
            checks.within("rolling_average_persitency", self.rolling_average_persitency, 0, 1, "[)")

    @classmethod
    def pick(cls, arguments: Mapping[str, Any]) -> "FitConfig":
        """The settings among a constructor's arguments."""
        return cls(**{field.name: arguments[field.name] for field in dataclasses.fields(cls)})


class Trainer(Protocol):
    """Updates and scores a network on standardised rows."""

    def epochs(self, rows: Rows, rng: np.random.Generator) -> Callable[[], float]:
        """A function that trains for one more epoch, and returns its mean loss."""

    def errors(self, rows: Rows) -> np.ndarray:
        """Each member's mean error, `[E]`."""


def fit(
    train: Callable[[], float],
    errors: Callable[[], np.ndarray],
    variables: Sequence[keras.Variable],
    config: FitConfig,
    max_epochs: int,
    reporter: Reporter,
    rate: Callable[[], float],
) -> FitResult:
    """Train, stop early, and leave each member with its own best weights.

    Args:
        train: runs one epoch.
        errors: each member's hold-out error, `[E]`.
        variables: the network's. With several members, their first axis is the member.
        rate: the present learning rate.
    """
    lowest = np.nan_to_num(errors(), nan=np.inf, posinf=np.inf)
    best = [np.array(variable.numpy()) for variable in variables]
    kept = lowest.copy()
    to_beat, average, stale = lowest.copy(), 1.5 * lowest.mean(), 0
    try:
        for epoch in range(max_epochs):
            reporter.begin_epoch(epoch)
            if not np.isfinite(loss := train()):
                raise Diverged
            error = errors()
            # Of weights that all but tie, the later win: a variance is learned after its mean.
            if (better := error < (1 + _MIN_GAIN) * lowest).any():
                lowest, kept = np.fmin(lowest, error), np.where(better, error, kept)
                members = better if len(better) > 1 else ...
                for saved, variable in zip(best, variables, strict=True):
                    saved[members] = np.asarray(variable.numpy())[members]
            if reporter.end_epoch(epoch, loss=loss, val_loss=error.mean(), learning_rate=rate()):
                break
            if reporter.stops_early:
                continue
            gained = error < (1 - _MIN_GAIN) * to_beat
            to_beat, stale = np.where(gained, error, to_beat), 0 if gained.any() else stale + 1
            if (keep := config.rolling_average_persitency) is None:
                if stale >= config.patience:
                    break
            elif error.mean() > average:
                break
            else:
                average = keep * average + (1 - keep) * error.mean()
    finally:
        for saved, variable in zip(best, variables, strict=True):
            variable.assign(saved)
    return reporter.result(epoch + 1, loss, float(kept.mean()))
