"""What all learned models share: a growing data set with a hold-out, statistics, and saving."""

import abc
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfrl import checks, memory
from tfrl.envs import raw
from tfrl.envs.info import EnvInfo
from tfrl.envs.spaces import ActionCoder, observation_size
from tfrl.errors import InputError
from tfrl.losses.supervised import squared_error
from tfrl.models import fitting
from tfrl.models.row_trainer import RowTrainer, floats_per_row
from tfrl.networks import activations
from tfrl.networks.ensemble import EnsembleMLP
from tfrl.networks.normalizer import Normalizer
from tfrl.replay.ring import Ring
from tfrl.serializable import Serializable, assign
from tfrl.types import Episode


class Model(Serializable, abc.ABC):
    """A network that is refitted as data arrives.

    A subclass sets `_network`, which maps standardised inputs `[E, B, I]` to `[E, B, O]`.
    """

    _network: Any
    _PATH_KEYS: tuple[str, ...]  # The columns of a path that `fit` takes, in order.

    def __init__(self, env: EnvInfo, config: fitting.FitConfig, members: int, seed: int | None):
        checks.integers(1, num_models=members)
        self._env, self._config, self._members = env, config, members
        raw.require_visible(env)
        self._obs_size = observation_size(env.observation_space)
        self._coder = ActionCoder(env.action_space)
        self._rng = checks.generator(seed)
        inputs, targets = self._sizes()
        self._inputs, self._targets = Normalizer(inputs), Normalizer(targets)
        fields: dict[str, Any] = {
            "inputs": ((inputs,), np.float32),
            "targets": ((targets,), np.float32),
        }
        self._data = Ring(
            fields | {"first": ((), bool), "held_out": ((), bool)}, config.buffer_size
        )
        self._units = 0  # Rows, or for a recurrent model episodes, that have been split so far.

    @abc.abstractmethod
    def _sizes(self) -> tuple[int, int]:
        """The widths of the inputs and of the targets."""

    @abc.abstractmethod
    def _rows(self, *columns: Any) -> tuple[np.ndarray, np.ndarray]:
        """Check the columns named by `_PATH_KEYS`, and turn them into inputs and targets."""

    def get_params(self) -> dict[str, Any]:
        statistics = {
            f"{name}_{weight.name}": weight
            for name, normalizer in (("input", self._inputs), ("target", self._targets))
            for weight in (normalizer.mean, normalizer.std)
        }
        return self._weights() | statistics

    def get_state(self) -> dict[str, Any]:
        trained = "_optimizer" in vars(self)
        return super().get_state() | {
            "rng": self._rng.bit_generator.state,
            "data": self._data.columns(),
            "units": self._units,
            "optimizer": [np.array(v.numpy()) for v in self._optimizer.variables]
            if trained
            else [],
        }

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self._rng.bit_generator.state = state["rng"]
        self._units = state["units"]
        self._data.clear()
        self._data.add(**state["data"])
        if state["optimizer"]:
            assign(
                fitting.numbered(self._optimizer.variables), fitting.numbered(state["optimizer"])
            )
        else:
            self._forget_optimizer()

    def _new_network(self, hidden: Sequence[int], outputs: int, activation: Any) -> EnsembleMLP:
        """A network for each member, if it and its batches fit in memory."""
        inputs, targets = self._sizes()
        sizes = (inputs, *hidden, outputs)
        memory.require_network(sizes, self._members, "hidden_sizes or num_models")
        floats = self._members * floats_per_row(inputs + targets, hidden)
        memory.require_batch(self._config.batch_size, floats, "batch_size or hidden_sizes")
        return EnsembleMLP(self._members, sizes, activations.get(activation), self._rng)

    def _weights(self) -> dict[str, Any]:
        return {weight.name: weight for weight in self._network.weights}

    def _trainable(self) -> list[Any]:
        return [weight for weight in self._weights().values() if weight.trainable]

    @functools.cached_property
    def _optimizer(self) -> Any:
        optimizer = keras.optimizers.Adam(
            float(self._config.learning_rate),
            weight_decay=self._config.weight_decay or None,
            name="adam",
        )
        optimizer.build(self._trainable())
        return optimizer

    def _forget_optimizer(self) -> None:
        for name in ("_optimizer", "_trainer"):
            vars(self).pop(name, None)

    @functools.cached_property
    def _trainer(self) -> fitting.Trainer:
        return RowTrainer(
            self._loss,
            self._error,
            self._trainable(),
            self._optimizer,
            self._members,
            self._config.batch_size,
        )

    def _error(self, inputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        return squared_error(self._network(inputs), targets)

    def _loss(self, inputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.reduce_mean(self._error(inputs, targets), axis=1))

    def _transitions(self, obs: Any, actions: Any, next_obs: Any) -> list[np.ndarray]:
        columns = {
            "obs": checks.batch("obs", obs, (self._obs_size,)),
            "actions": self._coder.encode(actions),
            "next_obs": checks.batch("next_obs", next_obs, (self._obs_size,)),
        }
        checks.same_length(**columns)
        return list(columns.values())

    def _fit(self, arguments: Sequence[Any], epochs: int) -> dict[str, float]:
        """Check `fit`'s arguments, which are all columns or just paths; store them; train."""
        checks.integers(1, epochs=epochs)
        if all(argument is None for argument in arguments[1:]):
            pieces = [
                self._rows(*columns) for columns in path_columns(arguments[0], self._PATH_KEYS)
            ]
        elif any(argument is None for argument in arguments):
            raise InputError(f"fit takes a list of paths, or all of {', '.join(self._PATH_KEYS)}")
        else:
            pieces = [self._rows(*arguments)]
        pieces = [piece for piece in pieces if len(piece[0])]
        if not pieces:
            raise InputError("fit was given no transitions: collect some first")
        before = self.get_state()
        inputs, targets = (np.concatenate(column) for column in zip(*pieces, strict=True))
        lengths = [len(piece[0]) for piece in pieces]
        first = np.concatenate([np.arange(length) == 0 for length in lengths])
        self._data.add(inputs=inputs, targets=targets, first=first, held_out=self._split(lengths))
        try:
            return self._train(epochs)
        except InputError:
            self.set_state(before)
            raise

    def _split(self, lengths: Sequence[int]) -> np.ndarray:
        """Flags for the new rows that are held out, for good."""
        return self._hold_out(sum(lengths))

    def _hold_out(self, count: int) -> np.ndarray:
        ratio = self._config.valid_split_ratio
        due = round((self._units + count) * ratio) - round(self._units * ratio)
        self._units += count
        return self._rng.permutation(count) < due

    def _adapt(self, inputs: np.ndarray, targets: np.ndarray) -> None:
        self._inputs.adapt(inputs)
        self._targets.adapt(targets)

    def _train(self, epochs: int) -> dict[str, float]:
        rows = self._data.columns()
        held_out = rows.pop("held_out")
        # Until there is enough data for both sides, all of it serves as both.
        both = held_out.all() or not held_out.any()
        trained, scored = ~held_out | both, held_out | both
        if self._config.normalize_input:
            self._adapt(rows["inputs"][trained], rows["targets"][trained])
        rows["inputs"] = self._inputs(rows["inputs"]).numpy()
        rows["targets"] = self._targets(rows["targets"]).numpy()
        train, valid = ({k: v[flags] for k, v in rows.items()} for flags in (trained, scored))
        return fitting.fit(
            self._trainer.epochs(train, self._rng),
            functools.partial(self._trainer.errors, valid),
            self._network.weights,
            self._config,
            epochs,
        )


def path_columns(paths: Sequence[Episode], keys: Sequence[str]) -> list[list[Any]]:
    """The named columns of each path, raw where it has been normalised."""
    if not isinstance(paths, list | tuple) or not all(isinstance(p, Mapping) for p in paths):
        raise InputError(
            f"expected a list of paths, which are dicts with {', '.join(keys)}, as "
            f"Sampler.obtain_samples returns; got a {type(paths).__name__}"
        )
    for index, path in enumerate(paths):
        if missing := [key for key in keys if key not in path]:
            raise InputError(f"path {index} lacks {', '.join(missing)}; it needs {', '.join(keys)}")
    return [[path[key] for key in keys] for path in map(raw.steady, paths)]


def without_training_state(model: Model) -> Model:
    """A copy that has the parameters, but neither the data nor the optimiser."""
    twin = model.clone()
    twin._data.clear()
    twin._forget_optimizer()
    return twin
