"""Small controllers."""

import tensorflow as tf
from toys import Point

import tfrl


def move(obs, action):
    return obs + action


def near_origin(obs, action, next_obs):
    return -tf.reduce_sum(next_obs**2, axis=-1)


def controller(env=None, dynamics=move, **settings):
    defaults = {"reward_fn": near_origin, "horizon": 1, "n_candidates": 300, "seed": 0}
    return tfrl.MPCController(env or Point(), dynamics, **defaults | settings)


def keep_start(objective, start, bounds, seed):
    return start, objective(start[:, None])[:, 0]
