"""What is scored and filmed is the environment that a policy was trained in."""

import json
import sys

import gymnasium as gym
import imageio.v2 as imageio
import numpy as np
import pytest
import toys
from gymnasium import wrappers
from helpers import fails, python, reloaded

import tfrl
from tfrl.cli.main import main
from tfrl.envs import info


class Steady(tfrl.Policy):
    """Its action depends on the observation. It knows its environment as tfrl's policies do."""

    def __init__(self, env):
        env = info.EnvInfo.of(env)
        self.quick_init(locals())
        super().__init__(0)
        self.env_info = env

    def act(self, obs, state, *, deterministic=False):
        space = self.env_info.action_space
        level = np.tanh(np.reshape(obs, (len(obs), -1))[:, :1])
        if isinstance(space, gym.spaces.Discrete):
            return (level[:, 0] > 0).astype(int), state, {}
        return np.tile(level, space.shape).astype(np.float32), state, {}


def train(env, steps, folder=None, **options):
    agent = toys.Idle(Steady(env))
    return tfrl.train(agent, env, steps, folder, progress=False, **options)


def with_an_array_edited():
    env = gym.make("Swimmer-v5", max_episode_steps=9)
    env.unwrapped.model.body_mass[:] *= 4
    return env


def with_text_edited():
    env = gym.make("CartPole-v1")
    env.unwrapped.kinematics_integrator, env.unwrapped.tau = "semi-implicit", 0.1
    return env


def with_a_method_replaced():
    env = toys.Countdown()
    env.step = lambda action: (np.zeros(1, np.float32), 7.0, True, False, {})
    return env


def windy_lander():
    env = gym.make("LunarLander-v3", enable_wind=True, max_episode_steps=30)
    env.unwrapped.wind_power = 19.0
    return wrappers.TransformReward(env, lambda reward: reward + 1)


def light_walker():
    env = gym.make("BipedalWalker-v3", max_episode_steps=30)
    env.unwrapped.world.gravity = (0, -1)
    return env


def limit_around_a_skip():
    return wrappers.TimeLimit(wrappers.MaxAndSkipObservation(gym.make("Pendulum-v1"), 3), 20)


@pytest.mark.parametrize(
    "make",
    [
        with_an_array_edited,
        with_text_edited,
        with_a_method_replaced,
        windy_lander,
        light_walker,
        limit_around_a_skip,
    ],
)
def test_a_policy_file_is_scored_as_in_the_environment_itself(make, tmp_path):
    policy = reloaded(Steady(make()), tmp_path)
    assert tfrl.evaluate(policy, episodes=2) == tfrl.evaluate(policy, make, 2)


def test_a_policy_keeps_the_environment_and_the_limit_of_its_training(tmp_path):
    agent, trained_in = toys.Idle(Steady(gym.make("Pendulum-v1"))), gym.make("Pendulum-v1", g=1.0)
    tfrl.train(agent, trained_in, 3, tmp_path, max_path_length=6, progress=False)
    policy = tfrl.load(tmp_path / "policy.pkl")
    assert tfrl.evaluate(policy) == tfrl.evaluate(policy, trained_in, max_path_length=6)


def test_another_id_goes_inside_the_users_wrappers_only():
    def wrapped(env):
        return wrappers.TimeLimit(wrappers.TransformReward(env, lambda reward: 2 * reward), 8)

    gym.register("Halved-v0", lambda: wrappers.TransformReward(toys.Point(), lambda r: r / 2))
    policy, other = Steady(wrapped(gym.make("Halved-v0"))), "toys:ToyPoint-v0"
    assert tfrl.evaluate(policy, other) == tfrl.evaluate(policy, wrapped(gym.make(other)))


def test_a_policy_loads_without_its_simulator(tmp_path, monkeypatch):
    (tmp_path / "plant.py").write_text("import toys\nclass Plant(toys.Point): pass")
    monkeypatch.syspath_prepend(tmp_path)
    gym.register("Plant-v0", __import__("plant").Plant, max_episode_steps=3)
    tfrl.save(Steady(gym.make("Plant-v0")), tmp_path / "policy.pkl")
    monkeypatch.setitem(sys.modules, "plant", None)

    policy = tfrl.load(tmp_path / "policy.pkl")

    assert policy.get_action([0.5])[0] == pytest.approx(np.tanh(0.5))
    with pytest.raises(ValueError, match="needs plant.Plant"):
        tfrl.evaluate(policy)
    supplied = tfrl.load(tmp_path / "policy.pkl", code={"Plant": toys.Point})
    assert tfrl.evaluate(supplied, episodes=1).lengths == [3]


