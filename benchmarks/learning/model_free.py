"""Train the model-free scripts with their defaults over several seeds, and score each."""

import os
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import runs

import tfrl

_LEVELS = "GoToRedBallNoDists-v0 GoToRedBallGrey-v0 GoToRedBall-v0 GoToObjS4-v0 GoToObjS6-v1"
_LOCAL = "GoToLocalS5N2-v0"
_ON_LOCAL = f"babyai --env BabyAI-{_LOCAL} --steps 60000"
_CAR = "--env MountainCarContinuous-v0 --steps 100000"

# The arguments of `tfrl train`.
RETURNS = {
    "dqn": "dqn --no-double",
    "double-dqn": "dqn",
    "discrete-sac": "sac --env CartPole-v1 --steps 100000",
    "ppo": "ppo",
    "reinforce": "reinforce",
    "acrobot-dqn": "dqn --env Acrobot-v1 --steps 200000",
    "acrobot-ppo": "ppo --env Acrobot-v1 --steps 200000",
    "sac": "sac",
    "ddpg": "ddpg",
    "pendulum-ppo": "ppo --env Pendulum-v1 --steps 200000",
    "car-ddpg": f"ddpg {_CAR}",
    "rl2": "rl2",
}
# The same, and the levels to play, each with whether its missions are shuffled.
BABYAI: dict[str, tuple[str, list[tuple[str, bool]]]] = {
    "babyai": ("babyai", [(level, False) for level in _LEVELS.split()]),
    "missions": (_ON_LOCAL, [(_LOCAL, False), (_LOCAL, True)]),
    "shuffled": (f"{_ON_LOCAL} --shuffle-missions", [(_LOCAL, True)]),
}
_TRAINED_ON = {"babyai": "curriculum", "missions": "true missions", "shuffled": "shuffled missions"}


def babyai_returns(folder: Path, level: str, shuffled: bool, seed: int) -> np.ndarray:
    """Those of 300 episodes. One above 0 is a success."""
    env = gym.make(
        "tfrl.envs:tfrl/BabyAI-v0", levels=[f"BabyAI-{level}"], shuffle_missions=shuffled
    )
    return np.array(tfrl.evaluate(tfrl.load(folder / "policy.pkl"), env, 300, seed=seed).returns)


def main() -> None:
    options = runs.parse(__doc__, [*RETURNS, *BABYAI], [0, 1, 2], "runs/model-free")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    folders = {
        name: {s: options.runs / f"{name}-{s}" for s in options.seeds} for name in options.cases
    }
    with runs.Runs() as pool:
        jobs: dict[str, list[Any]] = {
            name: [
                pool.submit(pool.score, RETURNS[name], seed, folder, 20)
                if name in RETURNS
                else pool.submit(pool.train, BABYAI[name][0], seed, folder)
                for seed, folder in own.items()
            ]
            for name, own in folders.items()
        }
        results = {name: [job.result() for job in own] for name, own in jobs.items()}

    report = runs.Report("model_free", options)
    for name in (name for name in results if name in RETURNS):
        report.add(name, options.seeds, command=RETURNS[name], mean_return=results[name])
    report = runs.Report("babyai", options)
    for name in (name for name in results if name in BABYAI):
        command, levels = BABYAI[name]
        for level, shuffled in levels:
            played = [babyai_returns(f, level, shuffled, seed) for seed, f in folders[name].items()]
            label = level + ", shuffled" * shuffled
            report.add(
                f"{name}/{label}",
                options.seeds,
                command=command,
                trained_on=_TRAINED_ON[name],
                played_on=label,
                success=[float(np.mean(each > 0)) for each in played],
                mean_return=[each.mean() for each in played],
            )


if __name__ == "__main__":
    main()
