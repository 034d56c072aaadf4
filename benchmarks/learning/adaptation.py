"""Compare the recurrent model with the MLP on `tfrl/Hover-v0`, whose dynamics change."""

from pathlib import Path

import numpy as np
import runs

import tfrl

CASES = {model: f"mpc --env tfrl/Hover-v0 --model {model}" for model in ("rnn", "mlp")}
_EPISODES = 30


def distances(folder: Path, seed: int) -> tuple[float, float]:
    """The mean distance from the origin before the change, and after it, in new episodes."""
    policy = tfrl.load(folder / "policy.pkl")
    with tfrl.Sampler("tfrl/Hover-v0", policy, _EPISODES, 100, seed=1000 + seed) as sampler:
        paths = sampler.obtain_samples()
    distance = -np.concatenate([path["rewards"] for path in paths])
    changed = np.concatenate([path["env_infos"]["changed"] for path in paths])
    return distance[~changed].mean(), distance[changed].mean()


def main() -> None:
    options = runs.parse(__doc__, list(CASES), [0, 1, 2], "runs/adaptation")
    folders = runs.trained(options, CASES)
    report = runs.Report("adaptation", options)
    for case, own in folders.items():
        before, after = zip(*map(distances, own, options.seeds), strict=True)
        report.add(case, options.seeds, before=before, after=after)


if __name__ == "__main__":
    main()
