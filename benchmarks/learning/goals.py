"""Sibling Rivalry beside the distance reward, hindsight in PointMaze_UMaze-v3, and the figure."""

import json
from pathlib import Path

import runs
from exploration import table
from goal_measures import maze

import tfrl
from tfrl import figures
from tfrl.training.reports import trails

ROBOTICS = "--env PointMaze_UMaze-v3 --steps 60000"
CASES = {
    "rivalry": "",
    "distance": "--reward distance",
    "robotics": ROBOTICS,
}
DRAWN = {"rivalry": "Sibling Rivalry", "distance": "distance reward"}


def success(pool: runs.Runs, case: str, seed: int, folder: Path) -> float:
    pool.train(f"goals {CASES[case]}", seed, folder)
    result = pool.tfrl("evaluate", folder, "--episodes", 100, "--seed", seed, "--json")
    return json.loads(result)["success_rate"]


def draw(groups: dict[str, list[Path]], path: Path) -> None:
    """Each seed's curve, and where the episodes of the first seed ended."""
    walls = trails.walls_of(maze("square_large"))
    with figures.panels(path, 1 + len(groups)) as (curves, *maps):
        for index, (label, folders) in enumerate(groups.items()):
            for scores in (table(folder / "evaluations.csv") for folder in folders):
                (line,) = curves.plot(scores["step"], scores["return"], f"C{index}", alpha=0.6)
            line.set_label(label)
            ends = tfrl.load(folders[0] / "checkpoint.pkl")["hooks"]["trails"]["ends"]
            trails.draw_ends(maps[index], walls, ends)
            maps[index].set_title(f"{label}: where episodes ended")
        curves.set(xlabel="environment steps", ylabel="success of the deterministic policy")
        curves.legend(fontsize="small")


def main() -> None:
    options = runs.parse(__doc__, list(CASES), [0, 1, 2, 3, 4], "runs/goals")
    folders = {c: [options.runs / f"{c}-{seed}" for seed in options.seeds] for c in options.cases}
    report = runs.Report("goals", options)
    with runs.Runs() as pool:
        jobs = {
            case: [
                pool.submit(success, pool, case, seed, folder)
                for seed, folder in zip(options.seeds, own, strict=True)
            ]
            for case, own in folders.items()
        }
        for case, own in jobs.items():
            scores = [job.result() for job in own]
            logs = (table(folder / "progress.csv") for folder in folders[case])
            lately = [log["success"][log["step"] > 0.9 * log["step"][-1]].mean() for log in logs]
            command = f"goals {CASES[case]}".strip()
            report.add(case, options.seeds, command=command, success=scores, in_training=lately)
    if groups := {label: folders[case] for case, label in DRAWN.items() if case in folders}:
        draw(groups, options.runs / "goals.png")
        print(f"Wrote {options.runs / 'goals.png'}")


if __name__ == "__main__":
    main()
