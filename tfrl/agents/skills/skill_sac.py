"""Skills that are learned without a task: DIAYN and state marginal matching."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl import memory
from tfrl.agents.core.base import ModelFreeAgent, noted
from tfrl.agents.core.composed import Composed
from tfrl.agents.core.off_policy import OffPolicyAgent
from tfrl.agents.skills.settings import EDLSettings, SkillSACSettings
from tfrl.envs.observations import vectors
from tfrl.learners.base import Metrics
from tfrl.learners.replay import ReplayLearner, judge, means, td_errors
from tfrl.losses import policy as policy_losses
from tfrl.losses import skills
from tfrl.networks.builder import Builder
from tfrl.networks.fast.flat import Network
from tfrl.policies.network import NetworkPolicy
from tfrl.policies.skills import SkillPolicy, worker_env
from tfrl.replay.buffer import Batch
from tfrl.rewards.bonuses import ICM, RND
from tfrl.types import SIDES, Episode, PolicyState

LATENTS = 8  # Of the density model.


class SkillLearner(ReplayLearner):
    """The first soft actor-critic (arXiv 1801.01290), whose leaves are a skill and a state.

    Args:
        others: a `critic` with two towers, a `value` network, a `classifier` from states to logits,
            and for state marginal matching an `encoder` and a `decoder` of both leaves.
        standard: gives states as those networks read them, which is how the decoder gives them.
    """

    _config: SkillSACSettings

    def __init__(
        self,
        config: SkillSACSettings,
        policy: Network,
        others: Mapping[str, Network],
        standard: Callable[[tf.Tensor], tf.Tensor],
    ) -> None:
        super().__init__(config, policy)
        self._standard = standard
        self.targets["value"] = others["value"].twin()
        for name, network in others.items():
            rate = config.critic_learning_rate if name in ("critic", "value") else None
            self._add(name, network, rate)
        self._action_size = policy.model.outputs[0].shape[1] // 2
        self.noise_shape = (self._action_size + LATENTS,)

    def _step(self, batch: Batch, *noise: tf.Tensor) -> tuple[Metrics, tf.Tensor]:
        config, networks = self._config, self.networks
        kicks, latent = tf.split(noise[0], [self._action_size, LATENTS], 1)
        skill, next_state = batch.next_obs

        with self._training("classifier") as minimise:
            information = skills.information(networks["classifier"]([next_state])[0], skill)
            minimise(-tf.reduce_mean(information))
        rewards = batch.rewards + config.nu * information

        if "encoder" in networks:  # A state that the density model misses is rare.
            seen = tf.concat([skill, self._standard(next_state)], axis=1)
            with self._training("encoder", "decoder") as minimise:
                latents, kl = skills.latent_sample(networks["encoder"](batch.next_obs)[0], latent)
                gaps = tf.square(networks["decoder"]([latents])[0] - seen)
                minimise(tf.reduce_mean(gaps) + 0.5 * tf.reduce_mean(kl))
            rewards += config.density_nu * tf.reduce_sum(gaps, axis=1)

        next_values = self.targets["value"](batch.next_obs)[0][:, 0]
        with self._training("critic") as minimise:
            q = judge(networks["critic"], batch.obs, batch.actions)
            errors = td_errors(batch._replace(rewards=rewards), q, next_values)
            critic_loss = tf.reduce_mean(batch.weights * tf.square(errors))
            minimise(critic_loss)

        with self._training("policy") as minimise:
            outputs = networks["policy"](batch.obs, training=True)[0]
            actions, log_probs = policy_losses.squashed_sample(outputs, kicks)
            first, second = judge(networks["critic"], batch.obs, actions)
            policy_loss = tf.reduce_mean(config.temperature * log_probs - first)
            minimise(policy_loss)

        soft_values = tf.minimum(first, second) - config.temperature * log_probs
        with self._training("value") as minimise:
            minimise(tf.reduce_mean(tf.square(networks["value"](batch.obs)[0][:, 0] - soft_values)))

        self.move_targets(config.tau)
        metrics = means(critic_loss=critic_loss, q=q, policy_loss=policy_loss, entropy=-log_probs)
        metrics |= means(information=information, reward=rewards)
        return metrics, tf.reduce_mean(abs(errors), axis=0)


class _Worker(OffPolicyAgent):
    settings_type = SkillSACSettings
    _serves = ("bounded",)
    _needs_windows = True
    _config: SkillSACSettings

    def _build_policy(self) -> NetworkPolicy:
        return self._new_policy("squashed")

    def _build_learner(self) -> SkillLearner:
        config = self._config
        leaves, standardiser = self._observations.leaves, self.standardiser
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
        return SkillLearner(config, self._policy.network, others, standard)


class WithSkills(Composed):
    """One member, the `worker`, plays a skill that is drawn for each episode."""

    _config: SkillSACSettings | EDLSettings
    _policy: SkillPolicy

    @property
    def policy(self) -> SkillPolicy:
        return self._policy

    def initial_state(self, n: int) -> PolicyState:
        return self._policy.initial_state(n)

    def act(
        self, obs: Any, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, np.ndarray]]:
        state = self._policy.with_skills(state)
        view = self._policy.standardised(self._policy.view(obs, state["skill"]))
        actions, _, notes = self._worker.act(view, {}, deterministic=deterministic)
        return actions, state, {"skill": state["skill"], **notes}

    def _join(self, worker: ModelFreeAgent, normalize_inputs: bool) -> None:
        """For `_build`."""
        self._worker, self.members = worker, {"worker": worker}
        shape = self._config.skill_n, normalize_inputs
        self._policy = SkillPolicy(self.env_info, {"worker": worker.policy}, *shape, self._seed())

    def _views(self, path: Episode) -> Episode:
        """The two observation columns, as codes and raw states."""
        skills = noted(path, "skill", self)
        return {side: self._policy.view(path[side], skills) for side in SIDES}


class SkillSAC(WithSkills):
    """Soft actor-critic with a value network, whose skills are paid for being told apart.

    `objective` chooses DIAYN (Eysenbach et al. 2019) or state marginal matching (Lee et al. 2019).
    `policy.with_skill(z)` plays one skill.

    Args:
        bonus: an `ICM` or an `RND`.
    """

    settings_type = SkillSACSettings
    _serves = ("bounded",)
    _config: SkillSACSettings
    _worker: _Worker

    def _build(self, bonus: ICM | RND | None) -> None:
        memory.require("the skills' codes", memory.FLOAT * self._config.skill_n**2, "skill_n")
        env = worker_env(self.env_info, self._config.skill_n)
        config = self._config
        standardize = config.standardize and not config.normalize_inputs
        worker = self._member(_Worker, env, bonus=bonus, standardize=standardize)
        self._join(worker, config.normalize_inputs)
        self._worker.transforms.append(self._standardised)

    def absorb(self, path: Episode, copies: int) -> None:
        views = self._views(path)
        self._policy.moments.add(views["next_observations"]["state"])
        rewards = path["rewards"] * self._config.env_reward
        self._worker.absorb(path | views | {"rewards": rewards}, copies)

    def _standardised(self, batch: Batch) -> Batch:
        """The replay keeps raw states, so that old ones are read by the present statistics."""
        (skill, state), (_, after), standard = batch.obs, batch.next_obs, self._policy.standard
        return batch._replace(obs=[skill, standard(state)], next_obs=[skill, standard(after)])

    def visited(self, count: int) -> np.ndarray:
        """States that are drawn from the replay, or none if it is empty."""
        replay = self._worker.replay
        places = self._rng.integers(max(len(replay), 1), size=count if len(replay) else 0)
        return replay.observations("next_obs", places)[1]
