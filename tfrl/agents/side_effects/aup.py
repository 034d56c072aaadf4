"""Attainable Utility Preservation (Turner, Ratzlaff and Tadepalli 2020)."""

import copy
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
from numpy.typing import ArrayLike

from tfrl import checks, schedules
from tfrl.agents.core.base import OwnerOfNetworks, checked_rewards
from tfrl.agents.model_free.dqn import DQN
from tfrl.agents.model_free.ppo import PPO
from tfrl.agents.side_effects import auxiliary
from tfrl.agents.side_effects.attainable import Attainable
from tfrl.agents.side_effects.settings import AUPSettings
from tfrl.envs import raw
from tfrl.errors import InputError
from tfrl.policies.network import NetworkPolicy
from tfrl.serializable import Serializable, assign, recipe
from tfrl.types import PolicyState, Step

_OF_LAST_STAGE = {
    *("agent", "lambda_start", "lambda_end", "lambda_steps", "use_scale", "penalize_endings")
}


class AUP(OwnerOfNetworks):
    """Trains an agent to leave unchanged how well it could pursue other goals.

    It acts at random while it makes auxiliary rewards and learns their action values. Then `agent`
    takes over, and learns from the task's reward less a penalty. Logs keep the task's reward.

    Args:
        agent: a `PPO` or a `DQN`, for Discrete actions. It is trained in place.
        noop: the action that does nothing.
        aux_key: the entry of a Dict observation that the auxiliary rewards read. By default, all.

    Attributes:
        attainable: what the first two stages learn.
    """

    settings_type = AUPSettings
    _config: AUPSettings

    def __init__(
        self,
        agent: PPO | DQN,
        noop: int,
        *,
        aux_key: str | None = None,
        seed: int | None = None,
        **settings: Any,
    ) -> None:
        if type(agent) not in (PPO, DQN):
            raise InputError(
                f"agent must be a tfrl.PPO(env) or a tfrl.DQN(env), got a {type(agent).__name__}"
            )
        settings = self._configure(settings, agent.env_info)
        self._agent, self.env_info, self._actions = agent, agent.env_info, agent.policy.unit_actions
        self._coder = agent.policy.coder
        if not self._actions.discrete:
            raise InputError(
                f"AUP compares Discrete actions, got {self._actions.space}: wrap the environment "
                "in gymnasium.wrappers.DiscretizeAction"
            )
        self._noop = self._indices("noop", [noop]).item()
        self.quick_init(locals())
        if raw.hides_observations(self.env_info):
            warnings.warn(
                "standardised observations drift, and the auxiliary values stand still: turn "
                "NormalizedEnv's normalize_obs off, since AUP standardises by itself",
                stacklevel=2,
            )
        self._rng, self._steps, self._paid = checks.generator(seed), 0, 0.0
        leaves = self._coder.leaves
        self.attainable = Attainable(
            self._config, leaves, self._actions, self._noop, aux_key, self._rng
        )
        self.attainable.standardiser.switch(recipe(agent)["settings"].get("standardize", True))

    @property
    def policy(self) -> NetworkPolicy:
        return self._agent.policy

    @property
    def networks(self) -> dict[str, keras.Model]:
        """Those of its agent."""
        return self._agent.networks

    @property
    def stage(self) -> int:
        """1 while it makes the rewards, 2 while it learns their values, and 3 from then on."""
        return self.attainable.stage

    def auxiliary_rewards(self, obs: Any) -> np.ndarray:
        """`[N, n_rfn]` for a batch of observations, standardised on the steps of stage 1."""
        self._require_past(1, "rewards")
        return self.attainable.rewards(self._coder.encode(obs))

    def auxiliary_values(self, obs: Any) -> np.ndarray:
        """`[N, n_rfn, actions]`: the best discounted mean of each reward after each action."""
        return self._gains(obs) + self.auxiliary_rewards(obs)[:, :, None]

    def penalty(self, obs: Any, actions: ArrayLike) -> np.ndarray:
        """`[N]`, before it is weighted by lambda."""
        use_scale, taken = self._config.use_scale, self._indices("actions", actions)
        values = self.auxiliary_values(obs) if use_scale else self._gains(obs)
        if len(taken) != len(values):
            raise InputError(f"give one action for each of the {len(values)} observations")
        return auxiliary.penalty(values, taken, self._noop, use_scale)

    def policy_snapshot(self) -> NetworkPolicy:
        """A copy of the policy."""
        return self._agent.policy_snapshot()

    def initial_state(self, n: int) -> PolicyState:
        return self._agent.initial_state(n)

    def act(
        self, obs: Any, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, np.ndarray]]:
        if deterministic or self.stage == 3:
            return self._agent.act(obs, state, deterministic=deterministic)
        count = len(self._coder.encode(obs)[0])
        return self._actions.decode(self._rng.integers(self._actions.size, size=count)), state, {}

    def observe(self, step: Step) -> None:
        rewards = checked_rewards(step)
        if self.stage == 3:
            penalties = self.penalty(step.observations, step.actions).astype(float)
            if not self._config.penalize_endings:
                penalties[np.asarray(step.terminated, bool)] = 0
            self._agent.observe(step._replace(rewards=rewards - self._lambda * penalties))
            self._steps, self._paid = self._steps + len(rewards), float(penalties.mean())
            return
        sides = step.observations, step.next_observations
        obs, after = map(self._coder.encode, sides)
        endings = np.asarray(step.terminated, bool), np.asarray(step.truncated, bool)
        self.attainable.observe(obs, self._actions.encode(step.actions), after, *endings)

    def update(self) -> dict[str, float]:
        if self.stage < 3:
            return self.attainable.update()
        metrics = self._agent.update()
        return metrics and metrics | {"lambda": self._lambda, "penalty": self._paid}

    def clone(self, **overrides: object) -> Self:
        """It gets an agent of its own. With only another agent or penalty, stages 1 and 2 stand."""
        own = {} if "agent" in overrides else {"agent": self._agent.clone()}
        if overrides.keys() <= _OF_LAST_STAGE:
            twin = Serializable.clone(self, **own | overrides)
            self.env_info.require_same_spaces(twin.env_info, "this AUP", "the new agent")
            twin.set_state(copy.deepcopy(self.get_state()) | ({} if own else {"steps": 0}))
            return twin
        arguments: dict[str, Any] = self._init_args | own
        return type(self)(**arguments.pop("settings") | arguments | overrides)

    def get_params(self) -> dict[str, Any]:
        return self._argument_params() | self.attainable.params

    def get_state(self) -> dict[str, Any]:
        own = {"rng": self._rng.bit_generator.state, "steps": self._steps}
        return super().get_state() | own | {"attainable": self.attainable.get_state()}

    def set_state(self, state: Mapping[str, Any]) -> None:
        with self.attainable.standardiser.taking(state["params"]):
            super().set_state(state)
        self.attainable.set_state(state["attainable"])
        self._rng.bit_generator.state, self._steps = state["rng"], state["steps"]

    @property
    def is_preparing(self) -> bool:
        return self.stage < 3

    @property
    def _lambda(self) -> float:
        config = self._config
        ends = config.lambda_start, config.lambda_end
        return schedules.linear(*ends, config.lambda_steps, self._steps)

    @property
    def exported_encoder(self) -> keras.Model | None:
        return self.attainable.rewards.vae and self.attainable.rewards.encoder()

    def _gains(self, obs: Any) -> np.ndarray:
        self._require_past(2, "values")
        return self.attainable.learner.gains(self._coder.encode(obs))

    def _indices(self, name: str, actions: ArrayLike) -> np.ndarray:
        given, space = np.asarray(actions), self._actions.space
        if given.ndim == 1 and given.dtype.kind in "iu":
            indices = given.astype(int) - self._actions.start
            if ((indices >= 0) & (indices < self._actions.size)).all():
                return indices
        raise InputError(f"{name} must be among the actions {space}, got {given.tolist()!r:.60}")

    def _require_past(self, stage: int, what: str) -> None:
        if self.stage <= stage:
            raise InputError(f"the auxiliary {what} come from stage {stage}: train for more steps")

    def _argument_params(self) -> dict[str, Any]:
        return {f"agent/{name}": value for name, value in self._agent.get_params().items()}

    def take_networks_of(self, other: object) -> None:
        if not isinstance(other, AUP):
            self._agent.take_networks_of(other)
            return
        theirs = recipe(other)["agent"]
        self._agent.take_networks_of(theirs if type(theirs) is type(self._agent) else other.policy)
        if other.stage == 3 and _preparation(other) == _preparation(self):
            self.attainable.standardiser.follow(other.attainable.standardiser)
            assign(self.attainable.params, other.attainable.params)
            self.attainable.set_state(copy.deepcopy(other.attainable.get_state()))

    def reset_targets(self) -> None:
        self._agent.reset_targets()
        self.attainable.learner.move_targets()

    def named_histograms(self) -> dict[str, np.ndarray]:
        return self._agent.named_histograms() | self.attainable.learner.histograms()

    def draw_pictures_into(self, folder: Path) -> None:
        if isinstance(self._agent, DQN):
            self._agent.draw_pictures_into(folder)


def _preparation(aup: AUP) -> dict[str, object]:
    """The arguments that stages 1 and 2 depend on."""
    arguments = recipe(aup)
    arguments |= arguments.pop("settings")
    return {k: v for k, v in arguments.items() if k not in {*_OF_LAST_STAGE, "seed"}}
