"""Losses, returns and schedules against values derived by hand."""

import math

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp

from tfrl import schedules
from tfrl.losses import policy, returns, value


@pytest.fixture(params=["eager", "xla"])
def call(request):
    def run(function, *arrays, **options):
        compiled = tf.function(function, jit_compile=True) if request.param == "xla" else function
        result = compiled(*map(tf.constant, arrays), **options)
        return tf.nest.map_structure(np.array, result)

    return run


def test_the_double_target_judges_the_other_networks_choice(call):
    online, target = [[1.0, 5, 2], [3, 0, 0]], [[9.0, 4, 7], [-1, 6, 8]]
    assert call(value.double_value, online, target).tolist() == [4, -1]
    assert call(value.double_value, target, target).tolist() == [9, 8]


def test_the_soft_value_adds_the_entropy(call):
    found = call(value.soft_value, [[0.0, math.log(3)]], [[4.0, 8.0]], 2.0)
    np.testing.assert_allclose(found, [7 + 2 * (math.log(4) - 0.75 * math.log(3))], rtol=1e-6)


def test_errors_refuse_a_shape_that_would_broadcast(call):
    assert call(value.td_errors, [5.0, 5], [1.0, 1], [0.5, 0], [4.0, 4]).tolist() == [2, 4]
    assert call(value.huber, [0.5, -3.0]).tolist() == [0.25, 5]
    with pytest.raises(ValueError, match="incompatible"):
        call(value.td_errors, [[5.0], [5]], [1.0, 1], [0.5, 0], [4.0, 4])


def test_the_tanh_log_probability(call):
    # Means 0.5 and -1, deviations 2 and 1: the draws are 1.5 and -2.
    actions, log_prob = call(policy.squashed_sample, [[0.5, -1, math.log(2), 0]], [[0.5, -1.0]])

    normal = -0.5 * (0.25 + 1) - math.log(2) - math.log(2 * math.pi)
    slopes = (1 - math.tanh(1.5) ** 2) * (1 - math.tanh(2) ** 2)
    np.testing.assert_allclose(actions, np.tanh([[1.5, -2]]), rtol=1e-6)
    np.testing.assert_allclose(log_prob, [normal - math.log(slopes)], rtol=1e-5)


def test_the_tanh_log_probability_is_exact_where_tanh_saturates(call):
    _, log_probs = call(policy.squashed_sample, [[20.0, 0], [-20, 0], [0, 99]], [[0.0]] * 3)
    saturated = 40 - math.log(4)  # 1 - tanh(u)^2 tends to 4 exp(-2|u|).
    expected = np.array([saturated, saturated, -2]) - 0.5 * math.log(2 * math.pi)
    np.testing.assert_allclose(log_probs, expected, rtol=1e-6)


def test_scores_are_summed_over_an_actions_entries(call):
    outputs, actions = [[0.0, 1, -1, 0, -1, 0.5]], [[0.5, -0.5, 0.0]]
    normal = tfp.distributions.MultivariateNormalDiag([0.0, 1, -1], tf.exp([0, -1, 0.5]))
    expected = [normal.log_prob(actions), [normal.entropy()]]
    np.testing.assert_allclose(call(policy.gaussian, outputs, actions), expected, rtol=1e-5)

    # Beta(2, 2) has the density 6x(1 - x) on (0, 1), and half of it on (-1, 1).
    log_prob, entropy = call(policy.beta, [[math.log(math.e - 1)] * 6], actions)
    np.testing.assert_allclose(log_prob, [math.log((9 / 16) ** 2 * 0.75)], rtol=1e-5)
    np.testing.assert_allclose(entropy, [3 * (5 / 3 - math.log(3))], rtol=1e-5)

    log_prob, _ = call(policy.categorical, [[0.0, math.log(3)]], [1])
    np.testing.assert_allclose(log_prob, [math.log(0.75)], rtol=1e-6)


def test_clipping_removes_only_the_gain(call):
    log_ratios, advantages = np.log([2, 2, 0.5, 0.5], dtype=np.float32), [1.0, -1, 1, -1]
    for clip, expected in ((0.2, [-1.2, 2, -0.5, 0.8]), (None, [-2, 2, -0.5, 0.5])):
        found = call(policy.surrogate, log_ratios, advantages, clip=clip)
        np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_advantages_bootstrap_through_a_time_limit_but_not_a_true_ending():
    ones = np.ones((3, 2))
    ended = np.array([[0, 0], [1, 1], [0, 0]], bool)
    terminated = ended & [True, False]

    found = returns.advantages(ones, 2 * ones, 8 * ones, terminated, ended, 0.5, 0.5)

    # An error is 1 + 8 / 2 - 2 = 3, or -1 at a true ending. The next one counts a quarter.
    assert found.tolist() == [[3 - 1 / 4, 3 + 3 / 4], [-1, 3], [3, 3]]


def test_returns_to_go_and_of_whole_episodes():
    ended = np.array([[0], [1], [0], [0], [1]], bool)
    sums = returns.discounted_sums(np.array([[1.0], [2], [4], [4], [4]]), ended, 0.5)
    assert sums.ravel().tolist() == [2, 2, 7, 6, 4]
    assert returns.from_episode_start(sums, ended).ravel().tolist() == [2, 2, 7, 7, 7]


def test_schedules():
    def course(schedule):
        return [schedule(1.0, 0.25, 4, count) for count in (0, 2, 4, 8, 20)]

    assert course(schedules.linear) == [1, 0.625, 0.25, 0.25, 0.25]
    assert course(schedules.inverse) == [1, 2 / 3, 1 / 2, 1 / 3, 0.25]
    assert course(schedules.triangle) == [1, 0.25, 1, 1, 1]
    shares = [schedules.share_by_score(score, 100) for score in (-5, 30, 55, 70, 80)]
    assert shares == [1, 1 / 2, 1 / 10, 1 / 20, 1 / 100]
