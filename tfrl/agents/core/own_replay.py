"""The replay for agents that users write."""

import math
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl import checks, memory
from tfrl.agents.core.base import checked_rewards
from tfrl.envs.info import EnvInfo
from tfrl.envs.observations import ObservationCoder, as_given
from tfrl.errors import InputError
from tfrl.replay import buffer
from tfrl.replay.selectors import Uniform
from tfrl.replay.writers import NStepWriter
from tfrl.serializable import Serializable
from tfrl.types import Step


class Replay(Serializable):
    """Keeps the newest `buffer_size` transitions, and draws them uniformly.

    Args:
        n_step: rewards that are summed in each transition, or as many as its episode has left.
    """

    def __init__(
        self,
        env: gym.Env | EnvInfo,
        *,
        buffer_size: int = 200_000,
        discount: float = 0.99,
        n_step: int = 1,
        seed: int | None = None,
    ) -> None:
        checks.integers(1, buffer_size=buffer_size, n_step=n_step)
        checks.within("discount", discount, 0, 1)
        env = EnvInfo.of(env)
        self.quick_init(locals())
        self._coder, self._rng = ObservationCoder(env.observation_space), checks.generator(seed)
        space = env.action_space
        if space.shape is None or space.dtype is None:
            raise InputError(f"a Replay keeps actions that are arrays: flatten {space}")
        dtype = np.float32 if np.issubdtype(space.dtype, np.floating) else np.int32
        self._store = buffer.Replay(
            self._coder.leaves,
            (space.shape, dtype),
            buffer_size,
            NStepWriter(n_step, discount),
            Uniform(),
        )

    def __len__(self) -> int:
        return len(self._store)

    def add(self, step: Step) -> None:
        """Take the step that an agent's `observe` or a sampler's `step` gives."""
        obs, next_obs = map(self._coder.encode, (step.observations, step.next_observations))
        endings = np.asarray(step.terminated, bool), np.asarray(step.truncated, bool)
        self._store.add(obs, np.array(step.actions), checked_rewards(step), next_obs, *endings)

    def sample(self, batch_size: int) -> tuple[Any, np.ndarray, np.ndarray, Any, np.ndarray]:
        """`obs, actions, rewards, next_obs, discounts`, each with `batch_size` rows.

        A target is `rewards + discounts * value(next_obs)`: the discount is 0 after a true ending,
        and not after a time limit. Observations with keys come as a flat dict, keyed as `arm/0`.
        """
        checks.integers(1, batch_size=batch_size)
        memory.require_batch(
            batch_size, 3 + sum(math.prod(x.shape) for x in self._coder.leaves) // 2
        )
        if not len(self):
            raise InputError("the replay is empty: wait until len(replay) is above 0")
        batch, _ = self._store.sample((batch_size,), self._rng)
        obs, next_obs = (as_given(self._coder.leaves, x) for x in (batch.obs, batch.next_obs))
        return obs, batch.actions, batch.rewards, next_obs, batch.discounts

    def get_state(self) -> dict[str, Any]:
        return {"store": self._store.get_state(), "rng": self._rng.bit_generator.state}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._store.set_state(state["store"])
        self._rng.bit_generator.state = state["rng"]
