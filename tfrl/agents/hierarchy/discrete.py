"""Two levels of Double DQN over Discrete states: h-DQN and SNN-HRL."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl.agents.core.base import ModelFreeAgent, noted
from tfrl.agents.core.composed import Composed
from tfrl.agents.goals.seeker import GoalSeeker
from tfrl.agents.hierarchy.levels import Hierarchy, Level
from tfrl.agents.hierarchy.settings import ControllerSettings, HDQNSettings, SNNHRLSettings
from tfrl.agents.model_free.dqn import DQN
from tfrl.envs.spaces import space_name
from tfrl.errors import InputError
from tfrl.rewards.bonuses import ICM, RND
from tfrl.rewards.skills import SkillVisits
from tfrl.types import Episode, PolicyState


class _EpisodeDQN(DQN):
    """A DQN that is handed paths."""

    _needs_windows = True


class _Controller(GoalSeeker, DQN):
    """It is paid 1 for reaching the state that it is shown, which ends its task."""

    settings_type = ControllerSettings
    _needs_windows = True
    _config: ControllerSettings

    def _goal_size(self) -> int:
        return 1


def _states(agent: Hierarchy) -> gym.spaces.Discrete:
    if not isinstance(space := agent.env_info.observation_space, gym.spaces.Discrete):
        raise InputError(
            f"{type(agent).__name__} needs Discrete observations, got {space_name(space)}: try "
            "tfrl/SlipperyFourRooms-v0, or use OptionsDQN, HierarchicalPPO or SkillSAC"
        )
    return space


def _lower(config: HDQNSettings | SNNHRLSettings) -> dict[str, object]:
    names = ("discount", "learning_rate", "epsilon_steps", "n_step")
    return {name: vars(config)[f"{name}_lo"] for name in names}


class HDQN(Hierarchy):
    """A meta-controller names a state, and a controller goes there (Kulkarni et al. 2016).

    Settings with `lo` are the controller's alone.

    Args:
        bonus: an `ICM` or an `RND`, for the meta-controllers.
    """

    settings_type = HDQNSettings
    _serves = ("Discrete",)
    _config: HDQNSettings
    _link_name = "state"

    def _build(self, bonus: ICM | RND | None) -> None:
        config = self._config
        levels: tuple[Level, Level] = (_EpisodeDQN, {}), (_Controller, _lower(config))
        self._join(_states(self), config.hi_skip, *levels, bonus, config.meta_controllers)


class SNNHRL(Hierarchy):
    """First trains skills to visit different states, then a manager over the frozen skills.

    After Florensa et al. 2017. Settings with `lo` are those of the skills alone.

    Args:
        bonus: an `ICM` or an `RND`, for the manager.
    """

    settings_type = SNNHRLSettings
    _serves = ("Discrete",)
    _config: SNNHRLSettings
    _link_name = "skill"

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"visits": self._visits.table.copy()}

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self._visits.table[...] = state["visits"]

    def _build(self, bonus: ICM | RND | None) -> None:
        config, skills = self._config, gym.spaces.Discrete(self._config.skill_n)
        self._visits = SkillVisits(config.skill_n, int(_states(self).n), config.visitations_decay)
        self._join(skills, config.hi_skip, (_EpisodeDQN, {}), (_EpisodeDQN, _lower(config)), bonus)

    @property
    def _is_pretraining(self) -> bool:
        return self._steps < self._config.pretrain_steps

    def _learning(self) -> Mapping[str, ModelFreeAgent | Composed]:
        name = "worker" if self._is_pretraining else "manager"
        return {name: self.members[name]}

    def _choose(self, obs: Any, state: PolicyState) -> tuple[np.ndarray, PolicyState, Any]:
        count = len(state["taken"])
        if self._is_pretraining:
            drawn = self._rng.integers(self._config.skill_n, size=count)
            choices = np.where(state["taken"] == 0, drawn, state["command"])
        else:
            choices = super()._choose(obs, state)[0]
        return choices, state, {"pretraining": np.full(count, self._is_pretraining)}

    def absorb(self, path: Episode, copies: int) -> None:
        noted(path, "begins", self)
        if self._is_pretraining:
            self._worker.absorb(self._worker_rewards(self._as_worked(path)), copies)
        elif not path["agent_infos"]["manager"]["pretraining"][0]:
            super().absorb(path, copies)

    def _worker_rewards(self, path: Episode) -> Episode:
        config, after = self._config, path["next_observations"]
        states = after["observation"] - _states(self).start
        rewards = config.regularisation_weight * self._visits.log_shares(after["skill"], states)
        if config.env_reward:
            return path | {"rewards": rewards + path["rewards"]}
        # These rewards are never positive, so an ending would be a prize.
        ended = path["terminated"] | path["truncated"]
        return path | {"rewards": rewards, "terminated": np.zeros_like(ended), "truncated": ended}
