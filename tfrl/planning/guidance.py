"""What a learned policy and its critic add to a plan: first guesses, and a value at the horizon."""

import math
from collections.abc import Mapping
from typing import Protocol, runtime_checkable

import tensorflow as tf

from tfrl.envs import raw
from tfrl.envs.info import EnvInfo, env_of
from tfrl.envs.known import functions
from tfrl.envs.spaces import ActionCoder
from tfrl.errors import InputError
from tfrl.planning import noise
from tfrl.planning.world import World
from tfrl.types import Actor, Step


@runtime_checkable
class Guide(Protocol):
    """Proposes plans and values their ends, as a `tfrl.SAC` does.

    Both methods are compiled into the plan, and are given float32 observations `[B, D]`.
    """

    @property
    def discount(self) -> float:
        """The one that its values assume. The controller must have the same."""

    def propose(self, obs: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        """Actions `[B, A]`, one-hot if discrete, for standard normal `noise` `[B, A]`."""

    def value(self, obs: tf.Tensor) -> tf.Tensor:
        """The return `[B]` that follows each observation, in the units of the plan's rewards."""


@runtime_checkable
class LearningGuide(Guide, Protocol):
    """A guide that an `MPCAgent` trains. Plans follow the variables that it reads."""

    @property
    def policy(self) -> Actor:
        """Takes the agent's `guide_share` of the steps. It is given an empty state."""

    def observe(self, step: Step) -> None:
        """Take note of a step."""

    def update(self) -> Mapping[str, float]:
        """Learn, if that is due, and return metrics to log."""

    def guide_snapshot(self) -> Guide:
        """The guide as it is now, without what only training needs."""


def require_suits(guide: Guide, env: EnvInfo, discount: float) -> None:
    """Refuse a guide that is none, or that is for another task or discount."""
    if isinstance(guide, type) or not isinstance(guide, Guide):
        raise InputError(
            "guide must be a tfrl.SAC(env), or have the discount, propose and value of a "
            f"tfrl.Guide; got {guide!r}"
        )
    if (own := env_of(guide)) is not None:
        env.require_same_spaces(own, "env", "guide")
    for each in _learned_in(guide, env):
        if raw.has_statistics(each) or any(kw.get("ceil_reward") for kw in raw.settings(each)):
            raise InputError(
                "a guide would learn from normalised steps, while plans use the raw ones: turn "
                "NormalizedEnv's normalize_obs, normalize_reward and ceil_reward off"
            )
    learns = isinstance(guide, LearningGuide)
    if discount != guide.discount or (learns and discount == 1):
        raise InputError(
            f"the controller's discount is {discount} and its guide's {guide.discount}: "
            f"give both the same one{', below 1' * learns}"
        )


def require_compilable(guide: Guide, env: EnvInfo) -> None:
    """Refuse methods that XLA cannot compile, or whose results have other shapes."""
    obs = functions.examples(env.observation_space, env.action_space)[0]
    size = ActionCoder(env.action_space).size
    inputs = obs, tf.zeros([len(obs), size])
    functions.require_compilable("guide.propose", guide.propose, inputs, (size,))
    functions.require_compilable("guide.value", guide.value, inputs[:1], ())


def require_same_units(guide: Guide, env: EnvInfo, is_reward_learned: bool) -> None:
    """Refuse a guide that learns from other rewards than those which plans add up.

    A reward model learns the task's own rewards, and a formula follows `scale_reward`.
    """
    planned = 1.0 if is_reward_learned else _reward_scale(env)
    for each in _learned_in(guide, env):
        if not math.isclose(_reward_scale(each), planned):
            raise InputError(
                "the guide would learn values in other units than the rewards that plans add to "
                "them: take Gymnasium's NormalizeReward and NormalizedEnv's scale_reward off the "
                "environments of the controller and the guide"
            )


def _learned_in(guide: Guide, env: EnvInfo) -> list[EnvInfo]:
    """The environments whose steps the guide has seen or will see."""
    own = env_of(guide)
    return [env] * isinstance(guide, LearningGuide) + ([] if own is None else [own])


def _reward_scale(env: EnvInfo) -> float:
    """Of the rewards that its steps pay, against the task's own. NaN if it drifts."""
    others = [(cls, kwargs) for cls, kwargs in env.wrappers if kwargs not in raw.settings(env)]
    if raw.hides_rewards(env.clone(wrappers=others)):
        return math.nan
    return math.prod(kw.get("scale_reward", 1.0) for kw in raw.settings(env))


def proposals(
    guide: Guide,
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
        action = tf.reshape(functions.call(guide.propose, state, draw), draw.shape)
        following = world.step(*(tf.stack([x] * world.members) for x in (state, action)), memory)  # type: ignore[call-arg]
        return action, tf.reduce_mean(following.mean, axis=0), following.hidden

    first = (draws[0], tf.repeat(obs, count, axis=0), tf.repeat(hidden, count, axis=1))
    actions = tf.scan(advance, draws, first)[0]
    plans = tf.transpose(tf.reshape(actions, [horizon, envs, count, size]), [1, 2, 0, 3])
    return tf.where(tf.math.is_finite(plans), plans, 0.0)
