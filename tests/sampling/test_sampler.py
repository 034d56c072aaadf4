import subprocess
import sys
import traceback

import gymnasium as gym
import numpy as np
import psutil
import pytest
import toys
from helpers import ENVIRONMENT, column, script, wait_for

import tfrl


def sample(env, policy=None, rollouts=5, length=6, n_parallel=1, seed=0, **options):
    with tfrl.Sampler(env, policy, rollouts, length, n_parallel, seed=seed) as sampler:
        return sampler.obtain_samples(random=policy is None, **options)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("env", "make_policy"),
    [
        ("Pendulum-v1", toys.Clock),
        ("CartPole-v1", lambda: None),
        ("Hopper-v5", lambda: toys.Clock(3)),
        ("Blackjack-v1", lambda: None),
        (toys.Countdown, toys.Clock),
    ],
)
def test_paths_are_identical_for_any_n_parallel(env, make_policy):
    expected = sample(env, make_policy(), rollouts=3, length=30)
    for n_parallel in (2, 7):
        np.testing.assert_equal(sample(env, make_policy(), 3, 30, n_parallel), expected)


def test_copies_episodes_and_seeds_differ(pendulum):
    pendulum.reset(seed=0)
    with tfrl.Sampler(pendulum, None, 3, 2, seed=0) as sampler:
        paths = sampler.obtain_samples(random=True) + sampler.obtain_samples(random=True)
    paths += sample(pendulum, rollouts=3, seed=1)
    assert len({path["observations"][0].tobytes() for path in paths}) == 9


def test_no_pair_spans_a_reset_and_truncation_is_not_termination():
    paths = sample(toys.Countdown(), rollouts=20, length=5)

    for path in paths:
        start = path["observations"][0, 0]
        np.testing.assert_array_equal(path["next_observations"], path["observations"] - 1)
        np.testing.assert_array_equal(path["observations"][1:], path["next_observations"][:-1])
        assert (path["terminated"][-1], path["truncated"][-1]) == (start <= 5, start > 5)
        assert path["dones"].tolist() == [False] * int(min(start, 5) - 1) + [True]
    assert {path["observations"][0, 0] for path in paths} >= {4, 5, 6}


def test_the_counter_equals_the_real_steps_and_no_path_vanishes():
    steps = []

    class Counted(toys.Countdown):
        def step(self, action):
            steps.append(action)
            return super().step(action)

    with tfrl.Sampler(Counted, None, 4, 7, seed=0) as sampler:
        sampler.step(random=True)
        paths = sampler.obtain_samples(random=True)
    assert sampler.total_timesteps_sampled == len(steps) == len(column(paths, "rewards")) > 4 * 7


def test_policy_state_restarts_with_each_episode_and_only_there():
    paths = sample(toys.Countdown(), toys.Clock(), rollouts=4, length=20)
    assert len(paths) > 8
    for path in paths:
        np.testing.assert_array_equal(path["agent_infos"]["age"], np.arange(len(path["rewards"])))


def test_deterministic_reaches_the_policy():
    assert not column(sample(toys.Point(), toys.Clock(), deterministic=True), "actions").any()


def test_an_info_key_may_come_late():
    path = sample(toys.Countdown(), length=20)[0]
    assert path["env_infos"]["success"].tolist() == [None] * (len(path["rewards"]) - 1) + [True]


def test_dict_observations_are_stacked_by_key():
    space = gym.spaces.Dict({"x": toys.Point().observation_space})
    env = gym.wrappers.TransformObservation(toys.Point(), lambda x: {"x": x}, space)
    assert sample(env, toys.Clock(), n_parallel=2)[0]["observations"]["x"].shape == (6, 1)


@pytest.mark.slow
def test_workers_have_no_tensorflow_even_if_the_script_has(tmp_path):
    (tmp_path / "unguarded.py").write_text(
        "import tensorflow, tfrl, toys\n"
        "class Mine(toys.Informer): pass\n"
        "paths = tfrl.Sampler(Mine(), None, 2, 1, n_parallel=2).obtain_samples(random=True)\n"
        "print([bool(path['env_infos']['tensorflow'][0]) for path in paths])\n"
    )
    output = script("import runpy; runpy.run_path('unguarded.py', run_name='__main__')", tmp_path)
    assert output.strip() == "[False, False]"


@pytest.mark.parametrize("ending", ["close", "forget"])
def test_no_worker_is_left(ending):
    sampler = tfrl.Sampler(toys.Informer(), None, 2, 1, n_parallel=2)
    pids = {int(path["env_infos"]["pid"][0]) for path in sampler.obtain_samples(random=True)}
    assert len(pids) == 2 and all(map(psutil.pid_exists, pids))
    if ending == "close":
        sampler.close()
    else:
        del sampler
    assert not any(map(psutil.pid_exists, pids))


def test_busy_workers_die_with_a_killed_parent():
    code = "import tfrl, toys; tfrl.Sampler(toys.Faulty('hang'), None, 2, 5, 2).step(random=True)"
    with subprocess.Popen(
        [sys.executable, "-c", code], env=ENVIRONMENT, stderr=subprocess.PIPE
    ) as parent:
        try:
            assert b"hanging" in parent.stderr.readline()
            workers = psutil.Process(parent.pid).children()
        finally:
            parent.kill()
    assert len(workers) == 2
    wait_for(lambda: all(map(is_gone, workers)), seconds=20)


@pytest.mark.parametrize("n_parallel", [1, 2])
def test_an_environments_error_arrives_with_its_traceback(n_parallel):
    with tfrl.Sampler(toys.Faulty("raise"), None, 2, 5, n_parallel) as sampler:
        with pytest.raises(KeyError, match="gearbox") as caught:
            sampler.step(random=True)
        with pytest.raises(ValueError, match="in the middle of a step"):
            sampler.step(random=True)
    text = "".join(traceback.format_exception(caught.value))
    assert 'toys.py", line' in text and 'raise KeyError("the gearbox fell off")' in text


def test_workers_know_an_id_that_only_the_script_registered():
    gym.register("OnlyHere-v0", toys.Countdown)
    np.testing.assert_equal(
        sample(lambda: gym.make("OnlyHere-v0"), n_parallel=2), sample(toys.Countdown)
    )


def test_get_action_takes_a_tuple_observation():
    assert toys.Clock().get_action((14, 10, 0))[1] == {"age": 0}
    assert toys.Clock().get_actions((np.zeros(5), np.zeros(5)))[0].shape == (5, 1)


def test_a_crashed_worker_is_reported():
    with pytest.raises(RuntimeError, match=r"worker process died \(exit codes \[3"):
        sample(toys.Faulty("exit"), n_parallel=2)


def test_a_closed_sampler_goes_on_where_it_stopped():
    straight, paused = (tfrl.Sampler("Pendulum-v1", toys.Clock(), 2, 9, seed=0) for _ in range(2))
    for sampler in (straight, paused):
        sampler.step()
    paused.close()
    np.testing.assert_equal(paused.obtain_samples(), straight.obtain_samples())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"env": "Pendulum-v77"}, "unknown environment id 'Pendulum-v77'"),
        ({"env": toys.Unpicklable()}, "pass a function that makes one"),
        ({"policy": len}, "derive it from tfrl.Policy"),
        ({"policy": toys.Clock(size=2)}, r"actions of shape \[5, 1\], got \[5, 2\]"),
        ({"rollouts": 0}, "num_rollouts"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        sample(**{"env": toys.Point()} | arguments)
