"""The state of an `ICM` or an `RND`: its networks, and the recent steps that they learn from."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl import schedules
from tfrl.agents.core.parts import ICM, RND
from tfrl.envs import goals
from tfrl.envs.observations import Leaf, ObservationCoder, vectors
from tfrl.envs.spaces import UnitActions
from tfrl.learners.curiosity import CuriosityLearner, ICMLearner, RNDLearner
from tfrl.networks.builder import Builder
from tfrl.networks.fast.flat import Network
from tfrl.networks.standardiser import Standardiser
from tfrl.replay.buffer import Replay
from tfrl.replay.selectors import Uniform
from tfrl.replay.writers import NStepWriter
from tfrl.running import Moments
from tfrl.serializable import assign

_MEMORY = 10_000
_FIRST_STEPS = 128  # That each go into the statistics. Later ones do as they are learned from.
_ROUND = (8, 64)  # Updates in one call, and the transitions in each.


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
            self._learner: CuriosityLearner = ICMLearner(config, embedding, forward, inverse)
        else:
            self._learner = RNDLearner(config, embedding, self._network(leaves, size))
        self._replay = Replay(leaves, actions.layout, _MEMORY, NStepWriter(1, 0.0), Uniform())
        self._moments, self._seen = Moments(()), 0

    def observe(self, obs: Any, actions: Any, next_obs: Any) -> np.ndarray:
        """The `[N]` bonuses of transitions, which it then learns from."""
        config, actions = self._config, self._actions.encode(actions)
        obs, next_obs = map(self._observations.encode, (obs, next_obs))
        count, ended = len(actions), np.ones(len(actions), bool)
        if self._seen < _FIRST_STEPS:  # Errors in raw units would stay in their scale for good.
            self._standardiser.add(list(map(np.stack, zip(obs, next_obs, strict=True))))
        errors = self._learner.errors(obs, actions, next_obs).astype(float)
        self._replay.add(obs, actions, errors, next_obs, ended, ended)
        before, self._seen = self._seen, self._seen + count
        for _ in range(schedules.is_due(config.update_every * _ROUND[0], before, self._seen)):
            batches = self._replay.sample(_ROUND, self._rng)[0]
            self._standardiser.add(batches.next_obs)
            self._learner.update(batches, self._rng)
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
        return {"learner": self._learner, "replay": self._replay}

    def _params(self) -> dict[str, Any]:
        return self._learner.params | self._moments.params | self._standardiser.params

    def _network(self, leaves: list[Leaf], size: int) -> Network:
        standardiser = self._standardiser if leaves is self._observations.leaves else None
        return Builder(leaves, self._rng, standardiser).mlp(self._config.hidden_sizes, "relu", size)
