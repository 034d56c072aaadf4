import numpy as np
import pytest
import tensorflow as tf
from searches import BOUNDS, SEED, START

from tfrl.device import Compiled
from tfrl.planning import noise
from tfrl.planning.base import Bounds
from tfrl.planning.cem import CEM, elite_moments
from tfrl.planning.shooting import RandomShooting


@pytest.mark.parametrize(
    ("scores", "count", "mean", "variance"),
    [([2, 1, 3], 1, 30, 0), ([2, 1, 3], 2, 20, 100), ([-np.inf, -5, -np.inf], 2, 20, 0)],
)
def test_elites_are_the_best_plans_that_did_not_fail(scores, count, mean, variance):
    plans = tf.reshape([10.0, 20.0, 30.0], [1, 3, 1, 1])
    moments = elite_moments(plans, tf.constant([scores], tf.float32), count)
    assert [moment.numpy().item() for moment in moments] == [mean, variance]


def test_one_cem_iteration_matches_the_update_by_hand():
    draws = noise.normal([1, 20, 3, 2], noise.split(SEED, 1)[0]).numpy()[0]
    plans = np.clip(START + draws * [0.25, 1.5], [2, -7], [3, -1])  # A quarter of each range.
    elites = plans[np.argsort(plans.sum(axis=(1, 2)))[-4:]]

    planner = CEM(candidates=20, elites=4, iterations=1)
    plan, score = planner(lambda p: tf.reduce_sum(p, [2, 3]), START, BOUNDS, SEED)

    np.testing.assert_allclose(plan, 0.1 * START + 0.9 * elites.mean(axis=0), rtol=1e-5)
    assert score.numpy() == pytest.approx([elites[-1].sum()])


def test_cem_finds_the_optimum_of_a_quadratic():
    target = tf.constant([[2.2, -6.0], [3.0, -2.0], [2.7, -1.0]])
    planner = CEM(candidates=300, elites=30, iterations=25)

    def search(seed):
        return planner(lambda p: -tf.reduce_sum((p - target) ** 2, [2, 3]), START, BOUNDS, seed)

    np.testing.assert_allclose(Compiled(search)(SEED)[0][0], target, atol=0.01)


@pytest.mark.parametrize(
    "planner", [CEM(candidates=50, elites=5, iterations=4), RandomShooting(candidates=200)]
)
def test_every_scored_action_is_within_asymmetric_bounds(planner):
    scored = []

    def objective(plans):
        scored.append(plans.numpy().reshape(-1, 2))
        return tf.reduce_sum(plans * [1.0, -1.0], [2, 3])  # Pulls towards the bounds.

    planner(objective, START, BOUNDS, SEED)

    actions = np.concatenate(scored)
    assert len(actions) == 200 * 3
    assert (actions >= [2, -7]).all() and (actions <= [3, -1]).all()
    assert actions[:, 0].max() > 2.95 and actions[:, 1].min() < -6.7


@pytest.mark.parametrize(
    ("planner", "horizon"),
    [(CEM(candidates=100, elites=10, iterations=8), 10), (RandomShooting(candidates=81), 4)],
)
def test_discrete_search_finds_the_one_right_sequence(planner, horizon):
    target = tf.one_hot(np.random.default_rng(0).integers(3, size=horizon), 3)
    bounds, start = Bounds(tf.zeros(3), tf.ones(3), discrete=True), tf.fill([1, horizon, 3], 0.5)

    def search(seed):
        return planner(lambda p: tf.reduce_sum(p * target, [2, 3]), start, bounds, seed)

    np.testing.assert_array_equal(Compiled(search)(SEED)[0][0], target)


def test_compiled_noise_has_the_right_distributions():
    full = Compiled(lambda seed: noise.normal([100, 1000], seed))(SEED).numpy()
    chances = tf.constant([[[0.2, 0.0, 0.8]]])
    picks = Compiled(lambda seed: noise.one_hot(chances, 100_000, seed))(SEED).numpy()

    assert [full.mean(), full.std()] == pytest.approx([0, 1], abs=0.01)
    assert (np.abs(full) > 2).mean() == pytest.approx(0.0455, abs=0.002)
    assert picks.mean(axis=(0, 1, 2)) == pytest.approx([0.2, 0, 0.8], abs=0.01)
