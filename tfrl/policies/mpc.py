"""Model-predictive control."""

import dataclasses
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeVar

import gymnasium as gym
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tfrl import checks, device
from tfrl.envs import raw
from tfrl.envs.info import EnvInfo
from tfrl.envs.known import tasks
from tfrl.envs.spaces import ActionCoder, observation_size
from tfrl.errors import InputError
from tfrl.models import fitting
from tfrl.models.base import Model
from tfrl.models.dynamics.base import Dynamics
from tfrl.models.dynamics.world_model import AnyDynamics
from tfrl.models.outcomes import OutcomeModel, RewardModel, TerminationModel
from tfrl.networks.normalizer import blurs
from tfrl.planning import guidance, noise, world
from tfrl.planning.base import Bounds, Objective, Planner, SizedPlanner, StatefulPlanner, Stateless
from tfrl.planning.cem import CEM
from tfrl.planning.guidance import Guide
from tfrl.planning.shooting import RandomShooting
from tfrl.policies.base import Policy
from tfrl.serializable import Serializable
from tfrl.types import Episode, PolicyState, TransitionFn

_Model = TypeVar("_Model", bound=OutcomeModel)
_ENDINGS = "_endings/"  # What the names of the added termination model's parameters begin with.
_FAR = 2.0**15  # From here on, float32 has steps of more than 0.002.


