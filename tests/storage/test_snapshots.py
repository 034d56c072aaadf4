import errno
import functools
import json
import os
import pickle
import pickletools
import threading

import gymnasium as gym
import keras
import mujoco
import numpy as np
import pytest
import tensorflow as tf
from gymnasium.envs.mujoco.inverted_pendulum_v5 import InvertedPendulumEnv
from helpers import script
from toys import Clock, Point

import tfrl
from tfrl import snapshots
from tfrl.envs import PointMass
from tfrl.storage import codec, registry

TINY = {"hidden_sizes": (4,), "batch_size": 16, "seed": 0}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.pkl"


def continued_elsewhere(obj, function, path):
    """`function(obj)` in a fresh process, which opens the snapshot with plain pickle."""
    tfrl.save((obj, function), path)
    script(
        """
        import pickle
        obj, function = pickle.load(open("saved.pkl", "rb"))
        pickle.dump(function(obj), open("result.pkl", "wb"))
        """,
        path.parent,
    )
    return pickle.loads((path.parent / "result.pkl").read_bytes())


@pytest.mark.slow
def test_models_policy_and_sampler_continue_bit_for_bit(pendulum, path):
    types = (tfrl.RNNDynamics, tfrl.DynamicsEnsemble, tfrl.MLPDynamics, tfrl.RewardModel)
    models = [model_type(pendulum, **TINY) for model_type in types]
    policy = tfrl.MPCController(pendulum, models[0], models[3], use_cem=True, n_candidates=20)
    sampler = tfrl.Sampler(pendulum, policy, 2, 10, n_parallel=2)
    paths = sampler.obtain_samples(random=True)
    for model in models:
        model.fit(paths, epochs=1)
    for _ in range(3):
        sampler.step()
        policy.get_action(np.ones(3))

    def go_on(saved):
        sampler, models = saved
        assert sampler.policy.dynamics_model is models[0]
        with sampler:
            paths = sampler.obtain_samples()
        fits = [model.fit(paths, epochs=1) for model in models]
        values = [model.get_param_values() for model in models]
        return paths, fits, values, sampler.policy.get_action(np.ones(3))

    np.testing.assert_equal(
        continued_elsewhere((sampler, models), go_on, path), go_on((sampler, models))
    )


def test_environments_continue_bit_for_bit_from_mid_episode(path):
    ids = ("Ant-v5", "Hopper-v5", "Reacher-v5", "Pendulum-v1")
    envs = [gym.make(env_id, max_episode_steps=25) for env_id in ids]
    envs[1].unwrapped.model.body_mass[1] *= 3
    envs[1].unwrapped.model.opt.gravity[2] = -5
    envs[3] = gym.wrappers.NormalizeObservation(gym.wrappers.ClipAction(envs[3]))
    envs.append(gym.make("CartPole-v1", render_mode="rgb_array"))
    samplers = [tfrl.Sampler("Ant-v5", Clock(8), 2, 25, n) for n in (1, 2)]

    def go_on(saved, steps=60):
        results = [[sampler.step() for _ in range(steps)] for sampler in saved[1]]
        for env in saved[0]:
            for _ in range(steps):
                results.append(env.step(env.action_space.sample()))
                if any(results[-1][2:4]):
                    results.append(env.reset())
        return results

    for env in envs:
        env.reset(seed=0)
    envs[-1].render()
    go_on((envs, samplers), steps=7)

    np.testing.assert_equal(
        continued_elsewhere((envs, samplers), go_on, path), go_on((envs, samplers))
    )


def test_plain_pickle_keeps_a_samplers_mujoco_state():
    sampler = tfrl.Sampler("Ant-v5", None, 1, 20)
    sampler.step(random=True)
    twin = pickle.loads(pickle.dumps(sampler))
    np.testing.assert_equal(twin.obtain_samples(random=True), sampler.obtain_samples(random=True))


