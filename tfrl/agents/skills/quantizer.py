"""A VQ-VAE that sorts states into a few codes."""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfrl.agents.skills.settings import EDLSettings
from tfrl.device import Compiled
from tfrl.learners.base import Learner, Metrics
from tfrl.learners.descent import Descent
from tfrl.losses import skills
from tfrl.networks.fast.flat import Network

_ROUND = (50, 256)  # Updates in one call, and the states in each.
_RARE = 0.6  # A code that has less than this part of an even share of the states is placed anew.


class Codebook(NamedTuple):
    """One row for each code."""

    codes: np.ndarray
    centroids: np.ndarray  # What they decode to.
    shares: np.ndarray  # Of the states.


class Quantizer(Learner):
    """Trains an encoder, a decoder and the codes between them."""

    _main = "encoder"
    _config: EDLSettings

    def __init__(self, config: EDLSettings, encoder: Network, decoder: Network) -> None:
        super().__init__(config, encoder)
        self._add("decoder", decoder)
        self._codes = keras.Variable(np.zeros((config.skill_n, config.code_size)), dtype="float32")
        self.descents["codes"] = Descent(
            self._codes, config.learning_rate, config, [self._codes.shape]
        )
        self._encode, self._decode = (
            Compiled(lambda x: encoder([x])).packed,
            Compiled(lambda x: decoder([x])).packed,
        )
        self._nearest = Compiled(lambda x: [skills.nearest(x, self._codes.value)]).packed
        self._fitted = Compiled(
            lambda share, batches: self._repeat(self._step, batches, share)
        ).packed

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
        with self._training(*self.descents) as minimise:
            (encodings,) = self.networks["encoder"]([states])
            codes, gaps = skills.quantised(encodings, self._codes.value, self._config.commitment)
            errors = tf.reduce_sum(tf.square(self.networks["decoder"]([codes])[0] - states), axis=1)
            loss = tf.reduce_mean(errors + gaps)
            minimise(loss)
        return {"loss": loss}, tf.zeros([])
