"""What all learners share: optimisers, targets, and many updates in one compiled call."""

import abc
import math
from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfrl import device
from tfrl.errors import InputError
from tfrl.networks.flat import Network
from tfrl.replay.buffer import Batch
from tfrl.serializable import assign

Metrics = dict[str, tf.Tensor]
_OPTIMIZERS: dict[str, Callable[..., Any]] = {
    "adam": lambda **options: keras.optimizers.Adam(epsilon=1e-6, **options),
    "rmsprop": lambda **options: keras.optimizers.RMSprop(epsilon=1e-5, **options),
    "sgd": keras.optimizers.SGD,
}


class Descent:
    """An optimiser for one vector of weights.

    Attributes:
        gradient: the latest one, before clipping.
    """

    def __init__(self, weights: Any, learning_rate: float, config: Any, plain: bool = False):
        """A `plain` one is Adam without clipping or decay, whatever `config` says."""
        self.weights, self._rate = weights, float(learning_rate)
        options = {
            "global_clipnorm": config.max_grad_norm,
            "weight_decay": config.weight_decay or None,
        }
        self.optimizer = _OPTIMIZERS["adam" if plain else config.optimizer](
            learning_rate=self._rate, **({} if plain else options)
        )
        self.optimizer.build([weights])
        self.gradient = tf.Variable(tf.zeros(weights.shape), trainable=False)

    def minimize(self, loss: Callable[[], tuple[tf.Tensor, Any]]) -> tuple[tf.Tensor, Any]:
        """One step on the scalar that `loss` returns first. Returns all that it returned."""
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(self.weights.value)
            value, extra = loss()
        gradient = tape.gradient(value, self.weights.value)
        self.gradient.assign(gradient)
        self.optimizer.apply([gradient], [self.weights])
        return value, extra

    def scale_rate(self, share: tf.Tensor) -> None:
        self.optimizer.learning_rate.assign(self._rate * share)


class Learner:
    """Subclasses fill in the three tables.

    Attributes:
        networks: those that are trained. `policy` is the one that acts.
        targets: slow copies, under the names of their networks.
        descents: the optimiser of each network, and of anything else that is learned.
    """

    def __init__(self, config: Any, policy: Network) -> None:
        self._config = config
        self.networks = {"policy": policy}
        self.targets: dict[str, Network] = {}
        self.descents = {"policy": Descent(policy.weights, config.learning_rate, config)}
        self._metric_names: list[str] = []

    @property
    def params(self) -> dict[str, Any]:
        """What is learned, by name."""
        named = {f"{name}/weights": descent.weights for name, descent in self.descents.items()}
        for owner, network in self.networks.items():
            named |= {f"{owner}/{name}": value for name, value in network.buffers.items()}
        return named

    def copy_to_targets(self) -> None:
        for name, target in self.targets.items():
            target.follow(self.networks[name])

    def histograms(self) -> dict[str, np.ndarray]:
        """Each layer's weights and latest gradients."""
        found: dict[str, np.ndarray] = {}
        for owner, network in self.networks.items():
            gradients = network.by_layer(self.descents[owner].gradient.numpy())
            for kind, arrays in {"weights": network.arrays(), "gradients": gradients}.items():
                found |= {f"{kind}/{owner}/{name}": array for name, array in arrays.items()}
        return found

    def get_state(self) -> dict[str, np.ndarray]:
        """Targets and optimisers. `params` are saved by their owner."""
        return {name: np.array(variable.numpy()) for name, variable in self._state().items()}

    def set_state(self, state: Mapping[str, Any]) -> None:
        assign(self._state(), state)

    def _state(self) -> dict[str, Any]:
        named: dict[str, Any] = {}
        for owner, target in self.targets.items():
            named |= {f"target/{owner}/{name}": value for name, value in target.params.items()}
        for owner, descent in self.descents.items():
            variables = enumerate(descent.optimizer.variables)
            named |= {f"optimizer/{owner}/{index}": value for index, value in variables}
        return named

    def _repeat(
        self, step: Callable[[Any], tuple[Metrics, tf.Tensor]], inputs: Any, rate_share: tf.Tensor
    ) -> tf.Tensor:
        """Run `step` on each entry of the first axis of `inputs`, inside a compiled function.

        Returns:
            One vector for `_read`, since fetching several would take longer.
        """
        for descent in self.descents.values():
            descent.scale_rate(rate_share)

        def once(row: Any) -> tuple[tf.Tensor, tf.Tensor]:
            metrics, result = step(row)
            self._metric_names = list(metrics)
            return tf.stack(list(metrics.values())), result

        if tf.nest.flatten(inputs)[0].shape[0] == 1:
            metrics, results = once(tf.nest.map_structure(lambda x: x[0], inputs))
        else:
            metrics, results = tf.map_fn(
                once, inputs, parallel_iterations=1, fn_output_signature=(tf.float32, tf.float32)
            )
            metrics = tf.reduce_mean(metrics, axis=0)
        policy = self.networks["policy"]
        weights = [policy.weights.value] if policy.is_mirrored else []
        return tf.concat([metrics, tf.reshape(results, [-1]), *weights], axis=0)

    def _read(self, report: tf.Tensor) -> tuple[dict[str, float], np.ndarray]:
        """The mean of each metric, and all second results of the steps as one vector."""
        vector, policy, count = report.numpy(), self.networks["policy"], len(self._metric_names)
        for network in self.networks.values():
            network.changed()
        if policy.is_mirrored:
            size = policy.weights.shape[0]
            policy.changed(vector[-size:])
            vector = vector[:-size]
        values = vector[:count].tolist()
        if not math.isfinite(sum(values)):
            raise InputError(
                "training diverged to NaN or infinity, and the last checkpoint is kept: lower the "
                "learning rate, or bring rewards and observations nearer to unit size"
            )
        return dict(zip(self._metric_names, values, strict=True)), vector[count:]


