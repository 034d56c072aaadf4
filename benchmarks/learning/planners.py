"""Score several planners on the models that `mujoco_tasks.py` has trained for Pusher-v5."""

import concurrent.futures
import multiprocessing
import os
from pathlib import Path
from typing import Any

import runs

import tfrl
from tfrl.planning.base import Stateless
from tfrl.planning.cem import CEM

_EPISODES = 10


def cem(candidates: int, iterations: int, std: float, elites: float) -> dict[str, Any]:
    sizes = {"n_candidates": candidates, "num_cem_iters": iterations, "percent_elites": elites}
    return {"planner": None, "use_cem": True, "initial_std": std, **sizes}


# Changes to the preset's controller, each the best of a few that were tried on another seed.
CASES: dict[str, dict[str, Any]] = {
    "icem": {},
    "icem-bfloat16": {"precision": "bfloat16"},
    "cem": cem(60, 10, 0.03, 0.1),
    "cem-small": cem(32, 6, 0.035, 0.16),
    "mppi": {
        "planner": tfrl.MPPI(candidates=96, iterations=2, temperature=0.05, std=0.05, smoothing=0.5)
    },
}


def score(case: str, folder: Path, seed: int) -> tuple[int, float]:
    """The plans that are rolled out in each step, and the mean return."""
    policy = tfrl.load(folder / "policy.pkl").clone(**CASES[case])
    with tfrl.Sampler("Pusher-v5", policy, _EPISODES, 100, seed=1000 + seed) as sampler:
        total = sum(path["rewards"].sum() for path in sampler.obtain_samples())
    planner = policy._planner
    planner = planner.planner if isinstance(planner, Stateless) else planner
    if isinstance(planner, tfrl.ICEM):
        return sum(planner.populations) + planner.kept + 1, total / _EPISODES
    assert isinstance(planner, CEM | tfrl.MPPI)
    return planner.candidates * planner.iterations, total / _EPISODES


def main() -> None:
    options = runs.parse(__doc__, list(CASES), [0, 1, 2], "runs/mujoco")
    folders = [options.runs / f"pusher-mpc-{seed}" for seed in options.seeds]
    os.environ["TF_NUM_INTRAOP_THREADS"] = "1"
    report = runs.Report("planners", options)
    cores, context = len(os.sched_getaffinity(0)), multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(cores, context) as pool:
        jobs = {
            c: pool.map(score, [c] * len(folders), folders, options.seeds) for c in options.cases
        }
        for case, results in jobs.items():
            plans, returns = zip(*results, strict=True)
            report.add(case, options.seeds, plans=plans, mean_return=returns)


if __name__ == "__main__":
    main()
