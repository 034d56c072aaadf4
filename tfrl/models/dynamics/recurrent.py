"""Recurrent dynamics, for tasks whose observation is not the whole state."""

import functools
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
import tensorflow as tf

from tfrl import checks, memory
from tfrl.envs.info import EnvInfo
from tfrl.errors import InputError
from tfrl.models.base import like
from tfrl.models.dynamics.base import Dynamics, Prediction
from tfrl.models.dynamics.sequence_trainer import SequenceTrainer
from tfrl.models.fitting import FitConfig, Trainer
from tfrl.networks import activations
from tfrl.networks.recurrent import CELLS, RecurrentNetwork


class RNNDynamics(Dynamics):
    """A deterministic recurrent network, trained on whole episodes from a zero state.

    `batch_size` and `valid_split_ratio` count episodes; `buffer_size` counts steps.
    """

    _BY_EPISODE = True

    def __init__(
        self,
        env: gym.Env | EnvInfo,
        *,
        hidden_sizes: Sequence[int] = (512,),
        activation: str | activations.Activation = "tanh",
        cell_type: str = "lstm",
        backprop_steps: int = 50,
        learning_rate: float = 1e-3,
        weight_decay: float = 0.0,
        batch_size: int = 500,
        buffer_size: int | None = None,
        normalize_input: bool = True,
        valid_split_ratio: float = 0.2,
        patience: int = 5,
        rolling_average_persitency: float | None = None,
        seed: int | None = None,
    ) -> None:
        env, hidden_sizes = EnvInfo.of(env), checks.layer_sizes(hidden_sizes)
        self.quick_init(locals())
        super().__init__(env, FitConfig.pick(locals()), 1, seed)
        checks.choice("cell_type", cell_type, CELLS)
        checks.integers(
            1, backprop_steps=backprop_steps, **{"len(hidden_sizes)": len(hidden_sizes)}
        )
        inputs, outputs = self._sizes()
        memory.require_batch(backprop_steps, inputs + outputs + sum(hidden_sizes), "backprop_steps")
        sizes = (inputs, *hidden_sizes, outputs)
        self._network = RecurrentNetwork(cell_type, sizes, activations.get(activation), self._rng)
        self._hidden_size, self._backprop_steps = self._network.state_size, backprop_steps

    def get_initial_hidden(self, batch_size: int) -> np.ndarray:
        """The state at the start of `batch_size` episodes: zeros."""
        return np.zeros((batch_size, self._hidden_size), np.float32)

    def predict(self, obs: Any, actions: Any, hidden: Any) -> tuple[np.ndarray, np.ndarray]:
        """The next observations `[B, D]`, and the next hidden state."""
        prediction = self._predict(obs, actions, hidden)
        return like(obs, prediction.mean[0].numpy()), prediction.hidden[0].numpy()

    def _change(self, inputs: tf.Tensor, hidden: tf.Tensor, precision: str | None) -> Prediction:
        change, state = self._network(inputs[0], hidden[0])
        return Prediction(change[None], None, state[None])

    def _fit(self, arguments: Sequence[Any], epochs: int) -> dict[str, float]:
        if any(argument is not None for argument in arguments[1:]):
            raise InputError("RNNDynamics needs to know where episodes begin: call fit(paths)")
        return super()._fit(arguments, epochs)

    def _weights(self) -> dict[str, Any]:
        return self._network.named_weights()

    @functools.cached_property
    def _trainer(self) -> Trainer:
        return SequenceTrainer(
            self._network, self._optimizer, self._config.batch_size, self._backprop_steps
        )
