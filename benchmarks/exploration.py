"""The methods of `experiments/explore.py` beside their ablations, and the figure for the docs."""

import csv
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import runs

from tfrl import figures

ROOM, ROOMS = "--env tfrl/Room-v0 --size 20 --steps 4000", "--env tfrl/FourRooms-v0 --size 19"
CASES = {
    "dqn": "--method dqn",
    "count": "--method count",
    "optimism": "--method optimism",
    "epsilon": "--method epsilon",
    "no-reward": "--method reward --beta 0",
    "reward": "--method reward",
    "prioritized": "--method prioritized",
    "bonus-replay": "--method bonus-replay",
    "set-replay": "--method set-replay",
    "goal": "--method goal",
    "model-no-optimism": f"--method model --optimism 0 {ROOM}",
    "model-depth-1": f"--method model --lookahead-depth 1 {ROOM}",
    "model": f"--method model {ROOM}",
    "model-long": "--method model --env tfrl/Room-v0 --size 20",
    "model-maze": "--method model",
    "rooms-dqn": f"--method dqn {ROOMS} --steps 15000",
    "options": f"--method options {ROOMS} --steps 15000",
    "options-prioritized": f"--method options --prioritized {ROOMS} --steps 15000",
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


def cells(folders: Sequence[Path], greedy: Sequence[float]) -> list[str]:
    logs = [table(folder / "progress.csv") for folder in folders]
    firsts = [min(log["step"][log["success"] > 0], default=np.inf) for log in logs]
    return [
        f"{statistics.mean(log['states_visited'][-1] for log in logs):.0f}",
        ", ".join(f"{first / 1000:.1f}" if first < np.inf else "-" for first in firsts),
        f"{statistics.mean(log['return'][-10:].mean() for log in logs):.2f}",
        f"{statistics.mean(greedy):.1f}",
    ]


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
    columns = "Cells visited | First goal, 1,000 steps | Return | Greedy"
    print(f"| `tfrl train explore` | {columns} |\n" + "| --- " * 5 + "|", flush=True)
    with runs.Runs() as pool:
        jobs = {
            case: [
                pool.submit(pool.score, f"explore {CASES[case]}", seed, folder, 1)
                for seed, folder in zip(options.seeds, own, strict=True)
            ]
            for case, own in folders.items()
        }
        for case, own in jobs.items():
            row = cells(folders[case], [job.result() for job in own])
            print(f"| `{CASES[case]}` | {' | '.join(row)} |", flush=True)
    if groups := {label: folders[case] for case, label in DRAWN.items() if case in folders}:
        draw(groups, options.runs / "exploration.png")
        print(f"Wrote {options.runs / 'exploration.png'}")


if __name__ == "__main__":
    main()
