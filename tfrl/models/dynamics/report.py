"""How far ahead a dynamics model can be trusted, and whether it knows its own error."""

import dataclasses
import os
from collections.abc import Sequence

import gymnasium as gym
import numpy as np
import tensorflow as tf

from tfrl import checks, device, figures
from tfrl.envs.info import EnvInfo
from tfrl.envs.spaces import ActionCoder, observation_size
from tfrl.errors import InputError
from tfrl.models import columns
from tfrl.models.dynamics.base import Dynamics
from tfrl.models.dynamics.world_model import AnyDynamics, Prediction, WorldModel, adapted
from tfrl.models.paths import TRANSITION, each_path, transitions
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


def model_report(
    model: AnyDynamics,
    paths: Sequence[Episode],
    horizon: int = 20,
    *,
    env: gym.Env | EnvInfo | None = None,
) -> ModelReport:
    """Replay the actions of `paths` through `model`. Use paths that it was not fitted to.

    The curve is shorter than `horizon` if every path is.

    Args:
        model: any that a controller takes.
        env: only for a `WorldModel` of your own with discrete actions, to tell how many there are.
    """
    checks.integers(1, horizon=horizon)
    if not any(each_path(paths, TRANSITION, lambda path: np.size(path["actions"]))):
        raise InputError("model_report was given no transitions: collect some first")
    world: WorldModel
    if isinstance(model, Dynamics):
        world, info, advance, lengths = model, model.env_info, model.traced_step, model.periods
    else:
        info = _spaces_of(paths, model) if env is None else EnvInfo.of(env)
        world = adapted("model", info, model)
        advance = device.Compiled(world.step_members, jit_compile=False)
        lengths = np.zeros(observation_size(info.observation_space))
    form = len(lengths), ActionCoder(info.action_space)
    episodes = each_path(
        paths, TRANSITION, lambda p: transitions(*form, *map(p.__getitem__, TRANSITION))
    )
    obs, actions, next_obs = (np.concatenate(column) for column in zip(*episodes, strict=True))
    remaining = np.concatenate([np.arange(len(episode[0]), 0, -1) for episode in episodes])
    starts = np.arange(0, len(obs), -(-len(obs) // _MAX_STARTS))
    # An entry that does not vary has no spread to measure by, so it counts in its own size.
    size = np.abs(next_obs).max(axis=0)
    spread = np.where(columns.are_constant(next_obs), np.maximum(size, 1.0), next_obs.std(axis=0))

    def tiled(rows: np.ndarray) -> np.ndarray:
        return np.stack([rows] * world.members)

    def step(*inputs: np.ndarray) -> Prediction:
        count = inputs[0].shape[1]
        rows = np.arange(1 << (count - 1).bit_length())  # So that few shapes are traced.
        outputs = advance(*(x.take(rows, axis=1, mode="clip") for x in inputs))
        return Prediction(*(x if x is None else x.numpy()[:, :count] for x in outputs))

    hidden = np.zeros((world.members, len(obs), world.hidden_size), np.float32)
    rows = np.flatnonzero(np.diff(remaining, prepend=1) >= 0)  # Those that begin an episode.
    while world.hidden_size and len(rows := rows[remaining[rows] > 1]):  # Feed it the true history.
        hidden[:, rows + 1] = step(tiled(obs[rows]), tiled(actions[rows]), hidden[:, rows]).hidden
        rows += 1
    prediction = step(tiled(obs[starts]), tiled(actions[starts]), hidden[:, starts])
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


def _spaces_of(paths: Sequence[Episode], model: AnyDynamics) -> EnvInfo:
    """Spaces of the shapes that `paths` show. Single whole numbers are discrete actions."""
    first = next(path for path in paths if np.size(path["actions"]))
    obs, actions = np.asarray(first["observations"]), np.asarray(first["actions"])
    space: gym.Space = gym.spaces.Box(-np.inf, np.inf, actions.shape[1:])
    if actions.ndim == 1 and actions.dtype.kind in "iu":
        if isinstance(model, WorldModel):
            raise InputError("a WorldModel takes discrete actions one-hot: pass env= as well")
        taken = np.concatenate([np.ravel(path["actions"]) for path in paths])
        space = gym.spaces.Discrete(int(np.ptp(taken)) + 1, start=int(taken.min()))
    return EnvInfo(gym.spaces.Box(-np.inf, np.inf, obs.shape[1:]), space, None, [], {})