@pytest.mark.parametrize("n_envs", [1, 3])
def test_gymnasiums_normalisers_keep_their_statistics_and_returns_are_the_tasks(n_envs, tmp_path):
    def make():
        env = wrappers.NormalizeReward(wrappers.NormalizeObservation(toys.Countdown()))
        return wrappers.ClipReward(env, -0.1, 0.1)

    rows = train(make(), 600, tmp_path, n_envs=n_envs)

    assert [row["return"] for row in rows] == [row["length"] for row in rows]
    policy = tfrl.load(tmp_path / "policy.pkl")
    (learned,) = policy.env_statistics
    assert learned["obs_mean"] == pytest.approx(17 / 6, abs=0.2)  # Of counts from 2 to 8, to 0.
    seen = []
    policy.act = lambda obs, state, **_: (seen.append(obs[0, 0]) or np.zeros((1, 1)), state, {})
    (length,) = tfrl.evaluate(policy, episodes=1).lengths
    counts = np.arange(length, 0, -1)
    np.testing.assert_allclose(
        seen, (counts - learned["obs_mean"]) / learned["obs_var"] ** 0.5, 1e-4
    )


def test_a_users_own_wrapper_is_scored_with_what_it_gathered(tmp_path):
    class Seasoned(gym.RewardWrapper):
        def __init__(self, env):
            super().__init__(env)
            self.task, self.seen = env.unwrapped, {"steps": 0}

        def reward(self, reward):
            assert self.task is self.unwrapped
            self.seen["steps"] += 1
            return self.seen["steps"]

    def make():
        return Seasoned(wrappers.TimeLimit(toys.Point(), 1))

    tfrl.train(toys.Idle(Steady(make())), make, 5, tmp_path, eval_every=3, progress=False)
    assert (tmp_path / "evaluations.csv").read_text().splitlines()[1] == "3,4.0,1.0"
    for name, expected in (("best.pkl", 4), ("policy.pkl", 6)):
        assert tfrl.evaluate(tfrl.load(tmp_path / name), episodes=2).returns == [expected] * 2
    policy, other = tfrl.load(tmp_path / "policy.pkl"), make()
    other.seen = {"steps": 100}
    assert [tfrl.evaluate(policy, env, 1).returns for env in (make(), other)] == [[6], [101]]


def test_a_task_that_moves_on_at_each_reset_is_played_in_turn():
    class Days(toys.Countdown):
        day = 0

        def reset(self, *, seed=None, options=None):
            self.day += 1
            self.x = np.float32([self.day])
            return self.x, {}

    env = wrappers.NormalizeObservation(Days())
    tfrl.train(agent := toys.Idle(Steady(env)), env, 9, progress=False)
    assert tfrl.evaluate(agent, episodes=4).returns == [1, 2, 3, 4]


def test_a_time_limit_within_a_wrapper_that_joins_episodes_cuts_nothing():
    class Lives(gym.Wrapper):
        def reset(self, **options):
            self.left = 3
            return self.env.reset(**options)

        def step(self, action):
            obs, reward, _, over, info = self.env.step(action)
            self.left -= over
            return self.env.reset()[0] if over else obs, reward, not self.left, False, info

    assert tfrl.evaluate(toys.Clock(), Lives(gym.make("ToyPoint-v0")), 1).lengths == [30]


def test_a_film_leaves_the_score_as_it_is(tmp_path):
    class Snowy(Lamp):
        def step(self, action):
            self.steps = vars(self).get("steps", 0) + 1
            return self.x, self.np_random.random(), self.steps == 3, False, {}

        def render(self):
            return self.np_random.integers(256, size=(4, 4, 3), dtype=np.uint8)

    plain = tfrl.evaluate(toys.Clock(), Snowy(), 1)
    assert tfrl.evaluate(toys.Clock(), Snowy(), 1, video=tmp_path / "film.gif") == plain


