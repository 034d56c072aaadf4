"""Checks of arguments and data, with messages that name the fault.

NumPy is imported late, because it would take a quarter of the time of `--help`.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any

from tfrl.errors import InputError, brief

if TYPE_CHECKING:
    import numpy as np


def integers(minimum: int, **values: Any) -> None:
    """Require whole numbers of at least `minimum`."""
    for name, value in values.items():
        if isinstance(value, bool) or not isinstance(value, numbers.Integral) or value < minimum:
            raise InputError(f"{name} must be a whole number of at least {minimum}, got {value!r}")


def within(name: str, value: Any, low: float, high: float = math.inf, ends: str = "[]") -> None:
    """Require a finite number in an interval; `ends` holds its two brackets."""
    if not (
        isinstance(value, numbers.Real)
        and math.isfinite(value)
        and (low <= float(value) if ends[0] == "[" else low < float(value))
        and (float(value) <= high if ends[1] == "]" else float(value) < high)
    ):
        raise InputError(f"{name} must be in {ends[0]}{low}, {high}{ends[1]}, got {value!r}")


def flags(**values: Any) -> None:
    """Require truth values."""
    for name, value in values.items():
        if value not in (True, False):
            raise InputError(f"{name} must be True or False, got {value!r}")


def choice(name: str, value: Any, options: Collection[str]) -> None:
    """Require one of a few words."""
    if value not in options:
        raise InputError(f"{name} must be one of {', '.join(options)}, got {value!r}")


def layer_sizes(widths: Any, name: str = "hidden_sizes") -> tuple[int, ...]:
    """Require a sequence of layer widths."""
    if not isinstance(widths, Iterable):
        raise InputError(f"{name} must be a sequence such as (64, 64), got {widths!r}")
    sizes = tuple(widths)
    integers(1, **{f"{name}[{i}]": size for i, size in enumerate(sizes)})
    return tuple(map(int, sizes))


def generator(seed: int | None) -> np.random.Generator:
    """A generator for `seed`; `None` asks the operating system for one."""
    import numpy as np

    if seed is not None:
        integers(0, seed=seed)
    return np.random.default_rng(seed)


def batch(name: str, values: Any, row_shape: tuple[int, ...], dtype: str = "float32") -> np.ndarray:
    """Require finite numbers of shape `[N, *row_shape]`, and return them as `dtype`."""
    import numpy as np

    try:
        with np.errstate(over="ignore"):
            array = np.asarray(values, dtype=dtype)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers ({brief(error)})") from None
    if array.ndim == 0 or array.shape[1:] != row_shape:
        expected = ", ".join(map(str, ("N", *row_shape)))
        raise InputError(f"{name} must have shape [{expected}], got {list(array.shape)}")
    if not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(array))[0][0]
        raise InputError(
            f"{name} holds NaN or infinity, first in row {row}: drop such rows, or fix the "
            "environment that produced them"
        )
    return array


def same_length(**arrays: np.ndarray) -> None:
    """Require arrays with one row for each transition."""
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(array)}" for name, array in arrays.items())
        raise InputError(f"the arrays must have the same number of rows, but {lengths}")
