"""Model-based control: act, refit the models, and act better."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tfrl import checks
from tfrl.agents.model_based.pieces import Pieces
from tfrl.envs import raw
from tfrl.envs.known import functions
from tfrl.envs.spaces import observation_size, random_actions
from tfrl.errors import InputError
from tfrl.models.base import Model
from tfrl.models.dynamics.base import Dynamics
from tfrl.models.dynamics.plain_keras import KerasFit
from tfrl.models.dynamics.report import ModelReport, model_report
from tfrl.models.dynamics.world_model import WorldModel
from tfrl.planning.guidance import LearningGuide
from tfrl.policies.base import Policy
from tfrl.policies.mpc import MPCController
from tfrl.serializable import Serializable
from tfrl.storage import keras_models
from tfrl.types import Episode, PolicyState, Step

# The steps of an episode that a fit waits for at the most.
_FIRST_WAIT, _WAIT = 250, 1000


class MPCAgent(Serializable):
    """Collects data with a controller, and refits the controller's models as it goes.

    A fit that is due waits for an episode to end, or to go on for 1,000 steps; the first, for 250.

    Args:
        policy: the controller. Its tfrl or Keras models are trained in place, and so is its guide.
        random_steps: act at random until the first fit, which is due after this many steps.
        refit_steps: the new steps after which another fit is due.
        epochs: the most that one refit may take.
        guide_share: the chance that the guide's policy takes a training step in the plan's place.
            At 0 its critic sees only planned actions, and may overrate the others.

    Attributes:
        report: the dynamics model's report on the newest episodes, from before it was fitted to
            them. `None` until the second fit.
    """

    def __init__(
        self,
        policy: MPCController,
        *,
        random_steps: int = 200,
        refit_steps: int = 100,
        epochs: int = 100,
        guide_share: float = 0.0,
        seed: int | None = None,
    ) -> None:
        self.quick_init(locals())
        self._controller = self._controller_of(policy)
        checks.integers(0, random_steps=random_steps)
        checks.integers(1, refit_steps=refit_steps, epochs=epochs)
        checks.within("guide_share", guide_share, 0, 1)
        guide = self._controller.guide
        self._guide = guide if isinstance(guide, LearningGuide) else None
        if self._guide is not None and not isinstance(self._guide, Serializable):
            raise InputError(
                "a guide that learns would start afresh when its run resumes: derive it from "
                "tfrl.Serializable, and start its __init__ with self.quick_init(locals())"
            )
        if guide_share and self._guide is None:
            raise InputError(
                "guide_share needs a guide that learns: give the controller guide=tfrl.SAC(env)"
            )
        if guide_share and policy.initial_state(1)["hidden"].size:
            raise InputError(
                "a recurrent model would remember the planned action, not the guide's: set "
                "guide_share to 0"
            )
        self._guide_share = guide_share
        self._policy: Any = policy
        self.report: ModelReport | None = None
        self._random_steps, self._refit_steps, self._epochs = random_steps, refit_steps, epochs
        self._rng = checks.generator(seed)
        self._action_space = copy.deepcopy(policy.env_info.action_space)
        self._pending: list[Episode] = []
        self._fits = 0
        self._pieces = Pieces()
        self._acted_on: np.ndarray | None = None  # Raw observations, which a step does not have.
        learns_rewards = self._controller.reward_model is not None
        self.takes_raw_rewards = learns_rewards and raw.hides_rewards(policy.env_info)
        self._may_cut = False
        dynamics = self._controller.dynamics_model
        is_plain = keras_models.is_model(dynamics) and dynamics.trainable_weights
        is_plain = is_plain and not isinstance(dynamics, WorldModel)
        self._keras_fit = KerasFit(self._controller.env_info, dynamics) if is_plain else None

    @property
    def policy(self) -> Any:
        return self._policy

    def initial_state(self, n: int) -> PolicyState:
        return self.policy.initial_state(n)

    def act(
        self, obs: np.ndarray, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, np.ndarray]]:
        self._acted_on = obs
        if self._exploring:
            return np.array(random_actions(self._action_space, len(obs), self._rng)), state, {}
        actions, state, diagnostics = self.policy.act(obs, state)
        if self._guide is not None and self._guide_share and not deterministic:
            is_guided = self._rng.random(len(actions)) < self._guide_share
            actions[is_guided] = self._guide.policy.act(obs, {})[0][is_guided]
        return actions, state, diagnostics

    def observe(self, step: Step) -> None:
        seen = step.observations if self._acted_on is None else self._acted_on
        try:  # Now, so that a bad step never reaches a checkpoint.
            checks.batch("the environment's reward", step.rewards, ())
            seen = self._kept(seen)
            self._kept(step.next_observations)
        except InputError as error:
            raise InputError(f"in episode {self._pieces.episodes + 1}, {error}") from None
        # Only a sampler that it acts in gives it raw rewards.
        self._may_cut = not self.takes_raw_rewards or self._acted_on is not None
        self._acted_on = None
        self._take(self._pieces.add(step, seen))
        if self._guide is not None:
            self._guide.observe(step)

    def update(self) -> dict[str, float]:
        guide = self._guide
        metrics = {} if guide is None else {f"guide/{k}": v for k, v in guide.update().items()}
        due = self._random_steps if self._exploring else self._refit_steps
        waiting = self._pieces.lengths
        is_long = max(waiting, default=0) > (_WAIT if self._fits else _FIRST_WAIT)
        if is_long and self._may_cut and self._new_steps + sum(waiting) - len(waiting) >= due:
            self._take(self._pieces.cut())
        if self._new_steps < due:
            return metrics
        dynamics = self._controller.dynamics_model
        if self._fits and isinstance(dynamics, Dynamics):
            self.report = model_report(dynamics, self._pending, self._controller.horizon)
            metrics["dynamics_model/error_at_horizon"] = float(self.report.error[-1])
        metrics |= self._refit(self._pending)
        self._pending, self._fits = [], self._fits + 1
        return metrics

    def policy_snapshot(self) -> Policy:
        """The controller without its models' data and optimisers."""
        models = {name: model.without_training_state() for name, model in self._models().items()}
        guide = {} if self._guide is None else {"guide": self._guide.guide_snapshot()}
        with functions.trusted():
            return self._controller.clone(**models, **guide)

    def get_params(self) -> dict[str, Any]:
        return self._argument_params()

    def set_params(self, values: Mapping[str, Any]) -> None:
        self.policy.set_params({name.removeprefix("policy/"): v for name, v in values.items()})

    def get_state(self) -> dict[str, Any]:
        return {
            "rng": self._rng.bit_generator.state,
            "pending": list(self._pending),
            "fits": self._fits,
            "report": self.report and dataclasses.asdict(self.report),
            "pieces": self._pieces.get_state(),
            "network_fit": self._keras_fit and self._keras_fit.get_state(),
        }

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._rng.bit_generator.state = state["rng"]
        self._pending, self._fits = list(state["pending"]), state["fits"]
        self.report = state["report"] and ModelReport(**state["report"])
        self._pieces.set_state(state.get("pieces") or Pieces().get_state())
        if self._keras_fit and state.get("network_fit"):
            self._keras_fit.set_state(state["network_fit"])

    @property
    def is_trained(self) -> bool:
        """Whether the first fit has taken place."""
        return self._fits > 0

    @property
    def _new_steps(self) -> int:
        return sum(len(path["rewards"]) for path in self._pending)

    @property
    def _exploring(self) -> bool:
        return self._random_steps > 0 and self._fits == 0

    def _controller_of(self, policy: object) -> MPCController:
        if not isinstance(policy, MPCController):
            raise InputError(f"policy must be a tfrl.MPCController, got {policy!r}")
        return policy

    def _kept(self, obs: ArrayLike) -> np.ndarray:
        """Check a batch of observations, and return what is kept of it."""
        shape = (observation_size(self._controller.env_info.observation_space),)
        return checks.batch("the environment's observation", obs, shape, "float64")

    def _take(self, paths: list[Episode]) -> None:
        self._pending += paths

    def _refit(self, paths: list[Episode]) -> dict[str, float]:
        models = self._models() | ({"dynamics_model": self._keras_fit} if self._keras_fit else {})
        results = {name: model.learn(paths, self._epochs) for name, model in models.items()}
        results["learned_termination"] = self._controller.learn_endings(paths)
        return {f"{name}/{k}": value for name, own in results.items() for k, value in own.items()}

    def _models(self) -> dict[str, Model]:
        names = ("dynamics_model", "reward_model", "termination_model")
        return {n: model for n in names if isinstance(model := getattr(self._controller, n), Model)}
