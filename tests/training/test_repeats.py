"""Episodes differ where they should, runs repeat, and an edited task is not mixed into its run."""

import importlib
import random
import sys
import textwrap
import time

import gymnasium as gym
import numpy as np
import pytest
import toys

import tfrl

DRAWS = {
    "generator": lambda env: env.rng.random(),
    "legacy": lambda env: env.parts["noise"][0].random(),
    "python": lambda env: env.python.random(),
    "method": lambda env: env.method(),
    "closure": lambda env: env.closure(),
    "unseeded": lambda env: env.np_random.random(),
    "space": lambda env: env.action_space.sample()[0],
    "numpy's global": lambda env: np.random.normal(),  # noqa: NPY002
    "python's global": lambda env: random.gauss(),
}


class Dice(toys.Point):
    """It ignores the seed of `reset`."""

    def __init__(self, kind):
        super().__init__()
        self.kind, self.rng, self.python = kind, np.random.default_rng(0), random.Random(0)
        self.parts = {"noise": [np.random.RandomState(0)]}
        hidden = np.random.default_rng(0)
        self.method, self.closure = np.random.default_rng(0).normal, lambda: hidden.random()

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), float(DRAWS[self.kind](self)), False, False, {}


def train(env, steps, folder=None, policy=None, **options):
    agent = toys.Idle(policy or toys.Clock())
    return tfrl.train(agent, env, steps, folder, max_path_length=5, progress=False, **options)


@pytest.mark.parametrize("kind", DRAWS)
def test_copies_differ_and_runs_repeat_whichever_generator_a_task_uses(kind, tmp_path):
    before = random.getstate()
    whole = train(Dice(kind), 30, n_envs=3)
    assert random.getstate() == before
    train(Dice(kind), 21, tmp_path, n_envs=3, n_parallel=1 + ("global" in kind))

    assert len({row["return"] for row in whole}) == 6
    assert (
        train(Dice(kind), 30, tmp_path, n_envs=3)
        == whole
        == train(lambda: Dice(kind), 30, n_envs=3)
    )
    assert whole != train(Dice(kind), 30, n_envs=3, seed=1)


def test_a_policy_that_draws_from_the_global_generators_resumes_exactly(tmp_path):
    class Wild(tfrl.Policy):
        def act(self, obs, state, *, deterministic=False):
            return np.float32([[np.random.rand() - random.random()]]), state, {}  # noqa: NPY002

    def run(steps, name, seed):
        np.random.seed(seed), random.seed(seed)  # noqa: NPY002
        return train(toys.Point(), steps, tmp_path / name, Wild())

    run(7, "split", 0)
    assert run(15, "split", 1) == run(15, "whole", 0)


SOURCE = """
import time, numpy as np, toys
PAY, TABLE, CALLS = 1.0, {"bonus": 0.0}, []

def maze():
    return [np.random.rand() for _ in range(3)]

def fine(action):
    return 0.0

class Plant(toys.Point):
    '''A plant.'''
    gain, made = 1.0, 0

    def __init__(self):
        super().__init__()
        self.mass, self.born, self.steps, self.seen = 1.0, 0, 0, []
        self.started = time.time()
        self.weights, self.grid, self.parts = np.ones(3), np.zeros(99), {}
        self.grid[np.random.randint(99)] = 1
        self.maze, self.pos = maze(), np.zeros(1)
        self.configure(1.0)

    def configure(self, scale):
        self.scale = scale

    def step(self, action):
        self.steps += 1
        self.seen.append(action)
        CALLS.append(1)
        Plant.made += 1
        np.add(self.pos, 1, out=self.pos)
        self.parts["bonus"] = TABLE["bonus"] * self.scale
        pay = self.gain * self.mass * PAY * self.weights[0] + self.parts["bonus"] - fine(action)
        return self.x, pay, False, False, {}

    def plot(self):
        return "plain"
"""


