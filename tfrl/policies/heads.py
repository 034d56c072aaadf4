"""How a network's outputs become actions: in NumPy to act, and in Keras to export."""

import dataclasses
from collections.abc import Callable
from types import ModuleType
from typing import TypeAlias

import numpy as np
from keras import KerasTensor, ops

from tfrl.losses.policy import LOG_STD_RANGE

Values: TypeAlias = "np.ndarray | KerasTensor"
_NORMAL = "the means and then the log standard deviations"


@dataclasses.dataclass(frozen=True)
class Head:
    """Actions are in the form of `UnitActions`.

    Attributes:
        width: outputs for each action, or for each entry of one.
        meaning: what those are, for a user whose network must give them.
        best: the deterministic action, written for `np` and for `keras.ops` alike.
        draw: a random action, if the policy has those.
        name: that of the outputs among an agent's `networks`, if they are there.
    """

    width: int
    meaning: str
    best: Callable[[ModuleType, Values], Values]
    draw: Callable[[np.ndarray, np.random.Generator], np.ndarray] | None = None
    name: str = ""


def _halves(outputs: Values) -> tuple[Values, Values]:
    size = outputs.shape[1] // 2
    return outputs[:, :size], outputs[:, size:]


def _argmax(xp: ModuleType, outputs: Values) -> Values:
    if xp is np:
        return outputs.argmax(axis=1)
    # On floats, Keras's argmax emits a Bitcast, which ONNX lacks.
    is_best = ops.equal(outputs, ops.max(outputs, axis=1, keepdims=True))
    return ops.argmax(ops.cast(is_best, "int32"), axis=1)


def _gumbel_max(logits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1).astype(np.int32)


def _normal(outputs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    mean, log_std = _halves(outputs)
    noise = rng.standard_normal(mean.shape, np.float32)
    return mean + np.exp(log_std.clip(*LOG_STD_RANGE)) * noise


def _concentrations(xp: ModuleType, outputs: Values) -> tuple[Values, Values]:
    return _halves(1 + (np.logaddexp(outputs, 0) if xp is np else ops.softplus(outputs)))


def _beta_mean(xp: ModuleType, outputs: Values) -> Values:
    a, b = _concentrations(xp, outputs)
    return (a - b) / (a + b)


def _beta(outputs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (2 * rng.beta(*_concentrations(np, outputs)) - 1).astype(np.float32)


HEADS = {
    "greedy": Head(1, "one for each action", _argmax, name="q"),
    "categorical": Head(1, "a logit for each action", _argmax, _gumbel_max, "logits"),
    "deterministic": Head(1, "the action before its tanh", lambda xp, outputs: xp.tanh(outputs)),
    "squashed": Head(
        2,
        f"{_NORMAL} before the tanh",
        lambda xp, outputs: xp.tanh(_halves(outputs)[0]),
        lambda outputs, rng: np.tanh(_normal(outputs, rng)),
    ),
    "gaussian": Head(2, _NORMAL, lambda _, outputs: _halves(outputs)[0], _normal),
    "beta": Head(2, "the two concentrations before their softplus", _beta_mean, _beta),
}
