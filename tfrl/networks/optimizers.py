"""The optimiser of every network: a stock one or the user's, at a rate or on a schedule."""

import copy
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import keras
import numpy as np
import tensorflow as tf
from keras.optimizers.schedules import LearningRateSchedule as Schedule

from tfrl import checks
from tfrl.errors import InputError, brief
from tfrl.serializable import assign

Recipe = dict[str, Any]
"""Keras's description of an optimiser or a schedule, and the user's own `classes` that it names.

A snapshot holds this, because a pickled optimiser comes back empty, and a resumed run compares it.
"""

Rate = float | Recipe

_Extra = TypeVar("_Extra")


def recorded(
    rate: float | Schedule | Recipe,
    optimizer: keras.Optimizer | Recipe | None,
    name: str = "learning_rate",
    usual: float = 1e-3,
) -> tuple[float | Recipe, Recipe | None]:
    """Check a constructor's two arguments, and return what it records of them.

    Args:
        name: that of the argument `rate`, whose default is `usual`.
    """
    if isinstance(rate, Schedule):
        rate = recipe_of(name, rate)
    elif not isinstance(rate, dict):
        checks.within(name, rate, 0, ends="()")
    if optimizer is None:
        return rate, None
    if rate != usual:
        raise InputError(f"optimizer has a learning rate of its own: set it there, not in {name}")
    if isinstance(optimizer, dict) and "classes" in optimizer:
        return rate, optimizer
    if not isinstance(optimizer, keras.Optimizer) or optimizer.built:
        raise InputError(
            "optimizer must be a Keras optimiser that has not been used, such as "
            f"keras.optimizers.SGD(0.01); got {optimizer!r}"
        )
    return rate, recipe_of("optimizer", optimizer)


@dataclasses.dataclass(frozen=True, kw_only=True)
class OptimizerConfig:
    """The results of `recorded`, and the decay of the default optimiser."""

    learning_rate: float | Recipe
    weight_decay: float = 0.0
    optimizer: Recipe | None = None

    def __post_init__(self) -> None:
        checks.within("weight_decay", self.weight_decay, 0, ends="[)")
        if self.weight_decay and self.optimizer is not None:
            raise InputError("optimizer has a weight_decay of its own: set it there")

    def started(self, variables: Sequence[keras.Variable]) -> "Optimizer":
        """A new optimiser for `variables`."""
        if self.optimizer is not None:
            return Optimizer(variables, rate_of(self.optimizer), self.optimizer)
        decay = self.weight_decay or None
        return Optimizer(
            variables, self.learning_rate, keras.optimizers.Adam, weight_decay=decay, name="adam"
        )


def rate_of(optimizer: Recipe) -> Rate:
    """The optimiser's own rate or schedule."""
    rate = optimizer["config"]["learning_rate"]
    return rate | {"classes": optimizer["classes"]} if isinstance(rate, dict) else rate


class Optimizer:
    """Descends on `variables`, even those that the user has frozen for a Keras model of theirs.

    Args:
        kind: a Keras class, or the user's optimiser.
        options: settings of that class, which replace the user's.

    Attributes:
        inner: the Keras optimiser.
    """

    def __init__(
        self,
        variables: Sequence[keras.Variable],
        rate: Rate,
        kind: type[keras.Optimizer] | Recipe,
        **options: object,
    ) -> None:
        self.variables = list(variables)
        self._tensors = [variable.value for variable in variables]
        if isinstance(kind, dict):
            given = _built(kind)
            kind, options = type(given), given.get_config() | options
        self._rate = _Scaled(_built(rate)) if isinstance(rate, dict) else float(rate)
        self.inner = kind.from_config(options | {"learning_rate": self._rate})
        self.inner.build(self.variables)

    def differentiate(
        self, loss: Callable[[], tuple[tf.Tensor, _Extra]]
    ) -> tuple[list[tf.Tensor], _Extra]:
        """The gradients of the scalar that `loss` returns first, and its second result."""
        with tf.GradientTape() as tape:
            tape.watch(self._tensors)
            value, extra = loss()
        return tape.gradient(value, self._tensors, unconnected_gradients="zero"), extra

    def apply(self, gradients: Sequence[tf.Tensor]) -> None:
        self.inner.apply(gradients, self.variables)

    def scale_rate(self, share: float | tf.Tensor) -> None:
        """Go on at this share of the rate or the schedule that it was given."""
        if isinstance(self._rate, _Scaled):
            self._rate.share.assign(share)
        else:
            self.inner.learning_rate.assign(share * self._rate)

    def get_state(self) -> list[np.ndarray]:
        """The Keras optimiser's variables, among them the step that a schedule has reached."""
        return [np.array(variable.numpy()) for variable in self.inner.variables]

    def set_state(self, values: Sequence[np.ndarray]) -> None:
        assign(_numbered(self.inner.variables), _numbered(values))


class _Scaled(Schedule):
    def __init__(self, schedule: Schedule) -> None:
        self.schedule, self.share = schedule, tf.Variable(1.0, trainable=False, name="share")

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        return self.share * tf.cast(self.schedule(step), tf.float32)


def recipe_of(name: str, value: keras.Optimizer | Schedule) -> Recipe:
    """That of the argument `name`, if the same can be built again from it."""
    if isinstance(value, keras.Optimizer) and value.use_ema and not value.ema_overwrite_frequency:
        raise InputError("optimizer's average would go unused: give it an ema_overwrite_frequency")
    if isinstance(value, keras.Optimizer) and value.loss_scale_factor:
        raise InputError("optimizer would shrink every gradient: drop loss_scale_factor")
    kinds = (type(x) for x in (value, *vars(value).values()))
    classes = {
        keras.saving.get_registered_name(kind): kind
        for kind in kinds
        if issubclass(kind, keras.Optimizer | Schedule) and not kind.__module__.startswith("keras.")
    }
    try:
        recipe = keras.saving.serialize_keras_object(value) | {"classes": classes}
        if isinstance(value, keras.Optimizer):
            recipe["config"]["name"] = "optimizer"  # Keras's own has a count of the process in it.
            Optimizer([keras.Variable([0.0])], rate_of(recipe), recipe)
        lost = vars(value).keys() - vars(_built(recipe)).keys()
    except Exception as error:
        raise InputError(
            f"{name} could not be built again from its configuration ({brief(error)}): give your "
            "own classes get_config, and an optimiser a number or a schedule as its learning_rate"
        ) from error
    if lost:
        raise InputError(
            f"{name} has a setting that its get_config leaves out, and that would be lost: do "
            f"without {min(lost).strip('_')}"
        )
    return recipe


def _built(recipe: Recipe) -> keras.Optimizer | Schedule:
    config = copy.deepcopy({name: part for name, part in recipe.items() if name != "classes"})
    return keras.saving.deserialize_keras_object(config, recipe["classes"])


def _numbered(values: Sequence[object]) -> Mapping[str, object]:
    return {f"optimizer/{index}": value for index, value in enumerate(values)}
