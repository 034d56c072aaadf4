"""The VAE's two networks, of stock Keras layers.

The Keras models own the weights, and are what users take away. tfrl computes the same functions
from those weights with `convolution`, which trains faster.
"""

import math
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from tfrl import memory
from tfrl.networks.fast import convolution

_HIDDEN = 256
_FIRST_LOG_STD = -2.0  # Codes that start with little noise are less often ignored by the decoder.
_REACH = 3.0  # Keypoints lie within this of the centre, so that latents start at about unit size.
# Whitening takes a colour's spread to be at least this, and at least this share of the largest.
_MIN_SPREAD, _MIN_SHARE = 0.02, 0.25
_FLOAT = {"dtype": "float32"}  # Whatever the user's global Keras settings are.
_PICTURE = {"data_format": "channels_last", **_FLOAT}


class Autoencoder:
    """Each entry of `filters` halves the picture, which is first padded to a size that divides.

    With `keypoints`, the encoder stops after two halvings. It then finds where each of that many
    features lies, by a softmax over the picture (Finn et al. 2016), and the latents are linear in
    those positions.

    Attributes:
        encoder: pixels in 0 to 255 or to another white, `[N, H, W, C]`, to the latent means.
        decoder: latents to one number for each pixel and channel.
        weights: all of them, by name.
        learned: those that training changes.
    """

    def __init__(
        self,
        shape: tuple[int, int, int],
        filters: Sequence[int],
        latent_dim: int,
        keypoints: int,
        rng: np.random.Generator,
    ) -> None:
        self._shape, block = shape, 2 ** len(filters)
        self._padding = tuple((0, -size % block) for size in shape[:2])
        self._grid = (*(-(-size // block) for size in shape[:2]), filters[-1])
        settings = "latent_dim, img_size, filters or keypoints"
        memory.require_network((latent_dim, _HIDDEN, math.prod(self._grid)), 1, settings)
        memory.require_network((shape[2], *filters), 16, settings)
        memory.require_network((filters[0], keypoints, latent_dim), 1, settings)

        def options(name: str, relu: bool = True) -> dict[str, object]:
            start = keras.initializers.VarianceScaling(
                2.0 if relu else 0.5, seed=int(rng.integers(2**31))
            )
            return {
                "name": name,
                "kernel_initializer": start,
                "activation": "relu" if relu else None,
            }

        def dense(units: int, name: str, relu: bool = True) -> layers.Dense:
            return layers.Dense(units, **options(name, relu), **_FLOAT)

        self._centre = layers.DepthwiseConv2D(
            1, depthwise_initializer="ones", name="centre", **_PICTURE
        )
        self._whiten = layers.Conv2D(shape[2], 1, use_bias=False, name="whiten", **_PICTURE)
        self._down = [
            layers.Conv2D(count, 4, 2, "same", **options(f"down_{i}"), **_PICTURE)
            for i, count in enumerate(filters[:2] if keypoints else filters)
        ]
        self._features = dense(keypoints or _HIDDEN, "features", not keypoints)
        self._mean = dense(latent_dim, "mean", False)
        self._places = layers.Dense(2, use_bias=False, name="places", **_FLOAT)
        self._has_keypoints = bool(keypoints)
        self._log_std = layers.Dense(
            latent_dim,
            kernel_initializer="zeros",
            bias_initializer=keras.initializers.Constant(_FIRST_LOG_STD),
            name="log_std",
            **_FLOAT,
        )
        self._log_std.build((None, 2 * keypoints or _HIDDEN))
        self._expand = [dense(_HIDDEN, "expand"), dense(int(np.prod(self._grid)), "grid")]
        self._up = [
            layers.Conv2DTranspose(count, 4, 2, "same", **options(f"up_{i}", i > 0), **_PICTURE)
            for i, count in reversed(list(enumerate((shape[2], *filters[:-1]))))
        ]

        pad = layers.ZeroPadding2D(self._padding, name="pad", **_PICTURE)
        flatten = layers.Flatten(name="flatten", **_PICTURE)
        head = [*self._locators(), flatten] if keypoints else [flatten, self._features]
        self._encoding = [self._centre, self._whiten, pad, *self._down, *head, self._mean]
        self.take_pixels_up_to(None)
        self._whiten.kernel.assign(np.eye(shape[2])[None, None])
        self._centre.trainable = self._whiten.trainable = False
        self.decoder = keras.Sequential(
            [
                keras.Input((latent_dim,), **_FLOAT),
                *self._expand,
                layers.Reshape(self._grid, **_FLOAT),
                *self._up,
                layers.Cropping2D(self._padding, **_PICTURE),
            ],
            name="decoder",
        )
        learned = (*self._down, self._features, self._mean, self._log_std, *self._expand, *self._up)
        self.learned = [weight for layer in learned for weight in (layer.kernel, layer.bias)]
        self.weights = {
            f"{layer.name}/{name}": getattr(layer, name)
            for layer in (self._centre, *learned)
            for name in ("kernel", "bias")
        }
        self.weights["whiten/kernel"] = self._whiten.kernel
        if keypoints:
            self.weights["places/kernel"] = self._places.kernel

    @property
    def is_new(self) -> bool:
        """Whether the networks have yet to be given any statistics or weights."""
        return bool((self._whiten.kernel.numpy() == np.eye(self._shape[2])).all())

    def take_pixels_up_to(self, white: int | None) -> None:
        """Make `encoder` anew on the same weights: for deep pictures, or with `None` for bytes."""
        pixels = keras.Input(self._shape, name="pixels", **_FLOAT)
        x = _unit_range(pixels, white or 255)
        if white:
            x = layers.ReLU(max_value=1.0, name="at_most_white", **_FLOAT)(x)
        for layer in self._encoding:
            x = layer(x)
        self.encoder = keras.Model(pixels, x, name="encoder")

    def adapt(self, values: np.ndarray, output: np.ndarray) -> None:
        """Whiten pixels like `values` `[N, C]`, and start the output at `output` `[C]`."""
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(values, rowvar=False, bias=True)))
        floor = max(_MIN_SPREAD**2, _MIN_SHARE**2 * variances.max())
        matrix = axes / np.sqrt(np.maximum(variances, floor)) @ axes.T
        self._centre.bias.assign(-values.mean(axis=0))
        self._whiten.kernel.assign(matrix[None, None])
        self._up[-1].bias.assign(output)

    def encode(self, x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Pictures in [0, 1] to the latents' mean and raw log standard deviation."""
        x = x * self._centre.kernel[0, 0, :, 0] + self._centre.bias
        x = tf.pad(x, [(0, 0), *self._padding, (0, 0)])
        kernels = [layer.kernel for layer in self._down]
        kernels[0] = tf.matmul(self._whiten.kernel, kernels[0])  # Cheaper than whitening pixels.
        for layer, kernel in zip(self._down, kernels, strict=True):
            x = tf.nn.relu(convolution.halve(x, kernel) + layer.bias)
        rows = x.shape[0]
        if self._has_keypoints:
            scores = _affine(tf.reshape(x, [rows, -1, x.shape[-1]]), self._features)
            x = tf.nn.softmax(tf.transpose(scores, [0, 2, 1]))
            x = tf.reshape(tf.matmul(x, self._places.kernel), [rows, -1])
        else:
            x = tf.nn.relu(_affine(tf.reshape(x, [rows, -1]), self._features))
        return _affine(x, self._mean), _affine(x, self._log_std)

    def decode(self, z: tf.Tensor) -> tf.Tensor:
        """What `decoder` computes."""
        for layer in self._expand:
            z = tf.nn.relu(_affine(z, layer))
        x = tf.reshape(z, [-1, *self._grid])
        for layer in self._up:
            x = layer.activation(convolution.double(x, layer.kernel) + layer.bias)
        return x[:, : self._shape[0], : self._shape[1]]

    def _locators(self) -> list[keras.Layer]:
        """The layers from a feature map to the expected position of each keypoint, `[N, K, 2]`."""
        sides = (size + pad for size, (_, pad) in zip(self._shape, self._padding, strict=False))
        sizes = [side >> len(self._down) for side in sides]
        axes = [_REACH * (2 * (np.arange(size) + 0.5) / size - 1) for size in sizes]
        self._places.build((None, None, math.prod(sizes)))
        self._places.set_weights([np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, 2)])
        self._places.trainable = False
        return [
            layers.Reshape((-1, self._down[-1].filters), name="cells", **_FLOAT),
            self._features,
            layers.Permute((2, 1), name="by_keypoint", **_FLOAT),
            layers.Softmax(name="attention", **_FLOAT),
            self._places,
        ]


def _affine(x: tf.Tensor, layer: layers.Dense) -> tf.Tensor:
    return tf.matmul(x, layer.kernel) + layer.bias


def _unit_range(pixels: keras.KerasTensor, white: int) -> keras.KerasTensor:
    """Divide by `white`, except where a picture lies in [0, 1] already and would come out black.

    Such a picture has no value above 1 and some between 0 and 1, which no `uint8` picture has. The
    test is spelled in layers, because a `Lambda` or a custom layer would not load everywhere.
    """
    flat = layers.Reshape((-1, 1), name="values", **_FLOAT)(pixels)
    rest = layers.Rescaling(-1.0, 1.0, name="one_minus", **_FLOAT)(flat)
    inside = layers.Minimum(name="distance_inside", **_FLOAT)([flat, rest])
    top = layers.GlobalMaxPooling1D(name="brightest", **_PICTURE)(flat)
    margins = [  # Both are 1 or more if it is so, and one of them is 0 or less if not.
        layers.Rescaling(1e6, name="has_fraction", **_FLOAT)(
            layers.GlobalMaxPooling1D(name="furthest_inside", **_PICTURE)(inside)
        ),
        layers.Rescaling(-1e3, 1002.0, name="is_at_most_one", **_FLOAT)(top),
    ]
    both = layers.Minimum(name="both", **_FLOAT)(margins)
    is_unit = layers.ReLU(max_value=1.0, name="is_unit_range", **_FLOAT)(both)
    factor = layers.Rescaling((white - 1) / white, 1 / white, name="factor", **_FLOAT)(is_unit)
    factor = layers.Reshape((1, 1, 1), name="factor_per_picture", **_FLOAT)(factor)
    return layers.Multiply(name="unit_range", **_FLOAT)([pixels, factor])
