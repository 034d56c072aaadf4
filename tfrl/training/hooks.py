"""Work that a run does beside learning. Its state is saved with the run."""

import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tfrl import schedules, snapshots
from tfrl.errors import InputError
from tfrl.sampling.sampler import Sampler
from tfrl.storage import atomic
from tfrl.training.evaluation import evaluate
from tfrl.training.run.run_folder import RunFolder
from tfrl.types import Step


class Hook:
    """Work for `train(hooks=...)` to do at each step. Override what you need."""

    def begin(self, sampler: Sampler) -> None:
        """Called before a run's first step, and not when it resumes."""

    def after(self, step: Step, sampler: Sampler) -> Mapping[str, float] | None:
        """Called once the agent has learned from a step. Returns values to log."""
        return {}

    def get_state(self) -> dict[str, Any]:
        """What a resumed run must give back to it."""
        return {}

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Adopt the result of `get_state`."""


class RunHook(Hook):
    """A hook as a run holds it.

    Attributes:
        name: its key in the checkpoint.
    """

    name: str

    def after_edit(self) -> None:
        """Called when a run resumes in an edited environment."""

    def end(self, sampler: Sampler) -> Mapping[str, float]:
        """Called after the last of the steps that were asked for. Returns values to log."""
        return {}

    def write(self, folder: RunFolder) -> None:
        """Called after each checkpoint, to bring its own files up to date."""


class _Users(RunHook):
    """Keeps a run's own names out of a user's class."""

    def __init__(self, hook: Hook) -> None:
        self.name = f"own/{type(hook).__name__}"
        for method in ("begin", "after", "get_state", "set_state"):
            setattr(self, method, getattr(hook, method))


def for_run(hooks: Any) -> list[RunHook]:
    """Check the hooks that `train` was given."""
    if not isinstance(hooks, Sequence) or not all(isinstance(hook, Hook) for hook in hooks):
        raise InputError(f"hooks must be a list of instances of tfrl.Hook, got {hooks!r}")
    held = [hook if isinstance(hook, RunHook) else _Users(hook) for hook in hooks]
    if len({hook.name for hook in held}) < len(held):
        raise InputError("a run keeps each hook's state under its class name: give one of each")
    return held


class Evaluations(RunHook):
    """Scores the policy on environments of its own, and keeps the best. Ties go to the later.

    Args:
        videos: the folder for a film of each evaluation's first episode.
    """

    name = "evaluations"

    def __init__(self, every: int, episodes: int, seed: int, videos: Path | None) -> None:
        self._every, self._episodes, self._videos = every, episodes, videos
        self._seed = seed + 2**32  # Picking the best on the starts of a later score would flatter.
        self._rows: list[dict[str, Any]] = []
        self._best, self._written = b"", False
        self._outdated = 0  # The first rows, if they are from before an edit.
        self._is_owed = False  # A device is scored only between its episodes.

    def after(self, step: Step, sampler: Sampler) -> Mapping[str, float]:
        now = sampler.total_timesteps_sampled
        is_due = schedules.is_due(self._every, now - len(step.rewards), now)
        return self._score(sampler, False) if is_due or (self._is_owed and step.paths) else {}

    def end(self, sampler: Sampler) -> Mapping[str, float]:
        return self._score(sampler, True) if self._is_owed else {}

    def after_edit(self) -> None:
        self._outdated = len(self._rows)

    def _score(self, sampler: Sampler, at_any_cost: bool) -> Mapping[str, float]:
        now = sampler.total_timesteps_sampled
        with sampler.for_scoring(at_any_cost) as source:
            self._is_owed = source is None
            if source is None:
                return {}
            result = evaluate(
                sampler.policy,
                source,
                self._episodes,
                seed=self._seed,
                max_path_length=sampler.max_path_length,
                video=self._videos and self._videos / f"step-{now:09d}.gif",
            )
        if not any(row["return"] > result.mean_return for row in self._rows[self._outdated :]):
            self._best = snapshots.dumps(sampler.policy.policy_snapshot())
        scores = {"return": result.mean_return, "length": statistics.fmean(result.lengths)}
        if result.side_effects is not None:
            scores["side_effects"] = result.side_effects
        self._rows.append({"step": now, **scores})
        if result.success_rate is not None:
            scores["success"] = result.success_rate
        self._written = False
        return {f"evaluation/{name}": value for name, value in scores.items()}

    def write(self, folder: RunFolder) -> None:
        if self._rows and not self._written:
            atomic.write(folder.best, self._best)
            folder.write_evaluations(self._rows)
            self._written = True

    def get_state(self) -> dict[str, Any]:
        state = {"rows": list(self._rows), "best": self._best}
        return state | {"is_owed": self._is_owed, "outdated": self._outdated}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._rows, self._best, self._written = list(state["rows"]), state["best"], False
        self._is_owed, self._outdated = state.get("is_owed", False), state.get("outdated", 0)