def test_another_mujoco_version_continues_from_the_same_state(path, monkeypatch):
    env = gym.make("Hopper-v5")
    env.reset(seed=0)
    env.step(np.ones(3))
    tfrl.save(env, path)
    monkeypatch.setattr(mujoco, "__version__", "99.0")
    with pytest.warns(UserWarning, match="not bit for bit"):
        loaded = tfrl.load(path)
    np.testing.assert_allclose(loaded.step(np.ones(3))[0], env.step(np.ones(3))[0], atol=1e-8)


@pytest.mark.slow
def test_code_from_the_users_script_travels(tmp_path):
    saved = script(
        """
        import gymnasium as gym, keras, numpy as np, tensorflow as tf, tfrl, toys

        class Mine(toys.Point):
            pass

        def bend(x):
            return tf.sin(x)

        class Net(keras.Model):
            def __init__(self, width, **kwargs):
                super().__init__(**kwargs)
                self.a, self.b = keras.layers.Dense(width, activation=bend), keras.layers.Dense(1)

            def call(self, x):
                return self.b(self.a(x))

        gym.register("Mine-v0", "__main__:Mine", max_episode_steps=3)
        env = gym.make("Mine-v0")
        model = tfrl.MLPDynamics(env, network=Net(5))
        model.fit(tfrl.Sampler(env, None, 5, 3).obtain_samples(random=True), epochs=2)
        reward = tf.function(lambda obs, action, next_obs: bend(next_obs[:, 0]))
        policy = tfrl.MPCController(env, model, reward_fn=reward)
        print(tfrl.evaluate(policy))
        tfrl.save(policy, "policy.pkl")
        """,
        tmp_path,
    )
    assert saved.strip() == repr(tfrl.evaluate(tfrl.load(tmp_path / "policy.pkl")))


def test_what_a_function_closes_over_stays_shared(path):
    shared = (tfrl.MLPDynamics(Point(), **TINY), tf.Variable(1.0))
    tfrl.save((*shared, lambda: shared), path)
    model, variable, closure = tfrl.load(path)
    assert closure()[0] is model and closure()[1] is variable


def test_a_subclassed_keras_model_keeps_arguments_that_differ_from_the_defaults(path):
    class Net(keras.Model):
        def __init__(self, gain=1.0, depth=1):
            super().__init__()
            self._gain, self.head = gain, None
            self.body = [keras.layers.Dense(2, "tanh") for _ in range(depth)]
            self.drop = keras.layers.Dropout(0.2)

        def build(self, shape):
            self.head = keras.layers.Dense(1)

        def call(self, x, training=False):
            for layer in self.body:
                x = layer(x)
            return self._gain * self.head(self.drop(x, training=training))

    network, data = Net(gain=3.0, depth=2), np.random.default_rng(0).normal(size=(3, 40, 1))
    network.compile(loss="mse")
    network.fit(np.zeros((4, 2)), np.zeros((4, 1)), validation_split=0.5, verbose=0)
    model = tfrl.MLPDynamics(Point(), network=network, batch_size=8)
    model.fit(*data, epochs=1)
    tfrl.save(model, path)
    loaded = tfrl.load(path)

    assert loaded.fit(*data, epochs=1) == model.fit(*data, epochs=1)
    np.testing.assert_array_equal(loaded.predict(*data[:2]), model.predict(*data[:2]))


class Doubting(keras.layers.Dropout):
    def call(self, x):
        return super().call(x, training=True)


def test_a_functional_keras_model_is_saved_whole_and_left_as_it_was(path):
    scaler, x = keras.layers.Normalization(), np.float32([[1, 5], [4, -3]])
    scaler.adapt(x)
    inputs = keras.Input((2,))
    network = keras.Model(inputs, keras.layers.Dense(1)(Doubting(0.5)(scaler(inputs))))
    model = tfrl.MLPDynamics(Point(), network=network)
    before = [variable.numpy() for variable in network.variables]

    tfrl.save(model, path)

    np.testing.assert_equal([variable.numpy() for variable in network.variables], before)
    obs, actions = np.split(np.tile(x, (10, 1)), 2, axis=1)
    expected = obs + network(np.tile(x, (10, 1)))
    np.testing.assert_allclose(tfrl.load(path).predict(obs, actions), expected, rtol=1e-6)


