"""An exported policy runs, acts in the environment's own terms, and replaces only exports."""

import gymnasium as gym
import keras
import numpy as np
import pytest
from agent_toys import Spaces
from gymnasium import spaces, wrappers
from helpers import fails, script

import tfrl
from tfrl.cli.main import main
from tfrl.envs.layers import layers
from tfrl.export import formats, scaling

KINDS = ("keras", "savedmodel", "onnx")
SMALL = {"hidden_sizes": (8,), "seed": 0}


def exported(policy, kind, folder):
    tfrl.save(policy, folder / "policy.pkl")
    out = folder / f"policy.{kind}"
    main(["export", str(folder / "policy.pkl"), f"--format={kind}", f"--out={out}"])
    return formats.opened(kind, out)


def refusal(capsys, source, kind, out):
    return fails(capsys, "export", source, "--format", kind, "--out", out)


def lively(policy):
    """A new policy's actions hardly depend on what it sees."""
    weights = policy.get_param_values()["weights"]
    noise = np.random.default_rng(0).normal(0, 0.2, weights.shape)
    policy.set_params(policy.get_param_values() | {"weights": noise})
    return policy


class Tap(gym.Wrapper):
    """Notes the last action that reaches it, and the last observation that leaves it."""

    def step(self, action):
        result = self.env.step(action)
        self.action, self.obs = action, result[0]
        return result


def settled(env):
    """`env` after some steps, with its statistics held still."""
    env.reset(seed=0)
    env.action_space.seed(0)
    for _ in range(30):
        env.step(env.action_space.sample())
    for layer in layers(env):
        if isinstance(layer, tfrl.NormalizedEnv):
            layer.freeze()
        elif isinstance(layer, wrappers.NormalizeObservation):
            layer.update_running_mean = False
    return env


def normalized(env, **options):
    return tfrl.NormalizedEnv(env, normalize_obs=True, obs_alpha=0.1, **options)


def clipped(env):
    return wrappers.TransformObservation(env, lambda obs: np.clip(obs, -0.5, 1), None)


def rescaled(env):
    return wrappers.RescaleAction(env, np.float32(1), np.float32(3))


STACKS = {
    "plain": normalized,
    "nested": lambda env: normalized(rescaled(normalized(env)), normalization_scale=2),
    "gymnasium": lambda env: clipped(wrappers.NormalizeObservation(tfrl.NormalizedEnv(env))),
    "rewards": lambda env: wrappers.ClipAction(wrappers.NormalizeReward(normalized(env))),
}


@pytest.mark.parametrize("stack", STACKS)
def test_scalings_do_what_the_wrappers_do(stack):
    env = settled(STACKS[stack](tap := Tap(gym.make("Pendulum-v1"))))
    found = [layer for layer in layers(env) if isinstance(layer, gym.Wrapper)]
    before, after = scaling.of_observations(found), scaling.of_actions(found)
    for action in np.float32([[-30], [-1.5], [0.3], [1.9], [30]]):
        np.testing.assert_allclose(env.step(action)[0], before(tap.obs), atol=1e-4)
        np.testing.assert_allclose(tap.action, after(action), atol=1e-5)


def test_scalings_follow_entries_through_stacks_and_leave_appended_ones_alone():
    def outer(env):
        stack = wrappers.FlattenObservation(wrappers.FrameStackObservation(env, 2))
        return tfrl.RL2Env(wrappers.TimeAwareObservation(stack), normalization_scale=1)

    inner = settled(normalized(gym.make("Pendulum-v1")))
    env, bare = outer(inner), outer(gym.make("Pendulum-v1"))
    before = scaling.of_observations(list(layers(env))[:-1])
    for each in (env, bare):
        each.reset(seed=1)
    action = np.float32([0.4])
    np.testing.assert_allclose(env.step(action)[0], before(bare.step(action)[0]), atol=1e-4)


