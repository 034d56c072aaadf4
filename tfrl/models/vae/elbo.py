"""The VAE's loss, for its own updates and for those that add terms to it."""

import dataclasses

import numpy as np
import tensorflow as tf

from tfrl.losses import variational
from tfrl.networks.autoencoder import Autoencoder


@dataclasses.dataclass(kw_only=True)
class Elbo:
    """The negative evidence lower bound of `network`, with the VAE's settings and generator."""

    network: Autoencoder
    likelihood: str
    beta: float
    free_bits: float
    latent_dim: int
    rng: np.random.Generator
    may_be_new: bool = True  # False spares each update a look at the weights.

    def terms(
        self,
        x: tf.Tensor,
        mean: tf.Tensor,
        log_std: tf.Tensor,
        noise: tf.Tensor,
        beta: tf.Tensor | float,
    ) -> dict[str, tf.Tensor]:
        """The loss and its parts for each of the pictures `x`, given what the encoder says."""
        latents = variational.posterior(mean, log_std)
        outputs = self.network.decode(latents.loc + latents.scale * noise)
        fit = variational.log_likelihood(self.likelihood, outputs, x)
        kl = variational.kl_from_prior(latents)
        cost = tf.reduce_sum(tf.maximum(kl, self.free_bits), axis=-1)
        return {"loss": beta * cost - fit, "log_likelihood": fit, "kl": tf.reduce_sum(kl, axis=-1)}

    def noise(self, rows: int) -> np.ndarray:
        """The draws that `terms` takes for that many pictures."""
        return self.rng.standard_normal((rows, self.latent_dim), np.float32)

    def start_from(self, pictures: np.ndarray) -> None:
        """Give a new network the mean and spread of its first pictures' channels.

        Otherwise the first hundreds of updates go to the background, and flatten the small things.
        """
        if self.may_be_new and self.network.is_new:
            top = 255 if pictures.dtype == np.uint8 else 1
            values = pictures.reshape(-1, pictures.shape[-1]).astype(float) / top
            self.network.adapt(values, variational.output_for(self.likelihood, values.mean(axis=0)))
        self.may_be_new = False
