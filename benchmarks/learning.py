"""Train `experiments/mpc.py` with its defaults over several seeds, and score each saved policy.

Training and scoring are separate processes. Runs resume, so this can be stopped and started.
"""

import argparse
import concurrent.futures
import dataclasses
import json
import os
import queue
import resource
import statistics
import subprocess
import sys
from pathlib import Path


@dataclasses.dataclass(frozen=True)
class Case:
    """An experiment, and the mean return that it must reach."""

    env: str
    steps: int
    flags: str
    target: float | None  # None for an ablation.

    @property
    def episodes(self) -> int:
        return 20 if self.env == "Pendulum-v1" else 5


CASES = {
    "pendulum": Case("Pendulum-v1", 800, "", -175),
    "pendulum-learned": Case("Pendulum-v1", 1400, "--reward learned", -175),
    "shooting": Case("Pendulum-v1", 800, "--planner shooting", -250),
    "mlp": Case("Pendulum-v1", 800, "--model mlp", -250),
    "rnn": Case("Pendulum-v1", 800, "--model rnn", -250),
    "cartpole": Case("CartPole-v1", 3000, "", 475),
    "cartpole-learned": Case("CartPole-v1", 3000, "--reward learned --termination learned", 400),
    "inverted-pendulum": Case("InvertedPendulum-v5", 3000, "", 950),
    "cartpole-plain": Case("CartPole-v1", 3000, "--novelty-penalty 0", None),
    "inverted-pendulum-plain": Case("InvertedPendulum-v5", 3000, "--novelty-penalty 0", None),
}


def score(case: Case, seed: int, folder: Path, cores: "queue.Queue[int]") -> float:
    """One run's mean return. It gets a core of its own, which suits these small networks."""
    core = cores.get()

    def tfrl(*args: object) -> str:
        pin = f"import os; os.sched_setaffinity(0, [{core}]); import tfrl.__main__"
        command = [sys.executable, "-c", pin, *map(str, args)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout

    try:
        flags = ["--env", case.env, "--steps", case.steps, "--seed", seed, *case.flags.split()]
        tfrl("train", "mpc", *flags, "--run-dir", folder)
        result = tfrl("evaluate", folder, "--episodes", case.episodes, "--seed", seed, "--json")
        return json.loads(result)["mean_return"]
    finally:
        cores.put(core)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2, 3, 4])
    parser.add_argument("--runs", type=Path, default=Path("runs/learning"), metavar="DIR")
    options = parser.parse_args()
    cores: queue.Queue[int] = queue.Queue()
    for core in os.sched_getaffinity(0):
        cores.put(core)

    print("| Environment | Flags | Steps | Target | Mean return | By seed |")
    print("| --- | --- | --- | --- | --- | --- |", flush=True)
    with concurrent.futures.ThreadPoolExecutor(cores.qsize()) as pool:
        jobs = {
            name: [
                pool.submit(score, CASES[name], seed, options.runs / f"{name}-{seed}", cores)
                for seed in options.seeds
            ]
            for name in options.cases
        }
        for name, futures in jobs.items():
            case, means = CASES[name], [future.result() for future in futures]
            flags = f"`{case.flags}`" if case.flags else ""
            print(
                f"| {case.env} | {flags} | {case.steps:,} | {case.target or ''} "
                f"| {statistics.mean(means):.0f} | {', '.join(f'{m:.0f}' for m in means)} |",
                flush=True,
            )
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    print(f"\nPeak memory of any one process: {peak:.2f} GB")


if __name__ == "__main__":
    main()
