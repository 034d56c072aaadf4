"""tfrl's side of the planning workloads."""

from typing import Any

import gymnasium as gym
import numpy as np
import tensorflow as tf
from workloads import Workload

import tfrl


class _Spaces(gym.Env):
    def __init__(self, work: Workload) -> None:
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (work.obs_dim,))
        self.action_space = gym.spaces.Box(-1.0, 1.0, (work.action_dim,))


def _reward(obs: tf.Tensor, action: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
    return -(tf.reduce_sum(tf.square(next_obs), -1) + tf.reduce_sum(tf.square(action), -1))


def controller(
    work: Workload, planner: str = "cem", precision: str = "float32"
) -> tfrl.MPCController:
    """The public controller over an untrained model, which costs what a trained one does."""
    env = _Spaces(work)
    planners: dict[str, Any] = {
        "icem": tfrl.ICEM(
            candidates=work.candidates, elites=work.elites, iterations=work.iterations
        ),
        "mppi": tfrl.MPPI(candidates=work.candidates),
    }
    return tfrl.MPCController(
        env,
        tfrl.DynamicsEnsemble(env, num_models=work.members, hidden_sizes=work.hidden_sizes, seed=0),
        reward_fn=_reward,
        use_cem=planner == "cem",
        planner=planners.get(planner),
        precision=precision,
        n_candidates=work.candidates,
        n_particles=work.particles,
        horizon=work.horizon,
        num_cem_iters=work.iterations,
        percent_elites=work.elite_share,
        seed=0,
    )
