"""What model-free agents take, refuse and learn in a few steps."""

import gymnasium as gym
import keras
import numpy as np
import pytest
from agent_toys import REPLAY, ROUNDS, TINY, Arms, Cue, Spaces, Treadmill, train
from gymnasium import spaces
from helpers import fails, reloaded, same_params

import tfrl
from tfrl.envs.observations import ObservationCoder
from tfrl.errors import InputError

UNSIZED = {name: value for name, value in REPLAY.items() if name != "hidden_sizes"}
LOPSIDED = spaces.Box(np.float32([1, -30]), np.float32([2, -10]))
EVERYTHING = spaces.Dict(
    {
        "camera": spaces.Box(0, 255, (12, 20, 3), np.uint8),
        "depth": spaces.Box(0, 1, (2, 6, 6), np.float64),
        "gear": spaces.Discrete(3, start=-1),
        "order": spaces.Text(8),
        "rest": spaces.Tuple([spaces.MultiDiscrete([2, 3]), spaces.MultiBinary(2)]),
        "speed": spaces.Box(-1, 1, ()),
    }
)
EACH = {
    "DQN": (REPLAY | {"prioritized": True}, spaces.Discrete(3, start=5)),
    "DiscreteSAC": (REPLAY, spaces.Discrete(2)),
    "DDPG": (REPLAY | {"n_step": 3}, LOPSIDED),
    "SAC": (REPLAY | {"noise_sigma": 0.5}, spaces.Box(-1, 3, (2, 1), np.float64)),
    "PPO": (ROUNDS | {"memory_size": 3, "sequence_length": 3}, spaces.Box(-np.inf, 1, (2,))),
    "REINFORCE": (TINY, spaces.Discrete(3, start=-1)),
}


def dense(units, **options):
    return keras.Sequential([keras.Input((2,)), keras.layers.Dense(units, **options)])


@pytest.mark.slow
@pytest.mark.parametrize("name", EACH)
def test_every_agent_takes_a_mixed_observation_and_resumes_exactly(name, tmp_path):
    settings, actions = EACH[name]
    env = Spaces(EVERYTHING, actions)
    straight, stopped, resumed = (getattr(tfrl, name)(env, **settings) for _ in range(3))
    start = straight.get_param_values()

    rows = train(straight, env, 42, n_envs=2)
    train(stopped, env, 22, tmp_path, n_envs=2)

    assert train(resumed, env, 42, tmp_path, n_envs=2) == rows and same_params(straight, resumed)
    assert all((straight.get_param_values()[k] != value).any() for k, value in start.items())
    policy = tfrl.load(tmp_path / "policy.pkl")
    obs = env.reset(seed=0)[0]
    np.testing.assert_array_equal(policy.get_action(obs)[0], straight.policy.get_action(obs)[0])


def test_the_numpy_path_computes_what_the_keras_model_does():
    kinds = [spaces.Box(0, 255, (2, 2), np.uint8), spaces.MultiDiscrete([2, 3], start=[4, -1])]
    env = Spaces(spaces.Tuple([*kinds, spaces.Box(-3, 3, (2,))]))
    obs = tfrl.trees.stack([env.reset(seed=seed)[0] for seed in range(5)])
    for activation in ("relu", "tanh", "elu", "swish"):
        policy = tfrl.DQN(env, activation=activation, dueling=True, **TINY).policy
        expected = policy.network.model([np.float32(part) for part in obs])
        assert policy.network.is_mirrored
        np.testing.assert_allclose(policy.get_actions(obs)[1]["q_values"], expected, atol=1e-5)


def value_of_state(agent):
    obs = [np.ones((1, 1), np.float32)]
    if isinstance(agent, tfrl.PPO):
        return float(agent.policy.network(obs)[1][0, 0])
    if isinstance(agent, tfrl.DQN):
        return float(agent.policy.network(obs)[0][0, 0])
    action = [] if isinstance(agent, tfrl.DiscreteSAC) else [np.zeros((1, 1), np.float32)]
    return float(agent.learner.networks["critic"](obs + action)[0][0, 0])


