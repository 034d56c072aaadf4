"""The policy gradient: with PPO's clipping (Schulman et al. 2017), or without as REINFORCE."""

import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import keras
import numpy as np
import tensorflow as tf

from tfrl import memory
from tfrl.agents.core.base import ModelFreeAgent, require_served
from tfrl.agents.model_free.settings import PPOSettings, REINFORCESettings
from tfrl.device import Compiled
from tfrl.errors import InputError
from tfrl.learners.base import Learner, Metrics
from tfrl.learners.descent import Descending
from tfrl.losses import policy as policy_losses
from tfrl.losses import returns
from tfrl.networks.fast.flat import Network
from tfrl.policies.network import NetworkPolicy
from tfrl.replay.rollout import Rollout, Steps
from tfrl.types import PolicyState, Step

_SCORES: dict[str, Callable[[tf.Tensor, tf.Tensor], tuple[tf.Tensor, tf.Tensor]]] = {
    "categorical": policy_losses.categorical,
    "gaussian": policy_losses.gaussian,
    "beta": policy_losses.beta,
}
ROWS_AT_ONCE = (256,)  # In `score`, which keeps one compiled program for rounds of any length.
_SERVED_BY = {
    "categorical": ("Discrete",),
    "gaussian": ("bounded", "unbounded"),
    "beta": ("bounded",),
}
_FEWEST_TO_STANDARDISE = 8  # A single step would come out as zero, whatever it earned.
_FEWEST_ROWS = 64  # Shorter rounds are padded to this, and so share a compiled program.


class Sequences(NamedTuple):
    """S stretches of L steps, `[S, L, ...]`. Without a memory, L is 1."""

    actions: Any
    log_probs: Any  # Of the actions, when they were drawn.
    advantages: Any
    returns: Any  # What the critic should have said.
    ended: Any
    weights: Any  # 0 for padding.
    obs: list[Any]  # The network's inputs. A memory is read only at the first step.


class GradientSettings(Descending, Protocol):
    """What a `PolicyGradientLearner` reads."""

    @property
    def clip(self) -> float | None: ...
    @property
    def entropy_weight(self) -> float: ...
    @property
    def critic(self) -> bool: ...
    @property
    def value_weight(self) -> float: ...
    @property
    def memory_size(self) -> int: ...


