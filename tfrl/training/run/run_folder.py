"""The files of a run. Only this module knows their names."""

import contextlib
import csv
import io
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock

from tfrl.errors import InputError, brief
from tfrl.storage import atomic

COLUMNS = ("step", "episode", "return", "length")
FACTS = ("versions", "device", "options")  # Entries of config.json that do not shape a run.


class RunFolder:
    """The checkpoint is the truth: the progress table, policy and curve are written from it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.config = self.path / "config.json"
        self.progress = self.path / "progress.csv"
        self.checkpoint = self.path / "checkpoint.pkl"
        self.policy = self.path / "policy.pkl"
        self.best = self.path / "best.pkl"
        self.evaluations = self.path / "evaluations.csv"
        self.videos = self.path / "videos"
        self.policies = self.path / "policies"
        self.vae = self.path / "vae.pkl"
        self.encoder = self.path / "encoder.keras"
        self.curve = self.path / "curve.png"
        self.trails = self.path / "trails.png"

    @contextlib.contextmanager
    def claimed(self, *also_written: Path) -> Iterator[None]:
        """Be the only writer. The system releases the claim even if this process is killed."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file: give a folder for the run")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(timeout=0)
        except filelock.Timeout:
            raise InputError(
                f"another run is using {self.path}: wait for it, or choose another folder"
            ) from None
        with lock:
            written = (self.progress, self.policy, self.curve, *also_written)
            results = [path.name for path in written if path.exists()]
            if results and not self.checkpoint.exists():
                raise InputError(
                    f"{self.path} holds {results[0]} but no {self.checkpoint.name} to resume from, "
                    "and a new run would overwrite it: choose another folder"
                )
            atomic.remove_leftovers(self.path)
            yield

    def kept(self, step: int) -> Path:
        """The file for the snapshot that is kept at that step."""
        return self.policies / f"step-{step:09d}.pkl"

    def read_config(self) -> dict[str, Any]:
        """The recorded settings, or nothing if there is no such file."""
        if not self.config.exists():
            return {}
        try:
            config = json.loads(self.config.read_bytes())
            config["versions"]["tfrl"]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{self.config} is not the configuration of a tfrl run ({brief(error)}): move it "
                "away, or choose another folder"
            ) from None
        return config

    def write_config(self, config: Mapping[str, Any]) -> None:
        atomic.write(self.config, f"{json.dumps(config, indent=2)}\n".encode())

    def write_progress(
        self, rows: Sequence[Mapping[str, Any]], first: Sequence[str] = COLUMNS
    ) -> None:
        write_table(self.progress, rows, first)

    def write_evaluations(self, rows: Sequence[Mapping[str, Any]]) -> None:
        write_table(self.evaluations, rows)

    def read_returns(self, column: str = "return") -> list[tuple[float, float]]:
        """The `step` and `return` of each episode, by step; or another column, where it is set."""
        if snapshot_at(self.path) == self.vae:
            raise InputError(f"{self.path} has the losses of a VAE, not returns: open {self.curve}")
        if not self.progress.is_file():
            raise InputError(f"{self.path} has no {self.progress.name}: give the folder of a run")
        with self.progress.open(encoding="utf-8-sig", newline="", errors="replace") as file:
            reader = csv.DictReader(file, skipinitialspace=True)
            try:
                rows = [row for row in reader if any(row.values())]
                if any(None in row for row in rows):
                    raise ValueError("a row has more cells than the header")
                rows = [row for row in rows if column == "return" or row.get(column)]
                return sorted((float(row["step"]), float(row[column])) for row in rows)
            except (KeyError, TypeError, ValueError, csv.Error) as error:
                raise InputError(
                    f"{self.progress} is not a comma-separated table of step and return "
                    f"({brief(error)}): run the training command again to rewrite it"
                ) from None


def write_table(path: Path, rows: Sequence[Mapping[str, Any]], first: Sequence[str] = ()) -> None:
    """A CSV file of the columns `first`, and after them any others that the rows have."""
    text = io.StringIO()
    names = dict.fromkeys([*first, *(name for row in rows for name in row)])
    writer = csv.DictWriter(text, list(names), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    atomic.write(path, text.getvalue().encode())


def snapshot_at(path: str | os.PathLike[str]) -> Path:
    """The policy of a run folder, or the VAE if that is all it has; or else `path` itself."""
    folder = RunFolder(path)
    if not folder.path.is_dir():
        return folder.path
    return folder.vae if folder.vae.exists() and not folder.policy.exists() else folder.policy
