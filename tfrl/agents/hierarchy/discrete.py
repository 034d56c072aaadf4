"""Two levels of Double DQN over Discrete states: h-DQN and SNN-HRL."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl.agents.core.episodes import EpisodeReplay, noted
from tfrl.agents.core.parts import ICM, RND
from tfrl.agents.goals.flat import GoalSeeker
from tfrl.agents.hierarchy.levels import Hierarchy
from tfrl.agents.hierarchy.settings import ControllerSettings, HDQNSettings, SNNHRLSettings
from tfrl.agents.model_free.dqn import DQN
from tfrl.envs.spaces import space_name
from tfrl.errors import InputError
from tfrl.rewards.skills import SkillVisits
from tfrl.types import Episode, PolicyState


class _EpisodeDQN(EpisodeReplay, DQN):
    """A DQN that is handed paths."""


class _Controller(GoalSeeker, _EpisodeDQN):
    """It is paid 1 for reaching the state that it is shown, which ends its task."""

    _settings_type = ControllerSettings

    def _goal_size(self) -> int:
        return 1


class _DiscreteHierarchy(Hierarchy):
    _serves = ("Discrete",)

    def _states(self) -> Any:
        if not isinstance(space := self.env_info.observation_space, gym.spaces.Discrete):
            raise InputError(
                f"{type(self).__name__} needs Discrete observations, got {space_name(space)}: try "
                "tfrl/SlipperyFourRooms-v0, or use OptionsDQN, HierarchicalPPO or SkillSAC"
            )
        return space

    def _lower(self) -> dict[str, Any]:
        names = ("discount", "learning_rate", "epsilon_steps", "n_step")
        return {name: getattr(self._config, f"{name}_lo") for name in names}


class HDQN(_DiscreteHierarchy):
    """A meta-controller names a state, and a controller goes there (Kulkarni et al. 2016).

    Settings with `lo` are the controller's alone.

    Args:
        bonus: an `ICM` or an `RND`, for the meta-controllers.
    """

    _settings_type = HDQNSettings
    _link_name = "state"

    def _build(self, bonus: ICM | RND | None) -> None:
        config = self._config
        levels: tuple[Any, Any] = (_EpisodeDQN, {}), (_Controller, self._lower())
        self._join(self._states(), config.hi_skip, *levels, bonus, config.meta_controllers)


class SNNHRL(_DiscreteHierarchy):
    """First trains skills to visit different states, then a manager over the frozen skills.

    After Florensa et al. 2017. Settings with `lo` are those of the skills alone.

    Args:
        bonus: an `ICM` or an `RND`, for the manager.
    """

    _settings_type = SNNHRLSettings
    _link_name = "skill"

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"visits": self._visits.table.copy()}

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self._visits.table[...] = state["visits"]

    def _build(self, bonus: ICM | RND | None) -> None:
        config, skills = self._config, gym.spaces.Discrete(self._config.skill_n)
        self._visits = SkillVisits(config.skill_n, self._states().n, config.visitations_decay)
        self._join(skills, config.hi_skip, (_EpisodeDQN, {}), (_EpisodeDQN, self._lower()), bonus)

    @property
    def _is_pretraining(self) -> bool:
        return self._steps < self._config.pretrain_steps

    def _learning(self) -> dict[Any, Any]:
        name = "worker" if self._is_pretraining else "manager"
        return {name: self._members[name]}

    def _choose(self, obs: Any, state: PolicyState) -> tuple[np.ndarray, PolicyState, Any]:
        count = len(state["taken"])
        if self._is_pretraining:
            drawn = self._rng.integers(self._config.skill_n, size=count)
            choices = np.where(state["taken"] == 0, drawn, state["command"])
        else:
            choices = super()._choose(obs, state)[0]
        return choices, state, {"pretraining": np.full(count, self._is_pretraining)}

    def _absorb(self, path: Episode, copies: int) -> None:
        noted(path, "begins", self)
        if self._is_pretraining:
            self._worker._absorb(self._worker_rewards(self._as_worked(path)), copies)
        elif not path["agent_infos"]["manager"]["pretraining"][0]:
            super()._absorb(path, copies)

    def _worker_rewards(self, path: Episode) -> Episode:
        config, after = self._config, path["next_observations"]
        states = after["observation"] - self._states().start
        rewards = config.regularisation_weight * self._visits.log_shares(after["skill"], states)
        if config.env_reward:
            return path | {"rewards": rewards + path["rewards"]}
        # These rewards are never positive, so an ending would be a prize.
        ended = path["terminated"] | path["truncated"]
        return path | {"rewards": rewards, "terminated": np.zeros_like(ended), "truncated": ended}
