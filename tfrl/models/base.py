"""What all learned models share: a growing data set with a hold-out, statistics, and saving."""

import abc
import functools
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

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
from tfrl.models.columns import are_constant
from tfrl.models.dataset import UNKNOWN, Dataset
from tfrl.models.row_trainer import RowTrainer, floats_per_row
from tfrl.networks import activations
from tfrl.networks.ensemble import EnsembleMLP
from tfrl.networks.normalizer import Normalizer
from tfrl.serializable import Serializable, assign
from tfrl.types import Episode

_Result = TypeVar("_Result")


class Model(Serializable, abc.ABC):
    """A network that is refitted as data arrives.

    A subclass sets `_network`, which maps standardised inputs `[E, B, I]` to `[E, B, O]`.
    """

    _network: Any
    _PATH_KEYS: tuple[str, ...]  # The columns of a path that `fit` takes, in order.
    _BY_EPISODE = False  # Whether whole episodes are held out.

    def __init__(self, env: EnvInfo, config: fitting.FitConfig, members: int, seed: int | None):
        checks.integers(1, num_models=members)
        self.env_info, self._config, self._members = env, config, members
        raw.require_visible(env)
        self._obs_size = observation_size(env.observation_space)
        self._coder = ActionCoder(env.action_space)
        self._rng = checks.generator(seed)
        inputs, targets = self._sizes()
        self._inputs, self._targets = Normalizer(inputs), Normalizer(targets)
        self._data = Dataset(
            (self._obs_size, inputs, targets),
            config.buffer_size,
            config.valid_split_ratio,
            self._BY_EPISODE,
        )
        self._rate_share = 1.0  # Of the learning rate. It falls after a fit that diverges.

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

    def set_params(self, values: Mapping[str, Any]) -> None:
        super().set_params(values)
        self.forget_precision()

    def get_state(self) -> dict[str, Any]:
        trained = "_optimizer" in vars(self)
        optimizer = [np.array(v.numpy()) for v in self._optimizer.variables] if trained else []
        own = {"rng": self._rng.bit_generator.state, "optimizer": optimizer}
        return super().get_state() | self._data.get_state() | own | {"rate_share": self._rate_share}

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self.forget_precision()
        self._rng.bit_generator.state = state["rng"]
        self._data.set_state(state)
        self._rate_share = state.get("rate_share", 1.0)
        if state["optimizer"]:
            assign(
                fitting.numbered(self._optimizer.variables), fitting.numbered(state["optimizer"])
            )
        else:
            self._forget_optimizer()

    @functools.cached_property
    def needs_float64(self) -> bool:
        """Whether float32 would blur the data that it was fitted to, as at a large offset."""
        return self._is_blurred()

    def forget_precision(self) -> None:
        """Have `needs_float64` follow statistics that were assigned."""
        vars(self).pop("needs_float64", None)

    def forget_data(self) -> None:
        """Drop the rows that it keeps."""
        self._data.clear()

    def learn(
        self, paths: Sequence[Episode], epochs: int, is_fresh: bool = True
    ) -> dict[str, float]:
        """`fit` for a run, in which even a first fit that diverges only warns.

        Args:
            is_fresh: whether the paths are new samples, even where they equal earlier ones.
        """
        self._add(self._pieces((paths,)), is_fresh)
        try:
            return self.fit(epochs=epochs)
        except fitting.Diverged:
            return self._go_on()

    @abc.abstractmethod
    def fit(self, *, epochs: int) -> dict[str, float]:
        """Train on the rows that it keeps. A subclass also takes new ones."""

    def _is_blurred(self) -> bool:
        return self._inputs.needs_float64() or self._targets.needs_float64()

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

    def _encoded(self, actions: Any) -> np.ndarray:
        """`ActionCoder.encode` in float64."""
        if self._coder.discrete:
            return self._coder.encode(actions).astype(np.float64)
        exact = checks.batch("actions", actions, self._coder.space.shape, "float64")
        return exact.reshape(-1, self._coder.size)

    def _transitions(self, obs: Any, actions: Any, next_obs: Any) -> list[np.ndarray]:
        columns = {
            "obs": checks.batch("obs", obs, (self._obs_size,), "float64"),
            "actions": self._encoded(actions),
            "next_obs": checks.batch("next_obs", next_obs, (self._obs_size,), "float64"),
        }
        checks.same_length(**columns)
        return list(columns.values())

    def _changes(self, *columns: Any) -> tuple[np.ndarray, np.ndarray]:
        """`_rows` for a model of the change of the observation."""
        obs, actions, next_obs = self._transitions(*columns)
        return np.concatenate([obs, actions], axis=1), next_obs - obs

    def _fit(self, arguments: Sequence[Any], epochs: int) -> dict[str, float]:
        """Keep `fit`'s arguments, which are all columns, just paths or nothing; train."""
        checks.integers(1, epochs=epochs)
        before = self.get_state()
        if any(argument is not None for argument in arguments) or not len(self._data):
            self._add(self._pieces(arguments), is_fresh=False)
        try:
            with np.errstate(over="ignore", invalid="ignore"):  # `_train` checks its results.
                return self._train(epochs)
        except fitting.Diverged:
            if not before["optimizer"]:
                self.set_state(before)
                raise fitting.Diverged(
                    "training diverged to NaN or infinity: lower learning_rate"
                ) from None
            self.set_state(before | self._data.get_state() | {"rng": self._rng.bit_generator.state})
            return self._go_on()

    def _go_on(self) -> dict[str, float]:
        self._rate_share /= 10
        warnings.warn(
            f"a fit of the {type(self).__name__} diverged to NaN or infinity. The model stays as "
            "it was and keeps the data, and its next fit has a tenth of the learning rate",
            RuntimeWarning,
            stacklevel=4,
        )
        return {"epochs": 0, "train_loss": np.nan, "holdout_error": np.nan}

    def _pieces(self, arguments: Sequence[Any]) -> list[dict[str, np.ndarray]]:
        """The rows of each path, or of the arrays, as `Dataset` takes them."""

        def piece(path: Episode) -> dict[str, np.ndarray]:
            inputs, targets = self._rows(*(path[key] for key in self._PATH_KEYS))
            ended = np.full(len(inputs), UNKNOWN, np.int8)
            if np.shape(path.get("terminated", 0)) == ended.shape:
                ended[:] = np.asarray(path["terminated"], bool)
            first = np.arange(len(inputs)) == 0
            return {"inputs": inputs, "targets": targets, "first": first, "ended": ended}

        if all(argument is None for argument in arguments[1:]):
            return each_path([] if arguments[0] is None else arguments[0], self._PATH_KEYS, piece)
        if any(argument is None for argument in arguments):
            raise InputError(f"fit takes a list of paths, or all of {', '.join(self._PATH_KEYS)}")
        return [piece(dict(zip(self._PATH_KEYS, arguments, strict=True)))]

    def _add(self, pieces: Sequence[Mapping[str, np.ndarray]], is_fresh: bool) -> None:
        if not any(len(piece["first"]) for piece in pieces):
            raise InputError("fit was given no transitions: collect some first")
        rows = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
        self._data.add(rows, self._rng, is_fresh)

    def _prepared(self, trained: np.ndarray) -> np.ndarray:
        """Take the statistics of the `trained` rows, and return the targets of all rows."""
        inputs, targets = self._data.rows["inputs"], self._data.rows["targets"]
        self._adapt(self._inputs, inputs[trained])
        self._adapt(self._targets, targets[trained])
        return targets

    def _adapt(
        self, normalizer: Normalizer, rows: np.ndarray, constant: np.ndarray | None = None
    ) -> None:
        if self._config.normalize_input:
            normalizer.adapt(rows, are_constant(rows) if constant is None else constant)

    def _train(self, epochs: int) -> dict[str, float]:
        kept = self._data.rows
        held_out = kept["held_out"]
        # Until there is enough data for both sides, all of it serves as both.
        both = held_out.all() or not held_out.any()
        trained, scored = ~held_out | both, held_out | both
        self.forget_precision()
        targets = self._prepared(trained)
        rows = {
            "inputs": self._inputs(kept["inputs"]).numpy(),
            "targets": self._targets(targets).numpy(),
            "first": kept["first"],
        }
        train, valid = ({k: v[flags] for k, v in rows.items()} for flags in (trained, scored))
        self._optimizer.learning_rate.assign(self._rate_share * self._config.learning_rate)
        result = fitting.fit(
            self._trainer.epochs(train, self._rng),
            functools.partial(self._trainer.errors, valid),
            self._network.weights,
            self._config,
            epochs,
        )
        variables = [*self.get_params().values(), *self._optimizer.variables]
        values = [result["holdout_error"], *(variable.numpy() for variable in variables)]
        if not all(np.isfinite(value).all() for value in values):
            raise fitting.Diverged
        self._rate_share = min(2 * self._rate_share, 1.0)
        return result


