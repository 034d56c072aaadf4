"""h-DQN beside flat DQN, in the stochastic corridor and in the four rooms."""

import itertools
from pathlib import Path
from typing import Any

import goal_measures as measures
import numpy as np
import runs
from exploration import table

import tfrl

TASKS = {"corridor": "", "rooms": "--env tfrl/SlipperyFourRooms-v0 --steps 200000"}
# A manager that explores for longer shows the controller the whole grid.
THOROUGH = (
    "--epsilon-steps 300000 --buffer-size 1000000 --batch-size 128 --decay-steps 200000 "
    "--learning-rate-lo 0.003"
)
# Each name begins with its task.
CASES = {
    "corridor": "hdqn",
    "corridor-five": "hdqn --meta-controllers 5",
    "corridor-flat": "dqn --env tfrl/Corridor-v0 --n-envs 8",
    "rooms": "hdqn",
    "rooms-settled": "hdqn --decay-steps 200000",
    "rooms-thorough": f"hdqn {THOROUGH}",
    "rooms-flat": "dqn --n-envs 8",
}
EPISODES = {"corridor": 2000, "rooms": 200}
NEAR, STEPS = 5, 30


def subgoals_reached(policy: Any) -> float:
    """The share of all pairs of cells up to `NEAR` moves apart that are joined within `STEPS`."""
    env, reached = policy.env_info.make(), []
    task = env.unwrapped
    env.reset(seed=0)
    free = list(map(tuple, np.argwhere(~task.walls).tolist()))
    moves = {cell: task.distances(cell) for cell in free}
    for start, end in itertools.permutations(free, 2):
        if moves[end][start] <= NEAR and start != task.goal:
            subgoal = task.observation_at(end)
            reached.append(measures.followed(policy, env, subgoal, start, STEPS)[-1] == subgoal)
    return float(np.mean(reached))


def task_of(case: str) -> str:
    return case.partition("-")[0]


def score(pool: runs.Runs, case: str, seed: int, folder: Path) -> float:
    task = task_of(case)
    return pool.score(f"{CASES[case]} {TASKS[task]}", seed, folder, EPISODES[task])


def main() -> None:
    options = runs.parse(__doc__, list(CASES), [0, 1, 2, 3, 4], "runs/hdqn")
    folders = {c: [options.runs / f"{c}-{seed}" for seed in options.seeds] for c in options.cases}
    report = runs.Report("hdqn", options)
    with runs.Runs() as pool:
        jobs = {
            case: [
                pool.submit(score, pool, case, seed, folder)
                for seed, folder in zip(options.seeds, own, strict=True)
            ]
            for case, own in folders.items()
        }
        for case, own in jobs.items():
            scores = [job.result() for job in own]
            logs = (table(folder / "progress.csv") for folder in folders[case])
            lately = [log["return"][log["step"] > 0.8 * log["step"][-1]].mean() for log in logs]
            found = {"mean_return": scores, "in_training": lately}
            if case in ("rooms", "rooms-thorough"):
                policies = (tfrl.load(folder / "policy.pkl") for folder in folders[case])
                found["subgoals"] = list(map(subgoals_reached, policies))
            report.add(case, options.seeds, task=task_of(case), command=CASES[case], **found)


if __name__ == "__main__":
    main()
