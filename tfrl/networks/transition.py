"""The head that predicts the next observation from a network's features (Oh et al. 2015)."""

import math

import keras
import numpy as np
from keras import ops

from tfrl.networks.builder import Builder, join
from tfrl.networks.fast.flat import Network
from tfrl.networks.standardiser import Leaf, Standardiser

_FACTORS = 128
_CHANNELS = 16
_SMALL_GAIN = 0.01  # A new head predicts that nothing changes.


def transition_head(
    leaf: Leaf,
    standardiser: Standardiser,
    features: int,
    actions: int,
    convolves: bool,
    rng: np.random.Generator,
) -> Network:
    """From an observation, its features and a one-hot action to the next observation.

    Args:
        convolves: decode with convolutions, for a picture `[H, W, C]`.
    """
    builder = Builder([leaf], rng)
    (obs,) = builder.inputs
    x, action = builder.input(features, "features"), builder.input(actions, "action")
    gate = builder.dense(action, _FACTORS, "gate", gain=math.sqrt(_FACTORS))  # Entries near 1.
    x = ops.relu(builder.dense(x, _FACTORS, "factors") * gate)
    if convolves:
        change = _decoded(builder, x, obs * leaf.scale)
    else:
        change = builder.dense(x, math.prod(leaf.shape), "change", gain=_SMALL_GAIN)
    unscaled = keras.layers.Lambda(
        lambda x: x / standardiser.scale(leaf), leaf.shape, dtype="float32"
    )
    return builder.network([obs + unscaled(ops.reshape(change, (-1, *leaf.shape)))])


def _decoded(builder: Builder, x: keras.KerasTensor, frame: keras.KerasTensor) -> keras.KerasTensor:
    height, width, channels = frame.shape[1:]
    doublings = max(math.ceil(math.log2(max(height, width) / 8)), 0)
    grid = (-(-height // 2**doublings), -(-width // 2**doublings), _CHANNELS)
    x = ops.reshape(builder.dense(x, math.prod(grid), "grid", "relu"), (-1, *grid))
    for index in range(doublings):
        x = builder.convolution(x, _CHANNELS, f"up_{index}", 4, 2, transposed=True)
    x = join([x[:, :height, :width], frame])
    for index in range(2):
        x = builder.convolution(x, _CHANNELS, f"refine_{index}", 3, 1)
    return builder.dense(x, channels, "change", gain=_SMALL_GAIN)  # A 1 x 1 convolution.
