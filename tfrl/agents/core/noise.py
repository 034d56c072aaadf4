"""How DDPG and SAC explore around their actors' actions."""

from typing import Protocol

import numpy as np

from tfrl.device import Compiled
from tfrl.networks.fast.flat import Network
from tfrl.rewards.counts import Counts
from tfrl.types import PolicyState

_CANDIDATES = 8


class _Settings(Protocol):
    @property
    def noise_sigma(self) -> float: ...
    @property
    def noise_theta(self) -> float: ...


class ActionNoise:
    """Ornstein-Uhlenbeck noise that starts from zero in each episode, and any optimism."""

    def __init__(
        self, config: _Settings, critic: Network, counts: Counts | None, rng: np.random.Generator
    ) -> None:
        self._config, self._counts, self._rng = config, counts, rng
        self._size = critic.model.inputs[-1].shape[1]
        self._judge = Compiled(lambda *inputs: critic(inputs)).packed

    def initial_state(self, n: int) -> PolicyState:
        return {"noise": np.zeros((n, self._size))} if self._config.noise_sigma else {}

    def __call__(
        self, leaves: list[np.ndarray], actions: np.ndarray, state: PolicyState
    ) -> tuple[np.ndarray, PolicyState]:
        if self._config.noise_sigma:
            kick = self._config.noise_sigma * self._rng.standard_normal(actions.shape)
            state = state | {"noise": (1 - self._config.noise_theta) * state["noise"] + kick}
            actions = actions + state["noise"]
        if self._counts and self._counts.config.optimism:
            actions = self._most_hopeful(self._counts, leaves, actions.clip(-1, 1))
        return actions, state

    def _most_hopeful(
        self, counts: Counts, leaves: list[np.ndarray], actions: np.ndarray
    ) -> np.ndarray:
        """Of each action and some random ones, the best by the critic's value plus optimism."""
        count, size = actions.shape
        candidates = self._rng.uniform(-1, 1, (count, _CANDIDATES, size))
        candidates[:, 0] = actions
        repeated = (leaf.repeat(_CANDIDATES, axis=0) for leaf in leaves)
        values = np.min(self._judge(*repeated, candidates.reshape(-1, size)), axis=0)
        hopes = values.reshape(count, -1) + counts.optimism(leaves, candidates)
        return candidates[np.arange(count), hopes.argmax(axis=1)]