@pytest.mark.parametrize("name", ["DQN", "DiscreteSAC", "DDPG", "SAC", "PPO"])
@pytest.mark.parametrize(("ends", "value"), [(True, 1), (False, 2)], ids=["ending", "time limit"])
def test_values_bootstrap_through_a_time_limit_but_not_a_true_ending(name, ends, value):
    env = Treadmill(
        ends, spaces.Box(-1, 1, (1,)) if name in ("DDPG", "SAC") else spaces.Discrete(2)
    )
    settings = {"random_steps": 200, "update_every": 20, "updates": 40, "tau": 0.2}
    if name == "PPO":
        settings = {"rollout_steps": 16, "normalize_rewards": False, "epochs": 20}
    elif "SAC" in name:
        settings |= {"temperature": 0, "tune_temperature": False}
    agent = getattr(tfrl, name)(env, discount=0.5, learning_rate=0.01, **TINY, **settings)
    train(agent, env, 400)
    assert value_of_state(agent) == pytest.approx(value, abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("DDPG", {"random_steps": 200, "update_every": 10, "updates": 10}),
        ("SAC", {"random_steps": 200, "update_every": 10, "updates": 10, "temperature": 0.1}),
        ("PPO", {"rollout_steps": 200, "epochs": 5, "decay_steps": 2000}),
        ("PPO", {"rollout_steps": 128, "distribution": "beta"}),
    ],
)
def test_the_best_action_is_found_between_asymmetric_bounds(name, settings):
    env = Arms(np.array([1.7, -4]), spaces.Box(np.float32([1, -4.5]), np.float32([2, -2.5])))
    agent = getattr(tfrl, name)(env, hidden_sizes=(32, 32), learning_rate=3e-3, seed=0, **settings)
    train(agent, env, 2000)
    action = agent.policy.act(np.ones((1, 1)), {}, deterministic=True)[0][0]
    np.testing.assert_allclose(action, [1.7, -4], atol=0.1)


def test_noisy_actions_are_stored_as_they_were_clipped():
    env = Spaces(actions=LOPSIDED, length=1000)
    agent = tfrl.DDPG(env, noise_sigma=1, random_steps=0, update_every=999, **TINY)
    train(agent, env, 200)
    stored = agent.replay._ring.view("actions")
    assert stored.min(axis=0).tolist() == [-1, -1] and stored.max(axis=0).tolist() == [1, 1]


def test_ornstein_uhlenbeck_noise_has_its_spread_and_memory():
    agent = tfrl.DDPG(Spaces(actions=LOPSIDED), noise_sigma=0.25, noise_theta=0.15, **TINY)
    states = [agent.initial_state(5000)]
    for _ in range(40):
        states.append(agent.act(np.zeros((5000, 2)), states[-1])[1])
    before, last = (state["noise"].ravel() for state in states[-2:])
    assert not states[0]["noise"].any() and last.std() == pytest.approx(0.475, abs=0.01)
    assert np.corrcoef(before, last)[0, 1] == pytest.approx(0.85, abs=0.01)


def test_discrete_sac_at_a_fixed_temperature_finds_the_softmax():
    env = Arms([1, 1, 0])
    settings = {"temperature": 0.5, "tune_temperature": False, "random_steps": 50}
    agent = tfrl.DiscreteSAC(
        env, learning_rate=0.01, update_every=10, updates=10, **settings, **TINY
    )
    train(agent, env, 600)
    shares = np.bincount(agent.policy.get_actions(np.ones((20_000, 1)))[0]) / 20_000
    np.testing.assert_allclose(shares, [0.468, 0.468, 0.063], atol=0.015)


def test_epsilon_follows_its_schedule_and_evaluation_is_greedy():
    env = Arms([0, 0, 0, 0])
    idle = {"random_steps": 0, "update_every": 10**6, "epsilon_end": 0.1, **TINY}
    for schedule, expected in {"linear": 0.55, "inverse": 0.25, "cyclic": 1.0}.items():
        agent = tfrl.DQN(
            env, epsilon_schedule=schedule, epsilon_steps=60, epsilon_episodes=10, **idle
        )
        train(agent, env, 30)
        obs, greedy = np.ones((20_000, 1)), agent.policy.get_action([1])[0]
        assert agent.epsilon == pytest.approx(expected)
        assert np.mean(agent.act(obs, {})[0] != greedy) == pytest.approx(0.75 * expected, abs=0.02)
        assert (agent.act(obs, {}, deterministic=True)[0] == greedy).all()


def test_learning_rates_fall_with_steps_and_with_the_score():
    env = Arms([6, 6])
    agent = tfrl.DQN(env, learning_rate=1, decay_steps=40, decay_to=0, winning_score=10, **REPLAY)
    train(agent, env, 10)
    rate = agent.learner.descents["policy"].optimizer.learning_rate
    assert float(rate) == pytest.approx(0.75 / 10)