def test_keras_models_that_would_stop_sharing_weights_are_refused(path):
    trunk, inputs = keras.layers.Dense(2), keras.Input((2,))
    with pytest.raises(ValueError, match="share weights"):
        tfrl.save([keras.Model(inputs, trunk(inputs)) for _ in range(2)], path)


def test_a_policys_own_network_and_variables_are_saved(path):
    class Mine(tfrl.Policy):
        def __init__(self):
            self.quick_init(locals())
            super().__init__()
            self.nets = [keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])]
            self.gain = tf.Variable(1.0)

        def act(self, obs, state, *, deterministic=False):
            return (self.gain * self.nets[0](obs)).numpy(), state, {}

    policy = Mine()
    policy.gain.assign(3.0)
    tfrl.save(policy, path)
    assert list(policy.get_params()) == ["nets/0/0", "nets/0/1", "gain"]
    assert tfrl.load(path).get_action([0.5]) == policy.get_action([0.5])


def test_a_policy_assigned_to_a_sampler_is_the_one_saved(path):
    sampler = tfrl.Sampler(Point(), None, 1, 5)
    sampler.policy = Clock()
    sampler.step()
    tfrl.save(sampler, path)
    np.testing.assert_equal(tfrl.load(path).obtain_samples(), sampler.obtain_samples())


def test_a_subclass_of_a_mujoco_environment_continues(path):
    class Heavy(InvertedPendulumEnv):
        def __init__(self, mass):
            super().__init__()
            self.model.body_mass[1] = mass

    env = Heavy(40.0)
    env.reset(seed=0)
    env.step(np.ones(1))
    tfrl.save(env, path)
    np.testing.assert_equal(tfrl.load(path).step(np.ones(1)), env.step(np.ones(1)))


def test_a_traced_method_is_saved_with_its_object(path):
    class Task:
        goal = 0.0

        @tf.function(autograph=False)
        def pay(self, obs, action, next_obs):
            return -tf.abs(next_obs[:, 0] - self.goal)

    task = Task()
    task.goal = 0.5
    tfrl.save(tfrl.MPCController(Point(), tf.add, reward_fn=task.pay, horizon=1, seed=0), path)
    assert tfrl.load(path).get_action([0.0])[0] == pytest.approx(0.5, abs=0.01)


def test_a_keras_model_that_would_not_load_is_refused_when_saving(path):
    scale = tf.constant(2.0)

    class Odd(keras.layers.Layer):
        def __init__(self, scale):
            super().__init__()
            self.scale = scale

        def get_config(self):
            return {}

        def call(self, x):
            return x[:, :1] * self.scale

    with pytest.raises(ValueError, match="would not load again.*get_config"):
        tfrl.save(tfrl.MLPDynamics(Point(), network=Odd(scale)), path)


def test_code_for_another_python_is_named_and_can_be_supplied(path, monkeypatch):
    def reward(obs, action, next_obs):
        return -tf.abs(next_obs[:, 0])

    policy = tfrl.MPCController(Point(), tf.add, reward_fn=reward)
    with monkeypatch.context() as patch:
        patch.setattr(codec, "_PYTHON", "3.4")
        tfrl.save(policy, path)

    (name,) = snapshots.read_header(path)["contents"]["user_code"]
    with pytest.raises(ValueError, match=r"<locals>.reward' as code for Python 3.4.*code=\{"):
        tfrl.load(path)
    loaded = tfrl.load(path, code={name: reward})
    np.testing.assert_equal(loaded.get_action([0.5]), policy.get_action([0.5]))


