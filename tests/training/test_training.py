import csv
import json
import pickle
import signal

import gymnasium as gym
import imageio.v2 as imageio
import numpy as np
import pytest
import tensorflow as tf
import toys
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tfrl
from tfrl.training.reports import curves
from tfrl.training.run.run_folder import RunFolder

ENV = "toys:ToyPoint-v0"


def near_origin(obs, action, next_obs):
    return -tf.reduce_sum(next_obs**2, axis=-1)


def make_agent(model_type=tfrl.MLPDynamics, env=None, **settings):
    env = env or gym.make(ENV)
    model = model_type(env, hidden_sizes=(8,), learning_rate=0.02, batch_size=16, seed=1)
    defaults = {"reward_fn": near_origin, "horizon": 2, "n_candidates": 40, "seed": 2}
    policy = tfrl.MPCController(env, model, use_cem=True, **defaults | settings)
    return tfrl.MPCAgent(policy, random_steps=20, refit_steps=20, epochs=10, seed=3)


def train(agent, steps, run_dir=None, env=ENV, **options):
    return tfrl.train(agent, env, steps, run_dir, progress=False, **options)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, agent = tmp_path_factory.mktemp("run"), make_agent()
    return folder, agent, train(agent, 55, folder)


def test_the_run_folder(run):
    folder, agent, rows = run
    with (folder / "progress.csv").open() as file:
        header, *table = csv.reader(file)
    assert header == ["step", "episode", "return", "length"]
    assert [list(map(float, row)) for row in table] == [
        [10 * (i + 1), i + 1, rows[i]["return"], 10] for i in range(5)
    ]

    config = json.loads((folder / "config.json").read_text())
    assert (config["steps"], config["seed"], config["env"]) == (55, 0, "ToyPoint-v0")
    assert config["parts"]["policy"]["policy"]["horizon"] == 2
    assert config["versions"]["tensorflow"] == tf.__version__
    assert tfrl.load(folder / "checkpoint.pkl")["sampler"].total_timesteps_sampled == 55
    assert (folder / "curve.png").read_bytes().startswith(b"\x89PNG")
    events = EventAccumulator(str(folder)).Reload()
    assert [event.step for event in events.Tensors("dynamics_model/train_loss")] == [20, 40]

    policy = pickle.loads((folder / "policy.pkl").read_bytes())
    state = policy.dynamics_model.get_state()
    assert not state["optimizer"] and not len(state["data"]["inputs"])
    assert tfrl.evaluate(policy) == tfrl.evaluate(agent.policy)


def test_planning_through_the_fitted_model_beats_the_unfitted_one(run):
    assert tfrl.evaluate(run[1].policy).mean_return > -0.1
    assert tfrl.evaluate(make_agent().policy).mean_return < -3


@pytest.mark.slow
@pytest.mark.parametrize("model_type", [tfrl.DynamicsEnsemble, tfrl.RNNDynamics])
def test_stopping_and_resuming_equals_running_straight_through(model_type, tmp_path):
    straight = make_agent(model_type)
    train(straight, 55, tmp_path / "straight")
    for steps in (13, 35, 55):  # While acting at random, and in a planned episode.
        resumed = make_agent(model_type)
        train(resumed, steps, tmp_path / "resumed")

    for name in ("progress.csv", "config.json"):
        assert contents(tmp_path / "resumed")[name] == contents(tmp_path / "straight")[name]
    np.testing.assert_equal(resumed.get_param_values(), straight.get_param_values())
    np.testing.assert_equal(resumed.report.error, straight.report.error)


def test_fewer_steps_lose_nothing_and_lost_outputs_are_rewritten(tmp_path):
    train(make_agent(), 15, tmp_path)
    before = contents(tmp_path)
    (tmp_path / "policy.pkl").unlink()
    (tmp_path / "progress.csv").write_text("step,epi")

    train(make_agent(), 5, tmp_path)

    for name in ("progress.csv", "config.json", "policy.pkl"):
        assert contents(tmp_path)[name] == before[name]


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({"horizon": 3}, {}, r"policy.horizon \(was 2, now 3\)"),
        ({}, {"seed": 5}, r"seed \(was 0, now 5\)"),
        ({}, {"env": gym.make(ENV, size=1)}, "kwargs.size"),
        ({}, {"env": gym.wrappers.NormalizeReward(gym.make(ENV))}, "wrappers"),
    ],
)
def test_other_settings_are_refused_by_name(run, settings, options, message):
    before = contents(run[0])
    with pytest.raises(ValueError, match=message):
        train(make_agent(**settings), 99, run[0], **options)
    assert contents(run[0]) == before


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("progress.csv", b"mine", "would overwrite it"),
        ("config.json", b'{"mine": 1}', "not the configuration of a tfrl run"),
        ("checkpoint.pkl", b"\x80\x05", "checkpoint.pkl is cut off"),
    ],
)
def test_files_that_cannot_be_resumed_stay_intact(name, data, message, tmp_path):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(ValueError, match=message):
        train(make_agent(), 5, tmp_path)
    assert {k: v for k, v in contents(tmp_path).items() if k != ".lock"} == {name: data}


