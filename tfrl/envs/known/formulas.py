"""Rewards and terminations of Gymnasium's tasks, under their default arguments.

Each takes `obs` [B, D], `action` [B, A] (or [B] if discrete) and `next_obs` [B, D], and gives [B].
"""

import math

import tensorflow as tf

from tfrl.types import TransitionFn


def _squares(x: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.square(x), axis=-1)


def _length(x: tf.Tensor) -> tf.Tensor:
    return tf.sqrt(_squares(x))


def _pendulum(obs: tf.Tensor, action: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
    angle, torque = tf.atan2(obs[:, 1], obs[:, 0]), tf.clip_by_value(action, -2.0, 2.0)
    return -(tf.square(angle) + 0.1 * tf.square(obs[:, 2]) + 0.001 * _squares(torque))


def _cartpole(obs: tf.Tensor, action: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
    return tf.ones_like(next_obs[:, 0])


def _cartpole_ends(obs: tf.Tensor, action: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
    return (tf.abs(next_obs[:, 0]) > 2.4) | (tf.abs(next_obs[:, 2]) > math.pi / 15)


def _mountain_car(obs: tf.Tensor, action: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
    return tf.where(_mountain_car_ends(obs, action, next_obs), 100.0, 0.0) - 0.1 * _squares(action)


def _mountain_car_ends(obs: tf.Tensor, action: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
    return (next_obs[:, 0] >= 0.45) & (next_obs[:, 1] >= 0.0)


def _inverted_pendulum(obs: tf.Tensor, action: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
    return tf.where(_inverted_pendulum_ends(obs, action, next_obs), 0.0, 1.0)


def _inverted_pendulum_ends(obs: tf.Tensor, action: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
    return (tf.abs(next_obs[:, 1]) > 0.2) | ~tf.reduce_all(tf.math.is_finite(next_obs), axis=-1)


def _reacher(obs: tf.Tensor, action: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
    return -_length(next_obs[:, 8:10]) - _squares(action)


def _pusher(obs: tf.Tensor, action: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
    tip, puck, goal = next_obs[:, 14:17], next_obs[:, 17:20], next_obs[:, 20:23]
    return -_length(puck - goal) - 0.5 * _length(puck - tip) - 0.1 * _squares(action)


def _velocity(obs: tf.Tensor, next_obs: tf.Tensor, size: int, index: int) -> tf.Tensor:
    """What `ForwardVelocity` appended, or else the mean of the speeds before and after."""
    if next_obs.shape[-1] > size:
        return next_obs[:, size]
    return 0.5 * (obs[:, index] + next_obs[:, index])


def _half_cheetah(obs: tf.Tensor, action: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
    return _velocity(obs, next_obs, size=17, index=8) - 0.1 * _squares(action)


def _hopper(obs: tf.Tensor, action: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
    healthy = tf.where(_hopper_ends(obs, action, next_obs), 0.0, 1.0)
    return _velocity(obs, next_obs, size=11, index=5) + healthy - 0.001 * _squares(action)


def _hopper_ends(obs: tf.Tensor, action: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
    in_range = tf.reduce_all(tf.abs(next_obs[:, 1:11]) < 100.0, axis=-1)
    return ~((next_obs[:, 0] > 0.7) & (tf.abs(next_obs[:, 1]) < 0.2) & in_range)


def _never(obs: tf.Tensor, action: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
    return tf.zeros_like(next_obs[:, 0], tf.bool)


TABLE: dict[str, dict[str, TransitionFn]] = {
    "CartPole-v1": {"reward": _cartpole, "termination": _cartpole_ends},
    "HalfCheetah-v5": {"reward": _half_cheetah, "termination": _never},
    "Hopper-v5": {"reward": _hopper, "termination": _hopper_ends},
    "InvertedPendulum-v5": {"reward": _inverted_pendulum, "termination": _inverted_pendulum_ends},
    "MountainCarContinuous-v0": {"reward": _mountain_car, "termination": _mountain_car_ends},
    "Pendulum-v1": {"reward": _pendulum, "termination": _never},
    "Pusher-v5": {"reward": _pusher, "termination": _never},
    "Reacher-v5": {"reward": _reacher, "termination": _never},
}


def can_end(env_id: str) -> bool:
    """Whether the table knows `env_id` as a task that terminates."""
    return env_id in TABLE and TABLE[env_id]["termination"] is not _never
