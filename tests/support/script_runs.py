"""Running any script at a small size."""

import pickle
from pathlib import Path

import tfrl


def actions(path):
    """Those of a saved policy, opened by plain pickle, in two episodes."""
    policy = pickle.loads(Path(path).read_bytes())
    with tfrl.Sampler(policy.env_info.make(), policy, 2, 10, seed=0) as sampler:
        return [path["actions"].tolist() for path in sampler.obtain_samples()]
