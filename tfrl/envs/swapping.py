"""Putting another task inside an environment's wrappers."""

import gymnasium as gym

from tfrl.envs.layers import layers, recorded_arguments
from tfrl.envs.make import make, make_for_frames
from tfrl.envs.wrappers.frames import ImgWrapperEnv, shows_pictures

_CHECKERS = (gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker)


def with_task(env: gym.Env, env_id: str) -> gym.Env:
    """The wrappers that were put around `gym.make`'s result, around `env_id`. It uses `env` up."""
    stack = list(layers(env))
    depth = next((i for i, x in enumerate(stack) if isinstance(x, _CHECKERS)), len(stack) - 1)
    if depth and isinstance(stack[depth - 1], gym.wrappers.TimeLimit):
        depth -= 1
    old, wrappers = stack[depth], stack[:depth]
    old.close()
    if any(isinstance(layer, ImgWrapperEnv) and layer.use_img for layer in wrappers):
        new = make_for_frames(env_id)
    elif old.render_mode == "rgb_array" and shows_pictures(env.observation_space):
        new = make(env_id, render_mode="rgb_array")
    else:
        new = make(env_id)
    fits = (old.observation_space, old.action_space, old.render_mode) == (
        new.observation_space,
        new.action_space,
        new.render_mode,
    )
    for wrapper in reversed(wrappers):
        assert isinstance(wrapper, gym.Wrapper)
        if not fits and (arguments := recorded_arguments(wrapper)) is not None:
            new = type(wrapper)(new, **arguments)  # Its own spaces follow from the task's.
        else:
            wrapper.env, new = new, wrapper
    return new