class MPCController(Policy):
    """Plans through a model at every step, as one XLA program, and takes the first action.

    The reward is `reward_fn`, else `reward_model`, else the environment's own method
    `reward(obs, action, next_obs)`, else the built-in formula. Termination follows the same order.
    If none is found, the controller learns the endings that its dynamics model's data shows.

    Args:
        dynamics_model: a tfrl model, a Keras model of `[obs, action]`, a TensorFlow function
            `(obs, action) -> next_obs`, or a `tfrl.WorldModel`. A refit changes the next plan
            without a new trace.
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
        guide: a `tfrl.SAC` or another `tfrl.Guide`. It values the end of each plan, so a short
            horizon will do. An `MPCAgent` trains it. Give both the same discount.
        n_proposals: plans that the guide's policy adds to the search.
        precision: `bfloat16` rounds the factors of the dynamics network's products in plans. It
            pays for wide networks on hardware that has such instructions, and costs elsewhere.
    """

    takes_raw_observations = True

    def __init__(
        self,
        env: gym.Env | EnvInfo,
        dynamics_model: AnyDynamics,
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
        planner: Planner | StatefulPlanner | None = None,
        guide: Guide | None = None,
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
        if planner is not None and not (callable(planner) or isinstance(planner, StatefulPlanner)):
            raise InputError(
                "planner must be a function (objective, start, bounds, seed), or have the "
                "initial_state and search of a tfrl.StatefulPlanner"
            )
        if isinstance(planner, type):
            raise InputError(f"planner must be an instance: pass {planner.__name__}()")
        reward = _chosen("reward", reward_fn, reward_model, RewardModel)
        termination = _chosen("termination", termination_fn, termination_model, TerminationModel)
        info = EnvInfo.of(env)
        raw.require_visible(info, warn=isinstance(env, gym.Env))
        self._obs_size = observation_size(info.observation_space)
        self._coder = ActionCoder(info.action_space)
        self._coder.require_bounds()
        if guide is not None:
            guidance.require_suits(guide, info, float(discount))
            if isinstance(env, gym.Env):  # A stored controller passed the checks of its day.
                guidance.require_compilable(guide, info)
                guidance.require_same_units(guide, info, isinstance(reward, RewardModel))
        if isinstance(env, gym.Env):
            has_data = isinstance(dynamics_model, Dynamics)
            info = _with_task(env, info, reward is None, termination is None, has_data)
        if (reward := info.reward if reward is None else reward) is None:
            raise InputError("the reward is unknown: pass reward_fn=, reward_model= or env= again")
        env = info
        self.quick_init(locals())
        super().__init__(seed)

        if planner is None and use_cem:
            elites = max(1, math.floor(percent_elites * n_candidates + 1e-9))
            planner = CEM(
                candidates=n_candidates,
                elites=elites,
                iterations=num_cem_iters,
                initial_std=initial_std,
            )
        elif planner is None:
            planner = RandomShooting(candidates=n_candidates)
        self._planner = planner if isinstance(planner, StatefulPlanner) else Stateless(planner)
        count = 1  # Any planner is checked again when its program is traced.
        if isinstance(planner, SizedPlanner):
            count = planner.plans_at_once(horizon, self._coder.discrete)
        self._dynamics_model = dynamics_model
        self._reward_model, self._termination_model = reward_model, termination_model
        self.env_info, self._horizon, self._discount = env, horizon, float(discount)
        self._world = world.build(
            env,
            dynamics_model,
            reward,
            env.termination if termination is None else termination,
            float(novelty_penalty),
            precision,
        )
        self._endings: TerminationModel | None = None
        self._lacks_endings, self._data_seen = self._world.termination is None, 0
        self._guide, self._proposals = guide, 0 if guide is None else n_proposals
        if guide is not None:
            self._world = dataclasses.replace(self._world, value=guide.value)
        self._particles = math.ceil(n_particles / self._world.members)
        shape = (1, count + self._proposals, horizon, self._coder.size)
        self._world.require_room(shape, self._particles, self._obs_size)
        self._origin, self._low, self._high = _search_range(self._coder)
        self._middle = (self._low + self._high) / 2
        self._carried = tuple(self._planner.initial_state(np.tile(self._middle, (1, horizon, 1))))
        if taken := {"plan", "hidden"}.intersection(self._carried):
            raise InputError(f"the controller has a state named {min(taken)}: rename the planner's")
        self._program = device.Compiled(self._plan)

    # Read-only, because they are compiled into the plan. `clone` builds a controller with others.
    dynamics_model = property(lambda self: self._dynamics_model)
    reward_model = property(lambda self: self._reward_model)
    termination_model = property(lambda self: self._termination_model)
    guide = property(lambda self: self._guide)
    horizon = property(lambda self: self._horizon)

    @property
    def learned_termination(self) -> TerminationModel | None:
        """The model that it added when data showed endings that nothing else told of."""
        return self._endings

    def learn_endings(self, paths: Sequence[Episode] = ()) -> dict[str, float]:
        """If no termination is known, fit one to the dynamics model's data, or else to `paths`."""
        if not self._lacks_endings:
            return {}
        if has_data := isinstance(self._dynamics_model, Dynamics):
            if self._data_seen == self._dynamics_model.data_version:
                return {}
            self._data_seen = self._dynamics_model.data_version
            paths = [self._dynamics_model.flagged_steps()]
        shows_endings = any(np.any(path["terminated"]) for path in paths)
        if not shows_endings and (has_data or not paths or self._endings is None):
            return {}
        self._keep_endings(True)
        assert self._endings is not None
        return self._endings.learn(paths, epochs=100, is_fresh=not has_data)

    def set_params(self, values: Mapping[str, Any]) -> None:
        before = self.get_param_values(), self._endings
        try:
            self._expect(values)
            super().set_params(values)
        except InputError:
            self._endings = before[1]
            self._expect(before[0])
            raise
        if isinstance(self._guide, Serializable):  # It may derive more from them, such as targets.
            self._guide.set_params(self._guide.get_param_values())

    def get_state(self) -> dict[str, Any]:
        endings = self._endings and self._endings.get_state()
        return super().get_state() | {"endings": endings, "data_seen": self._data_seen}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._keep_endings(bool(state.get("endings")))
        super().set_state(state)
        if self._endings is not None:
            self._endings.set_state(state["endings"])
        self._data_seen = state.get("data_seen", 0)

    def clone(self, **overrides: Any) -> Self:
        twin = super().clone(**overrides)
        if overrides and self._endings and "env" not in overrides:
            seen = self._data_seen * (twin.dynamics_model is self._dynamics_model)
            twin.adopt_endings(self._endings, seen)
        return twin

    def adopt_endings(self, model: TerminationModel, data_seen: int) -> None:
        """If no termination is known, copy one that was fitted to that `data_version`."""
        self._keep_endings(True)
        if self._endings is not None:
            self._endings.set_params(model.get_param_values())
            self._data_seen = data_seen

    def initial_state(self, n: int) -> PolicyState:
        """The warm start `plan` `[n, H, A]`, and each member's `hidden` state `[n, E, S]`.

        A `StatefulPlanner` adds its own, as iCEM does the `elites` `[n, K, H, A]`.
        """
        plan = np.tile(self._middle, (n, self._horizon, 1))
        hidden = np.zeros((n, self._world.members, self._world.hidden_size), np.float32)
        return {"plan": plan, "hidden": hidden, **self._planner.initial_state(plan)}

    def act(
        self, obs: ArrayLike, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, np.ndarray]]:
        """Plan for every row of `obs` at once.

        `deterministic` changes nothing: the search is random, but no noise is added to its result.
        The diagnostics hold `predicted_return`, the best score that the search saw.
        """
        self.learn_endings()
        is_double = getattr(obs, "dtype", None) != np.float32
        obs = checks.batch("obs", obs, (self._obs_size,), "float64")
        if not self._needs_float64(obs if is_double else obs[:0]):
            obs = checks.batch("obs", obs, (self._obs_size,))
        checks.integers(1, **{"the number of observations": len(obs)})
        checks.same_length(obs=obs, state=state["plan"])
        seed = self.rng.integers(2**31, size=2, dtype=np.int32)
        names = ["plan", "hidden", *self._carried]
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
            self._coder.decode(action + self._origin),
            dict(zip(names, following, strict=True)),
            {"predicted_return": score},
        )

    def _models(self) -> list[Model]:
        parts = (self._dynamics_model, self._reward_model, self._termination_model, self._endings)
        return [part for part in parts if isinstance(part, Model)]

    def _needs_float64(self, obs: np.ndarray) -> bool:
        """Whether float32 would blur the actions, a model's data or, if there is none, `obs`."""
        if self._origin.any() or any(model.needs_float64 for model in self._models()):
            return True
        return not isinstance(self._dynamics_model, Dynamics) and bool((np.abs(obs) > _FAR).any())

    def _expect(self, values: Mapping[str, Any]) -> None:
        """Take on the parts that fitting adds, as the parameters `values` have them."""
        self._keep_endings(any(name.startswith(_ENDINGS) for name in values))
        if isinstance(self._dynamics_model, Dynamics):
            self._dynamics_model.expect(values, "dynamics_model/")
        for model in self._models():
            model.forget_precision()

    def _keep_endings(self, wanted: bool) -> None:
        """Add or remove the termination model of its own."""
        if not self._lacks_endings:
            return
        if not wanted:
            self._endings = None
        elif self._endings is None:
            self._endings = TerminationModel(
                self.env_info, num_models=1, hidden_sizes=(32, 32), seed=0, **fitting.SMALL
            )
        termination = None if self._endings is None else self._endings.outcome
        if termination != self._world.termination:
            self._world = dataclasses.replace(self._world, termination=termination)
            self._program = device.Compiled(self._plan)

    def _real(self, actions: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
        """The actions that those of the search stand for."""
        actions = tf.cast(actions, dtype)
        return actions + self._origin if self._origin.any() else actions

    def _objective(
        self, obs: tf.Tensor, hidden: tf.Tensor, start: tf.Tensor, seed: tf.Tensor
    ) -> tuple[Objective, tf.Tensor]:
        """Float32 scores, and what they leave out `[M]`: in float64, the score of `start`."""
        exact = self._world.objective(obs, hidden, self._particles, self._discount, seed)
        if obs.dtype == tf.float32:
            return exact, tf.zeros(obs.shape[:1])
        base = exact(self._real(start[:, None], obs.dtype))
        base = tf.where(tf.math.is_finite(base), base, tf.zeros_like(base))

        def relative(plans: tf.Tensor) -> tf.Tensor:
            return tf.cast(exact(self._real(plans, obs.dtype)) - base, tf.float32)

        return relative, base[:, 0]

    def _proposed(self, obs: tf.Tensor, hidden: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        """The guide's plans. It works in float32."""
        shape = (self._proposals, self._horizon, self._coder.size)
        if self._guide is None or not self._proposals:
            return tf.zeros([obs.shape[0], *shape])
        plans = guidance.proposals(
            self._guide, self._world, tf.cast(obs, tf.float32), hidden, shape, seed
        )
        return plans - self._origin.astype(np.float32)

    def _plan(
        self, obs: tf.Tensor, seed: tf.Tensor, start: tf.Tensor, hidden: tf.Tensor, *own: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        """The whole program: the action, the score, and the next state."""
        coder = self._coder
        bounds = Bounds(tf.constant(self._low), tf.constant(self._high), coder.discrete)
        model_seed, search_seed = tf.unstack(noise.split(seed, 2))
        hidden = tf.transpose(hidden, [1, 0, 2])
        objective, base = self._objective(obs, hidden, start, model_seed)
        guide_seed = search_seed
        if self._proposals:
            search_seed, guide_seed = tf.unstack(noise.split(search_seed, 2))
        state = dict(zip(self._carried, own, strict=True))
        plan, score, following = self._planner.search(
            objective, start, bounds, search_seed, self._proposed(obs, hidden, guide_seed), state
        )
        if _layout(following) != _layout(state):
            raise InputError(
                f"planner must return a state like the one that it was given, {_layout(state)}, "
                f"got {_layout(following)}"
            )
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
            real = (
                tf.stack([x] * self._world.members) for x in (obs, self._real(action, obs.dtype))
            )
            hidden = self._world.step(*real, hidden).hidden  # type: ignore[call-arg]
        hidden = tf.transpose(hidden, [1, 0, 2])
        score = base + tf.cast(score, obs.dtype)
        return action, score, bounds.shifted(plan), hidden, *(following[name] for name in state)


def _layout(state: Mapping[str, tf.Tensor]) -> dict[str, str]:
    return {name: f"{x.dtype.name} {list(x.shape)}" for name, x in state.items()}


def _search_range(coder: ActionCoder) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An origin, which is 0 unless float32 would blur the actions, and their bounds from there."""
    origin = np.zeros(coder.size)
    if not coder.discrete:
        low, high = (b.ravel().astype(np.float64) for b in (coder.space.low, coder.space.high))
        if blurs(low, high - low):
            origin = (low + high) / 2
            return origin, (low - origin).astype(np.float32), (high - origin).astype(np.float32)
    return origin, coder.low, coder.high


def _chosen(
    kind: str, function: TransitionFn | None, model: _Model | None, model_type: type[_Model]
) -> TransitionFn | _Model | None:
    if isinstance(function, OutcomeModel) and not isinstance(function, model_type):
        raise InputError(f"{kind}_fn cannot be a {type(function).__name__}: pass a function")
    if model is not None and not isinstance(model, model_type):
        raise InputError(
            f"{kind}_model must be a tfrl.{model_type.__name__}, got {model!r}: pass a function "
            f"as {kind}_fn"
        )
    return model if function is None else function


def _with_task(
    env: gym.Env, info: EnvInfo, needs_reward: bool, needs_termination: bool, has_data: bool
) -> EnvInfo:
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
            if tasks.can_end(env) and not has_data:
                warnings.warn(
                    f"plans will ignore this task's termination until an MPCAgent has seen it, "
                    f"because {reason}: pass termination_fn= or termination_model=",
                    stacklevel=3,
                )
    return info.clone(**found)
