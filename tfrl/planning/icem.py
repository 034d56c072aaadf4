"""iCEM (Pinneri et al. 2020): the cross-entropy method, made to do with few samples."""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from tfrl import checks
from tfrl.planning import noise
from tfrl.planning.base import Bounds, Objective, best_of, require_smoothable
from tfrl.planning.cem import KEEP, elite_moments


@dataclasses.dataclass(frozen=True, kw_only=True)
class ICEM:
    """A `planner` for continuous actions, which draws smooth plans and remembers its best ones.

    Args:
        candidates: plans drawn in the first iteration.
        elites: the best plans of an iteration, which the next one is fitted to.
        initial_std: the spread around the warm start, as a share of each action's range.
        noise_beta: the noise's power falls as `1 / frequency**noise_beta`. 0 is white noise.
        decay: each iteration draws this many times fewer plans, but at least `2 * elites`.
        kept_share: of the elites, which compete again in the next iteration and the next step.
    """

    candidates: int = 64
    elites: int = 10
    iterations: int = 3
    initial_std: float = 0.25
    noise_beta: float = 2.0
    decay: float = 1.3
    kept_share: float = 0.3

    def __post_init__(self) -> None:
        checks.integers(1, elites=self.elites, iterations=self.iterations)
        checks.integers(self.elites, candidates=self.candidates)
        checks.within("initial_std", self.initial_std, 0, ends="()")
        checks.within("noise_beta", self.noise_beta, 0, 20)
        checks.within("decay", self.decay, 1, ends="[)")
        checks.within("kept_share", self.kept_share, 0, 1)

    def plans_at_once(self, horizon: int, discrete: bool) -> int:
        require_smoothable(type(self).__name__, horizon, discrete)
        return self.candidates

    def __call__(
        self, objective: Objective, start: tf.Tensor, bounds: Bounds, seed: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        none = start[:, None][:, :0]
        return self.search(objective, start, bounds, seed, none, {"elites": none})[:2]

    def initial_state(self, start: np.ndarray) -> Mapping[str, np.ndarray]:
        """The `elites` `[M, K, H, A]` that compete again in the next step."""
        return {"elites": np.repeat(start[:, None], self.kept, axis=1)}

    @property
    def kept(self) -> int:
        """The number of elites that compete again."""
        return math.ceil(self.kept_share * self.elites - 1e-9)

    @property
    def populations(self) -> list[int]:
        """The plans that each iteration draws."""
        least = min(2 * self.elites, self.candidates)
        return [max(int(self.candidates / self.decay**i), least) for i in range(self.iterations)]

    def search(
        self,
        objective: Objective,
        start: tf.Tensor,
        bounds: Bounds,
        seed: tf.Tensor,
        proposals: tf.Tensor,
        state: Mapping[str, tf.Tensor],
    ) -> tuple[tf.Tensor, tf.Tensor, Mapping[str, tf.Tensor]]:
        """The last step's elites and the `proposals` join the first iteration."""
        guesses = tf.concat([state["elites"], proposals], axis=1)
        envs, horizon, size = start.shape
        counts = self.populations
        draws = noise.coloured([envs, sum(counts), horizon, size], self.noise_beta, seed)
        mean = start
        std = tf.broadcast_to(self.initial_std * (bounds.high - bounds.low), start.shape)
        leaders, top = guesses[:, :0], tf.zeros([envs, 0])
        for i, own in enumerate(tf.split(draws, counts, axis=1)):
            fresh = [mean[:, None] + std[:, None] * own]
            fresh += [guesses] * (i == 0) + [mean[:, None]] * (i == self.iterations - 1)
            plans = tf.clip_by_value(tf.concat(fresh, axis=1), bounds.low, bounds.high)
            # The objective repeats its noise, so old scores still hold.
            scores = tf.concat([objective(plans), top], axis=1)
            plans = tf.concat([plans, leaders], axis=1)
            elite_mean, variance = elite_moments(plans, scores, self.elites)
            mean = KEEP * mean + (1 - KEEP) * elite_mean
            std = KEEP * std + (1 - KEEP) * tf.sqrt(variance)
            top, index = tf.math.top_k(scores, max(self.kept, 1))
            leaders = tf.gather(plans, index, batch_dims=1)
        return *best_of(leaders, top), {"elites": bounds.shifted(leaders[:, : self.kept])}
