"""Control from pixels beside control from the true state, and a linear read-out of the codes."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import runs

import tfrl

POINT_MASS, EPISODES = "tfrl/PointMass-v0", 20
PLAIN = "--prediction-weight 0 --reward-weight 0"
SAME_SEARCH = "--horizon 12 --n-candidates 100"  # As pixel_mpc plans.
CASES = {
    "pendulum": "pixel_mpc --env Pendulum-v1 --steps 10000",
    "point-mass": f"pixel_mpc --env {POINT_MASS} --steps 5000",
    "true-state": f"mpc --env {POINT_MASS} --steps 5000 --refit-steps 500 {SAME_SEARCH}",
    "vae": "vae --env Pendulum-v1",
    "vae-dense": "vae --env Pendulum-v1 --keypoints 0",
    "point-mass-dense": f"pixel_mpc --env {POINT_MASS} --steps 5000 --keypoints 0",
    "pendulum-plain": f"pixel_mpc --env Pendulum-v1 --steps 10000 {PLAIN}",
}


class Random(tfrl.Policy):
    """Pushes the point mass about."""

    def act(self, obs: Any, state: Any, *, deterministic: bool = False) -> Any:
        return self.rng.uniform(-1, 1, (len(obs), 2)), state, {}


def read_out(run: Path, seed: int) -> float:
    """The lower R² of the angle's sine and cosine, fitted on 500 new frames and scored on 500."""
    import gymnasium as gym
    import keras

    encoder = keras.saving.load_model(run / "encoder.keras")
    inner: Any = gym.make("Pendulum-v1", render_mode="rgb_array")
    frames, angles = [], []
    with tfrl.ImgWrapperEnv(inner, img_size=encoder.input_shape[1:], time_steps=1) as env:
        env.reset(seed=seed)
        env.action_space.seed(seed)
        for _ in range(1000):
            env.reset()  # The angle is uniform, and the step draws an arrow over the pole.
            frames.append(env.step(env.action_space.sample())[0])
            angles.append(inner.unwrapped.state[0])
    codes = np.c_[encoder.predict(np.stack(frames), verbose=0), np.ones(1000)]
    targets = np.c_[np.sin(angles), np.cos(angles)]
    errors = codes[500:] @ np.linalg.lstsq(codes[:500], targets[:500])[0] - targets[500:]
    return float(np.min(1 - np.square(errors).mean(axis=0) / targets[500:].var(axis=0)))


def main() -> None:
    options = runs.parse(__doc__, list(CASES), [0, 1, 2], "runs/pixels")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    folders = {n: {s: options.runs / f"{n}-{s}" for s in options.seeds} for n in options.cases}
    with runs.Runs() as pool:

        def start(name: str, seed: int, folder: Path) -> Any:
            if not name.startswith("vae"):
                return pool.submit(pool.score, CASES[name], seed, folder, EPISODES)
            flags = (*CASES[name].split(), "--seed", seed, "--run-dir", folder)
            return pool.submit(pool.tfrl, "train", *flags)

        jobs = {n: [start(n, *each) for each in folders[n].items()] for n in options.cases}
    returns = {name: [job.result() for job in own] for name, own in jobs.items()}

    report = runs.Report("pixels", options)
    for name, values in returns.items():
        found = {} if name.startswith("vae") else {"mean_return": values}
        if "Pendulum" in CASES[name]:
            found["r_squared"] = [read_out(run, seed) for seed, run in folders[name].items()]
        report.add(name, options.seeds, command=CASES[name], **found)
    if "point-mass" in returns:  # Each seed scores all policies on the same starts.
        scores = (tfrl.evaluate(Random(), POINT_MASS, EPISODES, seed=s) for s in options.seeds)
        chance = [each.mean_return for each in scores]
        report.add("point-mass/random", options.seeds, command="(random)", mean_return=chance)


if __name__ == "__main__":
    main()
