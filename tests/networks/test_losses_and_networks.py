import math

import numpy as np
import pytest
import tensorflow as tf

from tfrl.device import Compiled
from tfrl.losses.supervised import cross_entropy, gaussian_nll, squared_error
from tfrl.networks.activations import fused_swish, swish
from tfrl.networks.ensemble import BoundedVariance, EnsembleMLP
from tfrl.networks.normalizer import Normalizer
from tfrl.replay.ring import Ring


@pytest.mark.parametrize("run", [lambda f: f, Compiled], ids=["eager", "xla"])
def test_losses_match_closed_forms(run):
    ones = tf.ones([5, 3, 2])

    # An error of 3 under variance 4; a logit of log 3 is the probability 3/4.
    cases = [
        (run(gaussian_nll)(ones, 4 * ones, 4 * ones), (9 / 4 + math.log(8 * math.pi)) / 2),
        (run(squared_error)(ones, 4 * ones), 9.0),
        (run(cross_entropy)(math.log(3) * ones, 0 * ones), math.log(4)),
    ]
    for loss, value in cases:
        np.testing.assert_allclose(loss, np.full([5, 3], value, np.float32), rtol=1e-6, strict=True)


def test_losses_do_not_broadcast():
    with pytest.raises(ValueError, match="incompatible"):
        squared_error(tf.ones([4, 1]), tf.ones([4]))


@pytest.mark.parametrize("form", [swish, fused_swish])
def test_swish_is_x_times_sigmoid(form):
    x = np.linspace(-40, 40, 400_001, dtype=np.float32)
    error = Compiled(form)(x).numpy() - x / (1 + np.exp(-x.astype(float)))
    assert (np.abs(error) <= 4e-7 * np.abs(x)).all()

    extremes = np.float32([-1e30, 1e30, np.inf, np.nan])
    np.testing.assert_array_equal(Compiled(form)(extremes), [0, *extremes[1:]])


@pytest.mark.parametrize("sizes", [(1, 20, 3), (8, 4, 4, 2), (9, 20, 3), (3, 2)])
@pytest.mark.parametrize("activation", [swish, tf.nn.relu])
def test_a_network_gives_the_same_in_a_plan(sizes, activation):
    rng = np.random.default_rng(0)
    network = EnsembleMLP(3, sizes, activation, rng)
    for bias in list(network.weights.values())[1::2]:
        bias.assign(rng.normal(size=bias.shape))
    x = rng.normal(0, 3, (3, 7, sizes[0])).astype(np.float32)

    planned = Compiled(lambda x: network(x, precision="float32"))(x)

    np.testing.assert_allclose(planned, network(x), atol=3e-6)


def test_a_direct_launch_follows_shapes_and_variables():
    gain = tf.Variable(2.0)
    program = Compiled(lambda x, n: (gain * x, n + 1))
    for rows, factor in [(1, 2), (1, 3), (4, 3), (1, 5), (4, 7)]:
        gain.assign(factor)
        scaled, count = program.to_arrays(np.ones(rows, np.float32), np.int32([2**30]))
        assert (scaled.tolist(), count.tolist()) == ([factor] * rows, [2**30 + 1])
    assert program.to_arrays([1.0], tf.constant([0]))[0] == 7
    assert len(program.traces) == 2 and all(program._launches.values())


def test_variance_equals_the_two_softplus_bounds():
    raw = np.linspace(-30, 30, 61)[:, None]
    log_variance = 0.5 - np.logaddexp(0, 0.5 - raw)
    log_variance = -10 + np.logaddexp(0, log_variance + 10)
    np.testing.assert_allclose(BoundedVariance(1)(raw), np.exp(log_variance), rtol=1e-5)


def test_variance_has_a_finite_gradient_at_extremes():
    raw = tf.constant([[-1e4], [1e4]])
    with tf.GradientTape() as tape:
        tape.watch(raw)
        variance = BoundedVariance(1)(raw)
    assert np.isfinite(tape.gradient(variance, raw)).all()


def test_members_start_differently_and_scale_with_their_own_fan_in():
    kernel = EnsembleMLP(5, (100, 50), swish, np.random.default_rng(0)).weights["kernel_0"].numpy()
    assert abs(np.corrcoef(kernel[0].ravel(), kernel[1].ravel())[0, 1]) < 0.05
    np.testing.assert_allclose(kernel.std(axis=(1, 2)), 1 / math.sqrt(3 * 100), rtol=0.05)


def test_a_constant_dimension_is_not_blown_up():
    normalizer = Normalizer(2)
    normalizer.adapt(np.float32([[0.3, 1], [0.3, 5]]))
    np.testing.assert_allclose(normalizer(np.float32([[1.3, 7]])), [[1, 2]], rtol=1e-6)
    np.testing.assert_array_equal(
        normalizer.invert(tf.constant([[9.0, 2.0]])), np.float32([[0.3, 7]])
    )


@pytest.mark.parametrize("capacity", [1, 7, 100, None])
def test_ring_keeps_the_newest_rows_in_order(capacity):
    ring, added = Ring({"x": ((), int)}, capacity), []
    for count in (0, 3, 1, 5, 20, 2, 6):
        rows = np.arange(len(added), len(added) + count)
        ring.add(x=rows)
        added += rows.tolist()
        assert ring.columns()["x"].tolist() == added[-(capacity or 1000) :]
