"""The probabilistic ensemble of PETS (Chua et al. 2018)."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import gymnasium as gym
import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tfrl import checks
from tfrl.envs.info import EnvInfo
from tfrl.losses.supervised import gaussian_nll, squared_error, weighted_nll
from tfrl.models.dynamics.base import Dynamics
from tfrl.models.dynamics.world_model import Prediction
from tfrl.models.fitting import FitConfig
from tfrl.models.paths import like
from tfrl.networks import activations, optimizers
from tfrl.networks.ensemble import BoundedVariance

if TYPE_CHECKING:
    import tensorflow_probability as tfp

_BOUND_PENALTY = 0.01


class DynamicsEnsemble(Dynamics):
    """Gaussian networks, each fitted to its own bootstrap sample.

    A member's variance is noise in the world. The spread between members is lack of data.

    Args:
        variance_power: each entry's loss is weighted by its predicted variance to this power
            (Seitzer et al. 2022). At 0, a model that is sure and wrong takes huge steps, and then
            explains hard regions away as noise. At 1, its mean learns as by squared error.
    """

    def __init__(
        self,
        env: gym.Env | EnvInfo,
        *,
        num_models: int = 5,
        hidden_sizes: Sequence[int] = (512, 512),
        activation: str | activations.Activation = "swish",
        learning_rate: float | keras.optimizers.schedules.LearningRateSchedule = 1e-3,
        weight_decay: float = 0.0,
        optimizer: keras.Optimizer | None = None,
        batch_size: int = 500,
        buffer_size: int | None = 50_000,
        normalize_input: bool = True,
        valid_split_ratio: float = 0.2,
        patience: int = 5,
        rolling_average_persitency: float | None = None,
        variance_power: float = 0.0,
        seed: int | None = None,
    ) -> None:
        env, hidden_sizes = EnvInfo.of(env), checks.layer_sizes(hidden_sizes)
        learning_rate, optimizer = optimizers.recorded(learning_rate, optimizer)
        self.quick_init(locals())
        super().__init__(env, FitConfig.pick(locals()), num_models, seed)
        checks.within("variance_power", variance_power, 0, 1)
        self._variance_power = float(variance_power)
        self._network = self._new_network(hidden_sizes, 2 * self._obs_size, activation)
        self._variance = BoundedVariance(self._obs_size)

    def predict(self, obs: ArrayLike, actions: ArrayLike) -> np.ndarray:
        """The expected next observations, `[B, D]`."""
        return like(obs, self.step(*self._checked(obs, actions)).numpy())

    def distribution(
        self, obs: ArrayLike, actions: ArrayLike
    ) -> "tfp.distributions.MixtureSameFamily":
        """The next observation as an equal mixture of the members: batch `[B]`, event `[D]`.

        It is float32, unless that would blur the data. Gradients pass through it to tensors.
        """
        import tensorflow_probability as tfp  # It takes a second, and control does without it.

        if not (tf.is_tensor(obs) or tf.is_tensor(actions)):
            obs, actions = self._checked(obs, actions)
        obs = tf.cast(tf.convert_to_tensor(obs, dtype_hint=tf.float64), tf.float64)
        mean, std = (tf.transpose(x, [1, 0, 2]) for x in self._predict(obs, actions)[:2])
        # An entry that never changed has no variance, and a density needs some.
        std = tf.where(std > 0.0, std, 1e-8)
        dtype = tf.float64 if self.needs_float64 else tf.float32
        members = tfp.distributions.Normal(tf.cast(mean, dtype), tf.cast(std, dtype))
        turn, centre = tf.cast(self._turns[1], dtype), tf.reduce_mean(members.loc, axis=1)

        class Mixture(tfp.distributions.MixtureSameFamily):
            def _log_prob(self, x: tf.Tensor) -> tf.Tensor:
                """Angles count the short way round."""
                turns = tf.round((x - centre) * tf.math.reciprocal_no_nan(turn))
                return super()._log_prob(x - turn * tf.stop_gradient(turns))

        return Mixture(
            tfp.distributions.Categorical(logits=tf.zeros_like(mean[..., 0], dtype)),
            tfp.distributions.Independent(members, 1),
            reparameterize=True,
        )

    def _moments(
        self, inputs: tf.Tensor, precision: str | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        mean, raw = tf.split(self._network(inputs, precision=precision), 2, axis=-1)
        return mean, self._variance(raw)

    def _change(self, inputs: tf.Tensor, hidden: tf.Tensor, precision: str | None) -> Prediction:
        mean, variance = self._moments(inputs, precision)
        return Prediction(mean, tf.sqrt(variance), hidden)

    def _error(self, inputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        return squared_error(self._moments(inputs)[0], targets)

    def _loss(self, inputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        mean, variance = self._moments(inputs)
        if self._variance_power:
            # No penalty on the bounds: it would outweigh these smaller gradients, and close them.
            per_row = 2 * weighted_nll(mean, variance, targets, self._variance_power)
            return tf.reduce_sum(tf.reduce_mean(per_row, axis=1))
        # PETS's scale: twice the negative log-likelihood, less its constant.
        per_row = 2 * gaussian_nll(mean, variance, targets) - math.log(2 * math.pi)
        per_member = tf.reduce_mean(per_row, axis=1)
        return tf.reduce_sum(per_member) + _BOUND_PENALTY * self._variance.width()

    def _weights(self) -> dict[str, keras.Variable]:
        return super()._weights() | {weight.name: weight for weight in self._variance.weights}
