"""Reaching a model's network and gradients, and bringing optimisers and callbacks."""

import csv
import pickle

import gymnasium as gym
import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import reloaded, same_params
from toys import Point

import tfrl
from tfrl.descriptions import describe

TINY = {"hidden_sizes": (3,), "batch_size": 8, "seed": 0}
X, U = np.random.default_rng(0).uniform(-1, 1, (2, 20, 1)).astype(np.float32)
DATA = X, U, X + 2 * U
PATHS = [{"observations": X, "actions": U, "next_observations": X + 2 * U}]


class Halving(keras.optimizers.schedules.LearningRateSchedule):
    def __init__(self, start):
        self.start = start

    def __call__(self, step):
        return self.start * 0.5 ** tf.cast(step // 10, tf.float32)

    def get_config(self):
        return {"start": self.start}


def linear(env=None, kernel=((0.5,), (2.0,))):
    model = tfrl.MLPDynamics(env or Point(), hidden_sizes=())
    model.set_params(model.get_param_values() | {"kernel_0": [kernel]})
    return model


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        (tfrl.MLPDynamics, lambda network, rows: network(rows)),
        (tfrl.DynamicsEnsemble, lambda network, rows: np.mean(network(rows), axis=1)[:, :1]),
        (tfrl.RNNDynamics, lambda network, rows: network(rows[:, None])[:, 0]),
    ],
    ids=["mlp", "ensemble", "rnn"],
)
def test_the_network_follows_the_weights_and_loads_in_stock_keras(kind, change, tmp_path):
    model, rng = kind(Point(), **TINY), np.random.default_rng(1)
    network = model.network
    values = {k: rng.uniform(0.5, 1, v.shape) for k, v in model.get_param_values().items()}
    model.set_params(values)
    network.save(tmp_path / "network.keras")

    rows = (np.hstack([X, U]) - values["input_mean"]) / values["input_std"]
    for each in (network, keras.saving.load_model(tmp_path / "network.keras")):
        expected = X + np.array(change(each, rows)) * values["target_std"] + values["target_mean"]
        np.testing.assert_allclose(model.step(X, U), expected, atol=1e-5)


def test_an_outcome_models_network_has_a_column_for_each_member():
    model = tfrl.RewardModel(Point(), num_models=2, **TINY)
    outputs = model.network(np.hstack(DATA))
    np.testing.assert_allclose(np.mean(outputs, axis=(1, 2)), model.predict(*DATA), atol=1e-6)


def test_a_step_has_the_right_jacobian_under_xla():
    model = linear(Point(size=2), [[1, 2], [3, 4], [5, 6]])

    @tf.function(jit_compile=True, input_signature=[tf.TensorSpec([None, n]) for n in (2, 1)])
    def jacobians(obs, actions):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch([obs, actions])
            following = model.step(obs, actions)
        return [tape.batch_jacobian(following, x)[0] for x in (obs, actions)]

    by_obs, by_action = jacobians([[0.3, -1.0]], [[0.2]])
    assert (by_obs.numpy().tolist(), by_action.numpy().tolist()) == ([[2, 3], [2, 5]], [[5], [6]])
    with pytest.raises(ValueError, match=r"actions must have shape \[1, 1\], got \[2, 1\]"):
        model.step([[0.0, 0.0]], U[:2])


