"""mbrl-lib's side of `planning.py`, which starts it in the peers' environment.

Each input line `WORKLOAD SECONDS` is answered by a JSON list of milliseconds per plan.
"""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
import mbrl.models
import mbrl.planning
import numpy as np
import omegaconf
import torch

sys.path.append(str(Path(__file__).parents[1] / "speed"))
from workloads import WORKLOADS, Workload, serve


def pets(work: Workload, env: Any, reward: Callable[..., torch.Tensor]) -> tuple[Any, Any]:
    """The model and the agent, wired as in mbrl-lib's own examples."""
    (obs_dim,), (action_dim,) = env.observation_space.shape, env.action_space.shape
    network = mbrl.models.GaussianMLP(
        obs_dim + action_dim,
        obs_dim,
        "cpu",
        num_layers=len(work.hidden_sizes),
        ensemble_size=work.members,
        hid_size=work.hidden_sizes[0],
        propagation_method="fixed_model" if work.members > 1 else None,
        activation_fn_cfg={"_target_": "torch.nn.SiLU"},
    )
    model = mbrl.models.OneDTransitionRewardModel(network, normalize=True, learned_rewards=False)
    model_env = mbrl.models.ModelEnv(
        env,
        model,
        lambda action, obs: torch.zeros(len(obs), 1, dtype=torch.bool),
        reward,
        generator=torch.Generator(),
    )
    config = {
        "_target_": "mbrl.planning.TrajectoryOptimizerAgent",
        "planning_horizon": work.horizon,
        "action_lb": "???",
        "action_ub": "???",
        "optimizer_cfg": {
            "_target_": "mbrl.planning.CEMOptimizer",
            "num_iterations": work.iterations,
            "elite_ratio": work.elite_share,
            "population_size": work.candidates,
            "alpha": 0.1,
            "device": "cpu",
            "lower_bound": "???",
            "upper_bound": "???",
            "return_mean_elites": True,
        },
        "_recursive_": False,
    }
    return model, mbrl.planning.create_trajectory_optim_agent_for_model(
        model_env, omegaconf.OmegaConf.create(config), num_particles=work.particles
    )


def planner(name: str) -> Callable[[], object]:
    """One call of the agent's `act`."""
    work = WORKLOADS[name]
    env = SimpleNamespace(
        observation_space=gym.spaces.Box(-np.inf, np.inf, (work.obs_dim,)),
        action_space=gym.spaces.Box(-1.0, 1.0, (work.action_dim,)),
    )
    _, agent = pets(
        work, env, lambda a, obs: -(obs.square().sum(1, True) + a.square().sum(1, True))
    )
    return functools.partial(agent.act, np.ones(work.obs_dim, np.float32))


if __name__ == "__main__":
    serve(planner)
