import gymnasium as gym
import keras
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp
from helpers import column, transitions
from toys import Point

import tfrl
from tfrl.models import fitting
from tfrl.models.epochs import Reporter
from tfrl.models.row_trainer import bootstrap

SMALL = {"hidden_sizes": (32, 32), "batch_size": 64, "learning_rate": 3e-3, "seed": 0}


def noisy_line(count, seed):
    """The change is the action, plus noise of spread 0.1 for negative x and 0.3 for positive."""
    rng = np.random.default_rng(seed)
    obs, actions = rng.uniform(-1, 1, (2, count, 1))
    return obs, actions, obs + actions + np.where(obs < 0, 0.1, 0.3) * rng.normal(size=(count, 1))


def as_path(obs, actions, next_obs):
    return {"observations": obs, "actions": actions, "next_observations": next_obs}


@pytest.fixture(scope="module")
def noisy_ensemble():
    model = tfrl.DynamicsEnsemble(Point(), patience=15, **SMALL)
    model.fit(*noisy_line(3000, 0))
    return model


@pytest.mark.parametrize("model_type", [tfrl.MLPDynamics, tfrl.DynamicsEnsemble])
def test_learns_pendulum_and_stops_early(model_type, pendulum, pendulum_paths):
    model = model_type(pendulum, **SMALL)
    result = model.fit(*transitions(pendulum_paths[:8]))

    obs, actions, next_obs = transitions(pendulum_paths[8:])
    assert np.std(model.predict(obs, actions) - next_obs) < 0.1 * np.std(next_obs - obs)
    assert result["epochs"] < 1000


def test_ensemble_loss_matches_a_value_derived_by_hand():
    model = tfrl.DynamicsEnsemble(Point(), num_models=3, hidden_sizes=(4,))
    values = model.get_param_values()
    model.set_params(values | {"kernel_1": 0 * values["kernel_1"]})

    # The mean is 0 and the raw log-variance 0; the bounds lie 10.5 apart.
    variance = np.exp(-10) + 1 / (np.exp(-0.5) + 1)
    expected = 3 * (2**2 / variance + np.log(variance)) + 0.01 * 10.5
    assert model._loss(tf.ones([3, 7, 2]), tf.fill([3, 7, 1], 2.0)).numpy() == pytest.approx(
        expected
    )


def test_ensemble_learns_the_noise_and_disagrees_away_from_the_data(noisy_ensemble):
    distribution = noisy_ensemble.distribution([[-0.6], [0.6], [30.0]], [[0.2]] * 3)

    assert isinstance(distribution, tfp.distributions.Distribution)
    np.testing.assert_allclose(distribution.stddev()[:2, 0], [0.1, 0.3], rtol=0.15)
    spread = distribution.components_distribution.mean().numpy().std(axis=1)[:, 0]
    assert spread[2] > 10 * spread[:2].max()
    assert noisy_ensemble.get_param_values()["max_log_variance"] != 0.5


def test_planner_samples_with_the_models_variance(noisy_ensemble):
    mean = noisy_ensemble.predict([[0.6]], [[0.2]])[0, 0]
    policy = tfrl.MPCController(
        Point(), noisy_ensemble, reward_fn=lambda obs, action, after: (after[:, 0] - mean) ** 2
    )
    objective = policy._world.objective(
        tf.constant([[0.6]]), tf.zeros([5, 1, 0]), 4000, 1.0, tf.constant([1, 2])
    )
    variance = noisy_ensemble.distribution([[0.6]], [[0.2]]).variance().numpy()
    np.testing.assert_allclose(objective(tf.fill([1, 1, 1, 1], 0.2)), variance, rtol=0.04)


def test_standardised_targets_have_mean_0_and_variance_1(pendulum, pendulum_paths):
    model = tfrl.MLPDynamics(pendulum, **SMALL)
    obs, actions, next_obs = transitions(pendulum_paths)
    model.fit(obs, actions, next_obs, epochs=1)

    values, trained = model.get_param_values(), ~model.get_state()["data"]["held_out"]
    targets = ((next_obs - obs)[trained] - values["target_mean"]) / values["target_std"]
    np.testing.assert_allclose([targets.mean(0), targets.var(0)], [[0] * 3, [1] * 3], atol=1e-4)


def test_refit_keeps_the_split_and_compiles_nothing_new():
    model = tfrl.MLPDynamics(Point(), buffer_size=250, **SMALL)
    model.fit(*noisy_line(100, 0), epochs=1)
    first = model.get_state()["data"]["held_out"]
    model.fit(*noisy_line(200, 1), epochs=1)

    flags = model.get_state()["data"]["held_out"]
    assert (first.sum(), len(flags), flags[50:].sum()) == (20, 250, 40)
    np.testing.assert_array_equal(flags[:50], first[50:])
    assert len(model._trainer._run.traces) == len(model._trainer._score.traces) == 1


