"""The methods of `experiments/explore.py` beside their ablations, and the figure for the docs."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import runs

from tfrl import figures

_ROOM = "--env tfrl/Room-v0 --size 20"
TASKS = {
    "maze": "",
    "room": f"{_ROOM} --steps 4000",
    "room, longer": _ROOM,
    "rooms": "--env tfrl/FourRooms-v0 --size 19 --steps 15000",
}
# The task, and what follows `--method`.
CASES = {
    "dqn": ("maze", "dqn"),
    "count": ("maze", "count"),
    "optimism": ("maze", "optimism"),
    "epsilon": ("maze", "epsilon"),
    "no-reward": ("maze", "reward --beta 0"),
    "reward": ("maze", "reward"),
    "prioritized": ("maze", "prioritized"),
    "bonus-replay": ("maze", "bonus-replay"),
    "set-replay": ("maze", "set-replay"),
    "goal": ("maze", "goal"),
    "model-maze": ("maze", "model"),
    "model-no-optimism": ("room", "model --optimism 0"),
    "model-depth-1": ("room", "model --lookahead-depth 1"),
    "model": ("room", "model"),
    "model-long": ("room, longer", "model"),
    "rooms-dqn": ("rooms", "dqn"),
    "options": ("rooms", "options"),
    "options-prioritized": ("rooms", "options --prioritized"),
}
DRAWN = {
    "dqn": "Double DQN",
    "count": "count bonus",
    "reward": "as a reward only",
    "goal": "goal DQN",
}


def table(path: Path) -> dict[str, np.ndarray]:
    with path.open() as file:
        rows = list(csv.DictReader(file))
    return {name: np.array([float(row[name]) for row in rows]) for name in rows[0]}


def command(case: str) -> str:
    task, method = CASES[case]
    return f"explore --method {method} {TASKS[task]}"


def measures(folders: Sequence[Path]) -> dict[str, list[float]]:
    """`first_goal` is a step, or infinite. `mean_return` is that of the last ten episodes."""
    logs = [table(folder / "progress.csv") for folder in folders]
    firsts = [min(log["step"][log["success"] > 0], default=np.inf) for log in logs]
    return {
        "cells": [log["states_visited"][-1] for log in logs],
        "first_goal": firsts,
        "found": [first < np.inf for first in firsts],
        "mean_return": [log["return"][-10:].mean() for log in logs],
    }


def draw(groups: dict[str, list[Path]], path: Path) -> None:
    """The mean over seeds, and for visited states their range."""
    with figures.panels(path, 2) as (left, right):
        for label, folders in groups.items():
            scores = [table(folder / "evaluations.csv") for folder in folders]
            logs, steps = [table(f / "progress.csv") for f in folders], scores[0]["step"]
            grid = np.linspace(0, steps[-1], 100)
            visited = [np.interp(grid, [0, *x["step"]], [1, *x["states_visited"]]) for x in logs]
            (line,) = left.plot(grid, np.mean(visited, axis=0), label=label)
            band: Any = (np.min(visited, axis=0), np.max(visited, axis=0))
            left.fill_between(grid, *band, color=line.get_color(), alpha=0.15, linewidth=0)
            right.plot(steps, np.mean([each["return"] for each in scores], axis=0))
        left.set(xlabel="environment steps", ylabel=f"cells visited ({len(folders)} seeds)")
        right.set(xlabel="environment steps", ylabel="greedy policies that reach the goal")
        left.legend(fontsize="small")


def main() -> None:
    options = runs.parse(__doc__, list(CASES), [0, 1, 2, 3, 4], "runs/exploration")
    folders = {c: [options.runs / f"{c}-{seed}" for seed in options.seeds] for c in options.cases}
    report = runs.Report("exploration", options)
    with runs.Runs() as pool:
        jobs = {
            case: [
                pool.submit(pool.score, command(case), seed, folder, 1)
                for seed, folder in zip(options.seeds, own, strict=True)
            ]
            for case, own in folders.items()
        }
        for case, own in jobs.items():
            (task, method), greedy = CASES[case], [job.result() for job in own]
            found = measures(folders[case])
            report.add(case, options.seeds, task=task, method=method, **found, greedy=greedy)
    if groups := {label: folders[case] for case, label in DRAWN.items() if case in folders}:
        draw(groups, options.runs / "exploration.png")
        print(f"Wrote {options.runs / 'exploration.png'}")


if __name__ == "__main__":
    main()