def test_a_step_takes_discrete_actions_and_a_hidden_state():
    env = Point(action_space=gym.spaces.Discrete(2, start=5))
    assert linear(env, [[0], [1], [3]]).step([[1.0], [1.0]], [6, 5]).numpy().tolist() == [[4], [2]]
    model, hidden = tfrl.RNNDynamics(Point(), **TINY), np.ones((20, 6), np.float32)
    for found, expected in zip(model.step(X, U, hidden), model.predict(X, U, hidden), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_gradients_pass_through_the_distribution():
    model = tfrl.DynamicsEnsemble(Point(), num_models=2, hidden_sizes=())
    model.set_params(model.get_param_values() | {"kernel_0": [[[0, 0], [2, 0]]] * 2})

    @tf.function(autograph=False)
    def slopes(action):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(action)
            found = model.distribution([[0.0]], action)
            values = found.mean(), found.sample(seed=[1, 2]), found.log_prob([[3.0]])
        return [tape.gradient(value, action)[0, 0] for value in values]

    variance = np.exp(-10) + 1 / (np.exp(-0.5) + 1)  # The mean is 2, and the outcome 1 above it.
    np.testing.assert_allclose(slopes(tf.ones([1, 1])), [2, 2, 2 / variance], rtol=1e-4)


def test_a_users_optimiser_follows_its_schedule_and_resumes_exactly(tmp_path):
    optimizer = keras.optimizers.SGD(Halving(0.1), momentum=0.5)
    model = tfrl.MLPDynamics(Point(), optimizer=optimizer, valid_split_ratio=0, **TINY)
    model.network.trainable = False  # As for a model that the user builds on it.
    first = model.fit(*DATA, epochs=2)
    loaded = reloaded(model, tmp_path)
    second, again = (each.fit(epochs=1) for each in (model, loaded))

    assert first.history["learning_rate"] == pytest.approx([0.05, 0.025])  # Ten updates each.
    assert second.history == again.history and same_params(model, loaded)
    assert second["train_loss"] < first.history["loss"][0] and not optimizer.built


def test_the_vae_takes_a_step_of_the_users_optimiser_and_resumes_its_schedule():
    pictures = np.random.default_rng(0).random((1, 2, 2, 1), np.float32)
    optimizer = keras.optimizers.SGD(Halving(0.25), clipvalue=1e-3)
    vae = tfrl.VAE(1, (2, 2), 1, filters=(1,), optimizer=optimizer, seed=0)
    vae.train_step(pictures)
    vae.set_state(vae.get_state() | {"optimizer": [np.int64(20)]})
    vae = pickle.loads(pickle.dumps(vae))
    before = vae.get_param_values()["log_std/bias"]
    vae.train_step(pictures)
    assert vae.get_param_values()["log_std/bias"] - before == pytest.approx(1e-3 / 16, rel=0.01)


def test_a_resumed_run_can_tell_optimisers_and_schedules_apart():
    def described(**settings):
        return describe(tfrl.MLPDynamics(Point(), **settings, **TINY))

    adam = [described(optimizer=keras.optimizers.Adam(beta_1=beta)) for beta in (0.5, 0.5, 0.6)]
    assert adam[0] == adam[1] != adam[2]
    assert described(learning_rate=Halving(0.1)) != described(learning_rate=Halving(0.2))


def sparing_biases():
    (optimizer := keras.optimizers.AdamW()).exclude_from_weight_decay(var_names=["bias"])
    return optimizer


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (lambda: {"optimizer": "sgd"}, "keras.optimizers.SGD"),
        (lambda: {"optimizer": keras.optimizers.SGD(), "learning_rate": 0.1}, "set it there"),
        (lambda: {"optimizer": keras.optimizers.SGD(), "weight_decay": 0.1}, "set it there"),
        (lambda: {"optimizer": keras.optimizers.SGD(use_ema=True)}, "ema_overwrite_frequency"),
        (lambda: {"optimizer": keras.optimizers.SGD(lambda: 0.1)}, "a number or a schedule"),
        (lambda: {"optimizer": sparing_biases()}, "exclude_from_weight_decay"),
        (lambda: {"learning_rate": Halving.__base__()}, "get_config"),
    ],
)
def test_an_optimiser_that_would_not_act_as_given_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        tfrl.MLPDynamics(Point(), **settings())


def test_keras_callbacks_follow_and_steer_a_fit_on_validation_data(tmp_path):
    model, seen = tfrl.DynamicsEnsemble(Point(), num_models=2, patience=1, **TINY), []
    never = {"min_delta": 100}  # No epoch after the first counts as a gain.
    callbacks = [
        keras.callbacks.EarlyStopping(patience=3, restore_best_weights=True, **never),
        keras.callbacks.ReduceLROnPlateau(factor=0.5, patience=1, **never),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
        keras.callbacks.TensorBoard(tmp_path, histogram_freq=4),
        keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: seen.append(epoch)),
    ]
    valid = X[:5], U[:5], X[:5] - U[:5]

    result = model.fit(*DATA, validation_data=valid, callbacks=callbacks)

    assert (list(result), seen) == (["epochs", "train_loss", "holdout_error"], [0, 1, 2, 3])
    assert result.history["learning_rate"] == pytest.approx([1e-3, 1e-3, 5e-4, 2.5e-4])
    rows = list(csv.DictReader((tmp_path / "log.csv").read_text().splitlines()))
    assert [float(row["val_loss"]) for row in rows] == result.history["val_loss"]
    assert list(tmp_path.glob("validation/events*"))
    means = model.distribution(*valid[:2]).components_distribution.mean()[..., 0]
    error = np.mean(np.square((means - valid[2]) / np.std(2 * U)))
    assert [result["holdout_error"], result.history["val_loss"][0]] == pytest.approx(
        [error] * 2, rel=1e-4
    )
    assert model.get_state()["data"]["held_out"].tolist() == [False] * 20


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"validation_data": (X, U)}, "validation_data .* all of observations"),
        ({"validation_data": []}, "validation_data .* no transitions"),
        ({"validation_data": (X, U, X * np.nan)}, "validation_data .* next_obs holds NaN"),
        ({"callbacks": [print]}, "list of Keras callbacks"),
    ],
)
def test_a_fit_with_bad_options_keeps_no_data(settings, message):
    model = linear()
    with pytest.raises(ValueError, match=message):
        model.fit(PATHS, **settings)
    assert model.data_version == 0


def test_a_report_takes_a_function_or_a_keras_model():
    obs, action = keras.Input((1,)), keras.Input((1,))
    for model in (lambda x, u: x + u, keras.Model([obs, action], obs + action)):
        report = tfrl.model_report(model, PATHS, horizon=1)
        assert report.error == pytest.approx(np.sqrt(np.mean(U**2)) / np.std(DATA[2]), rel=1e-5)
    path = {"observations": [[0], [3]], "actions": [3, 5], "next_observations": [[3], [8]]}
    report = tfrl.model_report(lambda x, u: x + tf.cast(u, x.dtype)[:, None], [path])
    assert report.error.tolist() == [0, 0]
