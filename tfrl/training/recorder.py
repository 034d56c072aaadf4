"""Keeping a run on disk, and taking it up again."""

import contextlib
import time
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import tensorflow as tf

from tfrl import device, snapshots
from tfrl.errors import InputError
from tfrl.sampling.sampler import Sampler
from tfrl.serializable import restore
from tfrl.storage.versions import versions
from tfrl.training import curves
from tfrl.training.run_folder import RunFolder
from tfrl.training.settings import describe, differences

_MIN_SECONDS = 5.0  # Between checkpoints.
_WORK_PER_SAVE = 20  # Slower saves are spaced out, to take at most a twentieth of the time.


class Recorder:
    """Writes the files of a run. When it saves has no effect on the run's course."""

    def __init__(self, folder: RunFolder, sampler: Sampler, rows: list[dict[str, Any]]) -> None:
        self._folder, self._sampler, self._rows = folder, sampler, rows
        self._writer: Any = None
        self._due = 0.0
        self._policy_is_stale = True

    @contextlib.contextmanager
    def recording(self, settings: Mapping[str, Any], steps: int) -> Iterator[None]:
        """Resume from the folder's checkpoint if it has one; at a clean exit, write everything."""
        with self._folder.claimed():
            old, config = self._folder.read_config(), describe(settings)
            if self._folder.checkpoint.exists():
                self._resume(old, config)
            config |= {
                "steps": max(steps, self._sampler.total_timesteps_sampled),
                "parts": describe(self._sampler),
                "versions": versions(),
                "device": device.describe(),
            }
            self._folder.write_config(config)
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
        if time.monotonic() >= self._due:
            self._save()

    def _save(self) -> None:
        start, agent = time.monotonic(), self._sampler.policy
        contents = {"agent": agent, "sampler": self._sampler, "progress": self._rows}
        snapshots.save(contents, self._folder.checkpoint)
        self._folder.write_progress(self._rows)
        if self._policy_is_stale:
            snapshots.save(agent.policy_snapshot(), self._folder.policy)
            self._policy_is_stale = False
        if self._writer is not None:
            self._writer.flush()
        now = time.monotonic()
        self._due = now + max(_MIN_SECONDS, _WORK_PER_SAVE * (now - start))

    def _resume(self, old: Mapping[str, Any], config: Mapping[str, Any]) -> None:
        self._require_same(differences(old, config))
        saved = snapshots.load(self._folder.checkpoint)
        if not isinstance(saved, dict) or not saved.keys() >= {"sampler", "progress"}:
            raise InputError(f"{self._folder.checkpoint} was not written by a run: move it away")
        self._require_same(differences(describe(saved["sampler"]), describe(self._sampler)))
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
        if old.get("device", device.describe()) != device.describe():
            warnings.warn(
                f"this run was on {old['device']} and goes on with {device.describe()}, so it "
                "will not match an unbroken run bit for bit",
                stacklevel=2,
            )

    def _require_same(self, changed: list[str]) -> None:
        if changed:
            raise InputError(
                f"{self._folder.path} holds a run with other settings: {'; '.join(changed[:6])}. "
                "Use the same settings to resume it, or choose another folder"
            )
