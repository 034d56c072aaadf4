"""An MLP in NumPy. For a few observations it is many times quicker than any call of TensorFlow."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from tfrl.networks.fast.flat import Network
from tfrl.networks.goal_frame import GoalFrame
from tfrl.networks.standardiser import Leaf, Standardiser

_ROWS = 8  # That it is tried on.
_ZERO = np.zeros((), np.float32)  # Quicker than a Python number.
ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda x: np.maximum(x, _ZERO),
    "tanh": np.tanh,
    "elu": lambda x: np.maximum(x, np.expm1(np.minimum(x, 0))),
    "swish": lambda x: 0.5 * x * (1 + np.tanh(0.5 * x)),
}


class Mirror:
    """The first output of a `network` that is `Builder.features` and then one `Builder.tower`.

    Args:
        layers: the names of each kernel and bias of that tower.
        finish: applied to the tower's output.

    Attributes:
        is_plausible: whether the network's inputs are all of a kind that it serves.
    """

    def __init__(
        self,
        network: Network,
        leaves: Sequence[Leaf],
        standardiser: Standardiser,
        frame: GoalFrame | None,
        layers: Sequence[tuple[str, str]],
        activation: str,
        finish: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> None:
        self._network, self._inputs = network, (leaves, standardiser, frame)
        self._layers, self._activation, self._finish = layers, activation, finish
        self.is_plausible = len(network.model.inputs) == len(leaves) and serves(leaves)

    def __call__(
        self, arrays: Sequence[np.ndarray], weights: Mapping[str, np.ndarray] | None = None
    ) -> np.ndarray:
        leaves, standardiser, frame = self._inputs
        x, weights = (
            features(leaves, arrays, standardiser, frame),
            weights or self._network.arrays(),
        )
        for index, (kernel, bias) in enumerate(self._layers):
            x = (ACTIVATIONS[self._activation](x) if index else x).dot(weights[kernel])
            x += weights[bias]
        return self._finish(x) if self._finish else x

    def is_faithful(self) -> bool:
        """Whether it gives what the network does, for random weights and observations.

        So whoever changes the architecture need not know of this copy: it is then not used.
        """
        network, leaves, rng = self._network, self._inputs[0], np.random.default_rng(0)
        if not self.is_plausible:
            return False
        vector = rng.standard_normal(tuple(network.weights.shape), np.float32)
        weights = network.by_layer(vector)
        for array in weights.values():
            array /= np.sqrt(len(array) if array.ndim > 1 else 1)
        arrays = [_drawn(leaf, rng) for leaf in leaves]
        try:
            ours = self(arrays, weights)
        except (KeyError, ValueError):  # Other layers, or other shapes.
            return False
        theirs = network.bound(False, vector)(arrays)[0].numpy()
        # A GPU multiplies with three digits.
        return ours.shape == theirs.shape and abs(ours - theirs).max() <= 5e-3 * abs(theirs).max()


def serves(leaves: Sequence[Leaf]) -> bool:
    """Whether `Builder.features` has no weights for these leaves."""
    return all(leaf.kind in ("vector", "codes") for leaf in leaves)


def features(
    leaves: Sequence[Leaf],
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


def _drawn(leaf: Leaf, rng: np.random.Generator) -> np.ndarray:
    if leaf.kind == "codes":
        codes = leaf.start + rng.integers(leaf.counts, size=(_ROWS, len(leaf.counts)))
        return codes.reshape(_ROWS, *leaf.shape).astype(leaf.dtype)
    return (rng.random((_ROWS, *leaf.shape)) / leaf.scale).astype(leaf.dtype)
