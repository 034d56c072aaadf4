"""The model-free workloads, in the terms of Stable-Baselines3 and of tfrl."""

import dataclasses
from typing import Any

RANDOM_STEPS = 512


@dataclasses.dataclass(frozen=True)
class Workload:
    """One environment, and `steps` of training in each timed call."""

    env: str
    steps: int
    width: int  # Of both hidden layers.
    activation: str
    theirs: dict[str, Any]
    ours: dict[str, Any]


_DQN = {"batch_size": 32, "learning_rate": 1e-4, "buffer_size": 1_000_000}
_SAC = {"batch_size": 256, "learning_rate": 3e-4, "buffer_size": 1_000_000}
_PPO = {"batch_size": 64, "learning_rate": 3e-4}
_THEIR_START, _OUR_START = {"learning_starts": RANDOM_STEPS}, {"random_steps": RANDOM_STEPS}
_PLAIN_DQN = {"double": False, "n_step": 1, "huber": True, "target": "hard", "target_every": 2500}


def _dqn(updates: int) -> Workload:
    """One update for each four steps, taken `updates` at a time."""
    theirs = {
        "train_freq": 4 * updates,
        "gradient_steps": updates,
        "target_update_interval": 10_000,
    }
    ours = {"update_every": 4 * updates, "updates": updates, "decay_steps": 0, **_PLAIN_DQN}
    return Workload(
        "CartPole-v1", 2048, 64, "relu", _DQN | _THEIR_START | theirs, _DQN | _OUR_START | ours
    )


WORKLOADS = {
    "DQN": _dqn(1),
    "DQN-8": _dqn(8),
    "SAC": Workload(
        "Pendulum-v1",
        200,
        256,
        "relu",
        _SAC | _THEIR_START | {"train_freq": 1, "gradient_steps": 1},
        _SAC | _OUR_START | {"update_every": 1, "updates": 1, "max_grad_norm": None},
    ),
    "PPO": Workload(
        "CartPole-v1",
        2048,
        64,
        "tanh",
        _PPO | {"n_steps": 2048, "n_epochs": 10},
        _PPO | {"rollout_steps": 2048, "epochs": 10},
    ),
}