def test_each_member_draws_its_own_rows_with_replacement():
    sample = bootstrap(10_000, 3, np.random.default_rng(0))
    assert [len(set(rows)) / 10_000 for rows in sample] == pytest.approx(
        [1 - 1 / np.e] * 3, abs=0.02
    )
    assert (sample[0] != sample[1]).mean() > 0.99


@pytest.mark.parametrize(("persistency", "epochs", "best"), [(None, 5, [1, 3]), (0.5, 4, [1, 3])])
def test_early_stopping_restores_each_members_best(persistency, epochs, best):
    # The weights count epochs. The mean error is 8, 5, 5, 4.5 and 7; its rolling average is
    # 12, 8.5, 6.75 and 5.625, which the fourth epoch exceeds.
    errors = np.array([[8, 8], [2, 8], [4, 6], [6, 3], [7, 7], [9, 9], [1, 1]], float)
    weights = tf.Variable([0.0, 0.0])
    config = fitting.FitConfig(
        learning_rate=1,
        weight_decay=0,
        batch_size=1,
        buffer_size=None,
        normalize_input=True,
        valid_split_ratio=0.2,
        patience=2,
        rolling_average_persitency=persistency,
    )
    result = fitting.fit(
        lambda: float(weights.assign_add([1, 1])[0]),
        lambda: errors[int(weights[0])],
        [weights],
        config,
        max_epochs=100,
        reporter=Reporter(),
        rate=lambda: 1.0,
    )
    assert (result["epochs"], weights.numpy().tolist(), result["holdout_error"]) == (
        epochs,
        best,
        2.5,
    )


def delayed_paths(count, seed):
    """Episodes of unequal length in which an action takes effect one step late."""
    rng, paths = np.random.default_rng(seed), []
    for _ in range(count):
        actions = rng.uniform(-1, 1, (rng.integers(8, 20), 1))
        x = np.cumsum(np.concatenate([[[0], [0]], actions[:-1]]), axis=0)
        paths.append(as_path(x[:-1], actions, x[1:]))
    return paths


@pytest.mark.parametrize("cell_type", ["lstm", "gru", "rnn"])
def test_recurrent_model_remembers_what_an_mlp_cannot(cell_type):
    settings = SMALL | {"hidden_sizes": (16,), "learning_rate": 1e-2}
    rnn = tfrl.RNNDynamics(Point(), cell_type=cell_type, backprop_steps=6, **settings)
    mlp = tfrl.MLPDynamics(Point(), **settings)
    errors = []
    for model in (rnn, mlp):
        model.fit(delayed_paths(30, 0), epochs=25)
        errors.append(tfrl.model_report(model, delayed_paths(10, 1), horizon=1).error[0])

    assert errors[0] < 0.2 * errors[1]


def test_recurrent_error_masks_padding_and_carries_state_across_chunks():
    paths = delayed_paths(3, 0)
    model = tfrl.RNNDynamics(
        Point(), hidden_sizes=(4, 3), backprop_steps=5, normalize_input=False, valid_split_ratio=0
    )
    reported = model.fit(paths, epochs=1)["holdout_error"]

    squares = []
    for path in paths:
        hidden = model.get_initial_hidden(1)
        for obs, action, next_obs in zip(*path.values(), strict=True):
            predicted, hidden = model.predict([obs], [action], hidden)
            squares.append((predicted - next_obs) ** 2)
    assert reported == pytest.approx(np.mean(squares), rel=1e-4)


def test_recurrent_model_holds_out_whole_episodes():
    model = tfrl.RNNDynamics(Point(), hidden_sizes=(4,), seed=0)
    model.fit(delayed_paths(10, 0), epochs=1)
    data = model.get_state()["data"]
    episodes = np.split(data["held_out"], np.flatnonzero(data["first"])[1:])
    assert sorted(flags.mean() for flags in episodes) == [0] * 8 + [1] * 2


def test_reward_model_learns_pendulum(pendulum, pendulum_paths):
    model = tfrl.RewardModel(pendulum, num_models=2, **SMALL)
    model.fit(pendulum_paths[:8])
    rewards = column(pendulum_paths[8:], "rewards")
    assert np.std(model.predict(*transitions(pendulum_paths[8:])) - rewards) < 0.2 * rewards.std()


def test_termination_model_learns_endings_and_not_time_limits():
    with tfrl.Sampler("toys:ToyCountdown-v0", None, 60, 4, seed=0) as sampler:
        paths = sampler.obtain_samples(random=True)
    model = tfrl.TerminationModel(Point(), num_models=1, **SMALL)
    model.fit(paths, epochs=40)

    assert column(paths, "truncated").sum() > 10
    np.testing.assert_allclose(
        model.predict(*transitions(paths)), column(paths, "terminated"), atol=0.1
    )


