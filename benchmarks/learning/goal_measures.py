"""What the benchmarks of goals, skills and hierarchies measure."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

import tfrl
from tfrl.envs.tasks.layouts import cell_of
from tfrl.types import Episode


def maze(maze_type: str, **arguments: Any) -> gym.Env:
    return gym.make("tfrl.envs:tfrl/PointMaze-v0", maze_type=maze_type, **arguments)


def episodes(policy: Any, env: Any, count: int, deterministic: bool = False) -> list[Episode]:
    """One whole episode in each of `count` copies."""
    with tfrl.Sampler(env, policy, count, 1000, seed=12345) as sampler:
        return sampler._episodes(count, False, deterministic)


def skill_episodes(policy: Any, env: Any, each: int, deterministic: bool = False) -> list[Episode]:
    """The same for every skill in turn."""
    skills = map(policy.with_skill, range(policy.skill_n))
    return [path for skill in skills for path in episodes(skill, env, each, deterministic)]


def points(path: Episode) -> np.ndarray:
    obs = path["next_observations"]
    return obs["achieved_goal"] if isinstance(obs, dict) else obs


def visits(paths: Sequence[Episode], steps: slice = slice(None)) -> np.ndarray:
    """The count for each cell of a point maze that has any."""
    cells = cell_of(np.concatenate([points(path)[steps] for path in paths]))
    return np.unique(cells, axis=0, return_counts=True)[1]


def cells_passed(paths: Sequence[Episode]) -> int:
    """The cells that the lines of paths run through. A move can pass one without landing in it."""
    before = np.concatenate([path["observations"]["achieved_goal"] for path in paths])
    lines = np.linspace(before, np.concatenate([points(path) for path in paths]), 40)
    return len(np.unique(cell_of(lines.reshape(-1, 2)), axis=0))


def cells_on_ways(env: Any, targets: np.ndarray) -> int:
    """The cells on the shortest ways from a point maze's start to `[N, 2]` targets."""
    ways = env.unwrapped._layout.ways_from((0, 0))
    return len({cell for x, y in cell_of(targets).tolist() for cell in ways[x, y]})


def entropy(counts: np.ndarray) -> float:
    """In nats."""
    shares = counts / counts.sum()
    return float(-(shares * np.log(shares)).sum())


def mutual_information(first: Any, second: Any) -> float:
    """In nats, between two columns of whole numbers."""
    columns = (first, second, np.stack([first, second], axis=1))
    a, b, both = (entropy(np.unique(x, axis=0, return_counts=True)[1]) for x in columns)
    return a + b - both


def followed(policy: Any, env: Any, command: int, start: Any, steps: int) -> list[int]:
    """The states that a hierarchy's worker passes in the rooms, until the episode ends."""
    task, worker = env.unwrapped, policy.members["worker"]
    task.start = start
    states = [env.reset()[0]]
    for _ in range(steps):
        view = policy.link.view(np.array(states[-1:]), np.array([command]))
        state, _, terminated, truncated, _ = env.step(worker.get_actions(view)[0][0])
        states.append(state)
        if terminated or truncated or policy.link.is_met(state, command):
            break
    return states
