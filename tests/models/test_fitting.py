"""Models learn from data in any units, keep an honest hold-out, and survive a bad fit."""

import pickle

import gymnasium as gym
import keras
import numpy as np
import pytest
import tensorflow as tf
from toys import Point

import tfrl
from tfrl.models import columns
from tfrl.models.dataset import Dataset
from tfrl.networks.ensemble import BoundedVariance

SMALL = {"hidden_sizes": (16,), "batch_size": 32, "learning_rate": 0.01, "seed": 0}
QUIET = {"progress": False}


def task(low=-np.inf, high=np.inf, actions=(-1.0, 1.0)):
    env = gym.Env()
    env.observation_space = gym.spaces.Box(low, high, (1,), np.float64)
    env.action_space = gym.spaces.Box(*actions, (1,), np.float64)
    return env


def as_paths(obs, actions, after, length=10, **more):
    whole = {"observations": obs, "actions": actions, "next_observations": after, **more}
    return [{k: v[i : i + length] for k, v in whole.items()} for i in range(0, len(obs), length)]


def uniform(count, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (2, count, 1))


def test_crossed_variance_bounds_are_left_alone_and_none_runs_off():
    layer = BoundedVariance(2)
    layer.high.assign([-95.0, 1.0])
    bounds, optimizer = [layer.high, layer.low], keras.optimizers.SGD(1.0)
    with tf.GradientTape(persistent=True) as tape:
        width, variance = layer.width(), layer(tf.zeros([1, 2]))

    assert width == 11
    np.testing.assert_array_equal(tape.gradient(width, bounds), [[0, 1], [0, -1]])
    assert np.isfinite(tape.gradient(variance, bounds)).all()
    optimizer.apply([tf.zeros(2), tf.constant([500.0, 1.0])], bounds)
    np.testing.assert_array_equal([layer.high, layer.low], [[-20, 1], [-20, -11]])


@pytest.mark.parametrize(
    ("model_type", "offset", "unit"),
    [
        (tfrl.DynamicsEnsemble, -7e8, 2.0),
        (tfrl.DynamicsEnsemble, 0.0, 1e-12),
        pytest.param(tfrl.MLPDynamics, 0.0, 1e12, marks=pytest.mark.slow),
        pytest.param(tfrl.RNNDynamics, 3e7, 1.0, marks=pytest.mark.slow),
    ],
)
def test_predictions_reports_and_plans_hold_in_any_units(model_type, offset, unit):
    x, u = uniform(400)
    y = x + 0.5 * u + 0.01 * uniform(400, 1)[0]
    env = task(actions=(offset - unit, offset + unit))
    obs, actions, after, rewards = (offset + unit * z for z in (x, u, y, -np.square(y[:, 0])))
    paths = as_paths(obs, actions, after, rewards=rewards)
    model, reward = model_type(env, **SMALL), tfrl.RewardModel(env, num_models=1, **SMALL)
    model.fit(paths, epochs=30)
    reward.fit(paths, epochs=60)

    report = tfrl.model_report(model, paths, horizon=1)
    assert report.error[0] < 0.1 * report.baseline[0]
    assert np.abs(reward.predict(obs, actions, after) - rewards).mean() < 0.05 * unit
    if model_type is tfrl.DynamicsEnsemble:
        assert np.abs(model.predict(obs, actions) - after).mean() < 0.02 * unit
        belief = model.distribution(obs, actions)
        assert 0.5 < np.std((after - belief.mean()) / belief.stddev()) < 1.5
        assert 0.3 < report.coverage[4] < 0.8
    formula = {"reward_fn": lambda obs, action, after: -tf.abs(after[:, 0] - offset)}
    for source in (formula, {"reward_model": reward}):
        policy = tfrl.MPCController(env, model, horizon=1, use_cem=True, seed=0, **source)
        chosen = policy.get_actions(offset + unit * np.array([[0.3], [-0.2]]))[0]
        np.testing.assert_allclose((chosen - offset) / unit, [[-0.6], [0.4]], atol=0.2)


def test_a_function_that_takes_only_float32_still_plans_far_from_the_origin():
    def reward(obs, action, after):
        return -tf.square(action[:, 0] - tf.constant(0.5))

    policy = tfrl.MPCController(task(), tf.add, reward_fn=reward, horizon=1, seed=0)
    assert policy.get_action([1e9])[0] == pytest.approx(0.5, abs=0.02)


def test_rounding_is_told_from_small_units_and_large_offsets():
    x = uniform(500)[0, :, 0]
    single, flag = np.float32(20 * x), x > 0
    noise = [
        (single + np.float32(0.7)) - single,
        (single + np.float32(0.7)) - single - np.float32(0.7),
        np.sin(single) ** 2 + np.cos(single) ** 2,
        (90 * x + 0.7) - 90 * x - 0.7,
    ]
    signal = [x, 1e-13 * x, 1e11 + x, np.float32(1e5 + x), np.float32(1e-9 * flag), 1e7 + flag]
    found = columns.are_constant(np.stack(noise + signal, axis=1))
    assert found.tolist() == [True] * len(noise) + [False] * len(signal)


