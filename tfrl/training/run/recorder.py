"""Keeping a run on disk, and taking it up again."""

import contextlib
import re
import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from tfrl import schedules, snapshots
from tfrl.abilities import DrawsPictures, HasEncoder, HasHistograms
from tfrl.descriptions import describe, differences
from tfrl.envs.info import LONGEST_EPISODE
from tfrl.envs.source import EnvSource
from tfrl.errors import InputError
from tfrl.export import formats as exports
from tfrl.sampling import chance
from tfrl.sampling.sampler import Sampler
from tfrl.serializable import restore
from tfrl.storage import chunks
from tfrl.training.hooks import RunHook
from tfrl.training.reports import curves
from tfrl.training.reports.logs import Log
from tfrl.training.run import edits
from tfrl.training.run.pace import Pace
from tfrl.training.run.resuming import describe_run, require_same, saved_run
from tfrl.training.run.run_folder import RunFolder


class Recorder:
    """Writes the files of a run. When it saves has no effect on the run's course.

    Entering it claims the folder, and reads any checkpoint there.

    Args:
        settings: what `config.json` records, and a resumed run must match.
    """

    def __init__(
        self,
        folder: RunFolder,
        agent: Any,
        source: EnvSource,
        settings: Mapping[str, Any],
        hooks: Sequence[RunHook],
    ) -> None:
        self._folder, self._agent, self._hooks = folder, agent, hooks
        self._settings = describe(settings)
        self._marks = edits.marks(source.inspected(), agent)
        self._is_limited = source.path_limit < LONGEST_EPISODE
        self._saved: dict[str, Any] | None = None
        self._log: Any = None
        self._pace = Pace()
        self._policy_is_stale = True

    def __enter__(self) -> Self:
        extra = [] if self._encoder is None else [self._folder.encoder]
        extra += [self._folder.best, self._folder.evaluations] if self._hooks else []
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._folder.claimed(*extra))
            self._folder.read_config()  # Another program's file is not to be overwritten.
            if self._folder.checkpoint.exists():
                self._saved = saved_run(self._folder, self._settings, {"sampler", "progress"})
            self._claim = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._claim.close()

    @property
    def saved_path_limit(self) -> int | None:
        """For an environment without a time limit, the bound that the saved run began with."""
        if self._saved is None or self._is_limited:
            return None
        return self._saved["sampler"].source.path_limit

    @property
    def _encoder(self) -> Any:
        owners = (x for x in (self._agent.policy, self._agent) if isinstance(x, HasEncoder))
        return next((owner.exported_encoder for owner in owners), None)

    def resume(self, sampler: Sampler, rows: list[dict[str, Any]], accept_changes: bool) -> None:
        """Take charge of `sampler` and `rows`, and give them the saved run's state, if any."""
        self._sampler, self._rows = sampler, rows
        saved, self._saved = self._saved, None
        if saved is None:
            return
        old, given = describe(saved["sampler"]), sampler.source.info.get_state()
        del old["n_parallel"]  # It changes nothing but the speed.
        del old["env"]["path_limit"], old["env"]["factory"]
        changed = differences(old, describe(sampler))
        # Parts hold a description of the environment under `env`, and a source under `env.info`.
        edited = [each for each in changed if re.match(r"(\S+\.)?env\.|max_path_length ", each)]
        require_same(self._folder, [each for each in changed if each not in edited])
        edited += edits.between(saved.get("marks", {}), self._marks)
        if edited and not accept_changes:
            raise InputError(
                f"{self._folder.path} holds a run with another environment or function: "
                f"{'; '.join(edited[:3])}. Undo that, choose another folder, or go on with the "
                "change by --accept-changes (accept_changes=True)"
            )
        restore(sampler, saved["sampler"])
        if edited:
            sampler.source.info.set_state({"blueprint": None} | given)
            sampler.leave_episodes()
        if "chance" in saved:
            chance.set_process_state(saved["chance"])
        rows[:] = saved["progress"]
        for hook in self._hooks:
            if hook.name in saved.get("hooks", {}):
                hook.set_state(saved["hooks"][hook.name])
            if edited:
                hook.after_edit()

    @contextlib.contextmanager
    def recording(self, steps: int, options: Mapping[str, Any]) -> Iterator[None]:
        """Write everything at the start, and at a clean exit.

        Args:
            options: `histogram_every`, `wandb` and others that a resumed run may change.
        """
        self._options, self._noted = options, self._sampler.total_timesteps_sampled
        steps = max(steps, self._sampler.total_timesteps_sampled)
        config = describe_run(self._settings, steps, self._sampler)
        self._folder.write_config(config | {"options": describe(options)})
        self._save()
        self._log = Log(self._folder.path, config, options["wandb"])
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
        before, self._noted = self._noted, now
        if (every := self._options["histogram_every"]) and schedules.is_due(every, before, now):
            self._log.histograms(_histograms(self._agent), now)
        if (every := self._options["keep_every"]) and schedules.is_due(every, before, now):
            self._sampler.pass_on_learned()
            snapshots.save(self._agent.policy_snapshot(), self._folder.kept(now))
        if self._pace.is_due:
            self._save()

    def _save(self) -> None:
        agent = self._sampler.policy
        with self._pace.saving():
            self._sampler.pass_on_learned()
            contents = {"agent": agent, "sampler": self._sampler, "progress": self._rows}
            contents |= {"marks": self._marks, "chance": chance.process_state()}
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
            if isinstance(agent, DrawsPictures):
                agent.draw_pictures_into(self._folder.path)


def _histograms(agent: Any) -> Mapping[str, Any]:
    """Weights and gradients if the agent keeps those, and otherwise its weights."""
    if isinstance(agent, HasHistograms):
        return agent.named_histograms()
    return {f"weights/{name}": value for name, value in agent.get_param_values().items()}
