"""h-DQN beside flat DQN, in the stochastic corridor and in the four rooms."""

import itertools
from typing import Any

import goal_measures as measures
import numpy as np
import runs
from exploration import table

import tfrl

ROOMS = "--env tfrl/SlipperyFourRooms-v0 --steps 200000"
# A manager that explores for longer shows the controller the whole grid.
THOROUGH = (
    "--epsilon-steps 300000 --buffer-size 1000000 --batch-size 128 --decay-steps 200000 "
    "--learning-rate-lo 0.003"
)
CASES = {
    "corridor": "hdqn",
    "corridor-five": "hdqn --meta-controllers 5",
    "corridor-flat": "dqn --env tfrl/Corridor-v0 --n-envs 8",
    "rooms": f"hdqn {ROOMS}",
    "rooms-settled": f"hdqn {ROOMS} --decay-steps 200000",
    "rooms-thorough": f"hdqn {ROOMS} {THOROUGH}",
    "rooms-flat": f"dqn {ROOMS} --n-envs 8",
}
NEAR, STEPS = 5, 30


def subgoals_reached(policy: Any) -> float:
    """The share of all pairs of cells up to `NEAR` moves apart that are joined within `STEPS`."""
    env, reached = policy._env.make(), []
    task = env.unwrapped
    env.reset(seed=0)
    free = list(map(tuple, np.argwhere(~task.walls).tolist()))
    moves = {cell: task.distances(cell) for cell in free}
    for start, end in itertools.permutations(free, 2):
        if moves[end][start] <= NEAR and start != task.goal:
            subgoal = task.observation_at(end)
            reached.append(measures.followed(policy, env, subgoal, start, STEPS)[-1] == subgoal)
    return float(np.mean(reached))


def main() -> None:
    options = runs.parse(__doc__, list(CASES), [0, 1, 2, 3, 4], "runs/hdqn")
    folders = {c: [options.runs / f"{c}-{seed}" for seed in options.seeds] for c in options.cases}
    columns = "Return | By seed | In training | By seed"
    print(f"| `tfrl train` | {columns} |\n" + "| --- " * 5 + "|", flush=True)
    with runs.Runs() as pool:
        jobs = {
            case: [
                pool.submit(pool.score, CASES[case], seed, folder, 200 if "rooms" in case else 2000)
                for seed, folder in zip(options.seeds, own, strict=True)
            ]
            for case, own in folders.items()
        }
        for case, own in jobs.items():
            scores = [job.result() for job in own]
            logs = (table(folder / "progress.csv") for folder in folders[case])
            lately = [log["return"][log["step"] > 0.8 * log["step"][-1]].mean() for log in logs]
            cells = " | ".join(runs.cells(each, "{:.3f}".format) for each in (scores, lately))
            print(f"| `{CASES[case]}` | {cells} |", flush=True)
    for case in filter(folders.__contains__, ("rooms", "rooms-thorough")):
        shares = [subgoals_reached(tfrl.load(each / "policy.pkl")) for each in folders[case]]
        print(f"Nearby subgoals reached in {case}: {runs.cells(shares, '{:.1%}'.format)}")


if __name__ == "__main__":
    main()