def test_episodes_are_as_long_as_the_task_makes_them():
    class Slow(toys.Countdown):
        def reset(self, *, seed=None, options=None):
            self.x = np.float32([1234])
            return self.x, {}

    assert train(Slow(), 1300)[0]["return"] == 1234
    assert tfrl.evaluate(toys.Clock(), Slow(), 2).returns == [1234, 1234]


def test_an_endless_task_is_named_and_cut_in_the_end(monkeypatch):
    with pytest.warns(UserWarning, match="no episode has ended.*max_path_length"):
        train(toys.Point(), 1000)
    monkeypatch.setattr(info, "LONGEST_EPISODE", 250)
    assert tfrl.evaluate(toys.Clock(), toys.Point(), 1).lengths == [250]


class Lamp(toys.Point):
    """It is as bright as it pays, whatever the seed, and prepares its canvas only if asked to."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, render_mode=None):
        super().__init__()
        self.render_mode, self.level = render_mode, 0
        if render_mode:
            self.canvas = np.ones((4, 4, 3), np.uint8)

    def step(self, action):
        self.level = int(np.random.default_rng().integers(1, 256))
        return self.x, self.level, True, False, {}

    def render(self):
        return self.canvas * np.uint8(self.level)


def test_a_film_shows_the_episode_that_was_scored(tmp_path):
    gym.register("Lamp-v0", Lamp, disable_env_checker=True)
    result = tfrl.evaluate(toys.Clock(), gym.make("Lamp-v0"), 3, video=tmp_path / "film.gif")
    assert imageio.mimread(tmp_path / "film.gif")[-1][0, 0, 0] == result.returns[0]


@pytest.mark.parametrize("reward", [None, np.ones(2), "high"])
def test_a_reward_that_is_no_number_is_named(reward):
    with pytest.raises(ValueError, match="reward must be one number"):
        train(wrappers.TransformReward(toys.Point(), lambda _: reward), 1)


def test_json_never_holds_nan(tmp_path, capsys):
    class Unmeasured(toys.Countdown):
        def step(self, action):
            return *super().step(action)[:4], {"side_effects": np.nan}

    tfrl.save(Steady(Unmeasured()), path := tmp_path / "policy.pkl")
    main(["evaluate", str(path), "--json"])
    assert json.loads(capsys.readouterr().out).keys() == {"mean_return", "returns", "lengths"}
    tfrl.save(Steady(wrappers.TransformReward(toys.Countdown(), lambda _: np.nan)), path)
    assert "episode 1 add up to nan" in fails(capsys, "evaluate", path, "--json")


FRAMES = """
import gc, gymnasium as gym, numpy as np, tfrl
from tfrl.envs.make import make
from tfrl.envs.rendering import close

def first_frames(sampler):
    return [path["observations"][0] for path in sampler.obtain_samples(random=True)]

for task in {tasks}:
    size = {{"width": 24, "height": 24}} if task.endswith("-v5") else {{}}
    env = gym.wrappers.AddRenderObservation(make(task, render_mode="rgb_array", **size))
    with tfrl.Sampler(env, None, 2, 1, seed=0) as alone:
        expected = first_frames(alone) + first_frames(alone) + first_frames(alone)
    with tfrl.Sampler(env, None, 2, 1, seed=0) as sampler:
        frames = first_frames(sampler)
        with tfrl.Sampler(env, None, 1, 1) as other:
            first_frames(other)
        first_frames(tfrl.Sampler(env, None, 1, 1))  # It is never closed.
        gc.collect()
        frames += first_frames(sampler)
        tfrl.save(sampler, "sampler.pkl")
    frames += first_frames(tfrl.load("sampler.pkl"))
    np.testing.assert_equal(frames, expected, task)
    frames.append(env.reset(seed=0)[0])  # The user's own still draws.
    assert min(frame.std() for frame in frames) > 4, task
    close(env)
"""


@pytest.mark.slow
def test_frames_stay_right_when_other_copies_close_and_after_loading(tmp_path):
    tasks = ["Taxi-v4", "CliffWalking-v1", "Blackjack-v1", "FrozenLake-v1"]
    tasks += ["InvertedPendulum-v5", "InvertedDoublePendulum-v5"] * toys.has_osmesa()
    assert python("-c", FRAMES.format(tasks=tasks), cwd=tmp_path).returncode == 0
