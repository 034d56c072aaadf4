"""An MLP in NumPy. For a few observations it is many times quicker than any call of TensorFlow."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tfrl.networks.goal_frame import GoalFrame
from tfrl.networks.standardiser import Standardiser

_ZERO = np.zeros((), np.float32)  # Quicker than a Python number.
ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda x: np.maximum(x, _ZERO),
    "tanh": np.tanh,
    "elu": lambda x: np.maximum(x, np.expm1(np.minimum(x, 0))),
    "swish": lambda x: 0.5 * x * (1 + np.tanh(0.5 * x)),
}


def serves(leaves: Sequence[Any]) -> bool:
    """Whether `Builder.features` has no weights for these leaves."""
    return all(leaf.kind in ("vector", "codes") for leaf in leaves)


def features(
    leaves: Sequence[Any],
    arrays: Sequence[np.ndarray],
    standardiser: Standardiser | None = None,
    frame: GoalFrame | None = None,
) -> np.ndarray:
    """What `Builder.features` computes."""
    if len(arrays) == 1 and arrays[0].ndim == 2 and leaves[0].dtype is np.float32:
        return standardiser(leaves[0], arrays[0]) if standardiser else arrays[0]
    gap, found = [frame(np, arrays)] if frame else [], []
    for leaf, array in zip(leaves, arrays, strict=True):
        rows = array.reshape(len(array), -1)
        if leaf.kind == "codes":
            pairs = zip(rows.T, leaf.counts, leaf.start, strict=True)
            found += [codes[:, None] - start == np.arange(n) for codes, n, start in pairs]
        elif leaf.dtype is np.float32:
            found.append(standardiser(leaf, rows) if standardiser else rows)
        else:
            found.append(rows * np.float32(leaf.scale))
    return np.concatenate(found + gap, axis=1, dtype=np.float32)


def tower_names(name: str, hidden: int) -> list[tuple[str, str]]:
    """Those of the kernels and biases of a `Builder.tower` with that many hidden layers."""
    return [(f"{name}_{index}/0", f"{name}_{index}/1") for index in range(hidden + 1)]


def tower(
    x: np.ndarray,
    weights: Mapping[str, np.ndarray],
    names: Sequence[tuple[str, str]],
    activation: str,
) -> np.ndarray:
    """What `Builder.tower` computes."""
    for index, (kernel, bias) in enumerate(names):
        x = (ACTIVATIONS[activation](x) if index else x).dot(weights[kernel])
        x += weights[bias]
    return x
