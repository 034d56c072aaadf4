"""Convolutions with 4 x 4 kernels and stride 2, in the forms that XLA computes fastest.

They equal Keras's `Conv2D` and `Conv2DTranspose` with "same" padding, on pictures of even size.
On a CPU, XLA is slow at strided transposed convolutions, at kernel gradients, and at anything with
few channels. Which form replaces them depends on the shape, as timed by
`benchmarks/speed/vae.py`.
"""

import itertools

import tensorflow as tf

from tfrl.networks.fast.gradients import with_gradients

_BORDER = [[0, 0], [1, 1], [1, 1], [0, 0]]


def halve(x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """`[B, 2H, 2W, C]` to `[B, H, W, F]`, by a kernel `[4, 4, C, F]`."""
    return with_gradients(_down, _down_gradients)(x, tf.convert_to_tensor(kernel))


def double(y: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """`[B, H, W, F]` to `[B, 2H, 2W, C]`, by a kernel `[4, 4, C, F]`: the transpose of `halve`."""
    return with_gradients(_up, _up_gradients)(y, tf.convert_to_tensor(kernel))


def _down_gradients(
    x: tf.Tensor, kernel: tf.Tensor, above: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    return _up(above, kernel), _kernel_gradient(x, above)


def _up_gradients(y: tf.Tensor, kernel: tf.Tensor, above: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return _down(above, kernel), _kernel_gradient(above, y)


def _down(x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    rows, height, width, channels = x.shape
    if rows == 1 or not _is_thin(channels):  # For one picture, gathering costs more than it saves.
        return tf.nn.conv2d(x, kernel, 2, "SAME")
    y = _patches(x) @ tf.reshape(kernel, [16 * channels, -1])
    return tf.reshape(y, [rows, height // 2, width // 2, -1])


def _up(y: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    channels, filters = kernel.shape[2:]
    if _is_thin(channels) or _is_small(y):
        matrices = (tf.reshape(each, [-1, filters]) for each in (y, kernel))
        return _overlapped(tf.matmul(*matrices, transpose_b=True), y.shape[1:3], channels)
    # A 2 x 2 convolution whose channels are the four pixels of a block. Each axis of the kernel
    # splits into the block that it reaches and the pixel within that.
    taps = tf.reshape(kernel, [2, 2, 2, 2, channels, filters])[::-1, :, ::-1]
    taps = tf.reshape(tf.transpose(taps, [0, 2, 5, 1, 3, 4]), [2, 2, filters, 4 * channels])
    blocks = tf.nn.conv2d(y, taps, 1, _BORDER)
    return tf.nn.depth_to_space(blocks, 2)[:, 1:-1, 1:-1]


def _kernel_gradient(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    shape = [4, 4, x.shape[-1], y.shape[-1]]
    if _is_thin(x.shape[-1]):
        flat = tf.matmul(_patches(x), tf.reshape(y, [-1, y.shape[-1]]), transpose_a=True)
        return tf.reshape(flat, shape)
    if _is_small(y):
        return tf.raw_ops.Conv2DBackpropFilter(
            input=x, filter_sizes=shape, out_backprop=y, strides=[1, 2, 2, 1], padding="SAME"
        )
    # With the 2 x 2 blocks of x in one long column, each quarter of the kernel pairs it with y
    # moved down by a fixed number of rows. Only y, the smaller one, has to be transposed.
    blocks = tf.reshape(tf.nn.space_to_depth(tf.pad(x, _BORDER), 2), [-1, 4 * shape[2]])
    line = y.shape[2] + 1
    flat = tf.reshape(tf.pad(y, [(0, 0), (0, 1), (0, 1), (0, 0)]), [-1, shape[3]])
    padded = tf.pad(tf.transpose(flat), [(0, 0), (line + 1, 0)])
    moved = [padded[:, start : start + flat.shape[0]] for start in (line + 1, line, 1, 0)]
    quarters = tf.reshape(tf.concat(moved, axis=0) @ blocks, [2, 2, shape[3], 2, 2, shape[2]])
    return tf.reshape(tf.transpose(quarters, [0, 3, 1, 4, 5, 2]), shape)


def _is_thin(channels: int) -> bool:
    return channels < 8


def _is_small(y: tf.Tensor) -> bool:
    return y.shape[1] * y.shape[2] <= 64


def _patches(x: tf.Tensor) -> tf.Tensor:
    """The 4 x 4 windows of `[B, 2H, 2W, C]`, as `[B H W, 16 C]`."""
    height, width, channels = x.shape[1] // 2, x.shape[2] // 2, x.shape[3]
    blocks = tf.reshape(tf.pad(x, _BORDER), [-1, height + 1, 2, width + 1, 2 * channels])
    pairs = [
        blocks[:, down : down + height, row, right : right + width]
        for down, row, right in itertools.product((0, 1), repeat=3)
    ]
    return tf.reshape(tf.concat(pairs, axis=-1), [-1, 16 * channels])


def _overlapped(patches: tf.Tensor, size: tf.TensorShape, channels: int) -> tf.Tensor:
    """The transpose of `_patches`: each window is added back where it came from."""
    height, width = size
    pairs = tf.reshape(patches, [-1, height, width, 2, 2, 2, 2 * channels])
    rows = [
        sum(
            tf.pad(pairs[:, :, :, i, row, j], [(0, 0), (i, 1 - i), (j, 1 - j), (0, 0)])
            for i, j in itertools.product((0, 1), repeat=2)
        )
        for row in (0, 1)
    ]
    bordered = tf.reshape(tf.stack(rows, axis=2), [-1, 2 * height + 2, 2 * width + 2, channels])
    return bordered[:, 1:-1, 1:-1]