class PolicyGradientLearner(Learner):
    """Trains the policy's network, and the critic within it, for all epochs in one call."""

    _config: GradientSettings

    def __init__(self, config: GradientSettings, policy: Network, head: str) -> None:
        super().__init__(config, policy)
        self._network, self._score = policy, _SCORES[head]
        self._scored, self._fitted = Compiled(self._scores), Compiled(self._fit).packed

    def score(self, obs: Sequence[np.ndarray], actions: np.ndarray) -> np.ndarray:
        """Log-probabilities and values, `[2, T, N]`, for arrays that are `[T, N, ...]`."""
        rows = [each.reshape(-1, *each.shape[2:]) for each in (actions, *obs)]
        return self._scored.by_rows(ROWS_AT_ONCE, *rows).T.reshape(2, *actions.shape[:2])

    def update(self, data: Sequences, picks: np.ndarray, rate_share: float) -> dict[str, float]:
        """One update for each row of `picks`, which holds the sequences of a batch."""
        scalars = np.stack(data[1:-1], axis=-1, dtype=np.float32)
        share, arrays = np.float32(rate_share), (scalars, data.actions, *data.obs)
        if self._network.suits_loops:
            return self._read(self._fitted(share, picks, *arrays))[0]
        whole = np.arange(picks.shape[1])[None]
        batches = ([array[rows] for array in arrays] for rows in picks)
        return self._read_all(self._fitted(share, whole, *batch) for batch in batches)[0]

    def _scores(self, actions: tf.Tensor, *obs: tf.Tensor) -> list[tf.Tensor]:
        outputs = self._network(obs)
        log_probs = self._score(outputs[0], actions)[0]
        values = outputs[1][:, 0] if self._config.critic else 0 * log_probs
        return [tf.stack([log_probs, values], axis=1)]

    def _fit(
        self,
        rate_share: tf.Tensor,
        picks: tf.Tensor,
        scalars: tf.Tensor,
        actions: tf.Tensor,
        *obs: tf.Tensor,
    ) -> list[tf.Tensor]:
        def step(rows: tf.Tensor) -> tuple[Metrics, tf.Tensor]:
            taken, numbers, *seen = (tf.gather(each, rows) for each in (actions, scalars, *obs))
            batch = Sequences._make([taken, *tf.unstack(numbers, axis=-1), seen])
            return self._step(batch, rate_share), tf.zeros([])

        return self._repeat(step, picks, rate_share)

    def _step(self, batch: Sequences, rate_share: tf.Tensor) -> Metrics:
        """One step on equation 9 of the paper."""
        config = self._config
        rows = tf.nest.map_structure(lambda x: tf.reshape(x, [-1, *x.shape[2:]]), batch)
        mean = functools.partial(weighted_mean, rows.weights)

        with self._training("policy") as minimise:
            outputs = self._unroll(batch)
            log_probs, entropies = self._score(outputs[0], rows.actions)
            log_ratios = (log_probs - rows.log_probs) * rows.weights
            # -min(ratio * A, clip(ratio) * A)
            policy_loss = mean(policy_losses.surrogate(log_ratios, rows.advantages, config.clip))
            metrics = {"policy_loss": policy_loss, "entropy": mean(entropies)}
            metrics["kl"] = mean(tf.math.expm1(tf.minimum(log_ratios, 20.0)) - log_ratios)
            loss = policy_loss - self._entropy_weight(rate_share) * metrics["entropy"]
            if config.critic:
                metrics["value_loss"] = mean(tf.square(outputs[1][:, 0] - rows.returns))
                loss += config.value_weight * metrics["value_loss"]
            minimise(loss)
        return metrics

    def _entropy_weight(self, rate_share: tf.Tensor) -> float | tf.Tensor:
        return self._config.entropy_weight

    def _unroll(self, batch: Sequences) -> list[tf.Tensor]:
        """The network's outputs, `[S * L, ...]`. An ending clears the memory.

        Dropout and batch statistics stay off, as when acting, or ratios would not start at 1.
        """
        if not self._config.memory_size:
            return self._network([each[:, 0] for each in batch.obs])
        network, memory = self._network.bound(False), batch.obs[-1][:, 0]

        def step(before: list[tf.Tensor], now: list[tf.Tensor]) -> list[tf.Tensor]:
            *outputs, after = network([*now[:-1], before[-1]])
            return [*outputs, after * (1 - now[-1][:, None])]

        shapes = [each.shape[1:] for each in self._network.model.outputs[:-1]]
        start = [*(tf.zeros([memory.shape[0], *shape]) for shape in shapes), memory]
        steps = [_swapped(each) for each in (*batch.obs[:-1], batch.ended)]
        if self._network.suits_loops:
            outputs = tf.scan(step, steps, start, parallel_iterations=1)[:-1]
        else:
            rows: Any = map(list, zip(*map(tf.unstack, steps), strict=True))
            _, *results = itertools.accumulate(rows, step, initial=start)
            outputs = [tf.stack(each) for each in zip(*results, strict=True)][:-1]
        return [tf.reshape(_swapped(each), [-1, each.shape[-1]]) for each in outputs]


