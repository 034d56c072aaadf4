"""What a learned policy and its critic add to a plan: first guesses, and a value at the horizon."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tfrl.envs import raw
from tfrl.envs.info import EnvInfo
from tfrl.errors import InputError
from tfrl.planning import noise
from tfrl.planning.world import World


class Guidance(NamedTuple):
    """Functions of observations `[B, D]`."""

    act: Callable[[tf.Tensor, tf.Tensor], tf.Tensor]  # With normal noise `[B, A]`, gives `[B, A]`.
    value: Callable[[tf.Tensor], tf.Tensor]  # `[B]`.


def of(guide: Any, env: EnvInfo, discount: float) -> Guidance:
    """The functions of an agent, which follow its training."""
    if isinstance(guide, type) or not hasattr(guide, "_guidance"):
        raise InputError(f"guide must be a tfrl.SAC(env), got {guide!r}")
    env.require_same_spaces(guide.env_info, "env", "guide")
    for each in (env, guide.env_info):
        if raw.has_statistics(each) or any(kw.get("ceil_reward") for kw in raw.settings(each)):
            raise InputError(
                "a guide would learn from normalised steps, while plans use the raw ones: turn "
                "NormalizedEnv's normalize_obs, normalize_reward and ceil_reward off"
            )
    if discount == 1 or discount != guide._config.discount:
        raise InputError(
            f"the controller's discount is {discount} and its guide's {guide._config.discount}: "
            "give both the same one, below 1"
        )
    return Guidance(*guide._guidance())


def proposals(
    guidance: Guidance,
    world: World,
    obs: tf.Tensor,
    hidden: tf.Tensor,
    shape: tuple[int, int, int],
    seed: tf.Tensor,
) -> tf.Tensor:
    """Plans `[M, N, H, A]` that the policy follows in the mean model. The first has no noise.

    Args:
        hidden: `[E, M, S]`.
        shape: N, H and A.
    """
    envs, (count, horizon, size) = obs.shape[0], shape
    draws = (
        noise.normal([horizon, envs, count, size], seed) * tf.sign(tf.range(0.0, count))[:, None]
    )
    draws = tf.reshape(draws, [horizon, envs * count, size])

    def advance(carry: tuple[tf.Tensor, ...], draw: tf.Tensor) -> tuple[tf.Tensor, ...]:
        _, state, memory = carry
        action = guidance.act(state, draw)
        following = world.step(*(tf.stack([x] * world.members) for x in (state, action)), memory)  # type: ignore[call-arg]
        return action, tf.reduce_mean(following.mean, axis=0), following.hidden

    first = (draws[0], tf.repeat(obs, count, axis=0), tf.repeat(hidden, count, axis=1))
    actions = tf.scan(advance, draws, first)[0]
    plans = tf.transpose(tf.reshape(actions, [horizon, envs, count, size]), [1, 2, 0, 3])
    return tf.where(tf.math.is_finite(plans), plans, 0.0)
