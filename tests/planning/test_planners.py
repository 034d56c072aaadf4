"""iCEM, MPPI, guides and reduced precision."""

import dataclasses

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from controllers import controller, keep_start
from helpers import reloaded, same_params
from searches import BOUNDS, SEED, START
from toys import Point

import tfrl
from tfrl.device import Compiled
from tfrl.losses.supervised import weighted_nll
from tfrl.planning import noise

both = pytest.mark.parametrize(
    "planner",
    [tfrl.ICEM(candidates=200, iterations=5), tfrl.MPPI(iterations=3, temperature=0.01)],
    ids=["icem", "mppi"],
)
LOW, HIGH, SPREAD = [2, -7], [3, -1], [0.25, 1.5]


def total(plans):
    return tf.reduce_sum(plans, [2, 3])


def recording(seen):
    return lambda plans: seen.append(plans.numpy()[0]) or total(plans)


@pytest.mark.parametrize("beta", [0, 1, 2.5])
def test_coloured_noise_has_unit_variance_and_the_right_slope(beta):
    draws = noise.coloured([1, 20_000, 16, 1], beta, SEED).numpy()[0, :, :, 0]
    power = np.mean(np.abs(np.fft.rfft(draws)) ** 2, axis=0)[1:]
    np.testing.assert_allclose(draws.var(axis=0), 1, atol=0.05)
    assert np.polyfit(np.log(np.arange(1, 9)), np.log(power), 1)[0] == pytest.approx(
        -beta, abs=0.05
    )


def test_two_icem_iterations_match_the_update_by_hand():
    draws = noise.coloured([1, 30, 3, 2], 2.0, SEED).numpy()[0]
    first = np.clip(START + draws[:20] * SPREAD, LOW, HIGH)
    elites = first[np.argsort(-first.sum(axis=(1, 2)))[:4]]
    mean, std = (
        0.1 * START[0] + 0.9 * elites.mean(0),
        np.multiply(0.1, SPREAD) + 0.9 * elites.std(0),
    )
    second = np.clip([*(mean + std * draws[20:]), mean], LOW, HIGH)
    rivals, seen = np.concatenate([second, elites[:2]]), []

    planner = tfrl.ICEM(candidates=20, elites=4, iterations=2, decay=2, kept_share=0.5)
    plan, score = planner(recording(seen), START, BOUNDS, SEED)

    for found, expected in zip(seen, (first, second), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4)
    np.testing.assert_allclose(plan[0], rivals[rivals.sum(axis=(1, 2)).argmax()], rtol=1e-4)
    assert score.numpy() == pytest.approx([rivals.sum(axis=(1, 2)).max()], rel=1e-4)


def test_icem_draws_fewer_plans_each_time_but_twice_its_elites():
    assert tfrl.ICEM(candidates=50, iterations=5).populations == [50, 38, 29, 22, 20]


def test_icem_carries_shifted_elites_to_the_next_step():
    policy = controller(horizon=3, planner=tfrl.ICEM(initial_std=1e-4, iterations=1))
    state = policy.initial_state(1)
    state["elites"][0, 2, :, 0] = [-1.0, -1.0, -0.5]  # From 2.5, nothing is better.

    action, state, _ = policy.act([[2.5]], state)

    assert action.tolist() == [[-1.0]]
    assert state["elites"][0, 0, :, 0].tolist() == [-1.0, -0.5, 0.0]


def test_one_mppi_iteration_matches_the_update_by_hand():
    plans = START.numpy() + noise.normal([1, 20, 3, 2], noise.split(SEED, 1)[0]).numpy()[0] * SPREAD
    for t in (1, 2):
        plans[:, t] = 0.7 * plans[:, t] + 0.3 * plans[:, t - 1]
    plans = np.clip(plans, LOW, HIGH)
    weights = np.exp(plans.sum(axis=(1, 2)) / 2)

    plan, _ = tfrl.MPPI(candidates=20, temperature=2, smoothing=0.3)(total, START, BOUNDS, SEED)

    np.testing.assert_allclose(plan[0], np.average(plans, 0, weights), rtol=1e-4)


@both
def test_each_environment_gets_its_own_plan_also_after_loading(planner, tmp_path):
    policy, obs = controller(horizon=2, planner=planner), np.array([[0.5], [-0.3]])
    np.testing.assert_allclose(policy.get_actions(obs)[0], -obs, atol=0.06)
    loaded = reloaded(policy, tmp_path)
    np.testing.assert_array_equal(loaded.get_actions(obs)[0], policy.get_actions(obs)[0])


