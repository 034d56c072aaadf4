"""Reporting each epoch of a fit, to its result and to Keras callbacks."""

import contextlib
from collections.abc import Iterator, Sequence

import keras

from tfrl.errors import InputError

Callbacks = Sequence[keras.callbacks.Callback] | None


class FitResult(dict[str, float]):
    """`epochs`, `train_loss` and `holdout_error`.

    Attributes:
        history: the `loss`, `val_loss` and `learning_rate` of each epoch, as in Keras.
    """

    history: dict[str, list[float]]


class Reporter:
    """Follows one fit.

    Attributes:
        stops_early: whether a callback takes the place of the model's own early stopping.
    """

    def __init__(self, callbacks: Callbacks = None) -> None:
        callbacks = () if callbacks is None else callbacks
        if not isinstance(callbacks, list | tuple) or not all(
            isinstance(each, keras.callbacks.Callback) for each in callbacks
        ):
            raise InputError(f"callbacks must be a list of Keras callbacks, got {callbacks!r}")
        self.callbacks = list(callbacks)
        self.stops_early = any(isinstance(x, keras.callbacks.EarlyStopping) for x in callbacks)
        self._history: dict[str, list[float]] = {"loss": [], "val_loss": [], "learning_rate": []}
        self._list = keras.callbacks.CallbackList()

    @contextlib.contextmanager
    def attached(
        self, network: keras.Model, optimizer: keras.Optimizer, epochs: int
    ) -> Iterator[None]:
        """Begin and end the training of callbacks, which look for the optimiser on the network."""
        before = getattr(network, "optimizer", None)
        network.optimizer, network.stop_training = optimizer, False
        with contextlib.ExitStack() as stack:
            stack.callback(setattr, network, "optimizer", before)
            self._list = keras.callbacks.CallbackList(
                self.callbacks, model=network, epochs=epochs, steps=None, verbose=2
            )
            self._list.on_train_begin()
            stack.callback(lambda: self._list.on_train_end(self._last()))
            yield

    def begin_epoch(self, epoch: int) -> None:
        self._list.on_epoch_begin(epoch)

    def end_epoch(self, epoch: int, **logs: float) -> bool:
        """Whether a callback asks to stop."""
        for name, value in logs.items():
            self._history[name].append(float(value))
        self._list.on_epoch_end(epoch, self._last())
        return bool(self.callbacks and self._list.model.stop_training)

    def result(self, epochs: int, train_loss: float, holdout_error: float) -> FitResult:
        result = FitResult(epochs=epochs, train_loss=train_loss, holdout_error=holdout_error)
        result.history = self._history
        return result

    def _last(self) -> dict[str, float]:
        return {name: values[-1] for name, values in self._history.items() if values}