@pytest.mark.slow
def test_only_a_memory_recalls_the_cue():
    def score(memory_size):
        settings = {"rollout_steps": 128, "sequence_length": 8, "learning_rate": 0.01, "epochs": 4}
        agent = tfrl.PPO(Cue(), memory_size=memory_size, **settings, **TINY)
        train(agent, Cue(), 5000, n_envs=8)
        return tfrl.evaluate(agent, Cue(), 100).mean_return

    assert score(8) == 1 and score(0) < 0.65


def test_twin_critics_differ_and_targets_start_as_copies():
    learner = tfrl.SAC(Spaces(actions=LOPSIDED), **TINY).learner
    critic, target = learner.networks["critic"].arrays(), learner.targets["critic"].arrays()
    assert not np.allclose(critic["q0_0/0"], critic["q1_0/0"])
    assert all(np.array_equal(critic[name], target[name]) for name in critic)


def test_a_users_model_is_copied_and_its_statistics_reach_the_target(tmp_path):
    layers = [keras.layers.BatchNormalization(), keras.layers.Dropout(0.1), keras.layers.Dense(3)]
    model, env = keras.Sequential([keras.Input((2,)), *layers]), Spaces(spaces.Box(4, 5, (2,)))
    before = model.get_weights()
    agent = tfrl.DQN(env, model=model, target="hard", target_every=1, **UNSIZED)
    np.testing.assert_allclose(
        agent.policy.get_action([4, 5])[1]["q_values"], model(np.array([[4, 5]]))[0], rtol=1e-5
    )

    train(agent, env, 20)

    assert all(map(np.array_equal, before, model.get_weights()))
    online, target = agent.policy.network.buffers, agent.learner.targets["policy"].buffers
    assert online["model/2"].numpy().min() > 0.1  # The moving mean.
    np.testing.assert_array_equal(online["model/2"].numpy(), target["model/2"].numpy())
    twin = reloaded(agent, tmp_path)
    train(agent, env, 10), train(twin, env, 10)
    assert same_params(agent, twin)


@pytest.mark.parametrize("frozen", [True, False])
def test_the_vae_is_a_backbone_that_both_cameras_share(frozen, tmp_path):
    env, vae = gym.make("tfrl/TwoViews-v0"), tfrl.VAE(4, (16, 16), filters=(4,), seed=0)
    views = env.reset(seed=0)[0][None].astype(np.float32)
    codes = vae.encode(np.uint8(views[..., 3:]))
    agent = tfrl.DQN(env, backbone=vae, freeze_backbone=frozen, **REPLAY)

    train(agent, env, 20)

    np.testing.assert_array_equal(vae.encode(np.uint8(views[..., 3:])), codes)
    network = reloaded(agent.policy, tmp_path).network
    assert network.arrays()["policy_0/0"].shape[0] == 2 * 4
    now = network.as_keras().get_layer("encoder")(views[..., 3:])
    assert np.allclose(now, codes, atol=1e-5) == frozen


def test_a_team_member_learns_from_the_values_of_the_next():
    team = tfrl.DQNTeam(gym.make("tfrl/Routing-v0"), discount=0.5, **TINY)
    assert [agent.policy.unit_actions.size for agent in team.agents.values()] == [2, 2, 3, 3, 2, 2]
    obs, after = (
        {"agent": np.array(x), "destination": np.array([3, 3, 3])} for x in ([0, 0, 2], [1, 2, 3])
    )
    ends = np.array([False, False, True])
    team.observe(
        tfrl.types.Step(
            obs, np.array([0, 1, 1]), -np.array([1.0, 2, 2]), after, ends, ends & False, []
        )
    )

    assert [len(agent.replay) for agent in team.agents.values()] == [2, 0, 1, 0, 0, 0]
    best = {
        j: team.agents[j].policy.get_action({"agent": j, "destination": 3})[1]["q_values"].max()
        for j in (1, 2)
    }
    for name, expected in {0: [-1 + best[1] / 2, -2 + best[2] / 2], 2: [-2]}.items():
        batch, places = team.agents[name].replay.sample((1, 9), np.random.default_rng(0))
        batch = team._hand_on(batch)
        np.testing.assert_allclose(batch.rewards, np.take(expected, places), rtol=1e-5)
        assert not batch.discounts.any()


