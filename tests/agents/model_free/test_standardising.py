"""Model-free agents learn in any units, and their statistics go wherever their weights do."""

import gymnasium as gym
import keras
import numpy as np
import pytest
import tensorflow as tf
from agent_toys import REPLAY, ROUNDS, TINY, train
from gymnasium import spaces
from helpers import ROOT, same_params

import tfrl
from tfrl.envs.observations import Leaf, ObservationCoder
from tfrl.export import formats
from tfrl.networks.standardiser import Standardiser
from tfrl.replay.sets import digest

ANY = -np.inf, np.inf
OFFSETS, UNITS = np.array([101_325.0, 0.0, 7_000.0]), np.array([2.0, 1e-7, 0.0])


class Valve(gym.Env):
    """Shows a pressure, a leak and a constant. It pays for the sign of the first two's sum."""

    def __init__(self, discrete=True, offsets=OFFSETS, units=UNITS):
        self.offsets, self.units = offsets, units
        gauges = {"gauges": spaces.Box(*ANY, (2,)), "supply": spaces.Box(0, 9000, (1,))}
        self.observation_space = spaces.Dict(gauges | {"shift": spaces.Discrete(2)})
        self.action_space = spaces.Discrete(2) if discrete else spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.shown(), {}

    def shown(self):
        self.state = self.np_random.uniform(-1, 1, 3)
        values = np.float32(self.offsets + self.units * self.state)
        return {"gauges": values[:2], "supply": values[2:], "shift": self.t % 2}

    def step(self, action):
        self.t += 1
        reward = float((np.sum(action) > 0) == (self.state[:2].sum() > 0))
        return self.shown(), reward, self.t == 4, False, {}


def flat(env):
    space = spaces.Box(*ANY, (3,))
    return gym.wrappers.TransformObservation(env, lambda o: np.r_[o["gauges"], o["supply"]], space)


def observations(env, count=16):
    return tfrl.trees.stack([env.reset(seed=seed)[0] for seed in range(count)])


def fitted(space, rows):
    (leaf,) = ObservationCoder(space).leaves
    standardiser = Standardiser([leaf])
    for part in np.array_split(np.float32(rows), 2):
        standardiser.add([part])
    return standardiser, leaf


def test_entries_are_centred_and_scaled_and_only_the_unseen_is_cut():
    rows = [[1000, -3e-9, 7, 0], [1004, 1e-9, 7, 1], [1004, 1e-9, 7, 0], [1000, -3e-9, 7, 0]]
    standardiser, leaf = fitted(spaces.Box(*ANY, (4,)), rows)
    given = np.float32([[1004, -3e-9, 7, 1], [9999, 3e-9, 8, 0]])

    # Means 1002, -1e-9 and 7; deviations 2 and 2e-9. The last entry is a flag.
    wanted = [[1, -1, 0, 1], [10, 2, 1, 0]]
    np.testing.assert_allclose(standardiser(leaf, given), wanted, rtol=1e-6)
    np.testing.assert_allclose(standardiser.tensor(leaf, tf.constant(given)), wanted, rtol=1e-6)


def test_an_entry_of_unit_size_stays_unless_it_hardly_varies():
    standardiser, leaf = fitted(spaces.Box(-1, 1, (2,)), [[-0.25, 0.5], [0.75, 0.5 + 2**-10]])
    assert standardiser(leaf, np.float32([[0.75, 0.5]])).tolist() == [[0.75, -1]]


def test_a_rare_spike_is_not_cut():
    standardiser, leaf = fitted(spaces.Box(*ANY, (1,)), [[0]] * 999 + [[50]])
    np.testing.assert_allclose(standardiser(leaf, np.float32([[50]])), [[49.95 / 5]], rtol=1e-6)


def test_pictures_codes_and_an_own_model_have_no_statistics():
    space = spaces.Tuple([spaces.Box(0, 500, (6, 6, 1)), spaces.Discrete(3)])
    assert not Standardiser(ObservationCoder(space).leaves).params
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
    assert list(tfrl.DQN(flat(Valve()), model=model).policy.get_params()) == ["weights"]


