"""How far ahead a dynamics model can be trusted, and whether it knows its own error."""

import dataclasses
import os
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfrl import checks, device, figures
from tfrl.errors import InputError
from tfrl.models import columns
from tfrl.models.base import each_path
from tfrl.models.dynamics.base import Dynamics, Prediction
from tfrl.types import Episode

_LEVELS = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])
_MAX_STARTS = 2000


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelReport:
    """Errors are root mean squares, in standard deviations of each observation entry."""

    error: np.ndarray  # [H] after 1 to H steps that the model took on its own predictions.
    baseline: np.ndarray  # [H] the error of predicting that nothing changes.
    levels: np.ndarray  # [L] the probabilities of central one-step prediction intervals.
    coverage: np.ndarray | None  # [L] how often they held the truth; None if deterministic.

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Write the error curve and, for a probabilistic model, the calibration curve."""
        with figures.panels(path, 1 if self.coverage is None else 2) as (errors, *calibration):
            steps = np.arange(1, len(self.error) + 1)
            errors.semilogy(steps, np.maximum(self.error, 1e-6), marker=".", label="model")
            errors.semilogy(steps, np.maximum(self.baseline, 1e-6), "k--", label="no change")
            errors.set(title="Prediction error", xlabel="steps ahead")
            errors.set(ylabel="RMS error / observation spread")
            errors.legend()
            for panel in calibration:
                panel.plot(self.levels, self.coverage, marker=".", label="model")
                panel.plot([0, 1], [0, 1], "k--", label="calibrated; below is overconfident")
                panel.set(title="One-step calibration", xlabel="predicted interval")
                panel.set(ylabel="share of outcomes inside")
                panel.legend()


def model_report(model: Dynamics, paths: Sequence[Episode], horizon: int = 20) -> ModelReport:
    """Replay the actions of `paths` through `model`. Use paths that it was not fitted to.

    The curve is shorter than `horizon` if every path is.
    """
    checks.integers(1, horizon=horizon)
    if not isinstance(model, Dynamics):
        raise InputError("model must be a DynamicsEnsemble, an MLPDynamics or an RNNDynamics")
    keys = model._PATH_KEYS
    episodes = each_path(paths, keys, lambda path: model._transitions(*(path[k] for k in keys)))
    if not any(len(episode[0]) for episode in episodes):
        raise InputError("model_report was given no transitions: collect some first")
    obs, actions, next_obs = (np.concatenate(column) for column in zip(*episodes, strict=True))
    remaining = np.concatenate([np.arange(len(episode[0]), 0, -1) for episode in episodes])
    starts = np.arange(0, len(obs), -(-len(obs) // _MAX_STARTS))
    # An entry that does not vary has no spread to measure by, so it counts in its own size.
    size = np.abs(next_obs).max(axis=0)
    spread = np.where(columns.are_constant(next_obs), np.maximum(size, 1.0), next_obs.std(axis=0))
    lengths = model._turns.numpy()[1]

    def tiled(rows: np.ndarray) -> np.ndarray:
        return np.stack([rows] * model._members)

    def step(*inputs: np.ndarray) -> Prediction:
        rows = np.arange(1 << (len(starts) - 1).bit_length())  # So that few shapes are traced.
        outputs = model._traced_step(*(x.take(rows, axis=1, mode="clip") for x in inputs))
        return Prediction(*(x if x is None else x.numpy()[:, : len(starts)] for x in outputs))

    hidden = tiled(_hidden_states(model, obs, actions, remaining)[starts])
    prediction = step(tiled(obs[starts]), tiled(actions[starts]), hidden)
    coverage = None
    if prediction.std is not None:
        miss = columns.shortest(next_obs[starts] - prediction.mean, lengths)
        surprise = miss / np.where(prediction.std > 0, prediction.std, 1e-8)
        quantile = 0.5 + 0.5 * tf.math.erf(surprise * 0.5**0.5).numpy().mean(axis=0)
        changes = (next_obs != obs).any(axis=0) & (prediction.std > 0).any(axis=(0, 1))
        distance = np.abs(2 * quantile[:, changes if changes.any() else slice(None)] - 1)
        coverage = (distance.reshape(-1, 1) <= _LEVELS).mean(axis=0)
    error: list[float] = []
    baseline: list[float] = []
    for ahead in range(min(horizon, remaining[starts].max())):
        inside = remaining[starts] > ahead
        truth = next_obs[starts[inside] + ahead]
        for curve, guess in ((error, prediction.mean), (baseline, obs[None, starts])):
            miss = columns.shortest(guess[:, inside] - truth, lengths).mean(axis=0)
            curve.append(np.sqrt(np.mean(np.square(miss / spread))))
        following = actions.take(starts + ahead + 1, axis=0, mode="clip")
        prediction = step(prediction.mean, tiled(following), prediction.hidden)
    return ModelReport(
        error=np.array(error), baseline=np.array(baseline), levels=_LEVELS.copy(), coverage=coverage
    )


def _hidden_states(
    model: Dynamics, obs: np.ndarray, actions: np.ndarray, remaining: np.ndarray
) -> np.ndarray:
    """The state before each row, when the model has been fed the true history."""
    states = np.zeros((len(obs), model._hidden_size), np.float32)
    if model._hidden_size:
        advance = device.Compiled(
            lambda *xs: model._step(*(x[None, None] for x in xs)).hidden[0, 0]
        )
        for i in np.flatnonzero(remaining > 1):
            states[i + 1] = advance(obs[i], actions[i], states[i])
    return states
