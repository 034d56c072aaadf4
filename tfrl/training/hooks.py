"""Work that a run does beside learning. Its state is saved with the run."""

import statistics
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfrl import schedules, snapshots
from tfrl.sampling.sampler import Sampler
from tfrl.storage import atomic
from tfrl.training.evaluation import evaluate
from tfrl.training.run_folder import RunFolder
from tfrl.types import Step


class Hook:
    """Work for `train(hooks=...)` to do at each step. Override what you need."""

    @property
    def _name(self) -> str:
        """Its key in the checkpoint."""
        return type(self).__name__

    def begin(self, sampler: Sampler) -> None:
        """Called before a run's first step, and not when it resumes."""

    def after(self, step: Step, sampler: Sampler) -> Mapping[str, float]:
        """Called once the agent has learned from a step. Returns values to log."""
        return {}

    def _write(self, folder: RunFolder) -> None:
        """Called after each checkpoint, to bring its own files up to date."""

    def get_state(self) -> dict[str, Any]:
        """What a resumed run must give back to it."""
        return {}

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Adopt the result of `get_state`."""


class Evaluations(Hook):
    """Scores the policy on environments of its own, and keeps the best. Ties go to the later.

    Args:
        videos: the folder for a film of each evaluation's first episode.
    """

    _name = "evaluations"

    def __init__(self, every: int, episodes: int, seed: int, videos: Path | None) -> None:
        self._every, self._episodes, self._videos = every, episodes, videos
        self._seed = seed + 2**32  # Picking the best on the starts of a later score would flatter.
        self._rows: list[dict[str, Any]] = []
        self._best, self._written = b"", False

    def after(self, step: Step, sampler: Sampler) -> Mapping[str, float]:
        now = sampler.total_timesteps_sampled
        if not schedules.is_due(self._every, now - len(step.rewards), now):
            return {}
        result = evaluate(
            sampler.policy,
            sampler._source,
            self._episodes,
            seed=self._seed,
            max_path_length=sampler._limit,
            video=self._videos and self._videos / f"step-{now:09d}.gif",
        )
        if not any(row["return"] > result.mean_return for row in self._rows):
            self._best = snapshots.dumps(sampler.policy.policy_snapshot())
        scores = {"return": result.mean_return, "length": statistics.fmean(result.lengths)}
        if result.side_effects is not None:
            scores["side_effects"] = result.side_effects
        self._rows.append({"step": now, **scores})
        if result.success_rate is not None:
            scores["success"] = result.success_rate
        self._written = False
        return {f"evaluation/{name}": value for name, value in scores.items()}

    def _write(self, folder: RunFolder) -> None:
        if self._rows and not self._written:
            atomic.write(folder.best, self._best)
            folder.write_evaluations(self._rows)
            self._written = True

    def get_state(self) -> dict[str, Any]:
        return {"rows": list(self._rows), "best": self._best}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._rows, self._best, self._written = list(state["rows"]), state["best"], False
