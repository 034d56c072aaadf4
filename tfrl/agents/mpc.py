"""Model-based control: act, refit the models, and act better."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from tfrl import checks
from tfrl.envs import functions, raw
from tfrl.envs.spaces import random_actions
from tfrl.errors import InputError
from tfrl.models.base import Model, without_training_state
from tfrl.models.dynamics import Dynamics
from tfrl.models.report import ModelReport, model_report
from tfrl.policies.mpc import MPCController
from tfrl.serializable import Serializable
from tfrl.types import Episode, PolicyState, Step

_COLUMNS = ("observations", "actions", "next_observations", "rewards", "terminated")


class MPCAgent(Serializable):
    """Collects data with a controller, and refits the controller's models between episodes.

    Args:
        policy: the controller. Its tfrl models are trained in place, and so is its guide.
        random_steps: act at random until an episode ends with at least this many steps taken.
        refit_steps: refit when an episode ends with at least this many new steps.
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
        if guide_share and self._controller.guide is None:
            raise InputError("guide_share needs a guide: give the controller guide=tfrl.SAC(env)")
        if guide_share and self._controller._world.hidden_size:
            raise InputError(
                "a recurrent model would remember the planned action, not the guide's: set "
                "guide_share to 0"
            )
        self._guide_share = guide_share
        self._policy: Any = policy
        self.report: ModelReport | None = None
        self._random_steps, self._refit_steps, self._epochs = random_steps, refit_steps, epochs
        self._rng = checks.generator(seed)
        self._action_space = copy.deepcopy(policy._env.action_space)
        self._pending: list[Episode] = []
        self._fits = 0

    @property
    def policy(self) -> Any:
        return self._policy

    def initial_state(self, n: int) -> PolicyState:
        return self.policy.initial_state(n)

    def act(
        self, obs: Any, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, np.ndarray]]:
        if self._exploring:
            return np.array(random_actions(self._action_space, len(obs), self._rng)), state, {}
        actions, state, diagnostics = self.policy.act(obs, state)
        if self._guide_share and not deterministic:
            is_guided = self._rng.random(len(actions)) < self._guide_share
            actions[is_guided] = self._controller.guide.policy.act(obs, {})[0][is_guided]
        return actions, state, diagnostics

    def observe(self, step: Step) -> None:
        # Checked now, so that a bad step never reaches a checkpoint.
        checks.batch("the environment's reward", step.rewards, ())
        for obs in (step.observations, step.next_observations):
            checks.batch("the environment's observation", obs, (self._controller._obs_size,))
        self._pending += [
            {key: path[key] for key in _COLUMNS} for path in map(raw.steady, step.paths)
        ]
        if self._controller.guide is not None:
            self._controller.guide.observe(step)

    def update(self) -> dict[str, float]:
        guide = self._controller.guide
        metrics = {} if guide is None else {f"guide/{k}": v for k, v in guide.update().items()}
        new_steps = sum(len(path["rewards"]) for path in self._pending)
        if new_steps < (self._random_steps if self._exploring else self._refit_steps):
            return metrics
        dynamics = self._controller.dynamics_model
        if self._fits and isinstance(dynamics, Dynamics):
            self.report = model_report(dynamics, self._pending, self._controller._horizon)
            metrics["dynamics_model/error_at_horizon"] = float(self.report.error[-1])
        metrics |= self._refit(self._pending)
        self._pending, self._fits = [], self._fits + 1
        return metrics

    def policy_snapshot(self) -> Any:
        """The controller without its models' data and optimisers."""
        models = {name: without_training_state(model) for name, model in self._models().items()}
        if (guide := self._controller.guide) is not None:
            models["guide"] = guide.clone(seed=0)  # A changed clone has the weights alone.
        with functions.trusted():
            return self._controller.clone(**models)

    def get_state(self) -> dict[str, Any]:
        return {
            "rng": self._rng.bit_generator.state,
            "pending": list(self._pending),
            "fits": self._fits,
            "report": self.report and dataclasses.asdict(self.report),
        }

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._rng.bit_generator.state = state["rng"]
        self._pending, self._fits = list(state["pending"]), state["fits"]
        self.report = state["report"] and ModelReport(**state["report"])

    @property
    def _exploring(self) -> bool:
        return self._random_steps > 0 and self._fits == 0

    def _controller_of(self, policy: Any) -> MPCController:
        if not isinstance(policy, MPCController):
            raise InputError(f"policy must be a tfrl.MPCController, got {policy!r}")
        return policy

    def _refit(self, paths: list[Episode]) -> dict[str, float]:
        metrics: dict[str, float] = {}
        for name, model in self._models().items():
            results = model.fit(paths, epochs=self._epochs)
            metrics |= {f"{name}/{key}": value for key, value in results.items()}
        return metrics

    def _models(self) -> dict[str, Any]:
        names = ("dynamics_model", "reward_model", "termination_model")
        return {n: model for n in names if isinstance(model := getattr(self._controller, n), Model)}