@pytest.mark.parametrize(
    ("start", "length", "is_declared"),
    [(-np.pi, 2 * np.pi, False), (0, 360, False), (0, 2 * np.pi, True), (0, 24, True)],
)
def test_the_range_in_which_a_column_wraps_is_found(start, length, is_declared):
    x, u = uniform(300)
    obs, after = (start + length * (z % 1) for z in (x, x + 0.1 * u))
    bounds = [[start], [start + length]] if is_declared else [[-np.inf], [np.inf]]
    np.testing.assert_allclose(columns.turns(obs, after - obs, *bounds), [[start], [length]])


def test_whole_degrees_wrap_by_a_full_turn_within_looser_bounds():
    obs = np.arange(360.0)[:, None]
    assert columns.turns(obs, (obs + 1) % 360 - obs, [-1], [361]).tolist() == [[0], [360]]


def test_bounded_columns_that_jump_are_not_taken_for_angles():
    x, u = uniform(2000)[..., 0]
    drawn_anew = np.where(np.arange(2000) % 50 == 0, u, 0.99 * x)
    flushed = np.where(x > 0.95, -1, np.clip(x + 0.2 * u, -1, 1))
    before = np.stack([x, np.sign(x), x, x, x, x], axis=1)
    after = np.stack([u, np.sign(u), drawn_anew, np.clip(x + 1.5 * u, -1, 1), -x, flushed], axis=1)
    assert not columns.turns(before, after - before, -np.ones(6), np.ones(6)).any()


def test_a_heading_is_predicted_planned_and_copied_across_its_seam():
    x, u = uniform(400)
    env, obs = task(0, 360), 180 + 180 * x
    model = tfrl.DynamicsEnsemble(env, **SMALL)
    model.fit(obs, u, (obs + 30 * u) % 360, epochs=30)

    fresh = tfrl.DynamicsEnsemble(env, **SMALL)
    policy = tfrl.MPCController(env, fresh, reward_fn=lambda o, a, n: -tf.abs(n[:, 0] - 5))
    policy.set_params(policy.clone(dynamics_model=model).get_param_values())
    for each in (model, fresh, model.clone(patience=2), pickle.loads(pickle.dumps(model))):
        guesses = each.predict([[350], [10], [345]], [[0.8], [-0.8], [0.4]])
        np.testing.assert_allclose(guesses, [[14], [346], [357]], atol=1.5)
    assert policy.clone(horizon=1).get_action([350.0])[0] == pytest.approx(0.5, abs=0.06)
    report = tfrl.model_report(model, as_paths(obs, u, (obs + 30 * u) % 360), horizon=1)
    assert report.error[0] < 0.05 * report.baseline[0]


def store(data, values, rng, length=1, is_fresh=False):
    values = np.array(values, float)[:, None]
    flags = {"first": np.arange(len(values)) % length == 0, "ended": np.zeros(len(values), np.int8)}
    data.add({"inputs": values, "targets": -values, **flags}, rng, is_fresh)
    kept, held_out = data.rows["inputs"][:, 0], data.rows["held_out"]
    return set(kept[~held_out]), set(kept[held_out])


@pytest.mark.parametrize("capacity", [None, 60])
@pytest.mark.parametrize("length", [1, 5])
def test_no_row_that_was_trained_on_is_ever_held_out(capacity, length):
    data, rng = Dataset((1, 1, 1), capacity, 0.3, length > 1), np.random.default_rng(0)
    calls = [range(100), range(50, 150), range(149, -1, -1), [*range(200)] * 2, range(2, 202)]
    ever_trained = set()
    for rows in calls:
        trained, held = store(data, rows, rng, length)
        ever_trained |= trained
        assert held and not held & ever_trained
        assert trained | held >= set(rows)


def test_rows_that_are_given_again_are_kept_once_unless_they_are_new_samples():
    data, rng = Dataset((1, 1, 1), None, 0.2, False), np.random.default_rng(0)
    for count in (10, 20, 20):
        store(data, range(count), rng)
    assert len(data) == 20
    store(data, range(20), rng, is_fresh=True)
    assert len(data) == 40


def test_no_transition_of_a_small_table_is_hidden_from_training():
    rng = np.random.default_rng(0)
    obs, actions = rng.integers(5, size=(2, 600, 1))
    model = tfrl.MLPDynamics(task(), **SMALL)
    model.fit(obs, actions, obs + actions, epochs=1)
    data = model.get_state()["data"]
    assert len(np.unique(data["inputs"][~data["held_out"]], axis=0)) == 25
    assert data["held_out"].sum() == 120


def test_a_fit_without_data_trains_on_with_every_row():
    x, u = uniform(300)
    model = tfrl.MLPDynamics(task(), buffer_size=50, **SMALL)
    with pytest.raises(ValueError, match="no transitions"):
        model.fit()
    first = model.fit(x, u, np.sin(3 * x) * u, epochs=1)
    assert model.fit(epochs=40)["holdout_error"] < 0.5 * first["holdout_error"]
    assert len(model.get_state()["data"]["inputs"]) == 300


