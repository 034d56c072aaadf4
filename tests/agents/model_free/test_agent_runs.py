"""The scripts of model-free agents, and what their runs hold."""

import csv
import json
import pickle
import shutil
import sys

import gymnasium as gym
import keras
import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
from agent_toys import REPLAY, ROUNDS, TINY, Arms, Spaces, train
from gymnasium import spaces
from helpers import fails, python, same_params, script
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tfrl
from tfrl.cli.main import main
from tfrl.errors import InputError
from tfrl.training.reports import comparison

OFF_POLICY = "--random-steps=8 --batch-size=4 --update-every=4 --updates=2"
ON_POLICY = "--rollout-steps=16 --batch-size=8 --epochs=1 --n-envs=2"
SCRIPTS = {
    "dqn": f"dqn {OFF_POLICY} --prioritized",
    "team": f"dqn {OFF_POLICY} --env=tfrl/Routing-v0 --random-steps=1 --updates=1",
    "ddpg": f"ddpg {OFF_POLICY}",
    "sac": f"sac {OFF_POLICY}",
    "discrete sac": f"sac {OFF_POLICY} --env=CartPole-v1",
    "ppo": f"ppo {ON_POLICY} --no-critic",
    "reinforce": "reinforce --rollout-steps=1",
    "rl2": f"rl2 {ON_POLICY} --memory-size=4 --sequence-length=4",
    "babyai": f"babyai {ON_POLICY} --advance-at=0 --advance-episodes=1",
}
SMALL = "--hidden-sizes 4 --max-path-length=10 --eval-every=20 --eval-episodes=2"


def run(name, folder, steps, *flags):
    words = [*SCRIPTS[name].split(), *SMALL.split(), *flags]
    main(["train", *words, f"--steps={steps}", f"--run-dir={folder}"])


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_resumes_exactly_and_its_policy_is_scored_and_exported(name, tmp_path, capsys):
    a, b = tmp_path / "a", tmp_path / "b"
    run(name, a, 60)
    run(name, b, 26)
    run(name, b, 60)

    for file in ("progress.csv", "evaluations.csv"):
        assert (a / file).read_text() == (b / file).read_text()
    for file in ("policy.pkl", "best.pkl"):
        assert same_params(pickle.loads((a / file).read_bytes()), tfrl.load(b / file))
    assert (a / "curve.png").exists() and len(table(a / "evaluations.csv")) == 3
    capsys.readouterr()
    main(["evaluate", str(a), "--episodes=2", "--json"])
    assert len(json.loads(capsys.readouterr().out)["returns"]) == 2

    main(["export", str(a), "--format=keras", f"--out={tmp_path}/policy.keras"])
    policy = tfrl.load(a / "policy.pkl")
    with tfrl.Sampler(policy.env_info.make(), None, 8, 5, seed=0) as sampler:
        obs = sampler.step(random=True).next_observations
    inputs = [np.float32(x) for x in (*policy.coder.encode(obs), *policy.initial_state(8).values())]
    found = keras.saving.load_model(tmp_path / "policy.keras")(inputs if inputs[1:] else inputs[0])
    expected = policy.act(obs, policy.initial_state(8), deterministic=True)[0]
    np.testing.assert_allclose(keras.tree.flatten(found)[0], expected, atol=1e-5)


