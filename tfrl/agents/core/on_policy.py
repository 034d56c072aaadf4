"""Agents that collect a round with their own policy, learn from it, and drop it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from tfrl import memory
from tfrl.agents.core.base import ModelFreeAgent, require_served
from tfrl.agents.core.settings import PPOSettings, REINFORCESettings
from tfrl.errors import InputError
from tfrl.learners.ppo import PolicyGradientLearner, Sequences
from tfrl.losses import returns
from tfrl.policies.network import NetworkPolicy
from tfrl.replay.rollout import Rollout, Steps
from tfrl.types import PolicyState, Step

_SERVED_BY = {
    "categorical": ("Discrete",),
    "gaussian": ("bounded", "unbounded"),
    "beta": ("bounded",),
}
_FEWEST_TO_STANDARDISE = 8  # A single step would come out as zero, whatever it earned.
_FEWEST_ROWS = 64  # Shorter rounds are padded to this, and so share a compiled program.


class OnPolicyAgent(ModelFreeAgent):
    """Weights stand still during a round, so old log-probabilities and values wait for its end."""

    _serves = ("Discrete", "bounded", "unbounded")
    _learner: PolicyGradientLearner
    _acted: dict[str, Any]  # What `act` last saw and drew, for `observe`.

    def initial_state(self, n: int) -> PolicyState:
        return self._policy.initial_state(n)

    def act(
        self, obs: Any, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, np.ndarray]]:
        leaves = self._observations.encode(obs)
        outputs, after = self._policy._outputs(leaves, state)
        drawn = self._policy._choose(outputs, deterministic)
        actions = self._actions.decode(drawn)
        if not deterministic:
            inputs = [*leaves, *state.values()]
            self._acted = {"actions": actions, "drawn": drawn, "inputs": inputs, "after": after}
        return actions, after, {}

    def update(self) -> dict[str, float]:
        config, rollout = self._config, self._rollout
        if len(rollout) < config.rollout_steps or not (config.critic or rollout.has_whole_episodes):
            return {}
        if config.normalize_advantages and len(rollout) < _FEWEST_TO_STANDARDISE:
            return {}
        steps = rollout.take()
        self._adapt(steps.obs)
        data = self._sequences(steps)
        count, length = data.ended.shape
        size = min(math.ceil((config.batch_size or count * length) / length), count)
        # Whole episodes differ in length, and each new shape would be compiled.
        padded = count if config.critic else 2 ** (max(count, _FEWEST_ROWS) - 1).bit_length()
        size = size if config.batch_size and size < count else padded
        padded = math.ceil(padded / size) * size
        data = Sequences._make(_each(lambda x: _padded(x, padded), data))
        picks = np.array([self._rng.permutation(padded) for _ in range(config.epochs)], np.int32)
        return self._learner.update(data, picks.reshape(-1, size), self._rate_share())

    def get_state(self) -> dict[str, Any]:
        own = {"rollout": self._rollout.get_state(), "acted": self._acted, "squares": self._squares}
        return super().get_state() | own

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self._rollout.set_state(state["rollout"])
        self._acted, self._squares = state["acted"], state["squares"]

    def _build_policy(self) -> NetworkPolicy:
        config = self._config
        self._head = config.distribution
        if self._head == "auto":
            self._head = "categorical" if self._actions.discrete else "gaussian"
        if self._actions.discrete != (self._head == "categorical"):
            raise InputError(
                f"a {self._head} distribution cannot serve the actions {self._actions.space}: "
                "use categorical for a Discrete, and gaussian or beta for a Box"
            )
        require_served(f"a {self._head} distribution", self._actions, _SERVED_BY[self._head])
        return self._new_policy(self._head, critic=config.critic, memory_size=config.memory_size)

    def _build(self) -> None:
        self._learner = PolicyGradientLearner(self._config, self._policy._network, self._head)
        self._rollout = Rollout()
        self._acted = {}
        self._squares = (0.0, 0)  # The sum of squared returns, and their number.

    def require_room_for(self, steps: int) -> None:
        config = self._config
        rows = min(steps, config.rollout_steps)
        memory.require_batch(rows, 2 * self._obs_floats + 2, "rollout_steps")
        memory.require_batch(config.epochs, 1, "epochs")

    def _store(self, step: Step, rewards: np.ndarray) -> None:
        acted = self._acted
        if not acted or not np.array_equal(acted["actions"], step.actions):
            raise InputError(
                f"{type(self).__name__} learns only from the actions that it has just drawn: give "
                "the sampler the agent itself, and step without random or deterministic"
            )
        after = [*self._observations.encode(step.next_observations), *acted["after"].values()]
        terminated = np.array(step.terminated, bool)
        ended = terminated | np.asarray(step.truncated, bool)
        self._rollout.add(Steps(acted["inputs"], acted["drawn"], rewards, after, terminated, ended))
        self._acted = {}

    def _sequences(self, steps: Steps) -> Sequences:
        """Score a round, and cut it into stretches."""
        config, ended = self._config, steps.ended
        log_probs, values = self._learner.score(steps.obs, steps.actions)
        sums = returns.discounted_sums(steps.rewards, ended, config.discount)
        if config.critic:
            used = np.ones_like(ended)
            rewards = (
                steps.rewards / self._spread(sums) if config.normalize_rewards else steps.rewards
            )
            next_values = self._learner.score(steps.next_obs, steps.actions)[1]
            factors = (config.discount, config.gae_lambda)
            gains = returns.advantages(
                rewards, values, next_values, steps.terminated, ended, *factors
            )
        else:
            used = np.logical_or.accumulate(ended[::-1])[::-1]  # Those whose episode has ended.
            gains = sums if config.reward_to_go else returns.from_episode_start(sums, ended)
        targets = gains + values
        if config.normalize_advantages:
            gains = (gains - gains[used].mean()) / (gains[used].std() + 1e-8)
        if not config.batch_size:  # A sum over each episode, where the learner takes a mean.
            gains = gains * used.sum() / ended.sum()
        data = Sequences(steps.actions, log_probs, gains, targets, ended, used, steps.obs)
        length = min(config.sequence_length, config.rollout_steps) if config.memory_size else 1
        return Sequences._make(_each(lambda x: _stretches(x, length), data))

    def _spread(self, sums: np.ndarray) -> float:
        """The root mean square of all discounted returns so far."""
        total, count = self._squares
        self._squares = total, count = total + float(np.square(sums).sum()), count + sums.size
        return math.sqrt(total / count) or 1.0


class PPO(OnPolicyAgent):
    """Proximal policy optimisation, for Discrete actions or a Box. It may have a memory.

    Args:
        backbone: encodes pictures: a Keras model, a `VAE`, or a `.keras` file. It is copied.
        bonus: an `ICM` or an `RND`.
    """

    _settings_type = PPOSettings


class REINFORCE(OnPolicyAgent):
    """The plain policy gradient (Williams 1992), for Discrete actions or a Box.

    Args:
        backbone: encodes pictures: a Keras model, a `VAE`, or a `.keras` file. It is copied.
        bonus: an `ICM` or an `RND`.
    """

    _settings_type = REINFORCESettings


def _each(change: Any, data: Sequences) -> list[Any]:
    return [*map(change, data[:-1]), list(map(change, data.obs))]


def _padded(array: np.ndarray, rows: int) -> np.ndarray:
    """Repeats of the first row, and False where it is a flag, so that they carry no weight."""
    filler = np.repeat(array[:1], rows - len(array), axis=0)
    return np.concatenate([array, filler & False if array.dtype == bool else filler])


def _stretches(array: np.ndarray, length: int) -> np.ndarray:
    """`[T, N, ...]` as `[S, length, ...]`."""
    whole = _padded(array, math.ceil(len(array) / length) * length)
    return whole.swapaxes(0, 1).reshape(-1, length, *array.shape[2:])
