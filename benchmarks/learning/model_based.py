"""Train `experiments/mpc.py` with its defaults over several seeds, and score each saved policy."""

import dataclasses
import resource

import runs


@dataclasses.dataclass(frozen=True)
class Case:
    """An experiment."""

    env: str
    steps: int
    flags: str

    @property
    def episodes(self) -> int:
        return 20 if self.env == "Pendulum-v1" else 5


_SHORT = "--horizon 3 --refit-steps 1000 --epochs 30"
CASES = {
    "pendulum": Case("Pendulum-v1", 800, ""),
    "pendulum-learned": Case("Pendulum-v1", 1400, "--reward learned"),
    "shooting": Case("Pendulum-v1", 800, "--planner shooting"),
    "mlp": Case("Pendulum-v1", 800, "--model mlp"),
    "rnn": Case("Pendulum-v1", 800, "--model rnn"),
    "guided": Case("Pendulum-v1", 5000, f"{_SHORT} --guide True"),
    "guided-passive": Case("Pendulum-v1", 5000, f"{_SHORT} --guide True --guide-share 0"),
    "unguided": Case("Pendulum-v1", 5000, _SHORT),
    "cartpole": Case("CartPole-v1", 3000, ""),
    "cartpole-learned": Case("CartPole-v1", 3000, "--reward learned --termination learned"),
    "inverted-pendulum": Case("InvertedPendulum-v5", 3000, ""),
    "cartpole-plain": Case("CartPole-v1", 3000, "--novelty-penalty 0"),
    "inverted-pendulum-plain": Case("InvertedPendulum-v5", 3000, "--novelty-penalty 0"),
}


def main() -> None:
    options = runs.parse(__doc__, list(CASES), [0, 1, 2, 3, 4], "runs/learning")
    report = runs.Report("model_based", options)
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
            labels = {"task": case.env, "flags": case.flags}
            report.add(name, options.seeds, **labels, steps=case.steps, mean_return=means)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    print(f"\nPeak memory of any one process: {peak:.2f} GB")


if __name__ == "__main__":
    main()
