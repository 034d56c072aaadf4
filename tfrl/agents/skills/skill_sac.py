"""Skills that are learned without a task: DIAYN and state marginal matching."""

import functools
from typing import Any

import numpy as np

from tfrl import memory
from tfrl.agents.core.composed import Composed
from tfrl.agents.core.episodes import EpisodeReplay, noted
from tfrl.agents.core.parts import ICM, RND
from tfrl.agents.model_free.actor_critic import ActorCritic
from tfrl.agents.skills.settings import SkillSACSettings
from tfrl.envs.observations import vectors
from tfrl.learners.skills import LATENTS, SkillLearner
from tfrl.networks.builder import Builder
from tfrl.policies.network import NetworkPolicy
from tfrl.policies.skills import SkillPolicy, worker_env
from tfrl.replay.buffer import Batch
from tfrl.types import SIDES, Episode, PolicyState


class _Worker(EpisodeReplay, ActorCritic):
    _settings_type = SkillSACSettings
    _serves = ("bounded",)

    def _build_policy(self) -> NetworkPolicy:
        return self._new_policy("squashed")

    def _build_learner(self) -> SkillLearner:
        config = self._config
        leaves, standardiser = self._observations.leaves, self._standardiser
        skills, size = (leaf.shape[0] for leaf in leaves)
        shapes = {"value": (leaves, 1), "classifier": (leaves[1:], skills)}
        if config.objective == "smm":
            shapes["encoder"] = leaves, 2 * LATENTS
            shapes["decoder"] = vectors(LATENTS), skills + size
        others = {
            name: Builder(inputs, self._rng, standardiser).mlp(
                config.hidden_sizes, config.activation, n
            )
            for name, (inputs, n) in shapes.items()
        }
        others = {"critic": self._critic(2), **others}
        standard = functools.partial(standardiser.tensor, leaves[1])
        return SkillLearner(config, self._policy._network, others, standard)


class WithSkills(Composed):
    """One member, the `worker`, plays a skill that is drawn for each episode."""

    _policy: SkillPolicy

    def initial_state(self, n: int) -> PolicyState:
        return self._policy.initial_state(n)

    def act(
        self, obs: Any, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, np.ndarray]]:
        state = self._policy._drawn(state)
        view = self._policy._standardised(self._policy._view(obs, state["skill"]))
        actions, _, notes = self._worker.act(view, {}, deterministic=deterministic)
        return actions, state, {"skill": state["skill"], **notes}

    def _join(self, worker: Any, normalize_inputs: bool) -> None:
        """For `_build`."""
        self._worker, self._members = worker, {"worker": worker}
        shape = self._config.skill_n, normalize_inputs
        self._policy = SkillPolicy(self.env_info, {"worker": worker.policy}, *shape, self._seed())

    def _views(self, path: Episode) -> Episode:
        """The two observation columns, as codes and raw states."""
        skills = noted(path, "skill", self)
        return {side: self._policy._view(path[side], skills) for side in SIDES}


class SkillSAC(WithSkills):
    """Soft actor-critic with a value network, whose skills are paid for being told apart.

    `objective` chooses DIAYN (Eysenbach et al. 2019) or state marginal matching (Lee et al. 2019).
    `policy.with_skill(z)` plays one skill.

    Args:
        bonus: an `ICM` or an `RND`.
    """

    _settings_type = SkillSACSettings
    _serves = ("bounded",)

    def _build(self, bonus: ICM | RND | None) -> None:
        memory.require("the skills' codes", memory.FLOAT * self._config.skill_n**2, "skill_n")
        env = worker_env(self.env_info, self._config.skill_n)
        config = self._config
        standardize = config.standardize and not config.normalize_inputs
        worker = self._member(_Worker, env, bonus=bonus, standardize=standardize)
        self._join(worker, config.normalize_inputs)
        self._worker._transforms.append(self._standardised)

    def _absorb(self, path: Episode, copies: int) -> None:
        views = self._views(path)
        self._policy._moments.add(views["next_observations"]["state"])
        rewards = path["rewards"] * self._config.env_reward
        self._worker._absorb(path | views | {"rewards": rewards}, copies)

    def _standardised(self, batch: Batch) -> Batch:
        """The replay keeps raw states, so that old ones are read by the present statistics."""
        (skill, state), (_, after), standard = batch.obs, batch.next_obs, self._policy._standard
        return batch._replace(obs=[skill, standard(state)], next_obs=[skill, standard(after)])

    def _visited(self, count: int) -> np.ndarray:
        """States that are drawn from the replay, or none if it is empty."""
        replay = self._worker._replay
        places = self._rng.integers(max(len(replay), 1), size=count if len(replay) else 0)
        return replay.observations("next_obs", places)[1]
