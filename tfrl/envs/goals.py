"""What tfrl needs to know of a task with `observation`, `achieved_goal` and `desired_goal`."""

import math
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl.envs import raw
from tfrl.envs.info import EnvInfo
from tfrl.envs.spaces import space_name
from tfrl.errors import InputError, brief

_TINY, _FAR = 1e-7, 1e4


def has_goals(space: Any) -> bool:
    """Whether observations follow the convention."""
    keys = {"observation", "achieved_goal", "desired_goal"}
    return isinstance(space, gym.spaces.Dict) and keys <= set(space.keys())


def goal_size(env: EnvInfo, owner: str) -> int:
    """The length of a goal. `owner` names the agent that needs one."""
    space: Any = env.observation_space
    shapes = {space[f"{k}_goal"].shape for k in ("achieved", "desired")} if has_goals(space) else ()
    if len(shapes) != 1 or len(space["desired_goal"].shape or ()) != 1:
        raise InputError(
            f"{owner} needs a Dict of observation, achieved_goal and desired_goal, whose goals are "
            f"vectors of one size, got {space_name(space)}: try tfrl/PointMaze-v0, or use PPO"
        )
    require_steady(env)
    return space["desired_goal"].shape[0]


def require_steady(env: EnvInfo) -> None:
    """Refuse observations whose units drift."""
    if raw.hides_observations(env):
        raise InputError("goals are compared in their own units: turn normalize_obs off")


def success_radius(env: gym.Env, size: int) -> float:
    """The distance at which the task's own sparse `compute_reward` changes."""

    def paid(distance: float, direction: np.ndarray) -> float:
        return float(_asked(env, "compute_reward", distance * direction, "success_radius"))

    spaces: Any = env.observation_space, env.unwrapped.observation_space
    if not has_goals(spaces[1]) or spaces[0]["desired_goal"] != spaces[1]["desired_goal"]:
        raise InputError("a wrapper changes the goals: give success_radius, in their new units")
    axis, diagonal = np.eye(size)[0], -np.ones(size) / math.sqrt(size)
    near, far, hit, missed = 0.0, _FAR, paid(0.0, axis), paid(_FAR, axis)
    for _ in range(60):
        middle = (near + far) / 2
        near, far = (middle, far) if paid(middle, axis) == hit else (near, middle)
    near = float(f"{near:.6g}") if near > _TINY else 0.0  # Only the goal itself counts.
    limits = 0.99 * near, 1.01 * near + _TINY
    checked = [paid(distance, each) for distance in limits for each in (axis, diagonal)]
    if hit <= missed or checked != [hit, hit, missed, missed]:
        raise InputError(
            "the environment's compute_reward does not just pay for coming within some distance "
            "of the goal: give success_radius"
        )
    return near if paid(near, axis) == hit else near * (1 - 1e-6)  # The limit itself may miss.


def success_ends(env: gym.Env, size: int) -> bool:
    """Whether an episode ends at its goal."""
    return bool(_asked(env, "compute_terminated", np.zeros(size), "success_ends"))


def _asked(env: gym.Env, method: str, achieved: np.ndarray, setting: str) -> Any:
    try:
        answer = getattr(env.unwrapped, method)(achieved, np.zeros_like(achieved), {})
        return np.asarray(answer, float).item()
    except Exception as error:
        raise InputError(
            f"cannot ask the environment's {method}(achieved_goal, desired_goal, info) "
            f"({brief(error)}): give {setting}"
        ) from None
