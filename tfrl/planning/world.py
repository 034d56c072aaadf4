"""The world that a controller imagines: dynamics, reward and termination in one form.

Here actions are the vectors of `ActionCoder`. Users' functions get them as the environment would.
States, actions and scores have the type of the first observation: float32, or float64.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from tfrl import device, memory
from tfrl.envs.info import EnvInfo
from tfrl.envs.known import functions
from tfrl.envs.spaces import ActionCoder
from tfrl.errors import InputError
from tfrl.models.dynamics.base import Dynamics
from tfrl.models.dynamics.world_model import AnyDynamics, Prediction, adapted
from tfrl.models.outcomes import OutcomeModel, RewardModel, TerminationModel
from tfrl.planning import noise
from tfrl.planning.base import Objective
from tfrl.types import TransitionFn

_CACHED_FLOATS = 800_000  # A CPU slows by about a tenth once a layer's outputs are many more.


@dataclasses.dataclass(frozen=True, kw_only=True)
class World:
    """Shapes: E members, M environments, N plans, H steps, B rows, S entries of hidden state."""

    step: Callable[[tf.Tensor, tf.Tensor, tf.Tensor], Prediction]  # On [E, B, ...].
    members: int
    hidden_size: int
    reward: TransitionFn  # On [B, ...].
    termination: TransitionFn | None  # The probability of ending, on [B, ...].
    wrapped: Callable[[tf.Tensor], tf.Tensor] = tf.identity  # Brings angles into range.
    value: Callable[[tf.Tensor], tf.Tensor] | None = None  # Of the last observations, [B, D].
    width: int = 0  # Of the widest layer, if that is known.
    block_floats: float = math.inf  # Plans are scored in blocks whose widest layer has about these.

    def require_room(self, shape: Sequence[int], particles: int, obs_size: int) -> None:
        """Refuse to roll out plans of the `shape` `[M, N, H, A]` if they do not fit in memory."""
        envs, count, horizon, size = map(int, shape)
        each = self.members * particles
        floats = envs * count * (horizon * size + each * (2 * obs_size + self.width))
        memory.require(
            f"rolling out {envs * count:,} plans of {horizon:,} steps",
            memory.FLOAT * floats,
            "n_candidates, horizon, n_particles or the number of environments",
        )

    def objective(
        self, obs: tf.Tensor, hidden: tf.Tensor, particles: int, discount: float, seed: tf.Tensor
    ) -> Objective:
        """The expected return of plans from `obs` `[M, D]` and `hidden` `[E, M, S]`.

        Each member carries `particles` rollouts of every plan to the horizon. A particle meets the
        same noise under every plan, which is cheap and makes luck cancel out of comparisons.
        """
        envs, size = obs.shape
        zero, nan, worst = (tf.constant(x, obs.dtype) for x in (0.0, math.nan, -math.inf))

        def score(plans: tf.Tensor) -> tf.Tensor:
            _, count, horizon, _ = plans.shape
            grid = [self.members, particles, envs, count]
            rows = particles * envs * count
            by_time = tf.transpose(plans, [2, 0, 1, 3])
            draws = noise.normal([horizon, self.members, particles, 1, size], seed)

            def spread(x: tf.Tensor) -> tf.Tensor:
                width = x.shape[-1]
                return tf.reshape(tf.broadcast_to(x, [*grid, width]), [self.members, rows, width])

            def advance(t: tf.Tensor, carry: tuple[tf.Tensor, ...]) -> tuple[tf.Tensor, tuple]:
                state, recalled, weight, total = carry
                action = spread(by_time[t])
                following, std, recalled = self.step(state, action, recalled)
                if std is not None:
                    shift = tf.reshape(std, [*grid[:2], -1, size]) * draws[t]
                    following += tf.cast(tf.reshape(shift, following.shape), obs.dtype)
                following = self.wrapped(following)
                flat = [tf.reshape(x, [-1, x.shape[-1]]) for x in (state, action, following)]
                # A reward may look finite although the state is not, as CartPole's does.
                sound = tf.reduce_all(tf.math.is_finite(flat[2]), axis=-1)
                reward = tf.where(sound, self.reward(*flat), nan)
                # Selected, not multiplied: after an ending, 0 * NaN would spoil a good plan.
                ended = tf.equal(weight, zero)
                total += tf.where(ended, zero, weight * reward)
                if self.termination is not None:
                    weight = tf.where(ended, zero, weight * (1.0 - self.termination(*flat)))
                return t + 1, (following, recalled, discount * weight, total)

            ones = tf.ones([self.members * rows], obs.dtype)
            first = (spread(obs[:, None]), spread(hidden[:, None, :, None]), ones, 0.0 * ones)
            # XLA needs the maximum for gradients, which a user's planner may take.
            _, last = tf.while_loop(
                lambda t, _: t < horizon, advance, (0, first), maximum_iterations=horizon
            )
            state, _, weight, total = last
            if self.value is not None:
                values = self.value(tf.cast(tf.reshape(state, [-1, size]), tf.float32))
                rest = weight * tf.cast(tf.reshape(values, [-1]), obs.dtype)
                total += tf.where(tf.equal(weight, zero), zero, rest)
            mean = tf.reduce_mean(tf.reshape(total, [-1, envs, count]), axis=0)
            return tf.where(tf.math.is_finite(mean), mean, worst)

        def score_all(plans: tf.Tensor) -> tf.Tensor:
            self.require_room(plans.shape, particles, size)
            floats = self.members * particles * envs * plans.shape[1] * self.width
            return _in_blocks(score, plans, math.ceil(floats / self.block_floats))

        return score_all


def _in_blocks(score: Objective, plans: tf.Tensor, blocks: int) -> tf.Tensor:
    """`score(plans)`, from up to that many equal shares of the candidates in turn."""
    envs, count = plans.shape[:2]
    if min(blocks, count) <= 1:
        return score(plans)
    each = math.ceil(count / blocks)
    places = np.arange(math.ceil(count / each) * each).reshape(-1, each).clip(max=count - 1)
    shares = tf.transpose(tf.gather(plans, places, axis=1), [1, 0, 2, 3, 4])
    scores = tf.map_fn(score, shares, parallel_iterations=1)
    return tf.reshape(tf.transpose(scores, [1, 0, 2]), [envs, -1])[:, :count]


def build(
    env: EnvInfo,
    dynamics: AnyDynamics,
    reward: TransitionFn | RewardModel,
    termination: TransitionFn | TerminationModel | None,
    novelty_penalty: float,
    precision: str,
) -> World:
    """Check models or users' functions against `env`, and join them."""
    own = dynamics if isinstance(dynamics, Dynamics) else None
    if own is None:
        members, hidden_size, step = adapted("dynamics_model", env, dynamics)
    else:
        env.require_same_spaces(own.env_info, "env", "dynamics_model")
        members, hidden_size = own.members, own.hidden_size
        step = functools.partial(own.step_members, precision=precision)
    width = 0 if own is None else own.width
    if precision == "bfloat16" and not width:
        raise InputError(
            "precision='bfloat16' needs a DynamicsEnsemble, or an MLPDynamics without a "
            "network of your own: plan in float32"
        )
    pay = _outcome(env, "reward", reward)
    return World(
        step=step,
        members=members,
        hidden_size=hidden_size,
        wrapped=tf.identity if own is None else own.wrapped,
        width=width,
        block_floats=math.inf if device.has_gpu() else _CACHED_FLOATS,
        reward=_penalised(pay, own, novelty_penalty) if novelty_penalty else pay,
        termination=None if termination is None else _outcome(env, "termination", termination),
    )


def _penalised(pay: TransitionFn, dynamics: Dynamics | None, weight: float) -> TransitionFn:
    if dynamics is None or not dynamics.standardises:
        raise InputError(
            "novelty_penalty needs the statistics of the training data: use a tfrl dynamics model "
            "with normalize_input=True"
        )

    def reward(obs: tf.Tensor, actions: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
        cost = tf.cast(weight * dynamics.novelty(next_obs), obs.dtype)
        return pay(obs, actions, next_obs) - cost

    return reward


def _outcome(env: EnvInfo, name: str, source: TransitionFn | OutcomeModel) -> TransitionFn:
    if isinstance(source, OutcomeModel):
        env.require_same_spaces(source.env_info, "env", f"{name}_model")
        return source.outcome
    coder = ActionCoder(env.action_space)
    inputs = functions.examples(env.observation_space, env.action_space)
    functions.require_compilable(f"{name}_fn", source, inputs, ())

    def outcome(obs: tf.Tensor, actions: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
        taken = functions.native(coder, actions)
        return tf.reshape(functions.call(source, obs, taken, next_obs), [-1])

    return outcome
