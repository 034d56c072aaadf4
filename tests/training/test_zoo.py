"""What holds on environments that others wrote, in Gymnasium's own wrappers."""

import csv
import warnings

import imageio.v2 as imageio
import numpy as np
import onnxruntime
import pytest
import toys
from gymnasium import wrappers as w
from helpers import same_params

import tfrl
from tfrl import trees
from tfrl.cli.main import main
from tfrl.envs.make import make

LIMIT = 12


def normalised(env):
    return w.ClipReward(w.NormalizeReward(w.NormalizeObservation(env)), -10, 10)


def minigrid():
    return w.FilterObservation(make("MiniGrid-DoorKey-5x5-v0"), ["image", "direction"])


def atari():
    env = make("ale_py:ALE/Pong-v5", obs_type="ram", frameskip=1)
    return w.StickyAction(w.RepeatAction(env, 4), 0.25)


ZOO = {
    "classic control": lambda: w.FrameStackObservation(
        w.RecordEpisodeStatistics(make("CartPole-v1")), 2
    ),
    "toy text": lambda: make("Taxi-v4"),
    "lander": lambda: normalised(w.TimeAwareObservation(make("LunarLander-v3", continuous=True))),
    "walker": lambda: w.RescaleAction(make("BipedalWalker-v3"), np.float32(0), np.float32(5)),
    "mujoco": lambda: normalised(w.DelayObservation(make("InvertedPendulum-v5"), 1)),
    "dm_control": lambda: w.FlattenObservation(
        w.RepeatAction(make("dm_control/reacher-easy-v0"), 2)
    ),
    "minigrid": minigrid,
    "atari": atari,
}


def train(name, folder, steps):
    with ZOO[name]() as env:
        agent = tfrl.PPO(env, hidden_sizes=(4,), rollout_steps=16, batch_size=16, epochs=1, seed=0)
        options = {"n_envs": 2, "eval_every": 30, "eval_episodes": 2, "progress": False}
        return agent, tfrl.train(agent, env, steps, folder, max_path_length=LIMIT, **options)


@pytest.mark.slow
@pytest.mark.parametrize("name", ZOO)
def test_training_resuming_scoring_filming_and_exporting(name, tmp_path):
    straight, rows = train(name, tmp_path / "straight", 60)
    train(name, run := tmp_path / "run", 34)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        agent, resumed = train(name, run, 60)

    # The walker alone cannot be brought back into its episode, and its run says so.
    notices = sum("new episode" in str(each.message) for each in said)
    assert notices == (name == "walker")
    assert (resumed == rows and same_params(agent, straight)) or notices

    policy = tfrl.load(run / "policy.pkl")
    with (run / "evaluations.csv").open() as file:
        logged = float(list(csv.DictReader(file))[-1]["return"])
    assert tfrl.evaluate(policy, episodes=2, seed=2**32).mean_return == logged
    score = tfrl.evaluate(policy, episodes=2)
    assert score == tfrl.evaluate(policy, ZOO[name], 2, max_path_length=LIMIT)

    if name not in ("mujoco", "dm_control") or toys.has_osmesa():
        filmed = tfrl.evaluate(policy, episodes=2, video=tmp_path / "film.mp4")
        assert filmed.returns == pytest.approx(score.returns)
        assert min(frame.std() for frame in imageio.mimread(tmp_path / "film.mp4")) > 5

    main(["export", str(run), "--format=onnx", f"--out={tmp_path / 'policy.onnx'}"])
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    with ZOO[name]() as env:
        raw = env.env.env.env if policy.env_statistics else env  # It holds the normaliser.
        obs = seen = raw.reset(seed=0)[0]
    for learned in policy.env_statistics:
        seen = (obs - learned["obs_mean"]) / np.sqrt(learned["obs_var"] + 1e-8)
    feed = {
        x.name: np.float32([obs[x.name.removeprefix("obs_")] if isinstance(obs, dict) else obs])
        for x in session.get_inputs()
    }
    expected = policy.act(trees.stack([seen]), policy.initial_state(1), deterministic=True)[0]
    np.testing.assert_allclose(session.run(None, feed)[0], expected, atol=1e-4)
