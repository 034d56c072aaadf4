"""Stable-Baselines3 and SBX on the model-free workloads. `agents.py` runs this in their own venv.

Each line `LIBRARY/WORKLOAD SECONDS` is answered by a JSON list of milliseconds for each call.
"""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).parents[1] / "speed"))
from agent_workloads import RANDOM_STEPS, WORKLOADS
from workloads import serve


def trainer(name: str) -> Callable[[], Any]:
    """A function that trains on for the workload's steps."""
    library, _, workload = name.partition("/")
    work = WORKLOADS[workload]
    if library == "SB3":
        import stable_baselines3 as module
        import torch

        activation: Any = {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}[work.activation]
    else:
        import flax.linen
        import sbx as module

        activation = getattr(flax.linen, work.activation)
    network = {"net_arch": [work.width] * 2, "activation_fn": activation}
    agent_type = getattr(module, workload.partition("-")[0])
    agent = agent_type("MlpPolicy", work.env, policy_kwargs=network, seed=0, **work.theirs)
    agent.learn(RANDOM_STEPS)
    return functools.partial(agent.learn, work.steps, reset_num_timesteps=False)


if __name__ == "__main__":
    serve(trainer)