def test_a_large_offset_and_a_fixed_action_survive_float32():
    far = scaling.Scaling.identity([1]).standardised(1e6 + 0.01, 0.01)
    found = keras.Model(x := keras.Input((1,)), far.in_keras(x))(np.float32([[1e6]]))
    np.testing.assert_allclose(found, [[-1]], atol=1e-4)
    unit, real = spaces.Box(-1, 1, (2,)), spaces.Box(np.float32([3, 0]), np.float32([3, 8]))
    assert scaling.Scaling.identity([2]).stretched(unit, real)(np.full(2, 0.5)).tolist() == [3, 6]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stack", "kind"), [("nested", "keras"), ("nested", "savedmodel"), ("gymnasium", "onnx")]
)
def test_a_recurrent_export_drives_the_bare_environment_as_the_policy_does(stack, kind, tmp_path):
    env = STACKS[stack](gym.make("Pendulum-v1"))
    policy = lively(tfrl.PPO(env, memory_size=3, **SMALL).policy)
    with tfrl.Sampler(env, policy, 1, 40, seed=0) as sampler:
        sampler.obtain_samples()
    run, bare = exported(policy, kind, tmp_path), gym.make("Pendulum-v1")

    env = tfrl.envs.raw.frozen(env, policy.env_statistics)
    seen, obs = env.reset(seed=3)[0], bare.reset(seed=3)[0]
    state, memory = policy.initial_state(1), np.zeros((1, 3), np.float32)
    for _ in range(10):
        action, state, _ = policy.act(seen[None], state, deterministic=True)
        real, memory = run([obs[None], memory])
        seen, obs = env.step(action[0])[0], bare.step(real[0])[0]
        np.testing.assert_allclose(bare.unwrapped.last_u, env.unwrapped.last_u, atol=1e-3)


@pytest.mark.slow
def test_an_export_holds_the_normaliser_that_it_was_trained_behind(tmp_path):
    agent = tfrl.PPO(gym.make("Pendulum-v1"), **SMALL)
    tfrl.train(agent, wrappers.NormalizeObservation(gym.make("Pendulum-v1")), 30, progress=False)
    policy, obs = lively(agent.policy), np.float32([[0.6, 0.8, -2]])
    (statistics,) = policy.env_statistics
    seen = (obs - statistics["obs_mean"]) / np.sqrt(statistics["obs_var"] + 1e-8)
    expected = policy.act(seen, {}, deterministic=True)[0]
    np.testing.assert_allclose(exported(policy, "onnx", tmp_path)([obs])[0], expected, atol=1e-4)


class Doubled(gym.Wrapper):
    def step(self, action):
        obs, *rest = self.env.step(2 * action)
        return 2 * obs, *rest


@pytest.mark.parametrize(
    ("wrap", "name"),
    [
        (Doubled, "Doubled"),
        (lambda env: wrappers.TransformObservation(env, np.tanh, None), "TransformObservation"),
        (lambda env: wrappers.FrameStackObservation(env, 2, padding_type="zero"), "FrameStack"),
        (lambda env: wrappers.DiscretizeAction(env, 3), "DiscretizeAction"),
    ],
)
def test_a_wrapper_in_the_way_is_refused_by_name(wrap, name, tmp_path, capsys):
    policy = tfrl.PPO(wrap(normalized(gym.make("Pendulum-v1"))), **SMALL).policy
    tfrl.save(policy, tmp_path / "p.pkl")
    assert name in refusal(capsys, tmp_path / "p.pkl", "onnx", tmp_path / "p.onnx")
    assert not (tmp_path / "p.onnx").exists()


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_codes_and_actions_keep_their_start(kind, tmp_path):
    env = Spaces(spaces.Discrete(9, start=-4), spaces.Discrete(4, start=-2))
    policy, obs = lively(tfrl.DQN(env, **SMALL).policy), np.arange(-4, 5)
    expected = policy.act(obs, {}, deterministic=True)[0]
    assert len(set(expected)) > 1
    np.testing.assert_array_equal(exported(policy, kind, tmp_path)([np.float32(obs)])[0], expected)


