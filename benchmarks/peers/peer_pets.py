"""mbrl-lib's side of `wall_time.py`: ENV SEED STARTS... It prints the return of each episode.

It plans as the `small` workload does, and trains as mbrl-lib's PETS tutorial does.
"""

import sys
from pathlib import Path

import gymnasium as gym
import mbrl.models
import mbrl.util.common
import numpy as np
import torch
from peer_mbrl import pets

sys.path.append(str(Path(__file__).parents[1] / "speed"))
from workloads import WORKLOADS

_RANDOM_STEPS = 100  # At least, as on our side.


def pendulum(action: torch.Tensor, obs: torch.Tensor) -> torch.Tensor:
    angle = torch.atan2(obs[:, 1:2], obs[:, :1])
    return -(angle**2 + 0.1 * obs[:, 2:] ** 2 + 0.001 * action**2)


def reacher(action: torch.Tensor, obs: torch.Tensor) -> torch.Tensor:
    return -obs[:, 8:10].norm(dim=1, keepdim=True) - action.square().sum(1, True)


def main(env_id: str, seed: int, starts: list[int]) -> None:
    env, rng = gym.make(env_id), np.random.default_rng(seed)
    torch.manual_seed(seed)
    env.action_space.seed(seed)
    model, agent = pets(WORKLOADS["small"], env, pendulum if "Pendulum" in env_id else reacher)
    trainer = mbrl.models.ModelTrainer(model, optim_lr=1e-3, weight_decay=5e-5)
    data = mbrl.util.ReplayBuffer(
        10_000, env.observation_space.shape, env.action_space.shape, rng=rng
    )
    for start in starts:
        if planning := len(data) >= _RANDOM_STEPS:
            model.update_normalizer(data.get_all())
            batches = mbrl.util.common.get_basic_buffer_iterators(
                data, 32, 0.05, len(model), shuffle_each_epoch=True, bootstrap_permutes=False
            )
            trainer.train(*batches, num_epochs=50, patience=5, silent=True)
        obs, total, over = env.reset(seed=start)[0], 0.0, False
        agent.reset()
        while not over:
            action = agent.act(obs.astype(np.float32)) if planning else env.action_space.sample()
            following, reward, _, over, _ = env.step(action)
            data.add(obs, action, following, reward, False, over)
            obs, total = following, total + float(reward)
        print(total, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), list(map(int, sys.argv[3:])))