def test_a_module_that_has_gone_is_named_and_can_be_supplied(tmp_path):
    (tmp_path / "my_maths.py").write_text("def twice(x): return 2 * x")
    script("import my_maths, tfrl; tfrl.save(my_maths.twice, 'f.pkl')", tmp_path)
    with pytest.raises(ValueError, match="my_maths.twice, which cannot be imported"):
        tfrl.load(tmp_path / "f.pkl")
    assert tfrl.load(tmp_path / "f.pkl", code={"twice": abs}) is abs


def test_snapshots_hold_registered_names_and_no_tensors(path):
    env = gym.wrappers.RescaleAction(tfrl.ForwardVelocity(gym.make("Hopper-v5")), -2.0, 2.0)
    policy = tfrl.MPCController(
        env,
        tfrl.DynamicsEnsemble(env, **TINY),
        termination_model=tfrl.TerminationModel(env, **TINY),
    )
    sampler = tfrl.Sampler(env, tfrl.MPCAgent(policy), 1, 5)
    policy.dynamics_model.fit(sampler.obtain_samples(), epochs=1)
    tfrl.save(sampler, path)

    # Without tensors or variables, nothing in the file belongs to a device.
    payload = [a for _, a, _ in pickletools.genops(path.read_bytes()) if isinstance(a, bytes)][-1]
    assert not [word for word in (b"tfrl.", b"tensorflow", b"keras") if word in payload]
    for name in registry.ADDRESSES:
        assert registry.name_of(registry.lookup(name)) == name


def test_the_header_is_read_without_unpickling(path):
    class Trap:
        def __reduce__(self):
            return pytest.fail, ("unpickled",)

    tfrl.save([Trap(), tfrl.MLPDynamics(Point(), **TINY)], path)
    header = snapshots.read_header(path)
    assert header["format_version"] == 1
    assert header["versions"]["tensorflow"] == tf.__version__
    assert "MLPDynamics" in header["contents"]["classes"]


def test_a_snapshot_cut_off_anywhere_is_called_so(path):
    tfrl.save({"x": np.arange(5)}, path)
    data = path.read_bytes()
    for size in range(len(data)):
        path.write_bytes(data[:size])
        with pytest.raises(ValueError, match="saved.pkl is cut off"):
            tfrl.load(path)


def test_a_flipped_byte_is_noticed(path):
    tfrl.save(np.zeros(1000), path)
    data = bytearray(path.read_bytes())
    data[-3000] ^= 1
    path.write_bytes(data)
    with pytest.raises(ValueError, match="damaged"):
        tfrl.load(path)


@pytest.mark.parametrize("data", [b"step,return\n", pickle.dumps({"a": 1}), bytes(100)])
def test_other_files_are_not_taken_for_snapshots(data, path):
    path.write_bytes(data)
    with pytest.raises(ValueError, match="not a tfrl snapshot"):
        tfrl.load(path)


def test_a_newer_format_says_so(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(snapshots, "FORMAT_VERSION", 2)
        tfrl.save(1, path)
    with pytest.raises(ValueError, match="format version 2.*upgrade tfrl"):
        tfrl.load(path)
    assert json.dumps(snapshots.read_header(path)).count('"format_version": 2') == 1


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    tfrl.save("old", path)
    with pytest.raises(ValueError, match="cannot save this dict.*lock"):
        tfrl.save({"lock": threading.Lock()}, path)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="disk is full"):
        tfrl.save("new", path)
    assert tfrl.load(path) == "old"
    assert list(path.parent.iterdir()) == [path]


def test_a_wrapper_with_the_name_of_a_built_in_method_is_saved_as_itself(path):
    def negated(function):
        return functools.wraps(function)(lambda *arguments: -function(*arguments))

    task, obs = PointMass(), np.arange(6.0)[None]
    tfrl.save([negated(task.reward), negated(PointMass.reward)], path)
    bound, unbound = tfrl.load(path)
    assert bound(obs, obs, obs) == unbound(task, obs, obs, obs) == -task.reward(obs, obs, obs) > 0
