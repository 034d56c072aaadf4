"""The Keras networks and optimisers that agents hand out, and those that they take."""

import json

import gymnasium as gym
import keras
import numpy as np
import pytest
import tensorflow as tf
from agent_toys import REPLAY, ROUNDS, TINY, Spaces, train
from helpers import reloaded, same_params
from keras import layers
from keras.optimizers import schedules
from learner_checks import DISCOUNTS, INDICES, NEXT_OBS, OBS, PLAIN, REWARDS, WEIGHTS

import tfrl
from tfrl.cli.main import main
from tfrl.errors import InputError
from tfrl.export import formats
from tfrl.networks.builder import Builder
from tfrl.replay.buffer import Batch

FAR, WIDE = gym.spaces.Box(100, 140, (2,)), gym.spaces.Box(2, 8, (3,))
RNG = np.random.default_rng(0)
SEEN = RNG.uniform(100, 140, (4, 2)).astype(np.float32)
TAKEN = RNG.uniform(2, 8, (4, 3)).astype(np.float32)


def mlp(outputs, last=None):
    hidden = [layers.Dense(5), layers.LayerNormalization(), layers.Activation("tanh")]
    return keras.Sequential([*hidden, layers.Dense(outputs, last)])


def paired(outputs=1, action_size=3):
    inputs = [keras.Input((2,)), keras.Input((action_size,))]
    return keras.Model(inputs, mlp(outputs)(layers.Concatenate()(inputs)))


def own_outputs(agent, name):
    """From the network that is trained, which takes actions between -1 and 1."""
    networks = agent.learner.networks
    if "critic" in networks:
        return np.min(networks["critic"]([SEEN, (TAKEN - 5) / 3]), axis=0)
    return networks["policy"]([SEEN])[name == "critic"]


def check_networks(agent, networks, name):
    actions = agent.policy.act(SEEN, {}, deterministic=True)[0]
    np.testing.assert_allclose(networks["policy"](SEEN), actions, atol=1e-5)
    inputs = [tf.constant(x) for x in (SEEN, TAKEN)][: len(networks[name].inputs)]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        values = networks[name](inputs if inputs[1:] else inputs[0])
    np.testing.assert_allclose(values, own_outputs(agent, name), atol=1e-5)
    nudge = np.zeros_like(inputs[-1]) + np.eye(inputs[-1].shape[1], dtype="f")[0] / 128
    up, down = (
        formats.call(networks[name], [*inputs[:-1], inputs[-1] + step])[0]
        for step in (nudge, -nudge)
    )
    slopes = tape.gradient(values, inputs)[-1][:, 0]
    assert np.abs(slopes).max() > 1e-3
    np.testing.assert_allclose(slopes, 64 * (up - down).sum(axis=1), atol=3e-4)


@pytest.mark.parametrize(
    ("kind", "actions", "settings", "name"),
    [("SAC", WIDE, REPLAY, "critic"), ("DQN", None, REPLAY, "q"), ("PPO", WIDE, ROUNDS, "critic")],
)
def test_networks_follow_training_and_loading(kind, actions, settings, name, tmp_path):
    env = Spaces(FAR, actions)
    agent = getattr(tfrl, kind)(env, activation="tanh", learning_rate=0.02, **settings)
    held, start = agent.networks, agent.get_param_values()
    assert held.keys() == {"policy", name}
    train(agent, env, 20)
    check_networks(agent, held, name)
    loaded = reloaded(agent, tmp_path)
    check_networks(agent, loaded.networks, name)
    agent.set_params(start)
    inputs = [SEEN, TAKEN][: len(held[name].inputs)]
    np.testing.assert_allclose(
        formats.call(held[name], inputs)[0], own_outputs(agent, name), atol=1e-5
    )


def test_a_composed_agent_gives_the_networks_of_its_members():
    agent = tfrl.HierarchicalPPO(gym.make("tfrl.envs:tfrl/PointMaze-v0"), **TINY)
    names = {f"{level}/{name}" for level in ("manager", "worker") for name in ("policy", "critic")}
    assert agent.networks.keys() == names
    critic, own = agent.networks["manager/critic"], agent.members["manager"].learner.networks
    inputs = [RNG.uniform(size=(4, *x.shape[1:])).astype("f") for x in critic.inputs]
    np.testing.assert_allclose(critic(inputs), own["critic"](inputs)[0], atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["SAC", "DDPG", "PPO"])
