"""Keeping a run on disk, and taking it up again."""

import contextlib
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import tensorflow as tf

from tfrl import snapshots
from tfrl.sampling.sampler import Sampler
from tfrl.serializable import restore
from tfrl.storage import exports
from tfrl.training import curves
from tfrl.training.pace import Pace
from tfrl.training.resuming import describe_run, require_same, saved_run
from tfrl.training.run_folder import RunFolder
from tfrl.training.settings import describe, differences


class Recorder:
    """Writes the files of a run. When it saves has no effect on the run's course."""

    def __init__(self, folder: RunFolder, sampler: Sampler, rows: list[dict[str, Any]]) -> None:
        self._folder, self._sampler, self._rows = folder, sampler, rows
        self._writer: Any = None
        self._encoder = getattr(sampler.policy.policy, "_exported_encoder", None)
        self._pace = Pace()
        self._policy_is_stale = True

    @contextlib.contextmanager
    def recording(self, settings: Mapping[str, Any], steps: int) -> Iterator[None]:
        """Resume from the folder's checkpoint if it has one; at a clean exit, write everything."""
        extra = () if self._encoder is None else (self._folder.encoder,)
        with self._folder.claimed(*extra):
            self._folder.read_config()  # Another program's file is not to be overwritten.
            config = describe(settings)
            if self._folder.checkpoint.exists():
                self._resume(config)
            steps = max(steps, self._sampler.total_timesteps_sampled)
            self._folder.write_config(describe_run(config, steps, self._sampler))
            self._save()
            self._writer = tf.summary.create_file_writer(str(self._folder.path))
            with contextlib.closing(self._writer):
                yield
                self._save()
            curves.plot([self._folder.path], self._folder.curve)

    def note(self, new_rows: list[dict[str, Any]], metrics: Mapping[str, float]) -> None:
        """Log what a step brought, and save if that is due."""
        self._policy_is_stale |= bool(metrics)
        scalars = [(f"episode/{key}", row[key]) for row in new_rows for key in ("return", "length")]
        for name, value in [*scalars, *metrics.items()]:
            with self._writer.as_default():
                tf.summary.scalar(name, value, step=self._sampler.total_timesteps_sampled)
        if self._pace.is_due:
            self._save()

    def _save(self) -> None:
        agent = self._sampler.policy
        with self._pace.saving():
            contents = {"agent": agent, "sampler": self._sampler, "progress": self._rows}
            snapshots.save(contents, self._folder.checkpoint)
            self._folder.write_progress(self._rows)
            if self._writer is not None:
                self._writer.flush()
            if self._policy_is_stale:
                snapshots.save(agent.policy_snapshot(), self._folder.policy)
                if self._encoder is not None:
                    exports.write(self._encoder, "keras", self._folder.encoder)
                self._policy_is_stale = False

    def _resume(self, config: Mapping[str, Any]) -> None:
        saved = saved_run(self._folder, config, {"sampler", "progress"})
        require_same(self._folder, differences(describe(saved["sampler"]), describe(self._sampler)))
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