@pytest.mark.parametrize(
    ("name", "actions", "settings", "message"),
    [
        ("DQN", LOPSIDED, {}, "DQN cannot serve the actions Box.*use SAC, DDPG, PPO"),
        ("DiscreteSAC", LOPSIDED, {}, "use SAC"),
        ("SAC", None, {}, r"SAC cannot serve the actions Discrete\(3\): use DQN, DiscreteSAC"),
        ("DDPG", spaces.Box(0, np.inf, (1,)), {}, "unbounded.*use PPO"),
        ("PPO", spaces.Box(0, np.inf, (1,)), {"distribution": "beta"}, "unbounded.*gaussian"),
        ("PPO", None, {"distribution": "beta"}, "use categorical"),
        ("PPO", spaces.MultiBinary(2), {}, "takes a Box of floats or a Discrete"),
        ("DQNTeam", None, {}, "use DQN"),
        ("DQN", None, {"learning_rat": 1}, "did you mean learning_rate"),
        ("DiscreteSAC", None, {"noise_sigma": 1}, "no setting 'noise_sigma'"),
        ("DQN", None, {"discount": 1.5}, r"discount must be in \[0, 1\]"),
        ("DQN", None, {"batch_size": 0}, "batch_size must be a whole number"),
        ("DQN", None, {"double": "no"}, "True or False"),
        ("DQN", None, {"target": "slow"}, "soft, hard, none"),
        ("DQN", None, {"winning_score": -200}, "winning_score must be in"),
        ("DQN", None, {"cameras": 2}, "for pictures"),
        ("DQN", None, {"freeze_backbone": True}, "needs a backbone"),
        ("DQN", None, {"backbone": "missing.keras"}, "no .keras file"),
        ("DQN", None, {"model": dense(2)}, "give 3 values"),
        ("PPO", None, {"model": dense(3)}, "takes no model"),
        ("DQN", None, {"model": dense(3, kernel_constraint="non_neg")}, "constraints"),
        ("DQN", None, {"model": dense(3), "hidden_sizes": (9,)}, "would do nothing"),
        ("REINFORCE", None, {"reward_to_go": False, "rollout_steps": 1}, "standardises to zero"),
    ],
)
def test_refusals_name_the_cause_and_the_fix(name, actions, settings, message):
    with pytest.raises(InputError, match=message):
        getattr(tfrl, name)(Spaces(actions=actions), **settings)


def test_bad_steps_are_refused():
    with pytest.raises(InputError, match="reward holds NaN"):
        train(tfrl.DQN(Arms([np.nan]), **TINY), Arms([np.nan]), 1)
    with pytest.raises(InputError, match="diverged"):
        train(tfrl.DQN(Arms([1e30]), huber=False, **REPLAY), Arms([1e30]), 20)
    agent = tfrl.PPO(Spaces(), **TINY)
    with tfrl.Sampler(Spaces(), agent, 1, 5) as sampler, pytest.raises(InputError, match="drawn"):
        agent.observe(sampler.step(random=True))
    for space, obs, message in [
        (spaces.Box(0, 1, (2,)), [[0, np.inf]], "NaN or infinity"),
        (spaces.Box(0, 1, (2,)), [0, 1], r"shape \[N, 2\]"),
        (spaces.Discrete(2), [2], "outside its space"),
        (spaces.Box(0, 255, (8, 8), np.uint8), np.full((1, 8, 8), 0.5), "0 to 255"),
        (spaces.Dict(a=spaces.Discrete(2)), {"b": [0]}, r"\['a'\] does not fit"),
    ]:
        with pytest.raises(InputError, match=message):
            ObservationCoder(space).encode(obs)


def test_rounds_without_a_critic_hold_whole_episodes():
    env = Spaces(length=6)
    agent, taken = tfrl.PPO(env, critic=False, **ROUNDS), []
    with tfrl.Sampler(env, agent, 1, 99, seed=0) as sampler:
        for step in range(1, 40):
            agent.observe(sampler.step())
            taken += [step] if agent.update() else []
    assert taken == [18, 36]


def test_reinforce_learns_from_episodes_of_one_step():
    agent = tfrl.REINFORCE(Arms([0, 1, 0]), learning_rate=0.05, **TINY)
    train(agent, Arms([0, 1, 0]), 400)
    assert np.mean(agent.policy.get_actions(np.ones((500, 1)))[0] == 1) > 0.9


def test_an_episode_counts_for_each_member_that_took_part():
    env = gym.make("tfrl/Routing-v0")
    team = tfrl.DQNTeam(env, **TINY)
    with tfrl.Sampler(env, team, 1, 20, seed=0) as sampler:
        while not (step := sampler.step()).paths:
            team.observe(step)
        team.observe(step)
    took_part = set(step.paths[0]["observations"]["agent"])
    assert len(took_part) > 1
    assert [agent._episodes for agent in team.agents.values()] == [n in took_part for n in range(6)]


