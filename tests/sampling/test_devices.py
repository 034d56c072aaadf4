"""Environments that cannot be pickled: known simulators, unknown ones, and devices."""

import csv
import threading
import warnings
import weakref

import gymnasium as gym
import numpy as np
import pytest
import toys
from helpers import reloaded

import tfrl
from tfrl.cli.main import main


class Motor(toys.Point):
    """There is one of it. It keeps a book of what is done to it."""

    book = []  # noqa: RUF012

    def __init__(self):
        super().__init__()
        assert self.book.count("open") == self.book.count("close"), "the port is busy"
        self.port = threading.Lock()
        self.book.append("open")

    def step(self, action):
        self.book.append("move")
        return *super().step(action)[:4], {"port": self.port}

    def close(self):
        self.book.append("close")


gym.register("Motor-v0", Motor, max_episode_steps=10)


@pytest.fixture(autouse=True)
def book():
    Motor.book.clear()
    return Motor.book


def train(env, steps, folder, **options):
    return tfrl.train(toys.Idle(toys.Clock()), env, steps, folder, progress=False, **options)


@pytest.mark.parametrize("given", ["open", "function", "id", "closure"])
def test_a_device_is_opened_once_and_gets_each_action_once(given, book, tmp_path):
    def run(steps):
        if given == "open":
            return train(gym.make("Motor-v0"), steps, tmp_path), book.append("close")
        lock = threading.Lock()  # With it, the function cannot be pickled either.
        makers = {"id": "Motor-v0", "function": lambda: gym.make("Motor-v0")}
        return train(makers.get(given, lambda: lock and gym.make("Motor-v0")), steps, tmp_path), 0

    run(14)
    with pytest.warns(UserWarning, match="goes on with a new episode") as said:
        rows, _ = run(36)

    assert book == ["open", *["move"] * 14, "close", "open", *["move"] * 22, "close"]
    assert [(row["step"], row["length"]) for row in rows] == [(10, 10), (24, 10), (34, 10)]
    assert sum("new episode" in str(each.message) for each in said) == 1


def test_a_device_is_scored_between_its_episodes(book, tmp_path):
    env = tfrl.NormalizedEnv(gym.make("Motor-v0"), normalize_obs=True)
    rows = train(env, 28, tmp_path, eval_every=14, eval_episodes=3)

    with (tmp_path / "evaluations.csv").open() as file:
        assert [row["step"] for row in csv.DictReader(file)] == ["20", "28"]
    assert book == ["open", *["move"] * (28 + 2 * 30)] and not env.frozen
    assert [row["length"] for row in rows] == [10, 10]


@pytest.mark.slow
def test_a_script_and_its_policy_file_open_a_device_by_its_id(book, tmp_path):
    flags = ["--env=Motor-v0", "--eval-every=10", "--eval-episodes=1", f"--run-dir={tmp_path}"]
    main(["train", "sac", "--steps=10", *flags])
    main(["evaluate", str(tmp_path / "policy.pkl"), "--episodes=3"])
    assert book == ["open", *["move"] * 20, "close", "open", *["move"] * 30, "close"]


def test_evaluations_leave_several_training_copies_alone(tmp_path):
    def make():
        return gym.wrappers.TimeLimit(toys.Unpicklable(), 10)

    assert train(make, 80, tmp_path, n_envs=2, eval_every=14) == train(make, 80, None, n_envs=2)


def test_a_device_that_connects_at_its_reset_is_scored_in_turn(book):
    class Late(toys.Countdown):
        def reset(self, *, seed=None, options=None):
            self.motor = vars(self).get("motor") or Motor()
            return super().reset(seed=seed)

        def close(self):
            if "motor" in vars(self):
                self.motor.close()

    assert len(tfrl.evaluate(toys.Clock(), Late(), 3).returns) == 3


def test_what_pickles_but_does_not_load_or_only_copies_loses_no_run(tmp_path):
    class Fault(Exception):
        def __init__(self, code, where):
            super().__init__(f"{code} at {where}")

    class Frail(toys.Point):
        def step(self, action):
            self.last = Fault(1, "valve")
            return *super().step(action)[:4], {"owner": weakref.ref(self)}

    train(Frail(), 7, tmp_path, max_path_length=5)
    with pytest.warns(UserWarning, match="new episode"):
        assert [row["step"] for row in train(Frail(), 12, tmp_path, max_path_length=5)] == [5, 12]


def test_nothing_is_closed_before_training(tmp_path):
    class Scratch(toys.Countdown):
        def __init__(self, file):
            super().__init__()
            self.file = file

        def step(self, action):
            assert self.file.exists()
            return super().step(action)

        def close(self):
            self.file.unlink()

    (file := tmp_path / "scratch").touch()
    assert train(Scratch(file), 20, tmp_path / "run")


def test_one_device_cannot_serve_as_several(book, tmp_path):
    with pytest.raises(ValueError, match="used as it is: run one copy"):
        train(Motor(), 10, tmp_path / "run", n_envs=2)
    assert book == ["open"] and not (tmp_path / "run").exists()
    shared = toys.Point()
    with pytest.raises(ValueError, match="same environment each time"):
        train(lambda: shared, 10, None, n_envs=2)


def test_an_environment_that_stops_pickling_costs_only_its_episode(tmp_path):
    class Late(toys.Countdown):
        def step(self, action):
            self.lock = threading.Lock()
            return super().step(action)

    before = train(Late(), 30, tmp_path, n_envs=2, n_parallel=2)
    with pytest.warns(UserWarning, match="new episode"):
        after = train(Late(), 60, tmp_path, n_envs=2)
    assert after[: len(before)] == before and len(after) > len(before)


def lander():
    env = gym.make("LunarLander-v3", enable_wind=True, max_episode_steps=12)
    return tfrl.NormalizedEnv(gym.wrappers.StickyAction(env, 0.5), normalize_obs=True)


def atari():
    env = gym.make("ale_py:ALE/Breakout-v5", frameskip=1)
    return gym.wrappers.MaxAndSkipObservation(env, 4)


@pytest.mark.parametrize("make", [lander, atari])
def test_a_simulator_that_is_known_to_repeat_goes_on_exactly(make, tmp_path):
    with tfrl.Sampler(make(), None, 2, 20, seed=0) as sampler, warnings.catch_warnings():
        warnings.filterwarnings("error", ".*new episode")
        for _ in range(27):
            sampler.step(random=True)
        twin = reloaded(sampler, tmp_path)
        np.testing.assert_equal(*(each.obtain_samples(random=True) for each in (twin, sampler)))


def test_the_walker_is_never_replayed(tmp_path):
    with tfrl.Sampler("BipedalWalker-v3", toys.Clock(4), 1, 9, seed=0) as sampler:
        for _ in range(12):
            sampler.step()
        with pytest.warns(UserWarning, match="new episode"):
            (path,) = reloaded(sampler, tmp_path).obtain_samples()
    assert path["agent_infos"]["age"].tolist() == list(range(9))
