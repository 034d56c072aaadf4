"""What a planner is called with."""

import tensorflow as tf

from tfrl.planning.base import Bounds

SEED = tf.constant([1, 2])
BOUNDS = Bounds(tf.constant([2.0, -7.0]), tf.constant([3.0, -1.0]), discrete=False)
START = tf.broadcast_to((BOUNDS.low + BOUNDS.high) / 2, [1, 3, 2])