def noisy_backbone(*more):
    layers = keras.layers
    stack = [*more, layers.Flatten(), layers.BatchNormalization(), layers.Dropout(0.5)]
    return keras.Sequential([keras.Input((6, 6, 3)), *stack, layers.Dense(4)])


PICTURES = spaces.Box(0, 1, (6, 6, 3))


def test_ppos_ratios_start_at_one_behind_dropout_and_batch_statistics():
    env = Spaces(PICTURES)
    agent = tfrl.PPO(env, backbone=noisy_backbone(), rollout_steps=16, epochs=1, **TINY)
    weights = agent.policy.network.weights
    weights.assign(np.random.default_rng(0).normal(size=weights.shape))
    with tfrl.Sampler(env, agent, 16, 5, seed=0) as sampler:
        agent.observe(sampler.step())
    assert agent.update()["kl"] < 1e-9


def test_a_backbone_is_frozen_and_thawed_without_losing_weights(tmp_path):
    env, obs = Spaces(PICTURES), np.ones((6, 6, 3))
    frozen = tfrl.DQN(env, backbone=noisy_backbone(), freeze_backbone=True, **REPLAY)
    train(frozen, env, 12, tmp_path)
    thawed, started = (
        frozen.clone(freeze_backbone=False),
        tfrl.DQN(env, backbone=noisy_backbone(), **REPLAY),
    )
    train(started, env, 1, start_from=tmp_path)

    expected = frozen.policy.get_action(obs)[1]["q_values"]
    for agent in (thawed, started):
        assert "backbone/0" in agent.policy.network.arrays()
        assert "backbone/0" not in frozen.policy.network.arrays()
        np.testing.assert_allclose(agent.policy.get_action(obs)[1]["q_values"], expected, atol=1e-6)


def test_a_layer_beyond_xla_still_trains():
    env = Spaces(PICTURES)
    agent = tfrl.DQN(
        env, backbone=noisy_backbone(keras.layers.RandomTranslation(0.2, 0.2)), **REPLAY
    )
    before = agent.get_param_values()["policy/weights"]
    with pytest.warns(UserWarning, match="XLA cannot compile"):
        train(agent, env, 14)
    assert (agent.get_param_values()["policy/weights"] != before).any()


def test_a_model_takes_a_dict_by_key():
    inputs = {"b": keras.Input((2,), name="b"), "a": keras.Input((3,), name="a")}
    model = keras.Model(
        inputs, keras.layers.Dense(3)(keras.ops.concatenate([inputs["b"], inputs["a"]], 1))
    )
    env = Spaces(spaces.Dict(a=spaces.Discrete(3), b=spaces.Box(0, 1, (2,))))
    found = tfrl.DQN(env, model=model).policy.get_action({"a": 1, "b": [0.5, 1]})[1]["q_values"]
    expected = model({"a": np.eye(3)[[1]], "b": np.array([[0.5, 1]])})[0]
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_each_camera_gets_its_own_part_of_a_stack_of_frames():
    mean = keras.Sequential([keras.Input((5, 5, 4)), keras.layers.GlobalAveragePooling2D()])
    network = tfrl.DQN(
        Spaces(spaces.Box(0, 99, (2, 5, 5, 4))), backbone=mean, cameras=2
    ).policy.network
    frames = np.broadcast_to(np.arange(8.0).reshape(1, 2, 1, 1, 4), (1, 2, 5, 5, 4))
    features = keras.Model(network.model.input, network.model.get_layer("policy_0").input)
    assert np.array(features(frames)).tolist() == [[0, 1, 4, 5, 2, 3, 6, 7]]


class Subclassed(keras.Model):
    def __init__(self, units):
        super().__init__()
        self.hidden, self.out = keras.layers.Dense(units), keras.layers.Dense(3)

    def call(self, x):
        return self.out(self.hidden(x))


def test_an_unbuilt_subclassed_model_is_seeded_saved_and_exported(tmp_path, capsys):
    a, b, other = (tfrl.DQN(Spaces(), model=Subclassed(4), seed=seed) for seed in (0, 0, 1))
    assert same_params(a, b) and not same_params(a, other)
    assert same_params(reloaded(other, tmp_path), other)
    export = ["export", tmp_path / "object.pkl", "--out", tmp_path / "p.keras"]
    assert "as savedmodel" in fails(capsys, *export, "--format=keras")
    assert not (tmp_path / "p.keras").exists()