def test_nan_is_refused_with_its_episode_and_row():
    x, u = uniform(50)
    u[34] = np.nan
    with pytest.raises(ValueError, match=r"episode 3 .*actions holds NaN.*row 4"):
        tfrl.MLPDynamics(task(), **SMALL).fit(as_paths(x, u, x))


def test_a_diverged_refit_keeps_the_last_good_model_and_the_new_data():
    x, u = uniform(200)
    model = tfrl.MLPDynamics(task(), **SMALL)
    model.fit(x[:100], u[:100], x[:100] + u[:100], epochs=5)
    before = model.get_state()
    model.set_state(before | {"rate_share": 1e30})

    with pytest.warns(RuntimeWarning, match="diverged"):
        model.fit(x[100:] + 3, u[100:], x[100:] + 3 + u[100:])

    after = model.get_state()
    np.testing.assert_equal(*([s["params"], s["optimizer"]] for s in (before, after)))
    assert (len(after["data"]["inputs"]), after["rate_share"]) == (200, pytest.approx(1e29))


def near_origin(obs, action, next_obs):
    return -tf.abs(next_obs[:, 0])


def agent_of(env, model, reward_fn=near_origin, **settings):
    policy = tfrl.MPCController(env, model, reward_fn=reward_fn, horizon=2, n_candidates=64, seed=0)
    return tfrl.MPCAgent(policy, **{"epochs": 30, "seed": 0} | settings)


def test_a_run_whose_rate_is_too_high_goes_on_until_a_fit_holds():
    model = tfrl.MLPDynamics(Point(), **SMALL | {"learning_rate": 1e20})
    agent = agent_of(Point(), model, random_steps=10, refit_steps=10)
    with pytest.warns(RuntimeWarning, match="diverged"):
        tfrl.train(agent, Point(), 400, max_path_length=10, **QUIET)
    assert len(model.get_state()["data"]["inputs"]) == 400
    assert model.get_state()["optimizer"]


def test_an_agent_fits_a_plain_keras_model_and_resumes_it(tmp_path):
    def trained(steps, run_dir=None):
        obs, action = keras.Input((1,)), keras.Input((1,))
        gain = keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros")
        agent = agent_of(Point(), keras.Model([obs, action], obs + gain(action)), epochs=50)
        tfrl.train(agent, Point(), steps, run_dir, max_path_length=20, **QUIET)
        return gain.get_weights()[0].item()

    trained(210, tmp_path)
    assert trained(300, tmp_path) == trained(300) == pytest.approx(1, abs=0.03)


class Ledge(Point):
    """Pays for going right, and ends beyond 1."""

    def step(self, action):
        self.x = np.maximum(self.x + action / 2, -1)
        return self.x, 2 + float(self.x[0]), bool(self.x[0] > 1), False, {}


def pay(obs, action, next_obs):
    return 2 + next_obs[:, 0]


@pytest.mark.slow
@pytest.mark.parametrize("is_learned", [True, False])
def test_an_agent_learns_endings_that_nothing_tells_it_of(is_learned, tmp_path):
    def trained(steps, run_dir=None):
        model = tfrl.MLPDynamics(Ledge(), **SMALL) if is_learned else lambda x, u: x + u / 2
        agent = agent_of(Ledge(), model, pay, random_steps=400)
        tfrl.train(agent, Ledge(), steps, run_dir, max_path_length=20, **QUIET)
        return agent

    trained(450, tmp_path)
    resumed, straight = trained(650, tmp_path), trained(650)
    np.testing.assert_equal(resumed.get_param_values(), straight.get_param_values())
    started = agent_of(Ledge(), straight.policy.dynamics_model, pay)
    started.set_params(straight.get_param_values())
    for policy in (tfrl.load(tmp_path / "policy.pkl"), started.policy):
        assert policy.get_action([0.8])[0] < 0.4  # Any more would end the episode.


def test_a_controller_heeds_the_endings_in_its_models_data():
    model = tfrl.MLPDynamics(Ledge(), **SMALL)
    policy = agent_of(Ledge(), model, pay).policy
    with tfrl.Sampler(Ledge(), None, 40, 20, seed=0) as sampler:
        model.fit(sampler.obtain_samples(random=True), epochs=30)
    assert policy.get_action([0.8])[0] < 0.4


@pytest.mark.slow
def test_a_long_episode_is_learned_from_as_it_goes_and_each_step_once(tmp_path):
    def rows_after(steps):
        env = tfrl.NormalizedEnv(Point(), normalize_obs=True, normalization_scale=1)
        with pytest.warns(UserWarning, match="raw observations"):
            agent = agent_of(env, tfrl.MLPDynamics(env, **SMALL), epochs=2)
        tfrl.train(agent, env, steps, tmp_path, max_path_length=1400, **QUIET)
        return agent.policy.dynamics_model.get_state()["data"]

    assert [len(rows_after(steps)["inputs"]) for steps in (300, 1300)] == [250, 1250]
    data = rows_after(1400)
    assert len(data["inputs"]) == len(np.unique(data["inputs"], axis=0)) == 1400
    np.testing.assert_allclose(data["targets"], data["inputs"][:, 1:], atol=1e-5)
