"""Making a script's environment, and asking what tfrl knows of its task."""

from typing import Any, Literal

import gymnasium as gym

from tfrl import checks
from tfrl.envs import make as making
from tfrl.errors import InputError
from tfrl.script.flags import ScriptSettings
from tfrl.types import TransitionFn

POINT_MAZE = "tfrl/PointMaze-v0"


def make_env(
    settings: ScriptSettings,
    env_id: str,
    view: Literal["as it is", "vector", "frames"] = "as it is",
    **arguments: Any,
) -> gym.Env:
    """The environment `env_id`, with `--env-kwargs` and `--action-repeat`.

    Args:
        view: `vector` makes the observation one vector that holds all that a known reward needs.
            `frames` lets the environment render, unless it observes pictures already.
        arguments: go to `gym.make`, unless `--env-kwargs` has the same names.
    """
    checks.integers(0, seed=settings.seed)
    repeat = 1 if settings.action_repeat is None else settings.action_repeat
    checks.integers(1, action_repeat=repeat)
    arguments |= settings.env_arguments()
    env = (making.make_for_frames if view == "frames" else making.make)(env_id, **arguments)
    env = gym.wrappers.RepeatAction(env, repeat) if repeat > 1 else env
    return making.for_planning(env, env_id) if view == "vector" else env


def make_maze(settings: Any, **arguments: Any) -> gym.Env:
    """The environment of a script with `--maze-type`. A point maze takes `arguments` too."""
    if making.registered_id(settings.env) != POINT_MAZE:
        if settings.maze_type != type(settings).maze_type:
            raise InputError(f"--maze-type is for {POINT_MAZE}: leave it out")
        return make_env(settings, settings.env)
    if (limit := settings.max_path_length) is not None:  # It may be longer than the usual one.
        checks.integers(1, max_path_length=limit)
        arguments["max_episode_steps"] = limit * (settings.action_repeat or 1)
    return make_env(settings, settings.env, maze_type=settings.maze_type, **arguments)


def is_known(env: gym.Env, kind: Literal["reward", "termination"]) -> bool:
    """Whether a controller can take that function from the environment or the built-in table."""
    from tfrl.envs.known import tasks

    return tasks.is_known(env, kind)


def upright_reward(env: gym.Env, weight: float) -> TransitionFn:
    """The reward of HalfCheetah or Hopper, less `weight` times the square of the torso's pitch."""
    from tfrl.envs.known import tasks

    checks.within("tilt_penalty", weight, 0, ends="[)")
    if getattr(env.unwrapped.spec, "id", "") not in making.NEEDS_VELOCITY or not is_known(
        env, "reward"
    ):
        runners = " and ".join(making.NEEDS_VELOCITY)
        raise InputError(f"--tilt-penalty is for {runners}, with the known reward: set it to 0")
    return tasks.Upright(tasks.find(env, "reward"), weight)
