"""The state of an `ICM` or an `RND`: its networks, and the recent steps that they learn from."""

import abc
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tfrl import schedules
from tfrl.device import Compiled
from tfrl.envs import goals
from tfrl.envs.observations import Leaf, ObservationCoder, vectors
from tfrl.envs.spaces import UnitActions
from tfrl.learners.base import Metrics
from tfrl.learners.replay import ReplayLearner, means
from tfrl.networks.builder import Builder
from tfrl.networks.fast.flat import Network
from tfrl.networks.standardiser import Standardiser
from tfrl.replay.buffer import Batch, Replay
from tfrl.replay.selectors import Uniform
from tfrl.replay.writers import NStepWriter
from tfrl.rewards.bonuses import ICM, RND, CuriosityBonus
from tfrl.running import Moments
from tfrl.serializable import assign

_ROWS = (1, 8, 64)  # The batch sizes that are compiled for scoring.
_MEMORY = 10_000
_FIRST_STEPS = 128  # That each go into the statistics. Later ones do as they are learned from.
_ROUND = (8, 64)  # Updates in one call, and the transitions in each.


class CuriosityLearner(ReplayLearner):
    """A subclass writes `_terms`."""

    _main = "embedding"

    def __init__(self, config: CuriosityBonus, embedding: Network) -> None:
        super().__init__(config, embedding)
        self._embedding, self._scored = embedding, Compiled(self._errors)

    def errors(
        self, obs: Sequence[np.ndarray], actions: np.ndarray, next_obs: Sequence[np.ndarray]
    ) -> np.ndarray:
        """The `[N]` surprises of transitions."""
        return self._scored.by_rows(_ROWS, actions, *obs, *next_obs)

    @abc.abstractmethod
    def _terms(
        self, obs: Sequence[tf.Tensor], actions: tf.Tensor, next_obs: Sequence[tf.Tensor]
    ) -> Metrics:
        """Each transition's `loss`, and its `error`, which is the bonus."""

    def _errors(self, actions: tf.Tensor, *leaves: tf.Tensor) -> list[tf.Tensor]:
        half = len(leaves) // 2
        return [self._terms(leaves[:half], actions, leaves[half:])["error"]]

    def _step(self, batch: Batch, *extras: tf.Tensor) -> tuple[Metrics, tf.Tensor]:
        with self._training(*self.descents) as minimise:
            terms = self._terms(batch.obs, batch.actions, batch.next_obs)
            minimise(tf.reduce_mean(terms["loss"]))
        return means(**terms), terms["error"]


class ICMLearner(CuriosityLearner):
    """Pathak et al. 2017.

    Embeddings keep their length. Scaled to 1, the bonus did not widen the search of a maze.

    Args:
        forward: from an embedding and an action to the next embedding.
        inverse: from two embeddings to the action, or to logits if it is discrete.
    """

    def __init__(
        self, config: CuriosityBonus, embedding: Network, forward: Network, inverse: Network
    ) -> None:
        super().__init__(config, embedding)
        self._add("forward", forward)
        self._add("inverse", inverse)

    def _terms(
        self, obs: Sequence[tf.Tensor], actions: tf.Tensor, next_obs: Sequence[tf.Tensor]
    ) -> Metrics:
        now, after = (self._embedding(each)[0] for each in (obs, next_obs))
        (guess,) = self.networks["inverse"]([now, after])
        if actions.dtype.is_integer:
            actions = tf.one_hot(actions, guess.shape[1])
            inverse = -tf.reduce_sum(actions * tf.nn.log_softmax(guess), axis=1)
        else:
            inverse = tf.reduce_mean(tf.square(guess - actions), axis=1)
        (predicted,) = self.networks["forward"]([now, actions])
        error = tf.reduce_mean(tf.square(predicted - tf.stop_gradient(after)), axis=1)
        return {"loss": inverse + error, "error": error}