def test_a_users_keras_model_is_trained_in_place():
    network = keras.Sequential([keras.layers.Dense(1, kernel_initializer="zeros")])
    model = tfrl.MLPDynamics(
        Point(), network=network, normalize_input=False, learning_rate=0.03, seed=0
    )
    obs, actions, _ = noisy_line(200, 0)
    model.fit(obs, actions, obs + 2 * actions - obs / 2)

    np.testing.assert_allclose(network.get_weights()[0], [[-0.5], [2]], atol=0.02)
    np.testing.assert_allclose(model.predict([[1.0]], [[1.0]]), [[2.5]], atol=0.05)


def test_report_tells_a_calibrated_model_from_an_overconfident_one(noisy_ensemble, tmp_path):
    obs, actions, next_obs = noisy_line(2000, 1)
    report = tfrl.model_report(noisy_ensemble, [as_path(obs, actions, next_obs)], horizon=1)
    np.testing.assert_allclose(report.coverage, report.levels, atol=0.04)

    noisier = obs + actions + 4 * (next_obs - obs - actions)
    report = tfrl.model_report(noisy_ensemble, [as_path(obs, actions, noisier)], horizon=1)
    assert report.coverage[report.levels == 0.9] < 0.45
    report.plot(tmp_path / "report.png")
    assert (tmp_path / "report.png").read_bytes().startswith(b"\x89PNG")


def test_report_compounds_errors_within_episodes_only():
    model = tfrl.MLPDynamics(Point(), hidden_sizes=())
    values = model.get_param_values()
    model.set_params(values | {"kernel_0": [[[0.0], [0.75]]]})  # The truth is 1 per unit of action.
    x = np.arange(5.0)[:, None]
    paths = [as_path(x[:-1] + start, np.ones((4, 1)), x[1:] + start) for start in (0, 100)]

    report = tfrl.model_report(model, paths, horizon=10)

    spread = column(paths, "next_observations").std()
    np.testing.assert_allclose(report.error * spread, [0.25, 0.5, 0.75, 1], rtol=1e-5)
    np.testing.assert_allclose(report.baseline * spread, [1, 2, 3, 4], rtol=1e-5)
    assert report.coverage is None


GOOD = np.zeros((4, 1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros((4, 2)), GOOD, GOOD), r"obs must have shape \[N, 1\], got \[4, 2\]"),
        ((GOOD, np.zeros(4), GOOD), r"actions must have shape \[N, 1\], got \[4\]"),
        ((GOOD, GOOD, GOOD[:3]), "obs has 4, actions has 4, next_obs has 3"),
        ((GOOD, GOOD, [[0], [0], [np.nan], [0]]), "next_obs holds NaN or infinity, first in row 2"),
        ((GOOD[:0],) * 3, "no transitions"),
        ((GOOD, GOOD), "all of observations, actions, next_observations"),
        ((GOOD,), "list of paths"),
        (([as_path(GOOD, GOOD, GOOD), {"actions": GOOD}],), "path 1 lacks observations"),
    ],
)
def test_bad_data_is_refused_and_changes_nothing(arguments, message):
    model = tfrl.MLPDynamics(Point(), hidden_sizes=(2,))
    before = model.get_state()
    with pytest.raises(ValueError, match=message):
        model.fit(*arguments)
    np.testing.assert_equal(model.get_state(), before)


def test_a_diverged_fit_is_undone():
    model = tfrl.MLPDynamics(
        Point(), hidden_sizes=(4, 4), activation="relu", learning_rate=1e20, seed=0
    )
    before = model.get_state()
    with pytest.raises(ValueError, match="lower learning_rate"):
        model.fit(*noisy_line(50, 0))
    np.testing.assert_equal(model.get_state(), before)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: tfrl.MLPDynamics(gym.make("FrozenLake-v1")), "Discrete.16.*FlattenObservation"),
        (lambda: tfrl.MLPDynamics(gym.make("toys:ToyMulti-v0")), "unsupported action space Multi"),
        (lambda: tfrl.MLPDynamics("Pendulum-v1"), "gym.make"),
        (lambda: tfrl.MLPDynamics(Point(), hidden_sizes=64), "hidden_sizes must be a sequence"),
        (lambda: tfrl.MLPDynamics(Point(), activation="swosh"), "unknown activation"),
        (lambda: tfrl.MLPDynamics(Point(), valid_split_ratio=1), "valid_split_ratio"),
        (lambda: tfrl.MLPDynamics(Point(), network=keras.layers.Dense(3)), r"to \[B, 1\]"),
        (lambda: tfrl.DynamicsEnsemble(Point(), num_models=0), "num_models"),
        (lambda: tfrl.RNNDynamics(Point(), cell_type="lsmt"), "lstm, gru, rnn"),
        (lambda: tfrl.RNNDynamics(Point()).fit(GOOD, GOOD, GOOD), r"fit\(paths\)"),
        (lambda: tfrl.MLPDynamics(gym.make("CartPole-v1")).predict([[0] * 4], [2]), "Discrete.2"),
    ],
)
def test_bad_settings_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()
