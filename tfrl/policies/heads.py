"""How a network's outputs become actions: in NumPy to act, and in Keras to export."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from keras import ops

from tfrl.losses.policy import LOG_STD_RANGE


@dataclasses.dataclass(frozen=True)
class Head:
    """Actions are in the form of `UnitActions`.

    Attributes:
        width: outputs for each action, or for each entry of one.
        best: the deterministic action, written for `np` and for `keras.ops` alike.
        draw: a random action, if the policy has those.
    """

    width: int
    best: Callable[[Any, Any], Any]
    draw: Callable[[np.ndarray, np.random.Generator], np.ndarray] | None = None


def _halves(outputs: Any) -> tuple[Any, Any]:
    size = outputs.shape[1] // 2
    return outputs[:, :size], outputs[:, size:]


def _argmax(xp: Any, outputs: Any) -> Any:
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


def _concentrations(xp: Any, outputs: Any) -> tuple[Any, Any]:
    return _halves(1 + (np.logaddexp(outputs, 0) if xp is np else ops.softplus(outputs)))


def _beta_mean(xp: Any, outputs: Any) -> Any:
    a, b = _concentrations(xp, outputs)
    return (a - b) / (a + b)


def _beta(outputs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (2 * rng.beta(*_concentrations(np, outputs)) - 1).astype(np.float32)


HEADS = {
    "greedy": Head(1, _argmax),
    "categorical": Head(1, _argmax, _gumbel_max),
    "deterministic": Head(1, lambda xp, outputs: xp.tanh(outputs)),
    "squashed": Head(
        2,
        lambda xp, outputs: xp.tanh(_halves(outputs)[0]),
        lambda outputs, rng: np.tanh(_normal(outputs, rng)),
    ),
    "gaussian": Head(2, lambda _, outputs: _halves(outputs)[0], _normal),
    "beta": Head(2, _beta_mean, _beta),
}
