"""A convolutional variational autoencoder (Kingma and Welling 2014)."""

import contextlib
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tfrl import checks, device
from tfrl.errors import InputError
from tfrl.images import depth, pixels, summaries
from tfrl.images.store import PictureSource, PictureStore
from tfrl.losses import variational
from tfrl.models.vae.elbo import Elbo
from tfrl.models.vae.updater import Updater
from tfrl.networks import optimizers
from tfrl.networks.autoencoder import Autoencoder
from tfrl.serializable import Serializable

_MOST_ROWS = 64  # In one call of the encoder or the decoder.


class VAE(Serializable):
    """Turns pictures into `latent_dim` numbers, and back.

    Pictures are `[N, H, W, C]` or flattened, as `uint8`, as floats in [0, 1], or as `uint16` once
    it has a `white_level`.

    Args:
        img_size: `(H, W)`.
        channels: 1 for grey, 3 for colour, and a multiple of those for stacked frames.
        lr: Adam's learning rate, or a Keras schedule over the updates.
        step: the first value of the update counter.
        likelihood: `bernoulli`, `continuous_bernoulli` or `gaussian`, for each pixel.
        beta: the weight of the KL term.
        free_bits: the nats that each latent of each picture may hold at no cost.
        filters: the channels of each convolution. Each halves the picture.
        keypoints: if not 0, encode the positions of this many learned features. That suits small
            objects on a plain background.
        optimizer: a Keras optimiser, whose configuration takes the place of Adam and `lr`.

    Attributes:
        step: the update counter.
        elbo: its loss, which a `PixelMPCAgent` adds to.
    """

    def __init__(
        self,
        latent_dim: int,
        img_size: tuple[int, int] = (64, 64),
        channels: int = 3,
        lr: float | keras.optimizers.schedules.LearningRateSchedule = 1e-4,
        step: int = 0,
        batch_size: int = 32,
        *,
        likelihood: str = "bernoulli",
        beta: float = 1.0,
        free_bits: float = 0.0,
        filters: Sequence[int] = (32, 32, 64, 64),
        keypoints: int = 0,
        optimizer: keras.Optimizer | None = None,
        seed: int | None = None,
    ) -> None:
        height, width = img_size = pixels.size("img_size", img_size, ("height", "width"))  # type: ignore[assignment]
        filters = checks.layer_sizes(filters, "filters")
        checks.integers(1, latent_dim=latent_dim, channels=channels, batch_size=batch_size)
        checks.integers(1, **{"the number of filters": len(filters)})
        checks.integers(0, step=step, keypoints=keypoints)
        lr, optimizer = optimizers.recorded(lr, optimizer, "lr", 1e-4)
        checks.within("beta", beta, 0, ends="[)")
        checks.within("free_bits", free_bits, 0, ends="[)")
        checks.choice("likelihood", likelihood, variational.LIKELIHOODS)
        self.quick_init(locals())
        self.latent_dim, self.img_size, self.channels = int(latent_dim), img_size, int(channels)
        self.step = int(step)
        self._shape = (height, width, self.channels)
        self.batch_size = batch_size
        self._config = optimizers.OptimizerConfig(learning_rate=lr, optimizer=optimizer)
        self._rng = checks.generator(seed)
        self._network = Autoencoder(
            self._shape, filters, self.latent_dim, int(keypoints), self._rng
        )
        self._encode = device.Compiled(lambda x: self._network.encode(unit_range(x))[0])
        self._decode = device.Compiled(self._expected_picture)
        self.elbo = Elbo(
            network=self._network,
            likelihood=likelihood,
            beta=beta,
            free_bits=float(free_bits),
            latent_dim=self.latent_dim,
            rng=self._rng,
        )
        self._updater: Updater | None = None  # Until the first update.
        self._white_level: int | None = None

    _lent_variables = property(lambda self: self.encoder.variables)

    @property
    def encoder(self) -> keras.Model:
        """Pixels to latent means, in stock Keras layers that share these weights.

        It takes 0 to 255, or 0 to `white_level` if there is one.
        """
        return self._network.encoder

    @property
    def white_level(self) -> int | None:
        """The value of 16-bit pictures that is white. The first such set that it fits decides."""
        return self._white_level

    @white_level.setter
    def white_level(self, white: int | None) -> None:
        if white is not None:
            checks.integers(2, white_level=white)
            white = int(white)
        if white != self._white_level:
            self._white_level = white
            self._network.take_pixels_up_to(white)

    def fit(
        self,
        images: ArrayLike | os.PathLike[str],
        epochs: int = 10,
        *,
        log_dir: str | os.PathLike[str] | None = None,
    ) -> dict[str, float]:
        """Train for `epochs` more passes over `images`, and return the last one's mean losses.

        Args:
            images: an array; or the path of a picture folder, a `.npy` or a `.npz` file, which is
                resized and need not fit in memory.
            log_dir: where to write losses and pictures for TensorBoard.
        """
        checks.integers(1, epochs=epochs)
        with self._opened(images) as pictures, summaries.writer(log_dir) as log:
            count = len(pictures)
            size = min(self.batch_size, count)
            for _ in range(epochs):
                # The last batch is filled from the start of the order, to keep its shape.
                order = np.resize(self._rng.permutation(count), (math.ceil(count / size), size))
                losses = []
                for indices in order:
                    losses.append(self.train_step(batch := pictures[indices]))
                    if self.step % summaries.EVERY == 0 or len(losses) == len(order):
                        summaries.scalars(log, losses[-1], self.step)
                if log is not None:
                    summaries.pictures(log, batch, self.reconstruct(batch), self.step)
        return {name: float(np.mean([each[name] for each in losses])) for name in losses[0]}

    def train_step(self, data: ArrayLike, beta: float | None = None) -> dict[str, float]:
        """Make one update on the pictures `data`. `beta` replaces the VAE's own for this one.

        Returns:
            The batch's mean `loss`, `log_likelihood` and `kl` before the update, in nats.
        """
        beta = self.elbo.beta if beta is None else beta
        checks.within("beta", beta, 0, ends="[)")
        pictures, _ = pixels.batch("data", data, self._shape, self.white_level)
        checks.integers(1, **{"the number of pictures": len(pictures)})
        self.elbo.start_from(pictures)
        weights = np.full(len(pictures), beta, np.float32)
        losses = self._started()(pictures, self.elbo.noise(len(pictures)), weights)
        self.step += 1
        return losses

    def encode(self, images: ArrayLike) -> np.ndarray:
        """The latent means of the pictures, `[N, latent_dim]`; for one picture, `[latent_dim]`."""
        pictures, single = pixels.batch("images", images, self._shape, self.white_level)
        codes = _in_batches(self._encode, pictures, (self.latent_dim,))
        return codes[0] if single else codes

    def decode(self, z: ArrayLike) -> np.ndarray:
        """The expected picture for each row of latents, as floats in [0, 1]."""
        single = np.ndim(z) == 1
        z = checks.batch("z", [z] if single else z, (self.latent_dim,))
        pictures = _in_batches(self._decode, z, self._shape)
        return pictures[0] if single else pictures

    def reconstruct(self, images: ArrayLike) -> np.ndarray:
        """`decode(encode(images))`."""
        return self.decode(self.encode(images))

    def sample(self, n: int = 1, *, seed: int | None = None) -> np.ndarray:
        """Decode `n` draws from the prior. They do not affect training."""
        checks.integers(1, n=n)
        return self.decode(checks.generator(seed).standard_normal((n, self.latent_dim)))

    def get_params(self) -> dict[str, keras.Variable]:
        return dict(self._network.weights)

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {
            "step": self.step,
            "white_level": self.white_level,
            "rng": self._rng.bit_generator.state,
            "optimizer": [] if self._updater is None else self._updater.optimizer.get_state(),
        }

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self.step, self._rng.bit_generator.state = state["step"], state["rng"]
        self.elbo.may_be_new, self.white_level = True, state.get("white_level")
        if state["optimizer"]:
            self._started().optimizer.set_state(state["optimizer"])
        else:
            self._updater = None

    def new_optimizer(self, others: Sequence[keras.Variable] = ()) -> optimizers.Optimizer:
        """One with its settings, for its weights and for `others` that train along with them."""
        return self._config.started([*self._network.learned, *others])

    def _started(self) -> Updater:
        def terms(pictures: tf.Tensor, noise: tf.Tensor, beta: tf.Tensor) -> dict[str, tf.Tensor]:
            x = unit_range(pictures)
            return self.elbo.terms(x, *self._network.encode(x), noise, beta)

        self._updater = self._updater or Updater(terms, self.new_optimizer())
        return self._updater

    def _expected_picture(self, z: tf.Tensor) -> tf.Tensor:
        mean = variational.pixel_distribution(self.elbo.likelihood, self._network.decode(z)).mean()
        return tf.clip_by_value(mean, 0.0, 1.0)

    @contextlib.contextmanager
    def _opened(self, images: ArrayLike | os.PathLike[str]) -> Iterator[np.ndarray | PictureStore]:
        if isinstance(images, str | os.PathLike):
            source = PictureSource(images)
            white = self.white_level or source.white_level
            with contextlib.closing(PictureStore(self._shape)) as store:
                store.extend(source.read(self._shape, white))
                self.white_level = white
                yield store
            return
        images, _ = pixels.laid_out("images", pixels.as_array("images", images), self._shape)
        self.white_level = self.white_level or depth.white_level(images)
        pictures = pixels.in_range("images", images, self.white_level)
        if not len(pictures):
            raise InputError("fit was given no pictures: collect some first")
        if pictures.dtype == np.uint8:
            pixels.require_light("images", pictures.max())
        yield pictures


def unit_range(pictures: tf.Tensor) -> tf.Tensor:
    """`uint8` pictures as floats in [0, 1]; floats as they are."""
    return tf.cast(pictures, tf.float32) / 255.0 if pictures.dtype == tf.uint8 else pictures


def _in_batches(run: device.Compiled, rows: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Batches are padded to a power of two, so that few programs are compiled."""
    if len(rows) == 1:  # As in acting, where the time of the call itself counts.
        return run(rows).numpy()
    results = np.empty((len(rows), *shape), np.float32)
    for start in range(0, len(rows), _MOST_ROWS):
        part = rows[start : start + _MOST_ROWS]
        count = len(part)
        if (size := 1 << (count - 1).bit_length()) > count:
            part = np.resize(part, (size, *part.shape[1:]))
        results[start : start + count] = run(part).numpy()[:count]
    return results
