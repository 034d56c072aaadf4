"""A VQ-VAE that sorts states into a few codes."""

from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfrl.learners.base import Learner, Metrics
from tfrl.learners.descent import Descent, minimize_all
from tfrl.losses import skills
from tfrl.networks.fast.flat import Network
from tfrl.networks.fast.packed import Packed

_ROUND = (50, 256)  # Updates in one call, and the states in each.
_RARE = 0.6  # A code that has less than this part of an even share of the states is placed anew.


class Codebook(NamedTuple):
    """One row for each code."""

    codes: np.ndarray
    centroids: np.ndarray  # What they decode to.
    shares: np.ndarray  # Of the states.


class Quantizer(Learner):
    """`config` has `skill_n`, `code_size`, `commitment` and `discover_updates`."""

    _main = "encoder"

    def __init__(self, config: Any, encoder: Network, decoder: Network) -> None:
        super().__init__(config, encoder)
        self.networks["decoder"] = decoder
        self._codes = keras.Variable(np.zeros((config.skill_n, config.code_size)), dtype="float32")
        for name, weights in {"decoder": decoder.weights, "codes": self._codes}.items():
            self.descents[name] = Descent(weights, config.learning_rate, config)
        self._encode, self._decode = Packed(lambda x: encoder([x])), Packed(lambda x: decoder([x]))
        self._nearest = Packed(lambda x: [skills.nearest(x, self._codes.value)])
        self._fitted = Packed(lambda share, batches: self._repeat(self._step, batches, share))

    def fit(self, states: np.ndarray, rng: np.random.Generator) -> Codebook:
        """Train on `[N, S]` standardised states, with a rate that falls to nothing."""
        rounds = -(-self._config.discover_updates // _ROUND[0])
        for index in range(rounds):
            if index <= rounds // 2:
                self._restart_rare_codes(states, rng, everything=index == 0)
            batches = states[rng.integers(len(states), size=_ROUND)]
            self._read(self._fitted(np.array(1 - index / rounds), batches))
        codes = self._codes.numpy()
        return Codebook(codes, self._decode(codes)[0], self._shares(self._encode(states)[0]))

    def _shares(self, encodings: np.ndarray) -> np.ndarray:
        counts = np.bincount(self._nearest(encodings)[0], minlength=self._config.skill_n)
        return counts / len(encodings)

    def _restart_rare_codes(
        self, states: np.ndarray, rng: np.random.Generator, everything: bool
    ) -> None:
        """As k-means++ starts: at an encoding that is drawn by its squared distance to the rest."""
        encodings, codes = self._encode(states)[0], self._codes.numpy()
        kept = (self._shares(encodings) >= _RARE / len(codes)) & (not everything)
        for index in np.flatnonzero(~kept):
            gaps = np.square(encodings[:, None] - codes[kept], dtype=float).sum(axis=2)
            weights = gaps.min(axis=1, initial=1e30) + 1e-30
            codes[index], kept[index] = rng.choice(encodings, p=weights / weights.sum()), True
        self._codes.assign(codes)

    def _step(self, states: tf.Tensor) -> tuple[Metrics, tf.Tensor]:
        def loss() -> tuple[tf.Tensor, tf.Tensor]:
            (encodings,) = self.networks["encoder"]([states])
            codes, gaps = skills.quantised(encodings, self._codes.value, self._config.commitment)
            errors = tf.reduce_sum(tf.square(self.networks["decoder"]([codes])[0] - states), axis=1)
            return (tf.reduce_mean(errors + gaps),) * 2

        return {"loss": minimize_all(list(self.descents.values()), loss)}, tf.zeros([])
