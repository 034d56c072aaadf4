"""The loop over a plan's steps, in the form that the device runs fastest.

On a GPU, each turn of a loop costs a launch and a few kernels of bookkeeping, which is much beside
a small network. So the steps are written out there. A CPU would only compile for longer.
"""

from collections.abc import Callable

import tensorflow as tf

from tfrl import device

Carry = tuple[tf.Tensor, ...]
_MOST_UNROLLED = 50  # Each step that is written out adds to the time of compiling.


def repeat(body: Callable[[tf.Tensor, Carry], Carry], count: int, carry: Carry) -> Carry:
    """Replace `carry` by `body(t, carry)` for each `t` below `count`. `body` is traced once."""
    if not device.has_gpu() or count > _MOST_UNROLLED:
        return tf.while_loop(
            lambda t, _: t < count,
            lambda t, x: (t + 1, body(t, x)),
            (0, carry),
            maximum_iterations=count,  # XLA needs it for the gradients that a planner may take.
        )[1]
    turn = tf.function(body, autograph=False).get_concrete_function(tf.constant(0), carry)
    for t in range(count):
        carry = turn(tf.constant(t), carry)
    return carry