@pytest.fixture
def plant(tmp_path, monkeypatch):
    """Gives the task, with its source edited as told."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(old="", new=""):
        (tmp_path / "my_plant.py").write_text(textwrap.dedent(SOURCE).replace(old, new))
        sys.modules.pop("my_plant", None)
        importlib.invalidate_caches()
        return importlib.import_module("my_plant").Plant()

    return load


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("- fine(action)", "+ 1", "the code of Plant.step"),
        ("return 0.0", "return -1.0", "the code of Plant.step.fine"),
        ("CALLS = 1.0", "CALLS = 2.0", r"PAY \(was 1.0, now 2.0\)"),
        ('"bonus": 0.0', '"bonus": 1.0', "TABLE"),
        ("gain, made = 1.0", "gain, made = 2.0", r"Plant.gain \(was 1.0, now 2.0\)"),
        ("np.ones(3)", "np.full(3, 2.0)", "Plant.weights"),
    ],
)
def test_an_edit_is_refused_by_name_unless_it_is_accepted(old, new, named, plant, tmp_path):
    run = tmp_path / "run"
    train(plant(), 7, run)
    before = (run / "checkpoint.pkl").read_bytes()
    with pytest.raises(ValueError, match=f"{named}.*--accept-changes"):
        train(plant(old, new), 12, run)
    assert (run / "checkpoint.pkl").read_bytes() == before

    with pytest.warns(UserWarning, match="new episode"):
        train(plant(old, new), 12, run, accept_changes=True)
    assert [row["return"] for row in train(plant(old, new), 17, run)] == [5, 10, 10]


@pytest.mark.parametrize(
    ("old", "new"),
    [("A plant.", "Words."), ("    def step", "    # Why.\n\n    def step"), ("plain", "fancy")],
)
def test_words_clocks_counters_and_play_are_no_edit(old, new, plant, tmp_path):
    train(plant(), 7, tmp_path / "run")
    time.sleep(0.01)
    env = plant(old, new)
    env.reset(), env.step(np.ones(1))
    assert len(train(env, 10, tmp_path / "run")) == 2


def test_a_setting_that_a_helper_of_the_constructor_sets_is_compared(plant, tmp_path):
    train(plant(), 3, tmp_path / "run")
    (env := plant()).configure(2.0)
    with pytest.raises(ValueError, match=r"Plant.scale \(was 1.0, now 2.0\)"):
        train(env, 6, tmp_path / "run")


def test_a_random_map_is_no_edit_and_the_run_keeps_its_own(tmp_path):
    def run(steps):
        agent, env = toys.Idle(Right()), gym.make("FrozenLake-v1", map_name=None)
        tfrl.train(agent, env, steps, tmp_path, progress=False)
        return tfrl.load(tmp_path / "checkpoint.pkl")["sampler"].call("desc")

    class Right(tfrl.Policy):
        def act(self, obs, state, *, deterministic=False):
            return np.full(len(obs), 2), state, {}

    np.testing.assert_equal(run(3), run(6))


@pytest.mark.parametrize(
    ("task", "edit", "named"),
    [
        ("Pendulum-v1", lambda task: setattr(task, "m", 2), r"PendulumEnv.m \(was 1.0, now 2\)"),
        ("InvertedPendulum-v5", lambda task: task.model.opt.gravity.fill(0), "opt.gravity"),
    ],
)
def test_an_edit_after_making_is_refused(task, edit, named, tmp_path):
    train(gym.make(task), 3, tmp_path)
    edit((env := gym.make(task)).unwrapped)
    with pytest.raises(ValueError, match=named):
        train(env, 6, tmp_path)


def test_an_edited_function_of_an_agent_or_a_wrapper_is_refused(tmp_path):
    class Paid(toys.Clock):
        def __init__(self, reward_fn):
            self.quick_init(locals())
            super().__init__()

    def run(goal, scale):
        env = gym.wrappers.TransformReward(toys.Point(), lambda reward: scale * reward)
        train(env, 5, tmp_path, Paid(lambda obs, action, after: -abs(after[:, 0] - goal)))

    run(0, 1), run(0, 1)
    with pytest.raises(ValueError, match=r"reward_fn.goal \(was 0, now 1\)"):
        run(1, 1)
    with pytest.raises(ValueError, match=r"TransformReward.func.scale \(was 1, now 2\)"):
        run(0, 2)