@pytest.mark.slow
def test_exports_of_a_recurrent_policy_on_a_dict_run_without_tfrl(tmp_path):
    seen = spaces.Dict(
        view=spaces.Box(0, 255, (2, 10, 10), np.uint8), gear=spaces.Discrete(3, start=1)
    )
    env = Spaces(seen, spaces.Box(np.float32([1, -30]), np.float32([2, -10])))
    policy = tfrl.PPO(env, memory_size=3, distribution="beta", **TINY).policy
    policy.set_params(
        {"weights": np.random.default_rng(0).normal(0, 0.1, policy.network.weights.shape)}
    )
    tfrl.save(policy, tmp_path / "policy.pkl")
    obs = tfrl.trees.stack([env.reset(seed=seed)[0] for seed in range(4)])
    memory = np.random.default_rng(0).normal(size=(4, 3)).astype(np.float32)
    inputs = {
        "obs_gear": np.float32(obs["gear"]),
        "obs_view": np.float32(obs["view"]),
        "memory": memory,
    }
    np.savez(tmp_path / "inputs.npz", **inputs)
    for kind in ("keras", "savedmodel", "onnx"):
        main(["export", f"{tmp_path}/policy.pkl", f"--format={kind}", f"--out={tmp_path}/p.{kind}"])
    code = """
        import os, sys, pickle, numpy as np
        os.environ["KERAS_BACKEND"], sys.modules["tfrl"] = "jax", None
        import keras
        found = keras.saving.load_model("p.keras")(list(np.load("inputs.npz").values()))
        print([np.array(each).tolist() for each in found])
    """
    saved = tf.saved_model.load(tmp_path / "p.savedmodel")

    actions, state, _ = policy.act(obs, {"memory": memory}, deterministic=True)
    for found in (
        json.loads(script(code, tmp_path)),
        saved.serve(list(inputs.values())),
        onnxruntime.InferenceSession(tmp_path / "p.onnx").run(None, inputs),
    ):
        np.testing.assert_allclose(found[0], actions, atol=1e-4)
        np.testing.assert_allclose(found[1], state["memory"], atol=1e-5)


def test_evaluations_keep_the_best_policy_and_leave_the_run_alone(tmp_path):
    env = gym.make("CartPole-v1")
    watched, alone = (tfrl.PPO(env, learning_rate=0.3, **ROUNDS) for _ in range(2))

    rows = train(watched, env, 160, tmp_path, eval_every=16, eval_episodes=3)

    assert rows == train(alone, env, 160) and same_params(watched, alone)
    scores = [float(row["return"]) for row in table(tmp_path / "evaluations.csv")]
    assert len(scores) == 10 and scores[-1] < max(scores)
    assert tfrl.evaluate(tfrl.load(tmp_path / "best.pkl"), env, 3, seed=2**32).mean_return == max(
        scores
    )


def test_videos_histograms_and_offline_wandb(tmp_path):
    flags = ("--video", "--histogram-every=20", "--wandb=test")
    run("dqn", tmp_path, 40, *flags)

    assert [film.name for film in sorted((tmp_path / "videos").iterdir())] == [
        "step-000000020.gif",
        "step-000000040.gif",
    ]
    events = EventAccumulator(str(tmp_path)).Reload()
    names = {
        "loss",
        "epsilon",
        "evaluation/return",
        "weights/policy/policy_0/0",
        "gradients/policy/policy_1/1",
    }
    assert names <= set(events.Tags()["tensors"])
    buckets = tf.make_ndarray(events.Tensors("gradients/policy/policy_0/0")[-1].tensor_proto)
    assert buckets[:, 2].sum() == 4 * 4 and buckets[:, :2].any()
    (logged,) = (tmp_path / "wandb").glob("offline-run-*/*.wandb")
    assert all(name.encode() in logged.read_bytes() for name in names)
    run("dqn", tmp_path, 44, "--n-parallel=2")  # None of these flags shapes the run.


def test_a_run_starts_from_the_weights_of_another(tmp_path):
    env = Spaces(actions=spaces.Box(-1, 1, (1,)))
    source = tfrl.DDPG(env, **REPLAY)
    train(source, env, 20, tmp_path / "source")

    def started(path, agent_type=tfrl.DDPG, **settings):
        agent = agent_type(env, **REPLAY | {"seed": 1} | settings)
        train(agent, env, 1, start_from=tmp_path / path)
        return agent

    whole, only_policy = started("source"), started("source/policy.pkl")
    assert same_params(whole, source) and len(whole.replay) == 1
    assert same_params(only_policy.policy, source.policy) and not same_params(only_policy, source)
    for agent in (whole, only_policy):
        for name, target in agent.learner.targets.items():
            assert np.array_equal(target.weights, agent.learner.networks[name].weights)
        assert agent.policy.get_action([0, 1])[0] == source.policy.get_action([0, 1])[0]
    for arguments, settings, message in [
        (["source"], {"activation": "tanh"}, "differs in activation"),
        (["source", tfrl.SAC], {}, "differs in head"),
        (["nowhere"], {}, "does not exist"),
    ]:
        with pytest.raises(InputError, match=message):
            started(*arguments, **settings)

    train(tfrl.DDPG(env, **REPLAY), env, 2, tmp_path / "new", start_from=tmp_path / "source")
    shutil.rmtree(tmp_path / "source")  # Resuming has no more need of it.
    assert train(tfrl.DDPG(env, **REPLAY), env, 5, tmp_path / "new", start_from=tmp_path / "source")