def test_a_folder_in_use_is_refused(tmp_path):
    with RunFolder(tmp_path).claimed(), pytest.raises(ValueError, match="another run is using"):
        train(make_agent(), 5, tmp_path)


def test_nan_from_the_environment_stops_the_run_before_it_is_saved(tmp_path):
    with pytest.raises(ValueError, match="environment's reward holds NaN"):
        train(make_agent(), 5, tmp_path, env="toys:ToyNaN-v0")
    assert tfrl.load(tmp_path / "checkpoint.pkl")["sampler"].total_timesteps_sampled == 0


def test_ctrl_c_saves_the_step_it_interrupts(tmp_path):
    class Interrupting(toys.Point):
        steps = 0

        def step(self, action):
            self.steps += 1
            if self.steps == 7:
                signal.raise_signal(signal.SIGINT)
            return super().step(action)

    with pytest.raises(KeyboardInterrupt):
        train(make_agent(), 99, tmp_path, env=Interrupting())
    assert tfrl.load(tmp_path / "checkpoint.pkl")["sampler"].total_timesteps_sampled == 7


def test_success_becomes_a_column(tmp_path):
    train(make_agent(), 15, tmp_path, env="toys:ToyCountdown-v0")
    header, first, *_ = (tmp_path / "progress.csv").read_text().splitlines()
    assert header == "step,episode,return,length,success" and first.endswith(",1.0")


def test_evaluation_depends_on_its_seed_alone_and_leaves_the_policy(run):
    policy = run[1].policy
    before = policy.get_state()
    first = tfrl.evaluate(policy, episodes=3, seed=1)
    np.testing.assert_equal(policy.get_state(), before)

    policy.get_action([0.0])
    assert tfrl.evaluate(run[1], episodes=3, seed=1) == first
    assert tfrl.evaluate(policy, episodes=3, seed=1) == first != tfrl.evaluate(policy, None, 3)


def test_evaluation_counts_every_episode_once():
    result = tfrl.evaluate(toys.Clock(), toys.Countdown(), episodes=70)
    assert len(result.returns) == 70 and result.returns == result.lengths
    assert result.returns[:32] != result.returns[32:64]
    assert tfrl.evaluate(toys.Clock(), toys.Point(), 1, max_path_length=7).lengths == [7]


def test_evaluation_keeps_arguments_wrappers_and_time_limit():
    env = gym.wrappers.RescaleAction(gym.make("Pendulum-v1", g=2.0, max_episode_steps=6), 0.0, 9.0)
    env.unwrapped.m = 3.0
    policy = make_agent(env=env).policy
    assert tfrl.evaluate(policy, episodes=2) == tfrl.evaluate(policy, env, episodes=2)


@pytest.mark.parametrize(
    ("built_for", "env", "message"),
    [
        (toys.Unpicklable(), None, "cannot be made again"),
        (gym.wrappers.ClipReward(toys.Unpicklable(), -1), ENV, "cannot be made again"),
        (toys.Point(high=[5.0]), gym.make(ENV), "the policy has the action_space"),
        (gym.make(ENV), "CartPole-v1", "the policy has the observation_space"),
    ],
)
def test_evaluation_refuses_the_wrong_environment(built_for, env, message):
    with pytest.raises(ValueError, match=message):
        tfrl.evaluate(make_agent(env=built_for).policy, env)


@pytest.mark.parametrize("suffix", ["gif", "mp4"])
def test_video_shows_the_first_scored_episode(suffix, tmp_path):
    env, path = gym.make("Pendulum-v1", max_episode_steps=12), tmp_path / f"film.{suffix}"
    tfrl.evaluate(toys.Clock(), env, episodes=2, video=path)
    frames = imageio.mimread(path)
    assert len(frames) >= 12 and (frames[0][..., :3] != frames[-1][..., :3]).any()


def fake_run(folder, returns, **config):
    run = RunFolder(folder)
    run.write_config({"env": "Toy", "versions": {"tfrl": "0"}} | config)
    run.write_progress([{"step": 10 * (i + 1), "return": r} for i, r in enumerate(returns)])
    return run


def test_plot_groups_seeds_and_averages_them(tmp_path):
    runs = [
        fake_run(tmp_path / "a", [0, 2], seed=0, horizon=5, steps=20),
        fake_run(tmp_path / "b", [9, 9], seed=0, horizon=9, steps=20),
        fake_run(tmp_path / "c", [2, 6, 100], seed=1, horizon=5, steps=30),
    ]
    groups = curves.group(runs)
    assert groups == {"Toy horizon=5": [runs[0], runs[2]], "Toy horizon=9": [runs[1]]}

    summary = curves.summarise([run.read_returns() for run in groups["Toy horizon=5"]])
    assert np.array(summary)[:, [0, -1]].tolist() == [[10, 20], [1, 4], [0, 2], [2, 6]]


def test_a_progress_table_that_an_editor_has_saved_reads_the_same(tmp_path):
    (tmp_path / "progress.csv").write_bytes(
        b"\xef\xbb\xbfstep, return\r\n8, 2.5\r\n  \r\n4, -1\r\n"
    )
    assert RunFolder(tmp_path).read_returns() == [(4, -1), (8, 2.5)]