def test_goals_and_anti_goals_are_read_alike():
    space = spaces.Dict(dict.fromkeys(("achieved_goal", "desired_goal"), spaces.Box(*ANY, (1,))))
    leaves = ObservationCoder(space).leaves
    standardiser = Standardiser(leaves)
    standardiser.add([np.float32([[500]]), np.float32([[700]])])
    standardiser.read_as_goal(("further",))

    assert [standardiser(leaf, np.float32([[800]])).item() for leaf in leaves] == [2, 2]
    further = Leaf(("further",), "vector", (2,), np.float32)
    found = standardiser.tensor(further, tf.constant([[800, 0.25]]))
    assert found.numpy().tolist() == [[2, 0.25]]


LEARNERS = {
    "DQN": 3000,
    "DiscreteSAC": 4000,
    "NEC": 1500,
    "SAC": 4000,
    "DDPG": 3000,
    "PPO": 8000,
    "REINFORCE": 8000,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", LEARNERS)
def test_an_agent_learns_from_a_large_offset_a_tiny_unit_and_a_constant(name):
    env = Valve(discrete=name not in ("SAC", "DDPG"))
    agent = getattr(tfrl, name)(env, discount=0.5, seed=0)
    train(agent, env, LEARNERS[name])
    # Of 4. Chance earns 2, and one gauge alone 3.
    assert tfrl.evaluate(agent.policy, env, 100).mean_return > 3.4


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    agent, folder = tfrl.SAC(env := flat(Valve(False)), **REPLAY), tmp_path_factory.mktemp("run")
    train(agent, env, 40, folder)
    return agent, env, folder


def test_the_replay_is_raw_and_every_form_of_the_policy_standardises(trained):
    agent, env, folder = trained
    obs = observations(env)
    wanted = agent.policy.act(obs, {}, deterministic=True)[0]
    assert wanted.std() > 1e-4 and abs(wanted).max() < 0.9
    assert agent.replay.observations("obs", np.arange(40))[0][:, 0].min() > 101_000

    started = tfrl.SAC(env, **REPLAY | {"seed": 1})
    train(started, env, 1, start_from=folder / "policy.pkl")
    copies = [tfrl.load(folder / "policy.pkl"), agent.policy.clone(seed=3), started.policy]
    for policy in (*copies, agent.clone(learning_rate=0.1).policy):
        np.testing.assert_array_equal(policy.act(obs, {}, deterministic=True)[0], wanted)
    guided = agent.propose(tf.constant(obs), tf.zeros([len(obs), 1]))
    np.testing.assert_allclose(guided, wanted, atol=1e-6)


@pytest.mark.parametrize("kind", ["keras", "onnx"])
def test_an_export_holds_the_statistics(kind, tmp_path, monkeypatch):
    agent = tfrl.DQN(env := Valve(), **REPLAY)
    train(agent, env, 40)
    obs = observations(env, 64)
    inputs = {f"obs_{key}": np.float32(obs[key]) for key in sorted(obs)}
    formats.write(agent.policy.exported_network(), kind, path := tmp_path / f"policy.{kind}")
    if kind == "keras":
        found = keras.saving.load_model(path)(list(inputs.values()))
    else:
        monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
        (found,) = pytest.importorskip("onnxruntime").InferenceSession(path).run(None, inputs)
    wanted = agent.policy.act(obs, {})[0]
    assert len(set(wanted.tolist())) == 2
    np.testing.assert_array_equal(found, wanted)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["DQN", "PPO", "NEC"])
def test_a_run_resumes_exactly_between_two_changes_of_the_statistics(name, tmp_path):
    def run(steps, folder):
        settings = ROUNDS if name == "PPO" else REPLAY | {"batch_size": 64}
        agent = getattr(tfrl, name)(Valve(), bonus=tfrl.RND(), **settings)
        train(agent, Valve(), steps, tmp_path / folder)
        return agent

    run(150, "parts")
    assert same_params(run(300, "parts"), run(300, "whole"))


