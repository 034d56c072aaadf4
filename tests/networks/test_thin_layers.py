import gc
import weakref

import gymnasium as gym
import keras
import numpy as np
import pytest
import tensorflow as tf

import tfrl
from tfrl.device import Compiled
from tfrl.envs.observations import vectors
from tfrl.networks.builder import Builder
from tfrl.networks.fast import thin


def wide_mlp(inputs, outputs):
    return Builder(vectors(inputs), np.random.default_rng(0)).mlp((256,), "relu", outputs)


def with_gradients(network, above):
    def run(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            (y,) = network([x])
        return [y, *tape.gradient(y, [x, network.weights.value], tf.constant(above))]

    return run


@pytest.mark.parametrize("run", [lambda f: f, Compiled], ids=["eager", "xla"])
@pytest.mark.parametrize(
    ("inputs", "outputs", "replaced"), [(1, 1, 2), (3, 8, 2), (9, 2, 1), (8, 9, 1), (9, 9, 0)]
)
def test_values_and_gradients_follow_the_chain_rule(run, inputs, outputs, replaced):
    network, rng = wide_mlp(inputs, outputs), np.random.default_rng(1)
    assert sum(isinstance(x, thin._Thin) for x in network._quick.operations) == replaced
    network.weights.assign(rng.normal(size=network.weights.shape))  # Not the model's own.
    first, first_bias, last, last_bias = (x.astype(float) for x in network.arrays().values())
    x, above = (rng.normal(size=(5, size)).astype(np.float32) for size in (inputs, outputs))

    hidden = np.maximum(x @ first + first_bias, 0)
    inner = above @ last.T * (hidden > 0)
    weights = np.concatenate([x.T @ inner, inner.sum(0), hidden.T @ above, above.sum(0)], axis=None)
    wanted = [hidden @ last + last_bias, inner @ first.T, weights]
    found = run(with_gradients(network, above))(tf.constant(x))
    for ours, theirs in zip(found, wanted, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-4)


def test_a_twin_computes_from_its_own_weights():
    network, x = wide_mlp(3, 2), tf.ones([1, 3])
    twin, before = network.twin(), network([x])[0].numpy()
    network.weights.assign(np.zeros(network.weights.shape))
    assert before.all()
    np.testing.assert_array_equal(twin([x])[0], before)
    np.testing.assert_array_equal(network([x])[0], [[0, 0]])


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_a_global_precision_changes_nothing(policy):
    def results():
        return with_gradients(wide_mlp(3, 2), np.ones((5, 2), "f"))(tf.fill([5, 3], 0.1))

    wanted, before = results(), keras.config.dtype_policy()
    keras.config.set_dtype_policy(policy)
    try:
        found = results()
    finally:
        keras.config.set_dtype_policy(before)
    for ours, theirs in zip(found, wanted, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_a_traced_update_can_be_freed():
    update = tf.function(with_gradients(wide_mlp(3, 2), np.ones((5, 2), "f")), autograph=False)
    graph = weakref.ref(update.get_concrete_function(tf.ones([5, 3])).graph)
    del update
    gc.collect()
    assert graph() is None


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("SAC", {"random_steps": 24, "update_every": 4, "updates": 2, "batch_size": 16}),
        ("PPO", {"rollout_steps": 32, "batch_size": 32, "epochs": 2, "memory_size": 4}),
    ],
)
def test_agents_learn_as_with_stock_layers(kind, settings, monkeypatch):
    def change():
        env = gym.make("Pendulum-v1")
        agent = getattr(tfrl, kind)(env, hidden_sizes=(256,), optimizer="sgd", seed=0, **settings)
        weights = agent.policy.network.weights
        before = weights.numpy().copy()
        tfrl.train(agent, env, 32, seed=0, progress=False)
        return weights.numpy() - before

    quick = change()
    monkeypatch.setattr(thin, "quickened", lambda model, dense: model)
    stock = change()
    assert np.linalg.norm(quick - stock) < 0.01 * np.linalg.norm(stock)


def test_an_export_holds_stock_layers_alone(tmp_path):
    policy = tfrl.SAC(gym.make("Pendulum-v1"), hidden_sizes=(256,), seed=0).policy
    policy.exported_network().save(tmp_path / "policy.keras")
    model, obs = keras.models.load_model(tmp_path / "policy.keras"), np.ones((1, 3), np.float32)
    assert all(type(each).__module__.startswith("keras.") for each in model.operations)
    wanted = policy.act(obs, policy.initial_state(1), deterministic=True)[0]
    np.testing.assert_allclose(model(obs), wanted, atol=1e-6)