@both
def test_a_plan_whose_rollout_fails_is_never_taken(planner):
    policy = controller(dynamics=lambda x, u: x + u + 0 * tf.sqrt(tf.abs(u) - 0.3), planner=planner)
    assert 0.3 <= abs(policy.get_action([0.0])[0][0]) < 0.35


@both
def test_discrete_actions_are_refused(planner):
    with pytest.raises(ValueError, match="continuous actions only"):
        controller(Point(action_space=gym.spaces.Discrete(2)), planner=planner)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [(tfrl.ICEM, "candidates", 5), (tfrl.ICEM, "decay", 0.5), (tfrl.MPPI, "temperature", 0)],
)
def test_bad_settings_are_named(kind, name, value):
    with pytest.raises(ValueError, match=name):
        kind(**{name: value})


def lowest_value(guide, obs):
    """That of the lower critic, for the middle of the range."""
    middle = np.float32([(guide.env_info.action_space.low + guide.env_info.action_space.high) / 2])
    return np.min(guide.networks["critic"]([np.float32(obs), middle]))


def still_guide(env):
    """One whose mean action is the middle of the range."""
    guide = tfrl.SAC(env, hidden_sizes=(8,), discount=0.5, seed=0)
    values = guide.get_param_values()
    guide.set_params(values | {"policy/weights": 0 * values["policy/weights"]})
    return guide


@pytest.mark.parametrize(("ends", "share"), [(False, 0.25), (True, 0.0)])
def test_the_critic_values_the_last_state_unless_the_episode_ends(ends, share):
    env = Point(low=[0], high=[2])
    guide = still_guide(env)
    policy = controller(
        env,
        guide=guide,
        n_proposals=0,
        planner=keep_start,
        horizon=2,
        discount=0.5,
        termination_fn=lambda obs, action, next_obs: (next_obs[:, 0] > 2.5) & ends,
    )
    expected = -4 - 0.5 * 9 + share * lowest_value(guide, [[3.0]])  # Through 2 and 3.
    assert policy.get_action([1.0])[1]["predicted_return"] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("planner", [keep_start, tfrl.ICEM(initial_std=1e-4, iterations=1)])
def test_proposals_reach_a_plan_that_the_search_would_miss(planner):
    guide = still_guide(Point())
    plain, guided = (
        controller(guide=guide, n_proposals=n, planner=planner, discount=0.5) for n in (0, 200)
    )
    assert abs(plain.get_action([3.0])[0][0]) < 0.01
    assert guided.get_action([3.0])[0][0] < -0.9


@pytest.mark.parametrize("share", [0, 0.25, 1])
def test_the_guide_takes_its_share_of_training_steps_only(share):
    env = Point(low=[0, 4], high=[2, 8])
    policy = controller(
        env, guide=still_guide(env), n_proposals=0, planner=keep_start, discount=0.5
    )
    agent = tfrl.MPCAgent(policy, random_steps=0, guide_share=share, seed=0)
    inputs = np.zeros((1000, 2), np.float32), agent.initial_state(1000)

    actions = agent.act(*inputs)[0]
    is_guided = actions != [1, 6]  # The plan stays in the middle, and the guide draws around it.
    assert (is_guided[:, 0] == is_guided[:, 1]).all()
    assert is_guided.mean() == pytest.approx(share, abs=0.04 if 0 < share < 1 else 0)
    assert all(map(env.action_space.contains, actions))
    assert (agent.act(*inputs, deterministic=True)[0] == [1, 6]).all()
    assert (agent.policy_snapshot().act(*inputs)[0] == [1, 6]).all()


def test_a_guides_share_is_refused_where_it_cannot_apply():
    guided = {"guide": tfrl.SAC(Point()), "discount": 0.99}
    for policy, share, cause in [
        (controller(), 0.5, "needs a guide"),
        (controller(**guided), 1.5, "guide_share"),
        (controller(dynamics=tfrl.RNNDynamics(Point()), **guided), 0.5, "recurrent"),
    ]:
        with pytest.raises(ValueError, match=cause):
            tfrl.MPCAgent(policy, guide_share=share)