def test_without_the_setting_nothing_is_standardised():
    agent = tfrl.PPO(env := flat(Valve()), standardize=False, **ROUNDS)
    train(agent, env, 16)
    for policy in (agent.policy, agent.policy_snapshot(), agent.policy.clone(seed=1)):
        assert policy.standardiser.is_identity and same_params(policy, agent.policy)


def test_weights_that_were_stored_without_statistics_go_on_reading_raw_values():
    stored = tfrl.load(ROOT / "tests" / "fixtures" / "format_1" / "agents.pkl")["SAC"].policy
    for agent in (stored, stored.clone(), stored.clone(learning_rate=0.1)):
        assert agent.policy.standardiser.is_identity and same_params(agent, stored)


def test_episodic_keys_follow_the_statistics():
    # So low a rate leaves the embedding as it is.
    agent = tfrl.NEC(env := flat(Valve()), learning_rate=1e-20, **TINY)
    train(agent, env, 140)
    (obs,) = agent.replay.observations("obs", np.arange(len(agent.replay)))
    keys = dict(zip((digest([row]) for row in obs), agent.policy.keys([obs]), strict=True))
    for each in agent.policy.dictionaries:
        wanted = np.array([keys[name] for name in each._names])
        np.testing.assert_allclose(each._keys[:-1, : len(each)].T, wanted, atol=1e-5)


@pytest.mark.parametrize("random_projection", [True, False])
def test_auxiliary_rewards_are_the_same_in_any_units_and_stand_still(random_projection):
    short = {"buf_size": 32, "aux_train_steps": 32, "n_rfn": 3, "z_dim": 2, "vae_epochs": 1}
    rewards = []
    for offsets, units in [(OFFSETS, UNITS), (np.array([5, -40, 7000]), np.array([3, 20, 0]))]:
        env = flat(Valve(True, offsets, units))
        ppo = tfrl.PPO(env, **ROUNDS)
        agent = tfrl.AUP(ppo, 0, random_projection=random_projection, seed=0, **short)
        train(agent, env, 64)
        values = agent.auxiliary_values(obs := observations(env))
        train(agent, env, 32, seed=1)
        np.testing.assert_array_equal(agent.auxiliary_values(obs), values)
        rewards.append(agent.auxiliary_rewards(obs))
    np.testing.assert_allclose(*rewards, atol=0.05)


def far_room():
    """A room 5,000 units from the origin, in a space without bounds."""
    env = gym.make("tfrl.envs:tfrl/PointMaze-v0", maze_type="room_3")
    space = spaces.Dict(dict.fromkeys(env.observation_space, spaces.Box(*ANY, (2,))))
    return gym.wrappers.TransformObservation(
        env, lambda obs: {key: value + 5000 for key, value in obs.items()}, space
    )


@pytest.mark.slow
def test_goals_are_reached_far_from_the_origin():
    agent = tfrl.GoalDDPG(env := far_room(), success_radius=0.15, success_ends=True, seed=0)
    train(agent, env, 5000)
    assert tfrl.evaluate(agent, env, 20).success_rate > 0.8


@pytest.mark.slow
def test_skills_are_told_apart_far_from_the_origin():
    agent = tfrl.SkillSAC(far_room(), skill_n=2, objective="smm", seed=0)
    train(agent, far_room(), 8000)
    worker = agent._worker
    batches = worker.replay.sample((10, 128), worker._rng)[0]
    # In nats. Chance is 0, and log 2 is the most.
    assert worker.learner.update(batches, worker._rng)[0]["information"] > 0.2


@pytest.mark.slow
def test_a_transition_model_predicts_in_any_units():
    agent = tfrl.ModelDQN(env := flat(Valve()), seed=0)
    train(agent, env, 1000)
    misses = agent.predict(observations(env), np.zeros(16, int)) - OFFSETS
    # The next state is drawn anew, so the best guess is its mean, which is the offset.
    assert (abs(misses[:, :2] / UNITS[:2]).mean(axis=0) < 0.3).all()