class RNDLearner(CuriosityLearner):
    """Burda et al. 2019. The embedding chases a `random` network, which never changes."""

    def __init__(self, config: CuriosityBonus, embedding: Network, random: Network) -> None:
        super().__init__(config, embedding)
        self.targets["embedding"] = random

    def _terms(
        self, obs: Sequence[tf.Tensor], actions: tf.Tensor, next_obs: Sequence[tf.Tensor]
    ) -> Metrics:
        gaps = self._embedding(next_obs)[0] - self.targets["embedding"](next_obs)[0]
        error = tf.reduce_mean(tf.square(gaps), axis=1)
        return {"loss": error, "error": error}


class Curiosity:
    """Scores each step once, when it is taken. So it serves every way of storing steps."""

    def __init__(
        self,
        config: ICM | RND,
        space: Any,
        actions: UnitActions,
        rng: np.random.Generator,
        standardize: bool,
    ) -> None:
        if goals.has_goals(space):  # A new goal is no new place.
            space = gym.spaces.Dict({"observation": space["observation"]})
        self._config, self._actions, self._rng = config, actions, rng
        self._observations = ObservationCoder(space)
        leaves, size = self._observations.leaves, config.embedding_size
        self._standardiser = Standardiser(leaves)
        self._standardiser.switch(standardize)
        embedding = self._network(leaves, size)
        if isinstance(config, ICM):
            forward = self._network(vectors(size, actions.size), size)
            inverse = self._network(vectors(size, size), actions.size)
            self.learner: CuriosityLearner = ICMLearner(config, embedding, forward, inverse)
        else:
            self.learner = RNDLearner(config, embedding, self._network(leaves, size))
        self._replay = Replay(leaves, actions.layout, _MEMORY, NStepWriter(1, 0.0), Uniform())
        self._moments, self._seen = Moments(()), 0

    def observe(self, obs: Any, actions: ArrayLike, next_obs: Any) -> np.ndarray:
        """The `[N]` bonuses of transitions, which it then learns from."""
        config, actions = self._config, self._actions.encode(actions)
        obs, next_obs = map(self._observations.encode, (obs, next_obs))
        count, ended = len(actions), np.ones(len(actions), bool)
        if self._seen < _FIRST_STEPS:  # Errors in raw units would stay in their scale for good.
            self._standardiser.add(list(map(np.stack, zip(obs, next_obs, strict=True))))
        errors = self.learner.errors(obs, actions, next_obs).astype(float)
        self._replay.add(obs, actions, errors, next_obs, ended, ended)
        before, self._seen = self._seen, self._seen + count
        for _ in range(schedules.is_due(config.update_every * _ROUND[0], before, self._seen)):
            batches = self._replay.sample(_ROUND, self._rng)[0]
            self._standardiser.add(batches.next_obs)
            self.learner.update(batches, self._rng)
        if config.scale:
            self._moments.add(errors)
            errors /= np.sqrt(self._moments.mean**2 + self._moments.variance) + 1e-12
        return config.beta * errors

    def get_state(self) -> dict[str, Any]:
        params = {name: np.array(value) for name, value in self._params().items()}
        parts = {name: part.get_state() for name, part in self._parts().items()}
        return parts | {"params": params, "seen": self._seen}

    def set_state(self, state: Mapping[str, Any]) -> None:
        with self._standardiser.taking(state["params"]):
            assign(self._params(), state["params"])
        for name, part in self._parts().items():
            part.set_state(state[name])
        self._seen = state["seen"]

    def _parts(self) -> dict[str, Any]:
        return {"learner": self.learner, "replay": self._replay}

    def _params(self) -> dict[str, Any]:
        return self.learner.params | self._moments.params | self._standardiser.params

    def _network(self, leaves: list[Leaf], size: int) -> Network:
        standardiser = self._standardiser if leaves is self._observations.leaves else None
        return Builder(leaves, self._rng, standardiser).mlp(self._config.hidden_sizes, "relu", size)