@pytest.mark.slow
def test_a_network_of_ones_own_runs_in_onnxruntime(tmp_path):
    dense = [keras.layers.Dense(8, name) for name in ("gelu", "celu", "mish", "selu")]
    others = [keras.layers.LayerNormalization(), keras.layers.Dropout(0.5), keras.layers.Dense(2)]
    model = keras.Sequential([keras.Input((4,)), *dense, *others])
    policy = tfrl.DQN(gym.make("CartPole-v1"), model=model, seed=0).policy
    obs = np.random.default_rng(1).normal(size=(40, 4)).astype(np.float32)
    (found,) = exported(policy, "onnx", tmp_path)([obs])
    np.testing.assert_array_equal(found, policy.act(obs, {}, deterministic=True)[0])


@pytest.mark.slow
def test_minigrids_views_and_missions_run_in_onnxruntime(tmp_path):
    env = gym.make("minigrid:BabyAI-GoToRedBall-v0")
    policy = lively(tfrl.PPO(env, **SMALL).policy)
    obs = tfrl.trees.stack([env.reset(seed=seed)[0] for seed in range(8)])
    inputs = [np.float32(leaf) for leaf in policy.coder.encode(obs)]
    (found,) = exported(policy, "onnx", tmp_path)(inputs)
    np.testing.assert_array_equal(found, policy.act(obs, {}, deterministic=True)[0])


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_only_a_right_export_replaces_only_an_unchanged_one(kind, tmp_path, capsys, monkeypatch):
    policy = tfrl.SAC(gym.make("Pendulum-v1"), **SMALL).policy
    source, out, obs = tmp_path / "policy.pkl", tmp_path / f"policy.{kind}", np.ones((1, 3), "f")
    exported(policy, kind, tmp_path)
    expected = lively(policy).act(obs, {}, deterministic=True)[0]
    np.testing.assert_allclose(exported(policy, kind, tmp_path)([obs])[0], expected, atol=1e-5)
    file = out / "saved_model.pb" if kind == "savedmodel" else out
    before = file.read_bytes()

    with monkeypatch.context() as patch:
        zeros = keras.Model(x := keras.Input((3,), name="obs"), 0 * x[:, :1])
        patch.setattr(type(policy), "exported_network", lambda self: zeros)
        assert "other results" in refusal(capsys, source, kind, out)
    assert file.read_bytes() == before

    file.write_bytes(b"mine" + before)
    assert "did not write" in refusal(capsys, source, kind, out)
    assert file.read_bytes() == b"mine" + before
    if kind == "savedmodel":
        file.write_bytes(before)
        (out / "variables" / "notes.txt").write_text("mine")
        assert "did not write" in refusal(capsys, source, kind, out)
    assert sorted(tmp_path.iterdir()) == sorted([source, out])


@pytest.mark.parametrize(("name", "kind"), [("encoder.keras", "keras"), ("best.pkl", "onnx")])
def test_the_names_of_a_runs_files_are_not_taken(name, kind, tmp_path, capsys):
    (tmp_path / "checkpoint.pkl").touch()
    assert "belongs to the run" in refusal(capsys, tmp_path, kind, tmp_path / name)


@pytest.mark.slow
def test_another_keras_backend_is_set_aside_or_named(tmp_path):
    start = "import os; os.environ['KERAS_BACKEND'] = '{}'\n"
    code = "import tfrl, keras; tfrl.VAE(2, filters=(2,)); print(keras.backend.backend())"
    assert script(start.format("torch") + code, tmp_path).strip() == "tensorflow"
    code = """import keras, tfrl
for name in ("SAC", "VAE", "MLPDynamics", "MPCController", "RewardModel"):
    try: getattr(tfrl, name)
    except ValueError as error: print(error)
"""
    assert script(start.format("jax") + code, tmp_path).count("KERAS_BACKEND=tensorflow") == 5