@pytest.mark.slow
def test_the_agent_trains_the_guide_and_resumes_exactly(tmp_path):
    def agent():
        guide = tfrl.SAC(Point(), hidden_sizes=(8,), random_steps=8, batch_size=8, seed=0)
        planner = tfrl.ICEM(candidates=20, iterations=1)
        policy = controller(guide=guide, horizon=2, planner=planner, discount=0.99)
        return tfrl.MPCAgent(policy, random_steps=5, guide_share=0.5, seed=0)

    straight, resumed, options = agent(), agent(), {"max_path_length": 5, "progress": False}
    rows = tfrl.train(straight, Point(), 40, **options)
    tfrl.train(agent(), Point(), 22, tmp_path, **options)

    assert tfrl.train(resumed, Point(), 40, tmp_path, **options) == rows
    assert not same_params(straight.policy.guide, agent().policy.guide)
    saved = tfrl.load(tmp_path / "policy.pkl").guide
    assert same_params(saved, straight.policy.guide) and len(saved.replay) == 0


def test_an_unsuitable_guide_is_refused():
    with pytest.raises(ValueError, match=r"tfrl\.SAC"):
        controller(guide=tfrl.DDPG(Point()))
    with pytest.raises(ValueError, match="guide"):
        controller(guide=tfrl.SAC(Point(size=2)))
    with pytest.raises(ValueError, match="give both the same"):
        controller(guide=tfrl.SAC(Point()))
    for name in ("normalize_obs", "normalize_reward"):
        env = tfrl.NormalizedEnv(Point(), **{name: True})
        with pytest.raises(ValueError, match=name):
            controller(env, guide=tfrl.SAC(env))


def test_weights_from_elsewhere_reach_the_guides_target():
    ours, theirs = (controller(guide=tfrl.SAC(Point(), seed=n), discount=0.99) for n in (0, 1))
    ours.set_params(theirs.get_param_values())
    np.testing.assert_array_equal(
        ours.guide.learner.targets["critic"].weights, theirs.guide.get_params()["critic/weights"]
    )


@pytest.mark.parametrize("kind", [tfrl.MLPDynamics, tfrl.DynamicsEnsemble])
def test_bfloat16_changes_a_predicted_return_by_rounding_only(kind):
    model = kind(Point(), hidden_sizes=(16, 16), seed=0)
    exact, rounded = (
        controller(dynamics=model, planner=keep_start, horizon=5, precision=precision)
        for precision in ("float32", "bfloat16")
    )
    a, b = (policy.get_action([0.7])[1]["predicted_return"] for policy in (exact, rounded))
    assert a != b and a == pytest.approx(b, rel=0.01)


@pytest.mark.parametrize("kind", [tfrl.RNNDynamics, tfrl.DynamicsEnsemble])
def test_scoring_in_blocks_changes_no_score(kind):
    world = controller(dynamics=kind(Point(), hidden_sizes=(8,), seed=0))._world
    rng = np.random.default_rng(0)
    shapes = [(2, 11, 3, 1), (2, 1), (world.members, 2, world.hidden_size)]
    inputs = [rng.normal(size=shape).astype(np.float32) for shape in shapes]

    def scores(blocks):
        seen = []

        def reward(obs, action, next_obs):
            seen.append(obs.shape[0])
            return next_obs[:, 0]

        floats = world.members * 2 * 2 * 11 / blocks
        own = dataclasses.replace(world, reward=reward, width=1, block_floats=floats)
        program = Compiled(lambda plans, *xs: own.objective(*xs, 2, 0.9, [1, 2])(plans))
        return program(*inputs), seen[0] // (world.members * 2 * 2)

    (whole, *others), sizes = zip(*map(scores, (1, 2.5, 50)), strict=True)
    assert sizes == (11, 4, 1)
    np.testing.assert_allclose(others, [whole, whole], atol=1e-5)


def test_bfloat16_is_refused_where_it_would_do_nothing():
    with pytest.raises(ValueError, match="plan in float32"):
        controller(precision="bfloat16")


@pytest.mark.parametrize(("power", "slopes"), [(0, [0.75, -0.15625]), (1, [3, -0.625])])
def test_the_variance_weights_the_gradients_of_the_likelihood(power, slopes):
    mean, variance = tf.Variable([3.0]), tf.Variable([4.0])
    with tf.GradientTape() as tape:
        loss = weighted_nll(mean, variance, tf.zeros(1), power)
    np.testing.assert_allclose(np.ravel(tape.gradient(loss, [mean, variance])), slopes, rtol=1e-6)
