"""Train `experiments/mpc.py` with its defaults over several seeds, and score each saved policy."""

import dataclasses
import resource

import runs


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


_SHORT = "--horizon 3 --refit-steps 1000 --epochs 30"
CASES = {
    "pendulum": Case("Pendulum-v1", 800, "", -175),
    "pendulum-learned": Case("Pendulum-v1", 1400, "--reward learned", -175),
    "shooting": Case("Pendulum-v1", 800, "--planner shooting", -250),
    "mlp": Case("Pendulum-v1", 800, "--model mlp", -250),
    "rnn": Case("Pendulum-v1", 800, "--model rnn", -250),
    "guided": Case("Pendulum-v1", 5000, f"{_SHORT} --guide True", -250),
    "guided-passive": Case("Pendulum-v1", 5000, f"{_SHORT} --guide True --guide-share 0", None),
    "unguided": Case("Pendulum-v1", 5000, _SHORT, None),
    "cartpole": Case("CartPole-v1", 3000, "", 475),
    "cartpole-learned": Case("CartPole-v1", 3000, "--reward learned --termination learned", 400),
    "inverted-pendulum": Case("InvertedPendulum-v5", 3000, "", 950),
    "cartpole-plain": Case("CartPole-v1", 3000, "--novelty-penalty 0", None),
    "inverted-pendulum-plain": Case("InvertedPendulum-v5", 3000, "--novelty-penalty 0", None),
}


def main() -> None:
    options = runs.parse(__doc__, list(CASES), [0, 1, 2, 3, 4], "runs/learning")
    print("| Environment | Flags | Steps | Target | Mean return | By seed |")
    print("| --- | --- | --- | --- | --- | --- |", flush=True)
    with runs.Runs() as pool:
        jobs = {}
        for name in options.cases:
            case = CASES[name]
            command = f"mpc --env {case.env} --steps {case.steps} {case.flags}"
            jobs[name] = [
                pool.submit(
                    pool.score, command, seed, options.runs / f"{name}-{seed}", case.episodes
                )
                for seed in options.seeds
            ]
        for name, futures in jobs.items():
            case, means = CASES[name], [future.result() for future in futures]
            flags = f"`{case.flags}`" if case.flags else ""
            print(
                f"| {case.env} | {flags} | {case.steps:,} | {case.target or ''} "
                f"| {runs.cells(means, '{:.0f}'.format)} |",
                flush=True,
            )
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    print(f"\nPeak memory of any one process: {peak:.2f} GB")


if __name__ == "__main__":
    main()
