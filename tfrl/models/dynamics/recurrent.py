"""Recurrent dynamics, for tasks whose observation is not the whole state."""

import functools
from collections.abc import Sequence

import gymnasium as gym
import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tfrl import checks, memory
from tfrl.envs.info import EnvInfo
from tfrl.models.dynamics.base import Dynamics
from tfrl.models.dynamics.sequence_trainer import SequenceTrainer
from tfrl.models.dynamics.world_model import Prediction
from tfrl.models.fitting import FitConfig, Trainer
from tfrl.models.paths import like
from tfrl.networks import activations, optimizers
from tfrl.networks.recurrent import CELLS, RecurrentNetwork


class RNNDynamics(Dynamics):
    """A deterministic recurrent network, trained on whole episodes from a zero state.

    `batch_size` and `valid_split_ratio` count episodes; `buffer_size` counts steps.
    """

    _BY_EPISODE = True
    _network: RecurrentNetwork

    def __init__(
        self,
        env: gym.Env | EnvInfo,
        *,
        hidden_sizes: Sequence[int] = (512,),
        activation: str | activations.Activation = "tanh",
        cell_type: str = "lstm",
        backprop_steps: int = 50,
        learning_rate: float | keras.optimizers.schedules.LearningRateSchedule = 1e-3,
        weight_decay: float = 0.0,
        optimizer: keras.Optimizer | None = None,
        batch_size: int = 500,
        buffer_size: int | None = None,
        normalize_input: bool = True,
        valid_split_ratio: float = 0.2,
        patience: int = 5,
        rolling_average_persitency: float | None = None,
        seed: int | None = None,
    ) -> None:
        env, hidden_sizes = EnvInfo.of(env), checks.layer_sizes(hidden_sizes)
        learning_rate, optimizer = optimizers.recorded(learning_rate, optimizer)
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
        self.hidden_size, self._backprop_steps = self._network.state_size, backprop_steps

    def get_initial_hidden(self, batch_size: int) -> np.ndarray:
        """The state at the start of `batch_size` episodes: zeros."""
        return np.zeros((batch_size, self.hidden_size), np.float32)

    def predict(
        self, obs: ArrayLike, actions: ArrayLike, hidden: ArrayLike
    ) -> tuple[np.ndarray, np.ndarray]:
        """The next observations `[B, D]`, and the next hidden state."""
        if hidden is not None:
            hidden = checks.batch("hidden", hidden, (self.hidden_size,))
        prediction = self._predict(*self._checked(obs, actions), hidden)
        return like(obs, prediction.mean[0].numpy()), prediction.hidden[0].numpy()

    def step(
        self, obs: tf.Tensor, actions: tf.Tensor, hidden: tf.Tensor | None = None
    ) -> tf.Tensor | tuple[tf.Tensor, tf.Tensor]:
        """`predict` as tensors that compile and differentiate.

        Without `hidden`, it gives only the next observations, as at the start of an episode.
        """
        prediction = self._predict(obs, actions, hidden)
        return prediction.mean[0] if hidden is None else (prediction.mean[0], prediction.hidden[0])

    def _change(self, inputs: tf.Tensor, hidden: tf.Tensor, precision: str | None) -> Prediction:
        change, state = self._network(inputs[0], hidden[0])
        return Prediction(change[None], None, state[None])

    @functools.cached_property
    def _trainer(self) -> Trainer:
        return SequenceTrainer(
            self._network, self._started(), self._config.batch_size, self._backprop_steps
        )
