"""What all learned models share: a growing data set with a hold-out, statistics, and saving."""

import abc
import contextlib
import functools
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tfrl import checks, memory
from tfrl.envs import raw
from tfrl.envs.info import EnvInfo
from tfrl.envs.spaces import ActionCoder, observation_size
from tfrl.errors import InputError
from tfrl.losses.supervised import squared_error
from tfrl.models import fitting
from tfrl.models.columns import are_constant
from tfrl.models.dataset import UNKNOWN, Dataset
from tfrl.models.epochs import Callbacks, FitResult, Reporter
from tfrl.models.network import Network, UsersNetwork
from tfrl.models.paths import each_path, transitions
from tfrl.models.row_trainer import RowTrainer, floats_per_row
from tfrl.networks import activations
from tfrl.networks.ensemble import EnsembleMLP
from tfrl.networks.normalizer import Normalizer
from tfrl.networks.optimizers import Optimizer
from tfrl.serializable import Serializable
from tfrl.types import Episode

Data = ArrayLike | Sequence[Episode] | None
"""An argument of `fit`: a column, or the paths that stand for all columns."""


class Model(Serializable, abc.ABC):
    """A network that is refitted as data arrives.

    A subclass sets `_network`, which maps standardised inputs `[E, B, I]` to `[E, B, O]`.
    """

    _network: Network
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
        self._optimizer: Optimizer | None = None  # Until the first fit.
        self._rate_share = 1.0  # Of the learning rate. It falls after a fit that diverges.

    @abc.abstractmethod
    def _sizes(self) -> tuple[int, int]:
        """The widths of the inputs and of the targets."""

    @abc.abstractmethod
    def _rows(self, *columns: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Check the columns named by `_PATH_KEYS`, and turn them into inputs and targets."""

    @property
    def members(self) -> int:
        """The networks in its ensemble."""
        return self._members

    @property
    def network(self) -> keras.Model:
        """A Keras model on its weights, from standardised inputs to standardised targets."""
        return self._network.model

    @property
    def _lent_variables(self) -> list[keras.Variable]:
        is_users = isinstance(self._network, UsersNetwork)
        return [] if is_users else list(self._network.weights.values())

    def get_params(self) -> dict[str, keras.Variable]:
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
        self._follow_freezing()
        optimizer = [] if self._optimizer is None else self._optimizer.get_state()
        own = {"rng": self._rng.bit_generator.state, "optimizer": optimizer}
        return super().get_state() | self._data.get_state() | own | {"rate_share": self._rate_share}

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self.forget_precision()
        self._rng.bit_generator.state = state["rng"]
        self._data.set_state(state)
        self._rate_share = state.get("rate_share", 1.0)
        if state["optimizer"]:
            self._started().set_state(state["optimizer"])
        else:
            self._optimizer = None
            vars(self).pop("_trainer", None)

    @functools.cached_property
    def needs_float64(self) -> bool:
        """Whether float32 would blur the data that it was fitted to, as at a large offset."""
        with tf.init_scope():  # A user's trace may be the first to ask.
            return self._is_blurred()

    def forget_precision(self) -> None:
        """Have `needs_float64` follow statistics that were assigned."""
        vars(self).pop("needs_float64", None)

    def forget_data(self) -> None:
        """Drop the rows that it keeps."""
        self._data.clear()

    def without_training_state(self) -> Self:
        """A copy that has the parameters, but neither the data nor the optimiser."""
        twin = self.clone()
        twin.forget_data()
        twin.set_state(twin.get_state() | {"optimizer": []})
        return twin

    def learn(
        self, paths: Sequence[Episode], epochs: int, is_fresh: bool = True
    ) -> dict[str, float]:
        """`fit` for a run, in which even a first fit that diverges only warns.

        Args:
            is_fresh: whether the paths are new samples, even where they equal earlier ones.
        """
        self._data.add(self._table("fit", (paths,)), self._rng, is_fresh)
        try:
            return self._fit((None,), epochs)
        except fitting.Diverged:
            return self._go_on(Reporter())

    def _is_blurred(self) -> bool:
        return self._inputs.needs_float64() or self._targets.needs_float64()

    def _new_network(
        self, hidden: Sequence[int], outputs: int, activation: str | activations.Activation
    ) -> EnsembleMLP:
        """A network for each member, if it and its batches fit in memory."""
        inputs, targets = self._sizes()
        sizes = (inputs, *hidden, outputs)
        memory.require_network(sizes, self._members, "hidden_sizes or num_models")
        floats = self._members * floats_per_row(inputs + targets, hidden)
        memory.require_batch(self._config.batch_size, floats, "batch_size or hidden_sizes")
        return EnsembleMLP(self._members, sizes, activations.get(activation), self._rng)

    def _weights(self) -> dict[str, keras.Variable]:
        return dict(self._network.weights)

    def _started(self) -> Optimizer:
        if self._optimizer is None:
            self._optimizer = self._config.started(self._trained())
        return self._optimizer

    def _trained(self) -> list[keras.Variable]:
        """Only in a user's own network do frozen layers stay as they are."""
        is_users = isinstance(self._network, UsersNetwork)
        return [w for w in self._weights().values() if w.trainable or not is_users]

    def _follow_freezing(self) -> None:
        """Drop an optimiser that is for other layers than those which now learn."""
        old = self._optimizer
        if old and list(map(id, old.variables)) != list(map(id, self._trained())):
            self._optimizer = None
            vars(self).pop("_trainer", None)

    @functools.cached_property
    def _trainer(self) -> fitting.Trainer:
        return RowTrainer(
            self._loss, self._error, self._started(), self._members, self._config.batch_size
        )

    def _error(self, inputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        return squared_error(self._network(inputs), targets)

    def _loss(self, inputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.reduce_mean(self._error(inputs, targets), axis=1))

    def _transitions(self, *columns: ArrayLike) -> list[np.ndarray]:
        return transitions(self._obs_size, self._coder, *columns)

    def _changes(self, *columns: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """`_rows` for a model of the change of the observation."""
        obs, actions, next_obs = self._transitions(*columns)
        return np.concatenate([obs, actions], axis=1), next_obs - obs

    def _fit(
        self,
        arguments: Sequence[Data],
        epochs: int,
        validation_data: Sequence[ArrayLike | Episode] | None = None,
        callbacks: Callbacks = None,
    ) -> FitResult:
        """Keep `fit`'s arguments, which are all columns, just paths or nothing; train."""
        checks.integers(1, epochs=epochs)
        reporter, valid = Reporter(callbacks), self._validation(validation_data)
        before = self.get_state()
        if any(argument is not None for argument in arguments) or not len(self._data):
            rows = self._table("fit", arguments)
            self._data.add(rows, self._rng, is_fresh=False, splits=valid is None)
        try:
            with np.errstate(over="ignore", invalid="ignore"):  # `_train` checks its results.
                return self._train(epochs, valid, reporter)
        except fitting.Diverged:
            if not before["optimizer"]:
                self.set_state(before)
                raise fitting.Diverged(
                    "training diverged to NaN or infinity: lower learning_rate"
                ) from None
            self.set_state(before | self._data.get_state() | {"rng": self._rng.bit_generator.state})
            return self._go_on(reporter)

    def _go_on(self, reporter: Reporter) -> FitResult:
        self._rate_share /= 10
        warnings.warn(
            f"a fit of the {type(self).__name__} diverged to NaN or infinity. The model stays as "
            "it was and keeps the data, and its next fit has a tenth of the learning rate",
            RuntimeWarning,
            stacklevel=4,
        )
        return reporter.result(0, np.nan, np.nan)

    def _validation(self, data: Sequence[Any] | None) -> fitting.Rows | None:
        """The rows of paths, or of a tuple of all columns."""
        if data is None:
            return None
        are_columns = isinstance(data, list | tuple) and data and not isinstance(data[0], Mapping)
        try:
            return self._table("it", data if are_columns else (data,))
        except InputError as error:
            raise InputError(f"validation_data cannot be used: {error}") from None

    def _table(self, taker: str, arguments: Sequence[Data]) -> dict[str, np.ndarray]:
        """The rows of the paths, or of the arrays, as `Dataset` takes them."""

        def piece(path: Episode) -> dict[str, np.ndarray]:
            inputs, targets = self._rows(*(path[key] for key in self._PATH_KEYS))
            ended = np.full(len(inputs), UNKNOWN, np.int8)
            if np.shape(path.get("terminated", 0)) == ended.shape:
                ended[:] = np.asarray(path["terminated"], bool)
            first = np.arange(len(inputs)) == 0
            return {"inputs": inputs, "targets": targets, "first": first, "ended": ended}

        keys = self._PATH_KEYS
        if all(argument is None for argument in arguments[1:]):
            pieces = each_path([] if arguments[0] is None else arguments[0], keys, piece)
        elif self._BY_EPISODE:
            name = type(self).__name__
            raise InputError(f"{name} needs to know where episodes begin: call fit(paths)")
        elif sum(argument is not None for argument in arguments) != len(keys):
            raise InputError(f"{taker} takes a list of paths, or all of {', '.join(keys)}")
        else:
            pieces = [piece(dict(zip(keys, arguments, strict=True)))]
        if not any(len(each["first"]) for each in pieces):
            raise InputError(f"{taker} was given no transitions: collect some first")
        return {name: np.concatenate([each[name] for each in pieces]) for name in pieces[0]}

    def _prepare(self, trained: np.ndarray) -> None:
        """Take the statistics of the `trained` rows."""
        self._adapt(self._inputs, self._data.rows["inputs"][trained])
        self._adapt(self._targets, self._data.rows["targets"][trained])

    def _standardised(self, rows: fitting.Rows) -> fitting.Rows:
        return {
            "inputs": self._inputs(rows["inputs"]).numpy(),
            "targets": self._targets(rows["targets"]).numpy(),
            "first": rows["first"],
        }

    def _adapt(
        self, normalizer: Normalizer, rows: np.ndarray, constant: np.ndarray | None = None
    ) -> None:
        if self._config.normalize_input:
            normalizer.adapt(rows, are_constant(rows) if constant is None else constant)

    def _train(self, epochs: int, valid: fitting.Rows | None, reporter: Reporter) -> FitResult:
        held_out = self._data.rows["held_out"]
        # Until there is enough data for both sides, all of it serves as both.
        both = held_out.all() or not held_out.any()
        trained, scored = ~held_out | both, held_out | both
        self.forget_precision()
        self._prepare(trained)
        rows = self._standardised(self._data.rows)
        train, held = ({k: v[flags] for k, v in rows.items()} for flags in (trained, scored))
        errors = functools.partial(
            self._trainer.errors, held if valid is None else self._standardised(valid)
        )
        optimizer = self._started()
        optimizer.scale_rate(self._rate_share)
        with contextlib.ExitStack() as stack:
            if reporter.callbacks:
                stack.enter_context(reporter.attached(self.network, optimizer.inner, epochs))
            result = fitting.fit(
                self._trainer.epochs(train, self._rng),
                errors,
                list(self._network.weights.values()),
                self._config,
                epochs,
                reporter,
                lambda: optimizer.inner.learning_rate.numpy(),
            )
        if reporter.callbacks:  # One may have put other weights back.
            result["holdout_error"] = float(errors().mean())
        values = [*self.get_param_values().values(), *optimizer.get_state()]
        if not (np.isfinite(result["holdout_error"]) and all(np.isfinite(v).all() for v in values)):
            raise fitting.Diverged
        self._rate_share = min(2 * self._rate_share, 1.0)
        return result
