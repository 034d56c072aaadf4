"""An MLP in NumPy. For a few observations it is many times quicker than any call of TensorFlow."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "elu": lambda x: np.maximum(x, np.expm1(np.minimum(x, 0))),
    "swish": lambda x: 0.5 * x * (1 + np.tanh(0.5 * x)),
}


def serves(leaves: Sequence[Any]) -> bool:
    """Whether `Builder.features` has no weights for these leaves."""
    return all(leaf.kind in ("vector", "codes") for leaf in leaves)


def features(leaves: Sequence[Any], arrays: Sequence[np.ndarray]) -> np.ndarray:
    """What `Builder.features` computes."""
    found = []
    for leaf, array in zip(leaves, arrays, strict=True):
        rows = array.reshape(len(array), -1)
        if leaf.kind == "codes":
            pairs = zip(rows.T, leaf.counts, leaf.start, strict=True)
            found += [codes[:, None] - start == np.arange(n) for codes, n, start in pairs]
        else:
            found.append(rows if leaf.dtype is np.float32 else rows * np.float32(leaf.scale))
    if len(found) == 1 and found[0].dtype == np.float32:
        return found[0]
    return np.concatenate(found, axis=1, dtype=np.float32)


def tower(
    x: np.ndarray, weights: Mapping[str, np.ndarray], name: str, hidden: int, activation: str
) -> np.ndarray:
    """What `Builder.tower` computes with `hidden` hidden layers."""
    for index in range(hidden + 1):
        x = x.dot(weights[f"{name}_{index}/0"]) + weights[f"{name}_{index}/1"]
        if index < hidden:
            x = ACTIVATIONS[activation](x)
    return x