def test_mpc_starts_from_another_runs_model(tmp_path):
    flags = ["train", "mpc", "--max-path-length=10", "--random-steps=10", "--epochs=1"]
    main([*flags, "--steps=10", f"--run-dir={tmp_path}/a"])
    main([*flags, "--steps=1", "--seed=1", f"--run-dir={tmp_path}/b", f"--start-from={tmp_path}/a"])
    assert same_params(*(tfrl.load(tmp_path / name / "policy.pkl") for name in "ab"))


@pytest.mark.slow
def test_a_large_replay_lies_beside_the_checkpoint(tmp_path):
    env = Spaces(spaces.Box(0, 255, (64, 64, 3), np.uint8))
    settings = REPLAY | {"random_steps": 690}
    straight, stopped, resumed = (tfrl.DQN(env, **settings) for _ in range(3))
    train(straight, env, 700)
    train(stopped, env, 600, tmp_path / "a")
    shutil.move(tmp_path / "a", tmp_path / "moved")

    train(resumed, env, 700, tmp_path / "moved")

    assert same_params(straight, resumed)
    stored = sum(file.stat().st_size for file in (tmp_path / "moved" / "replay").iterdir())
    assert stored == (700 + 700 // 5) * 64 * 64 * 3


def test_wishes_that_cannot_be_met_are_refused_at_once(tmp_path, capsys, monkeypatch):
    agent, env = tfrl.DQN(Arms([0]), **TINY), Arms([0])
    for folder, options, message in [
        (None, {"eval_every": 5}, "give run_dir"),
        (tmp_path, {"video": True}, "set eval_every"),
        (tmp_path, {"video": True, "eval_every": 5}, "no rgb_array mode"),
        (tmp_path, {"n_envs": 20}, "steps must be a whole number of at least 20"),
    ]:
        with pytest.raises(InputError, match=message):
            train(agent, env, 10, folder, **options)
    monkeypatch.setitem(sys.modules, "wandb", None)
    assert "[wandb]" in fails(capsys, "train", "dqn", "--wandb=x", f"--run-dir={tmp_path}")
    assert "use SAC" in fails(capsys, "train", "dqn", "--env=Pendulum-v1", f"--run-dir={tmp_path}")
    assert "no setting 'noise_sigma'" in fails(
        capsys, "train", "sac", "--env=CartPole-v1", "--noise-sigma=1"
    )
    assert "each of --agents" in fails(capsys, "train", "compare", "--agents", "td3")
    assert not list(tmp_path.iterdir())


def test_help_does_not_load_tensorflow():
    code = "import sys, tfrl.experiments.{0}; assert 'tensorflow' not in sys.modules"
    python(
        "-c", "; ".join(code.format(name) for name in ("dqn", "sac", "rl2", "babyai", "compare"))
    )


def test_the_interquartile_mean_ignores_a_stray_seed():
    runs = [[(100, level), (1000, level + 10)] for level in (1, 2, 3, 6, 1000)]
    steps, middle, low, high = comparison.summarise(runs)
    assert (steps[0], steps[-1]) == (100, 1000)
    assert (middle[0], middle[-1]) == pytest.approx((11 / 3, 11 / 3 + 10))
    assert (low < middle).all() and (middle < high).all() and low[0] >= 1


@pytest.mark.slow
def test_compare_runs_each_agent_and_seed_and_draws(tmp_path, capsys):
    flags = ["train", "compare", "--env=CartPole-v1", "--steps=200", f"--run-dir={tmp_path}"]
    main([*flags, "--agents", "reinforce", "dqn --no-double", "--seeds", "3", "4"])

    config = json.loads((tmp_path / "dqn-no-double-4" / "config.json").read_text())
    assert (config["seed"], config["double"], config["steps"]) == (4, False, 200)
    assert {row["agent"] for row in table(tmp_path / "compare.csv")} == {
        "reinforce",
        "dqn --no-double",
    }
    assert (tmp_path / "compare.png").stat().st_size > 5000
    assert "use DQN" in fails(capsys, *flags, "--agents", "ddpg")
