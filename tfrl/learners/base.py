"""What all learners share: optimisers, targets, and many updates in one compiled call."""

import contextlib
import math
import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfrl.errors import InputError
from tfrl.learners.descent import Descending, Descent, Rate
from tfrl.networks.fast.flat import Network
from tfrl.serializable import assign

Metrics = dict[str, tf.Tensor]


class Learner:
    """A subclass adds networks and targets, and writes an update with `_training`.

    Attributes:
        networks: those that are trained. `policy` is the one that acts.
        targets: slow copies, under the names of their networks.
        descents: the optimiser of each network, and of anything else that is learned.
    """

    _main = "policy"  # The name of the network that the constructor takes.

    def __init__(self, config: Descending, policy: Network) -> None:
        self._config = config
        self.networks: dict[str, Network] = {}
        self.targets: dict[str, Network] = {}
        self.descents: dict[str, Descent] = {}
        self._metric_names: list[str] = []
        self._add(self._main, policy)

    @property
    def params(self) -> dict[str, keras.Variable]:
        """What is learned, by name."""
        named = {f"{name}/weights": descent.weights for name, descent in self.descents.items()}
        for owner, network in self.networks.items():
            named |= {f"{owner}/{name}": value for name, value in network.buffers.items()}
        return named

    def move_targets(self, share: float | tf.Tensor | None = None) -> None:
        """By `share` of the way to their networks, or else all of it."""
        for name, target in self.targets.items():
            target.follow(self.networks[name], share)

    def refresh_views(self) -> None:
        """Bring the Keras models that users hold up to date."""
        for network in self.networks.values():
            network.refresh_views()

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

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        assign(self._state(), state)
        self.refresh_views()

    def _add(self, name: str, network: Network, rate: "Rate | None" = None) -> None:
        """Train a further network, by default at the main one's rate."""
        config = self._config
        self.networks[name] = network
        self.descents[name] = Descent(
            network.weights, rate or config.learning_rate, config, network.shapes
        )

    @contextlib.contextmanager
    def _training(self, *names: str) -> Iterator[Callable[[tf.Tensor], None]]:
        """Gives a function to call with a scalar loss. On leaving, `names` take one step on it."""
        weights, losses = [self.descents[name].weights.value for name in names], list[tf.Tensor]()
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(weights)
            yield losses.append
        for name, gradient in zip(names, tape.gradient(*losses, weights), strict=True):
            self.descents[name].apply(gradient)

    def _state(self) -> dict[str, keras.Variable]:
        named: dict[str, keras.Variable] = {}
        for owner, target in self.targets.items():
            named |= {f"target/{owner}/{name}": value for name, value in target.params.items()}
        for owner, descent in self.descents.items():
            variables = enumerate(descent.optimizer.variables)
            named |= {f"optimizer/{owner}/{index}": value for index, value in variables}
        return named

    def _repeat(
        self, step: Callable[[Any], tuple[Metrics, tf.Tensor]], inputs: Any, rate_share: tf.Tensor
    ) -> list[tf.Tensor]:
        """Run `step` on each entry of the first axis of `inputs`, inside a compiled function.

        Returns:
            What `_read` takes.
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
        policy = self.networks[self._main]
        weights = [policy.weights.value] if policy.is_mirrored else []
        return [tf.concat([metrics, tf.reshape(results, [-1])], axis=0), *weights]

    def _read(self, report: list[np.ndarray]) -> tuple[dict[str, float], np.ndarray]:
        """The mean of each metric, and all second results of the steps as one vector."""
        (vector, *weights), count = report, len(self._metric_names)
        for network in self.networks.values():
            network.changed()
            network.refresh_views()
        self.networks[self._main].changed(*weights)
        values = vector[:count].tolist()
        if not math.isfinite(sum(values)):
            raise InputError(
                "training diverged to NaN or infinity, and the last checkpoint is kept: start a "
                "new run with a lower learning rate, or bring rewards nearer to unit size"
            )
        return dict(zip(self._metric_names, values, strict=True)), vector[count:]

    def _read_all(self, reports: Iterable[list[np.ndarray]]) -> tuple[dict[str, float], np.ndarray]:
        """The same for steps that ran in calls of their own."""
        metrics, results = zip(*map(self._read, reports), strict=True)
        means = {name: statistics.fmean(each[name] for each in metrics) for name in metrics[0]}
        return means, np.concatenate(results)
