"""Users' Keras optimisers and schedules as settings. Asking about them does not import Keras."""

import sys
from collections.abc import Mapping
from typing import Any

from tfrl.errors import InputError


def is_schedule(value: object) -> bool:
    """Whether it is a Keras `LearningRateSchedule`."""
    keras = sys.modules.get("keras")
    return keras is not None and isinstance(value, keras.optimizers.schedules.LearningRateSchedule)


def is_described(value: object) -> bool:
    """Whether it is an optimiser as `spelled_out` leaves it."""
    return isinstance(value, dict) and isinstance(value.get("class"), type)


def spelled_out(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With a Keras `optimizer` as its class and configuration, which can be stored and compared.

    Its rate becomes the default of `learning_rate`, and a schedule turns the default decay off.
    """
    found, keras = dict(settings), sys.modules.get("keras")
    if keras is not None and isinstance(optimizer := found.get("optimizer"), keras.Optimizer):
        try:
            config = optimizer.get_config()
        except NotImplementedError:
            raise InputError(
                "the optimizer's schedule has no get_config: add that, or give the schedule as "
                "learning_rate"
            ) from None
        rate, _ = config.pop("learning_rate"), config.pop("name")
        # Keras has no public way to a schedule of the user's own class.
        found.setdefault(
            "learning_rate", rate if isinstance(rate, float) else optimizer._learning_rate
        )
        found["optimizer"] = {"class": type(optimizer), **config}
    if is_schedule(found.get("learning_rate")):
        found.setdefault("decay_steps", 0)
    return found