def test_own_networks_and_optimisers_resume_exactly_and_export(kind, tmp_path):
    env, actor = Spaces(FAR, WIDE), mlp(3 if kind == "DDPG" else 6)
    critic = {"SAC": paired(), "DDPG": mlp(1), "PPO": mlp(1)}[kind]

    def trained(folder, steps, end=1e-3):
        optimizer = keras.optimizers.Lamb(schedules.PolynomialDecay(0.01, 9, end), clipnorm=1.0)
        own = {"actor": actor, "critic": critic, "optimizer": optimizer}
        agent = getattr(tfrl, kind)(env, **own, **ROUNDS if kind == "PPO" else REPLAY)
        start = agent.get_param_values()["policy/weights"]
        train(agent, env, steps, folder)
        assert (start != agent.get_param_values()["policy/weights"]).any()
        return agent

    trained(tmp_path, 17)
    agent = trained(tmp_path, 33)
    assert same_params(agent, trained(None, 33))
    check_networks(agent, agent.networks, "critic")
    recorded = json.loads((tmp_path / "config.json").read_text())["parts"]["policy"]["settings"]
    assert (recorded["optimizer"]["class_name"], recorded["optimizer"]["config"]["clipnorm"]) == (
        "Lamb",
        1,
    )
    assert (
        recorded["learning_rate"]["class_name"] == "PolynomialDecay" and not recorded["decay_steps"]
    )
    with pytest.raises(InputError, match="end_learning_rate"):
        trained(tmp_path, 40, end=1e-4)
    for name in ("policy", "critic"):
        out = tmp_path / f"{name}.keras"
        main(["export", str(tmp_path), "--network", name, "--format", "keras", "--out", str(out)])
    exported = {x: keras.saving.load_model(tmp_path / f"{x}.keras") for x in ("policy", "critic")}
    check_networks(agent, exported, "critic")


def test_the_two_critics_start_apart_and_the_given_one_stays_as_it_is():
    critic = paired()
    before = critic.get_weights()
    towers = tfrl.SAC(Spaces(actions=WIDE), critic=critic, seed=0).learner.networks["critic"]
    first, second = towers([OBS, TAKEN])
    np.testing.assert_allclose(first, critic([OBS, TAKEN]), atol=1e-6)
    assert np.abs(first - second).min() > 1e-4
    assert all(map(np.array_equal, before, critic.get_weights()))


@pytest.mark.parametrize(
    ("kind", "given", "message"),
    [
        ("SAC", lambda: {"actor": mlp(3)}, r"6 values, the means and then.*\[3\]"),
        ("DDPG", lambda: {"actor": mlp(3, "tanh")}, "ends in a tanh"),
        ("DDPG", lambda: {"critic": paired(2)}, r"critic must give one value.*\[2\]"),
        ("DDPG", lambda: {"critic": paired(1, 4)}, "cannot take observations and actions"),
        ("PPO", lambda: {"critic": "yes"}, "no .keras file"),
        ("PPO", lambda: {"actor": mlp(6), "memory_size": 2}, "cannot have"),
    ],
)
def test_networks_that_do_not_fit_are_refused(kind, given, message):
    with pytest.raises(InputError, match=message):
        getattr(tfrl, kind)(Spaces(actions=WIDE), **given())


def test_an_optimiser_sees_each_layer_and_a_schedule_counts_updates():
    rates = schedules.PiecewiseConstantDecay([0], [0.5, 0.125])
    settings = PLAIN | {"optimizer": keras.optimizers.SGD(clipnorm=0.01), "learning_rate": rates}
    agent = tfrl.DQN(Spaces(), **settings)
    columns = [OBS[None]], INDICES[None], REWARDS[None], [NEXT_OBS[None]]
    for rate in (0.5, 0.125):
        before = [x.copy() for x in agent.policy.network.arrays().values()]
        agent.learner.update(Batch(*columns, DISCOUNTS[None], WEIGHTS[None]), RNG)
        moves = map(np.subtract, agent.policy.network.arrays().values(), before)
        np.testing.assert_allclose(list(map(np.linalg.norm, moves)), [0.01 * rate] * 4, rtol=1e-3)


def test_a_changed_architecture_is_not_run_in_numpy(monkeypatch):
    assert tfrl.DQN(Spaces(), dueling=True, **TINY).policy.acts_in_numpy
    trunk = Builder.trunk
    monkeypatch.setattr(Builder, "trunk", lambda *given: keras.ops.sin(trunk(*given)))
    policy = tfrl.DQN(Spaces(), **TINY).policy
    assert not policy.acts_in_numpy
    values = policy.get_actions(OBS)[1]["q_values"]
    np.testing.assert_allclose(values, policy.networks["q"](OBS), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["keras", "savedmodel", "onnx"])
def test_an_exported_critic_takes_what_the_inner_environment_does(kind, tmp_path):
    if kind == "onnx":
        pytest.importorskip("tf2onnx")
    env = tfrl.NormalizedEnv(Spaces(FAR, WIDE), normalize_obs=True, normalization_scale=2.0)
    agent, out = tfrl.SAC(env, **REPLAY), tmp_path / f"critic.{kind}"
    train(agent, env, 12, tmp_path / "run")
    main(["export", str(tmp_path / "run"), "--network=critic", f"--format={kind}", f"--out={out}"])
    (moments,) = agent.policy.env_statistics
    shown = (SEEN - moments["obs_mean"]) / np.sqrt(moments["obs_var"])
    expected = np.min(agent.learner.networks["critic"]([shown, (TAKEN - 5) / 3]), axis=0)
    np.testing.assert_allclose(formats.opened(kind, out)([SEEN, TAKEN])[0], expected, atol=1e-4)
