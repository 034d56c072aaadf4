"""Keeping a run on disk, and taking it up again."""

import contextlib
import statistics
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tfrl import schedules, snapshots
from tfrl.export import formats as exports
from tfrl.sampling.sampler import Sampler
from tfrl.serializable import restore
from tfrl.storage import chunks
from tfrl.training import curves
from tfrl.training.hooks import RunHook
from tfrl.training.logs import Log
from tfrl.training.pace import Pace
from tfrl.training.resuming import describe_run, require_same, saved_run
from tfrl.training.run_folder import RunFolder
from tfrl.training.settings import describe, differences


class Recorder:
    """Writes the files of a run. When it saves has no effect on the run's course.

    Args:
        options: `histogram_every`, `wandb` and others that a resumed run may change.
    """

    def __init__(
        self,
        folder: RunFolder,
        sampler: Sampler,
        rows: list[dict[str, Any]],
        hooks: Sequence[RunHook],
        options: Mapping[str, Any],
    ) -> None:
        self._folder, self._sampler, self._rows, self._hooks = folder, sampler, rows, hooks
        self._options = options
        self._log: Any = None
        self._pace = Pace()
        self._policy_is_stale = True

    @property
    def _encoder(self) -> Any:
        agent = self._sampler.policy
        return getattr(agent.policy, "_exported_encoder", getattr(agent, "_exported_encoder", None))

    @contextlib.contextmanager
    def recording(self, settings: Mapping[str, Any], steps: int) -> Iterator[None]:
        """Resume from the folder's checkpoint if it has one; at a clean exit, write everything."""
        extra = [] if self._encoder is None else [self._folder.encoder]
        extra += [self._folder.best, self._folder.evaluations] if self._hooks else []
        with self._folder.claimed(*extra):
            self._folder.read_config()  # Another program's file is not to be overwritten.
            described = describe(settings)
            if self._folder.checkpoint.exists():
                self._resume(described)
            steps = max(steps, self._sampler.total_timesteps_sampled)
            config = describe_run(described, steps, self._sampler)
            self._folder.write_config(config | {"options": describe(self._options)})
            self._save()
            self._log = Log(self._folder.path, config, self._options["wandb"])
            with contextlib.closing(self._log):
                yield
                self._policy_is_stale = True  # Its random state and statistics have moved on.
                self._save()
            curves.plot([self._folder.path], self._folder.curve)

    def note(
        self,
        new_rows: list[dict[str, Any]],
        metrics: Mapping[str, float],
        events: Mapping[str, float],
    ) -> None:
        """Log a step's episodes, the agent's `metrics` and the hooks' `events`; save if due."""
        now = self._sampler.total_timesteps_sampled
        self._policy_is_stale |= bool(metrics)
        for key in ("return", "length", "side_effects") if new_rows else ():
            if values := [row[key] for row in new_rows if key in row]:
                metrics = {**metrics, f"episode/{key}": statistics.fmean(values)}
        if metrics:
            self._log.averaged(metrics, now)
        if events:
            self._log.scalars(events, now)
        every = self._options["histogram_every"]
        if every and schedules.is_due(every, now - self._sampler._count, now):
            self._log.histograms(_histograms(self._sampler.policy), now)
        if self._pace.is_due:
            self._save()

    def _save(self) -> None:
        agent = self._sampler.policy
        with self._pace.saving():
            contents = {"agent": agent, "sampler": self._sampler, "progress": self._rows}
            if self._hooks:
                contents["hooks"] = {hook.name: hook.get_state() for hook in self._hooks}
            with chunks.writing(self._folder.checkpoint):
                snapshots.save(contents, self._folder.checkpoint)
            self._folder.write_progress(self._rows)
            for hook in self._hooks:
                hook.write(self._folder)
            if self._log is not None:
                self._log.flush()
            if self._policy_is_stale:
                snapshots.save(agent.policy_snapshot(), self._folder.policy)
                if (encoder := self._encoder) is not None:
                    exports.write(encoder, "keras", self._folder.encoder)
                self._policy_is_stale = False
            if hasattr(agent, "_draw"):
                agent._draw(self._folder.path)

    def _resume(self, config: Mapping[str, Any]) -> None:
        saved = saved_run(self._folder, config, {"sampler", "progress"})
        old = describe(saved["sampler"])
        del old["n_parallel"]  # It changes nothing but the speed.
        require_same(self._folder, differences(old, describe(self._sampler)))
        # Only a warning: an attribute may be no setting at all, but a clock time or a counter.
        before, now = (describe(s._source.fingerprint()) for s in (saved["sampler"], self._sampler))
        if changed := differences(before, now):
            warnings.warn(
                f"the run goes on in its saved environment, which differs from the one given in "
                f"{'; '.join(changed)}. To use the new one, choose another folder",
                stacklevel=2,
            )
        restore(self._sampler, saved["sampler"])
        self._rows[:] = saved["progress"]
        for hook in self._hooks:
            if hook.name in saved.get("hooks", {}):
                hook.set_state(saved["hooks"][hook.name])


def _histograms(agent: Any) -> dict[str, Any]:
    """Weights and gradients if the agent keeps those, and otherwise its weights."""
    if hasattr(agent, "_histograms"):
        return agent._histograms()
    return {f"weights/{name}": value for name, value in agent.get_param_values().items()}
