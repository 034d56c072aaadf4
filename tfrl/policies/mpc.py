"""Model-predictive control."""

import dataclasses
import math
import warnings
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
import tensorflow as tf

from tfrl import checks, device, memory
from tfrl.envs import raw, tasks
from tfrl.envs.info import EnvInfo
from tfrl.envs.spaces import ActionCoder, observation_size
from tfrl.errors import InputError
from tfrl.models.outcomes import RewardModel, TerminationModel
from tfrl.planning import noise
from tfrl.planning.base import Bounds, Planner, best_of
from tfrl.planning.cem import CEM
from tfrl.planning.icem import ICEM
from tfrl.planning.mppi import MPPI
from tfrl.planning.shooting import RandomShooting
from tfrl.policies import guidance, world
from tfrl.policies.base import Policy
from tfrl.types import PolicyState, TransitionFn

_OWN_PLANNERS = (CEM, ICEM, MPPI, RandomShooting)


class MPCController(Policy):
    """Plans through a model at every step, as one XLA program, and takes the first action.

    The reward is `reward_fn`, else `reward_model`, else the environment's own method
    `reward(obs, action, next_obs)`, else the built-in formula. Termination follows the same order.

    Args:
        dynamics_model: a tfrl model, a Keras model of `[obs, action]`, or a TensorFlow function
            `(obs, action) -> next_obs`. A refit changes the next plan without a new trace.
        discount: weight of each step's reward relative to the step before.
        use_cem: the cross-entropy method, in place of random shooting.
        n_candidates: plans scored for each environment in each iteration.
        horizon: steps in a plan.
        num_cem_iters: iterations of CEM.
        percent_elites: the fraction of plans that CEM refits to.
        use_reward_model: insist on a `reward_model`. Passing one is enough to use it.
        n_particles: rollouts of each plan, rounded up to a multiple of the ensemble's members.
        initial_std: the spread that CEM starts with around the warm start, as a share of each
            action's range. Lower it where small actions have large effects, as in balancing.
        novelty_penalty: each imagined step pays this times `log(1 + mean(z^2))`, where `z` is
            the observation standardised by the model's training data. Where a task pays only for
            survival, it breaks the ties between plans in favour of states that the model knows.
        planner: a `tfrl.ICEM`, a `tfrl.MPPI` or your own optimiser, in place of the two above.
        guide: a `tfrl.SAC`. Its critic values the end of each plan, so a short horizon will do.
            An `MPCAgent` trains it. Give both the same discount.
        n_proposals: plans that the guide's policy adds to the search.
        precision: `bfloat16` rounds the factors of the dynamics network's products in plans. It
            pays for wide networks on hardware that has such instructions, and costs elsewhere.
    """

    _takes_raw = True

    def __init__(
        self,
        env: gym.Env | EnvInfo,
        dynamics_model: Any,
        reward_model: RewardModel | None = None,
        discount: float = 1.0,
        use_cem: bool = False,
        n_candidates: int = 1024,
        horizon: int = 10,
        num_cem_iters: int = 8,
        percent_elites: float = 0.05,
        use_reward_model: bool = False,
        *,
        n_particles: int = 1,
        initial_std: float = 0.25,
        novelty_penalty: float = 0.0,
        reward_fn: TransitionFn | None = None,
        termination_fn: TransitionFn | None = None,
        termination_model: TerminationModel | None = None,
        planner: Planner | None = None,
        guide: Any = None,
        n_proposals: int = 16,
        precision: str = "float32",
        seed: int | None = None,
    ) -> None:
        checks.integers(1, n_candidates=n_candidates, horizon=horizon)
        checks.integers(1, num_cem_iters=num_cem_iters, n_particles=n_particles)
        checks.integers(0, n_proposals=n_proposals)
        checks.choice("precision", precision, ("float32", "bfloat16"))
        checks.within("discount", discount, 0, 1)
        checks.within("percent_elites", percent_elites, 0, 1, "(]")
        checks.within("initial_std", initial_std, 0, ends="()")
        checks.within("novelty_penalty", novelty_penalty, 0, ends="[)")
        if use_reward_model and reward_model is None:
            raise InputError(
                "use_reward_model needs a model: pass reward_model=tfrl.RewardModel(env)"
            )
        if planner is not None and not callable(planner):
            raise InputError("planner must be a function (objective, start, bounds, seed)")
        if isinstance(planner, type):
            raise InputError(f"planner must be an instance: pass {planner.__name__}()")
        reward = _chosen("reward", reward_fn, reward_model, RewardModel)
        termination = _chosen("termination", termination_fn, termination_model, TerminationModel)
        info = EnvInfo.of(env)
        raw.require_visible(info, warn=isinstance(env, gym.Env))
        self._obs_size = observation_size(info.observation_space)
        self._coder = ActionCoder(info.action_space)
        self._coder.require_bounds()
        if self._coder.discrete and isinstance(planner, ICEM | MPPI):
            raise InputError(
                f"{type(planner).__name__} plans continuous actions only: for Discrete ones, use "
                "CEM or random shooting"
            )
        if isinstance(env, gym.Env):
            info = _with_task(env, info, reward is None, termination is None)
        if reward is None and info.reward is None:
            raise InputError("the reward is unknown: pass reward_fn=, reward_model= or env= again")
        env = info
        self.quick_init(locals())
        super().__init__(seed)

        self._dynamics_model = dynamics_model
        self._reward_model, self._termination_model = reward_model, termination_model
        self._env, self._horizon, self._discount = env, horizon, float(discount)
        self._world = world.build(
            env,
            dynamics_model,
            env.reward if reward is None else reward,
            env.termination if termination is None else termination,
            float(novelty_penalty),
            precision,
        )
        self._guide, self._proposals = guide, 0 if guide is None else n_proposals
        if guide is not None:
            self._guidance = guidance.of(guide, env, self._discount)
            self._world = dataclasses.replace(self._world, value=self._guidance.value)
        self._particles = math.ceil(n_particles / self._world.members)
        if planner is not None:
            self._planner = planner
        elif use_cem:
            elites = max(1, math.floor(percent_elites * n_candidates + 1e-9))
            self._planner = CEM(
                candidates=n_candidates,
                elites=elites,
                iterations=num_cem_iters,
                initial_std=initial_std,
            )
        else:
            self._planner = RandomShooting(candidates=n_candidates)
        # Any planner is checked again when its program is traced.
        count = self._planner.candidates if isinstance(self._planner, _OWN_PLANNERS) else 1
        shape = (1, count + self._proposals, horizon, self._coder.size)
        self._world.require_room(shape, self._particles, self._obs_size)
        if isinstance(planner, ICEM | MPPI):
            memory.require("smoothing noise", 8 * int(horizon) ** 2, "horizon")
        self._middle = (self._coder.low + self._coder.high) / 2
        self._program = device.Compiled(self._plan)

    # Read-only, because they are compiled into the plan. `clone` builds a controller with others.
    dynamics_model = property(lambda self: self._dynamics_model)
    reward_model = property(lambda self: self._reward_model)
    termination_model = property(lambda self: self._termination_model)
    guide = property(lambda self: self._guide)

    def set_params(self, values: Mapping[str, Any]) -> None:
        super().set_params(values)
        if self._guide is not None:
            self._guide._copy_to_targets()

    def initial_state(self, n: int) -> PolicyState:
        """The warm start `plan` `[n, H, A]`, and each member's `hidden` state `[n, E, S]`.

        With iCEM there are also the `elites` `[n, K, H, A]` of the last step.
        """
        state = {
            "plan": np.tile(self._middle, (n, self._horizon, 1)),
            "hidden": np.zeros((n, self._world.members, self._world.hidden_size), np.float32),
        }
        if isinstance(self._planner, ICEM):
            state["elites"] = np.repeat(state["plan"][:, None], self._planner._kept, axis=1)
        return state

    def act(
        self, obs: Any, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, np.ndarray]]:
        """Plan for every row of `obs` at once.

        `deterministic` changes nothing: the search is random, but no noise is added to its result.
        The diagnostics hold `predicted_return`, the best score that the search saw.
        """
        obs = checks.batch("obs", obs, (self._obs_size,))
        checks.integers(1, **{"the number of observations": len(obs)})
        checks.same_length(obs=obs, state=state["plan"])
        seed = self.rng.integers(2**31, size=2, dtype=np.int32)
        names = ["plan", "hidden", *["elites"] * isinstance(self._planner, ICEM)]
        carried = (state[name] for name in names)
        action, score, *following = self._program.to_arrays(obs, seed, *carried)
        if np.isneginf(score).any():
            warnings.warn(
                "every plan led to NaN or infinity, so the action is arbitrary: check the "
                "dynamics model and the reward",
                RuntimeWarning,
                stacklevel=2,
            )
        return (
            self._coder.decode(action),
            dict(zip(names, following, strict=True)),
            {"predicted_return": score},
        )

    def _plan(
        self, obs: tf.Tensor, seed: tf.Tensor, start: tf.Tensor, hidden: tf.Tensor, *elites: Any
    ) -> tuple[tf.Tensor, ...]:
        """The whole program: the action, the score, and the next state."""
        coder = self._coder
        bounds = Bounds(tf.constant(coder.low), tf.constant(coder.high), coder.discrete)
        model_seed, search_seed = tf.unstack(noise.split(seed, 2))
        hidden = tf.transpose(hidden, [1, 0, 2])
        objective = self._world.objective(obs, hidden, self._particles, self._discount, model_seed)
        guesses = list(elites)
        if self._proposals:
            search_seed, guide_seed = tf.unstack(noise.split(search_seed, 2))
            shape = (self._proposals, self._horizon, coder.size)
            guesses.append(
                guidance.proposals(self._guidance, self._world, obs, hidden, shape, guide_seed)
            )
        plan, score, *kept = self._search(objective, start, bounds, search_seed, guesses)
        if plan.shape != start.shape or score.shape != start.shape[:1]:
            raise InputError(
                f"planner must return a plan of shape {start.shape} and a score of shape "
                f"{start.shape[:1]}, got {plan.shape} and {score.shape}"
            )
        if coder.discrete:
            plan = tf.one_hot(tf.argmax(plan, axis=-1), coder.size)
        else:
            plan = tf.clip_by_value(plan, bounds.low, bounds.high)
        action = plan[:, 0]
        if self._world.hidden_size:
            real = (tf.stack([x] * self._world.members) for x in (obs, action))
            hidden = self._world.step(*real, hidden).hidden  # type: ignore[call-arg]
        hidden = tf.transpose(hidden, [1, 0, 2])
        return action, score, self._shifted(plan), hidden, *map(self._shifted, kept)

    def _search(
        self, objective: Any, start: tf.Tensor, bounds: Bounds, seed: tf.Tensor, guesses: list[Any]
    ) -> tuple[tf.Tensor, ...]:
        """The plan, its score and any elites. Only iCEM takes `guesses` among its candidates."""
        if isinstance(self._planner, ICEM):
            return self._planner._search(objective, start, bounds, seed, tf.concat(guesses, 1))
        if not guesses:
            return self._planner(objective, start, bounds, seed)
        plans = tf.concat([start[:, None], *guesses], axis=1)
        guess, to_beat = best_of(plans, objective(plans))
        plan, score = self._planner(objective, guess, bounds, seed)
        return tf.where((to_beat > score)[:, None, None], guess, plan), tf.maximum(to_beat, score)

    def _shifted(self, plans: tf.Tensor) -> tf.Tensor:
        """Plans `[..., H, A]`, one step later."""
        padding = tf.broadcast_to(self._middle, plans[..., :1, :].shape)
        return tf.concat([plans[..., 1:, :], padding], axis=-2)


def _chosen(kind: str, function: Any, model: Any, model_type: type) -> Any:
    if model is not None and not isinstance(model, model_type):
        raise InputError(
            f"{kind}_model must be a tfrl.{model_type.__name__}, got {model!r}: pass a function "
            f"as {kind}_fn"
        )
    return model if function is None else function


def _with_task(env: gym.Env, info: EnvInfo, needs_reward: bool, needs_termination: bool) -> EnvInfo:
    """`info`, with the functions that the caller left to the environment."""
    found = {}
    if needs_reward:
        try:
            found["reward"] = tasks.find(env, "reward")
        except tasks.UnknownTask as reason:
            raise InputError(
                f"the reward is unknown, because {reason}: pass reward_fn=, or learn it with "
                "reward_model=tfrl.RewardModel(env)"
            ) from None
    if needs_termination:
        try:
            found["termination"] = tasks.find(env, "termination")
        except tasks.UnknownTask as reason:
            if tasks.can_end(env):
                warnings.warn(
                    f"plans will ignore this task's termination, because {reason}: pass "
                    "termination_fn= or termination_model=",
                    stacklevel=3,
                )
    return info.clone(**found)