def each_path(
    paths: Sequence[Episode], keys: Sequence[str], read: Callable[[Episode], _Result]
) -> list[_Result]:
    """`read` of each path, which must have the `keys`, with raw values for normalised ones."""
    if not isinstance(paths, list | tuple) or not all(isinstance(p, Mapping) for p in paths):
        raise InputError(
            f"expected a list of paths, which are dicts with {', '.join(keys)}, as "
            f"Sampler.obtain_samples returns; got a {type(paths).__name__}"
        )
    results = []
    for index, path in enumerate(paths):
        if missing := [key for key in keys if key not in path]:
            raise InputError(f"path {index} lacks {', '.join(missing)}; it needs {', '.join(keys)}")
        try:
            results.append(read(raw.steady(path)))
        except InputError as error:
            raise InputError(f"in episode {index} (path {index} of the list), {error}") from None
    return results


def like(obs: Any, values: np.ndarray) -> np.ndarray:
    """Results in float32 if `obs` were given so, and otherwise in float64."""
    return values.astype(np.float32) if np.asarray(obs).dtype == np.float32 else values


def without_training_state(model: Model) -> Model:
    """A copy that has the parameters, but neither the data nor the optimiser."""
    twin = model.clone()
    twin.forget_data()
    twin._forget_optimizer()
    return twin
