"""Running `tfrl` commands side by side, each on a core of its own, which suits small networks."""

import argparse
import concurrent.futures
import json
import os
import queue
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any


class Runs(concurrent.futures.ThreadPoolExecutor):
    """Training and scoring are separate processes. Runs resume, so a benchmark can be restarted."""

    def __init__(self) -> None:
        self._cores: queue.Queue[int] = queue.Queue()
        for core in os.sched_getaffinity(0):
            self._cores.put(core)
        super().__init__(self._cores.qsize())

    def tfrl(self, *args: object) -> str:
        """Run one command, and return what it prints."""
        core = self._cores.get()
        try:
            pin = f"import os; os.sched_setaffinity(0, [{core}]); import tfrl.__main__"
            command = [sys.executable, "-c", pin, *map(str, args)]
            done = subprocess.run(command, capture_output=True, text=True)
        finally:
            self._cores.put(core)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout

    def score(self, command: str, seed: int, folder: Path, episodes: int) -> float:
        """Train with `command`, which is a script's name and flags; then the mean return."""
        self.tfrl("train", *command.split(), "--seed", seed, "--run-dir", folder)
        result = self.tfrl("evaluate", folder, "--episodes", episodes, "--seed", seed, "--json")
        return json.loads(result)["mean_return"]


def parse(description: Any, cases: Sequence[str], seeds: list[int], folder: str) -> Any:
    """The flags `--cases`, `--seeds` and `--runs`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--seeds", nargs="+", type=int, default=seeds)
    parser.add_argument("--runs", type=Path, default=Path(folder), metavar="DIR")
    return parser.parse_args()


def cells(values: Sequence[float], show: Callable[[float], str]) -> str:
    """The mean, and the value for each seed, as two cells of a table."""
    return f"{show(statistics.mean(values))} | {', '.join(map(show, values))}"
