"""Training a VAE so that its codes also predict the next codes and the reward."""

import collections
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl.envs.spaces import ActionCoder
from tfrl.images import pixels
from tfrl.models.vae.updater import Updater
from tfrl.models.vae.vae import VAE, unit_range
from tfrl.networks import activations
from tfrl.networks.ensemble import EnsembleMLP
from tfrl.replay.films import Films
from tfrl.serializable import assign

_STEPS = 2  # That the predictor looks ahead.
_HIDDEN = (64, 64)
_TYPICAL_CHANGE = 0.3  # Of a code in one step. Dividing by it gives the predictor unit inputs.
_WARM_UP = 600  # Updates. The easiest code to predict is an empty one, so let one form first.
_REPORTED = 50  # The last updates, whose losses are averaged.


class PredictiveTrainer:
    """Adds two small networks to the VAE's loss, which serve only to shape its codes.

    Reconstruction alone leaves codes too coarse to tell a speed from two of them.

    Args:
        history: the frames that make up a state.
        prediction_weight: on the squared error of the next codes, as a share of their variance.
        reward_weight: on the squared error of the standardised reward.
        max_shift: the pixels by which a clip may be moved along each axis.
    """

    def __init__(
        self,
        vae: VAE,
        coder: ActionCoder,
        history: int,
        prediction_weight: float,
        reward_weight: float,
        max_shift: int,
        rng: np.random.Generator,
    ) -> None:
        self._vae, self._coder, self._history, self._rng = vae, coder, history, rng
        self._max_shift = max_shift
        self._prediction_weight, self._reward_weight = prediction_weight, reward_weight
        size, inputs = vae.latent_dim, history * vae.latent_dim + coder.size
        self._change = EnsembleMLP(1, (inputs, *_HIDDEN, size), activations.swish, rng)
        self._reward = EnsembleMLP(1, (inputs + size, *_HIDDEN, 1), activations.swish, rng)
        heads = {"change": self._change, "reward": self._reward}
        self._own = {
            f"{name}/{k}": w for name, head in heads.items() for k, w in head.weights.items()
        }
        self._update = Updater(self._terms, vae.new_optimizer(list(self._own.values())))

    def train(self, films: Films, updates: int) -> dict[str, float]:
        """Make `updates` updates. The rate falls in the last third, which sharpens the codes."""
        vae, coder = self._vae, self._coder
        rewards = np.concatenate([episode["rewards"] for episode in films.episodes])
        centre, spread = rewards.mean(), rewards.std() or 1.0
        middle, reach = (coder.high + coder.low) / 2, np.maximum(coder.high - coder.low, 1e-6) / 2
        usual_variance = 0.0
        recent: collections.deque[dict[str, float]] = collections.deque(maxlen=_REPORTED)
        batches = films.clips(vae.batch_size, self._history, _STEPS, self._rng)
        for done, clips in enumerate(itertools.islice(batches, updates)):
            vae.elbo.start_from(clips.frames)
            actions = coder.encode(np.concatenate(clips.actions)).reshape(*clips.real.shape, -1)
            self._update.optimizer.scale_rate(min(1, 3 * (1 - done / updates) + 0.05))
            weight = self._prediction_weight * min(1, vae.step / _WARM_UP) ** 2
            losses = self._update(
                pixels.shifted(clips.frames, self._max_shift, self._rng),
                (actions - middle) / reach,
                ((clips.rewards - centre) / spread).astype(np.float32),
                clips.real.astype(np.float32),
                vae.elbo.noise(len(actions)),
                np.full(len(actions), usual_variance / 2, np.float32),
                np.full(len(actions), weight, np.float32),
            )
            usual_variance += (losses["code_variance"] - usual_variance) / min(done + 1, 50)
            recent.append(losses)
            vae.step += 1
        return {name: float(np.mean([each[name] for each in recent])) for name in recent[0]}

    def get_state(self) -> dict[str, Any]:
        params = {name: np.array(weight.numpy()) for name, weight in self._own.items()}
        return {"params": params, "optimizer": self._update.optimizer.get_state()}

    def set_state(self, state: Mapping[str, Any]) -> None:
        assign(self._own, state["params"])
        self._update.optimizer.set_state(state["optimizer"])

    def _terms(
        self,
        frames: tf.Tensor,
        actions: tf.Tensor,
        rewards: tf.Tensor,
        real: tf.Tensor,
        noise: tf.Tensor,
        least_variance: tf.Tensor,
        weight: tf.Tensor,
    ) -> dict[str, tf.Tensor]:
        """The loss of each clip. Only its last frame is decoded, which halves the work."""
        x, (rows, length, *shape) = unit_range(frames), frames.shape
        elbo = self._vae.elbo
        encoded = elbo.network.encode(tf.reshape(x, [-1, *shape]))
        codes, log_std = (tf.reshape(each, [rows, length, -1]) for each in encoded)
        terms = elbo.terms(x[:, -1], codes[:, -1], log_std[:, -1], noise, elbo.beta)

        past = tf.unstack(codes[:, : self._history], axis=1)[::-1]
        misses, reward_misses = [], []
        for step in range(_STEPS):
            inputs = tf.concat([*_with_changes(past), actions[:, step]], axis=-1)
            guess = past[0] + _TYPICAL_CHANGE * self._change(inputs[None])[0]
            reward = self._reward(tf.concat([inputs, guess], axis=-1)[None])[0, :, 0]
            misses.append(tf.reduce_sum(tf.square(guess - codes[:, self._history + step]), -1))
            reward_misses.append(tf.square(reward - rewards[:, step]))
            past = [guess, *past[:-1]]
        # Relative, or else shrinking the codes would lower it.
        variance = tf.fill([rows], tf.reduce_sum(tf.math.reduce_variance(codes, [0, 1])) + 1e-8)
        miss = tf.reduce_mean(real * tf.stack(misses, 1), 1) / variance
        reward_miss = tf.reduce_mean(real * tf.stack(reward_misses, 1), 1)
        # A batch whose clips all look alike would have a thousand times the usual gradient.
        trust = tf.stop_gradient(variance / tf.maximum(variance, least_variance))
        extra = trust * weight * miss + self._reward_weight * reward_miss
        errors = {"prediction_error": miss, "reward_error": reward_miss, "code_variance": variance}
        return terms | errors | {"loss": terms["loss"] + extra}


def _with_changes(codes: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    return [codes[0], *((new - old) / _TYPICAL_CHANGE for new, old in itertools.pairwise(codes))]