class ReplayLearner(Learner, abc.ABC):
    """Learns from batches of transitions.

    Attributes:
        noise_shape: that of the standard normal numbers that it needs for each transition.
    """

    noise_shape: tuple[int, ...] = ()

    def __init__(self, config: Any, policy: Network) -> None:
        super().__init__(config, policy)
        self._compiled = device.Packed(self._updates)

    def update(
        self, batches: Batch, rng: np.random.Generator, rate_share: float = 1.0
    ) -> tuple[dict[str, float], np.ndarray]:
        """One update for each of K batches, `[K, B, ...]`. Returns metrics and `[K, B]` errors."""
        shape = (*batches.rewards.shape, *self.noise_shape)
        noise = [rng.standard_normal(shape, np.float32)] if self.noise_shape else []
        columns = (batches.actions, batches.rewards, batches.discounts, batches.weights)
        observations = (*batches.obs, *batches.next_obs)
        report = self._compiled(np.float32(rate_share), *columns, *observations, *noise)
        metrics, errors = self._read(report)
        return metrics, errors.reshape(batches.rewards.shape)

    @abc.abstractmethod
    def _step(self, batch: Batch, *noise: tf.Tensor) -> tuple[Metrics, tf.Tensor]:
        """Update from one batch, and return metrics and each transition's error."""

    def _updates(self, rate_share: tf.Tensor, *arrays: tf.Tensor) -> tf.Tensor:
        actions, rewards, discounts, weights, *rest = arrays
        leaves = len(rest) // 2  # Any noise is the odd one at the end.
        obs, next_obs = list(rest[:leaves]), list(rest[leaves : 2 * leaves])
        inputs = (Batch(obs, actions, rewards, next_obs, discounts, weights), *rest[2 * leaves :])
        return self._repeat(lambda row: self._step(*row), inputs, rate_share)

    def _move_targets(self, share: Any) -> None:
        for name, target in self.targets.items():
            target.follow(self.networks[name], share)