class OnPolicyAgent(ModelFreeAgent):
    """Weights stand still during a round, so old log-probabilities and values wait for its end."""

    _serves = ("Discrete", "bounded", "unbounded")
    _config: PPOSettings | REINFORCESettings
    learner: PolicyGradientLearner
    _acted: dict[str, Any]  # What `act` last saw and drew, for `observe`.

    def initial_state(self, n: int) -> PolicyState:
        return self._policy.initial_state(n)

    def act(
        self, obs: Any, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, np.ndarray]]:
        leaves = self._observations.encode(obs)
        outputs, after = self._policy.outputs(leaves, state)
        drawn = self._policy.choose(outputs, deterministic)
        actions = self._actions.decode(drawn)
        if not deterministic:
            inputs = [*leaves, *state.values()]
            self._acted = {"actions": actions, "drawn": drawn, "inputs": inputs, "after": after}
        return actions, after, {}

    def update(self) -> dict[str, float]:
        """Algorithm 1 of the paper, once a round is complete."""
        config, rollout = self._config, self._rollout
        if len(rollout) < config.rollout_steps or not (config.critic or rollout.has_whole_episodes):
            return {}
        if config.normalize_advantages and len(rollout) < _FEWEST_TO_STANDARDISE:
            return {}
        steps = rollout.take()
        self._adapt(steps.obs)
        log_probs, values = self.learner.score(steps.obs, steps.actions)

        # The advantages: generalised estimates (equation 11), or without a critic the returns.
        rewards, ended = steps.rewards, steps.ended
        sums = returns.discounted_sums(rewards, ended, config.discount)
        if config.critic:
            used = np.ones_like(ended)
            rewards = rewards / self._spread(sums) if config.normalize_rewards else rewards
            next_values = self.learner.score(steps.next_obs, steps.actions)[1]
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

        # Some epochs of minibatches, each of which is one `PolicyGradientLearner._step`.
        data = Sequences(steps.actions, log_probs, gains, targets, ended, used, steps.obs)
        return self.learner.update(*self._minibatches(data), self._rate_share())

    def get_state(self) -> dict[str, Any]:
        own = {"rollout": self._rollout.get_state(), "acted": self._acted, "squares": self._squares}
        return super().get_state() | own

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self._rollout.set_state(state["rollout"])
        self._acted, self._squares = state["acted"], state["squares"]

    def _build_policy(self) -> NetworkPolicy:
        config = self._config
        self._head: str = config.distribution
        if self._head == "auto":
            self._head = "categorical" if self._actions.discrete else "gaussian"
        if self._actions.discrete != (self._head == "categorical"):
            raise InputError(
                f"a {self._head} distribution cannot serve the actions {self._actions.space}: "
                "use categorical for a Discrete, and gaussian or beta for a Box"
            )
        require_served(f"a {self._head} distribution", self._actions, _SERVED_BY[self._head])
        critic = self._own.get("critic") or config.critic
        return self._new_policy(self._head, critic=critic, memory_size=config.memory_size)

    def _build(self) -> None:
        self.learner = PolicyGradientLearner(self._config, self._policy.network, self._head)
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

    def _minibatches(self, data: Sequences) -> tuple[Sequences, np.ndarray]:
        """A round that is cut into stretches, and which of those are in each update."""
        config = self._config
        length = min(config.sequence_length, config.rollout_steps) if config.memory_size else 1
        data = keras.tree.map_structure(lambda x: _stretches(x, length), data)
        count = len(data.ended)
        size = min(math.ceil((config.batch_size or count * length) / length), count)
        # Whole episodes differ in length, and each new shape would be compiled.
        padded = count if config.critic else 2 ** (max(count, _FEWEST_ROWS) - 1).bit_length()
        size = size if config.batch_size and size < count else padded
        padded = math.ceil(padded / size) * size
        picks = np.array([self._rng.permutation(padded) for _ in range(config.epochs)], np.int32)
        return keras.tree.map_structure(lambda x: _padded(x, padded), data), picks.reshape(-1, size)

    def _spread(self, sums: np.ndarray) -> float:
        """The root mean square of all discounted returns so far."""
        total, count = self._squares
        self._squares = total, count = total + float(np.square(sums).sum()), count + sums.size
        return math.sqrt(total / count) or 1.0


class PPO(OnPolicyAgent):
    """Proximal policy optimisation, for Discrete actions or a Box. It may have a memory.

    Args:
        actor: a Keras model from an observation to a logit for each action, or to the means and
            then the log standard deviations. It is copied.
        critic: beside True and False, a Keras model from an observation to one value. It is copied.
        backbone: encodes pictures: a Keras model, a `VAE`, or a `.keras` file. It is copied.
        bonus: an `ICM` or an `RND`.
    """

    settings_type = PPOSettings
    _own_networks = ("actor", "critic")


class REINFORCE(OnPolicyAgent):
    """The plain policy gradient (Williams 1992), for Discrete actions or a Box.

    Args:
        actor: a Keras model, as that of a `PPO`.
        backbone: encodes pictures: a Keras model, a `VAE`, or a `.keras` file. It is copied.
        bonus: an `ICM` or an `RND`.
    """

    settings_type = REINFORCESettings
    _own_networks = ("actor",)


def _padded(array: np.ndarray, rows: int) -> np.ndarray:
    """Repeats of the first row, and False where it is a flag, so that they carry no weight."""
    filler = np.repeat(array[:1], rows - len(array), axis=0)
    return np.concatenate([array, filler & False if array.dtype == bool else filler])


def _stretches(array: np.ndarray, length: int) -> np.ndarray:
    """`[T, N, ...]` as `[S, length, ...]`."""
    whole = _padded(array, math.ceil(len(array) / length) * length)
    return whole.swapaxes(0, 1).reshape(-1, length, *array.shape[2:])


def weighted_mean(weights: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """The mean over the steps that are no padding."""
    weights.shape.assert_is_compatible_with(values.shape)
    return tf.math.divide_no_nan(tf.reduce_sum(weights * values), tf.reduce_sum(weights))


def _swapped(x: tf.Tensor) -> tf.Tensor:
    return tf.transpose(x, [1, 0, *range(2, len(x.shape))])
