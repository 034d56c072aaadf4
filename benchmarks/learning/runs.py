"""Training and scoring runs side by side."""

import argparse
import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from tfrl.script.pool import CommandPool

sys.path.append(str(Path(__file__).parents[1]))
from report import Report as Report


class Runs(CommandPool):
    """Training and scoring are separate processes. Runs resume, so a benchmark can be restarted."""

    def train(self, command: str, seed: int, folder: Path) -> None:
        """`command` is a script's name and flags."""
        self.tfrl("train", *command.split(), "--seed", seed, "--run-dir", folder)

    def score(self, command: str, seed: int, folder: Path, episodes: int) -> float:
        """Train; then the mean return."""
        self.train(command, seed, folder)
        return self.evaluate(folder, seed, episodes)

    def evaluate(self, folder: Path, seed: int, episodes: int) -> float:
        """The mean return."""
        result = self.tfrl("evaluate", folder, "--episodes", episodes, "--seed", seed, "--json")
        return json.loads(result)["mean_return"]


def parse(
    description: str | None, cases: Sequence[str], seeds: list[int], folder: str | None = None
) -> argparse.Namespace:
    """The flags `--cases`, `--seeds` and `--record`, and `--runs` where runs have a `folder`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--seeds", nargs="+", type=int, default=seeds)
    if folder:
        parser.add_argument("--runs", type=Path, default=Path(folder), metavar="DIR")
    Report.add_flag(parser)
    return parser.parse_args()


def trained(options: argparse.Namespace, commands: Mapping[str, str]) -> dict[str, list[Path]]:
    """Train each of the chosen cases with each seed, and return their folders."""
    folders = {c: [options.runs / f"{c}-{seed}" for seed in options.seeds] for c in options.cases}
    with Runs() as pool:
        jobs = [
            pool.submit(pool.train, commands[case], seed, folder)
            for case, own in folders.items()
            for seed, folder in zip(options.seeds, own, strict=True)
        ]
        for job in jobs:
            job.result()
    return folders
