import pickle

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from gymnasium.utils.env_checker import check_env
from helpers import column, transitions
from toys import Point

import tfrl
from tfrl.device import Compiled
from tfrl.envs.known import formulas, tasks
from tfrl.envs.make import for_planning, make


class Pump(tfrl.Policy):
    """Drives the mountain car to its goal, which random actions rarely reach."""

    def act(self, obs, state, *, deterministic=False):
        return np.where(obs[:, 1:] < 0, -0.9, 0.9).astype(np.float32), state, {}


def real_steps(env, policy=None):
    with tfrl.Sampler(env, policy, 4, 250, seed=0) as sampler:
        paths = sampler.obtain_samples(random=policy is None)
    inputs = [x.astype(np.float32 if x.dtype.kind == "f" else np.int32) for x in transitions(paths)]
    return inputs, column(paths, "rewards"), column(paths, "terminated")


@pytest.mark.parametrize("env_id", formulas.TABLE)
def test_formulas_match_real_steps(env_id):
    env = for_planning(make(env_id), env_id)
    inputs, rewards, terminated = real_steps(env, Pump() if "Mountain" in env_id else None)

    np.testing.assert_allclose(Compiled(tasks.find(env, "reward"))(*inputs), rewards, atol=1e-5)
    np.testing.assert_array_equal(Compiled(tasks.find(env, "termination"))(*inputs), terminated)
    assert terminated.any() == formulas.can_end(env_id)


@pytest.mark.parametrize(("env_id", "rms"), [("HalfCheetah-v5", 0.25), ("Hopper-v5", 0.01)])
def test_without_the_wrapper_velocity_is_estimated_with_a_warning(env_id, rms):
    inputs, rewards, _ = real_steps(env_id)
    with pytest.warns(UserWarning, match="ForwardVelocity"):
        reward = tasks.find(gym.make(env_id), "reward")
    assert np.sqrt(np.mean((reward(*inputs) - rewards) ** 2)) < rms


@pytest.mark.filterwarnings("ignore")
def test_velocity_wrapper_passes_the_environment_checker():
    env = tfrl.ForwardVelocity(gym.make("Hopper-v5"))
    check_env(env, skip_render_check=True)
    assert env.observation_space.shape == (12,)


def test_planner_reward_equals_step_reward_through_rescaled_actions(pendulum):
    env = gym.wrappers.RescaleAction(pendulum, np.float32(0), np.float32(10))
    inputs, rewards, _ = real_steps(env)
    policy = tfrl.MPCController(env, lambda obs, action: obs)
    np.testing.assert_allclose(policy._world.reward(*inputs), rewards, atol=1e-5)


class Doubled(gym.RewardWrapper):
    def reward(self, reward):
        return 2 * reward


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Doubled(gym.make("Pendulum-v1")), "Doubled"),
        (lambda: gym.wrappers.NormalizeObservation(gym.make("Pendulum-v1")), "NormalizeObs"),
        (lambda: gym.make("CartPole-v1", sutton_barto_reward=True), "sutton_barto_reward"),
        (lambda: gym.make("Reacher-v5", reward_control_weight=0.1), "reward_control_weight"),
        (lambda: gym.make("Acrobot-v1"), "Acrobot-v1 has no method reward"),
    ],
)
def test_the_table_is_not_used_for_a_changed_task(make, cause):
    with pytest.raises(ValueError, match=f"reward is unknown.*{cause}"):
        tfrl.MPCController(make(), lambda obs, action: obs)


def test_harmless_changes_keep_the_table():
    env = gym.make("Pendulum-v1", g=5.0, render_mode="rgb_array", max_episode_steps=30)
    assert tasks.is_known(gym.wrappers.RecordEpisodeStatistics(env), "reward")
    assert tasks.is_known(gym.make("CartPole-v1", sutton_barto_reward=False), "reward")
    assert tasks.is_known(Doubled(gym.make("CartPole-v1")), "termination")


def test_a_hidden_termination_is_not_dropped_silently():
    env = gym.wrappers.NormalizeObservation(gym.make("CartPole-v1"))
    with pytest.warns(UserWarning, match="ignore this task's termination"):
        tfrl.MPCController(env, lambda obs, action: obs, reward_fn=lambda obs, *_: obs[:, 0])


class Seeker(Point):
    def __init__(self, wanders=False):
        super().__init__()
        self.goal, self.wanders, self.simulator = 0.25, wanders, bytes(1_000_000)

    def reset(self, **kwargs):
        result = super().reset(**kwargs)
        self.goal = self.np_random.uniform() if self.wanders else self.goal
        return result

    def reward(self, obs, action, next_obs):
        return -tf.abs(next_obs[:, 0] - self.goal)


def test_an_environments_own_reward_is_kept_without_its_simulator():
    policy = tfrl.MPCController(Seeker(), tf.add, horizon=1, seed=0)
    data = pickle.dumps(policy)
    assert len(data) < 10_000
    assert pickle.loads(data).get_action([0.0])[0] == pytest.approx(0.25, abs=0.01)


class Restless(Seeker):
    def __init__(self):
        super().__init__()
        self.goal = tf.Variable(0.0)

    def step(self, action):
        self.goal.assign_add(1.0)
        return super().step(action)


@pytest.mark.parametrize("make", [lambda: Seeker(wanders=True), Restless])
def test_a_reward_that_reads_changing_attributes_is_refused(make):
    with pytest.raises(ValueError, match="self.goal.*put it in the observation"):
        tfrl.MPCController(make(), tf.add)


def test_an_edited_threshold_is_noticed():
    env = gym.make("CartPole-v1")
    env.unwrapped.x_threshold = 1.0
    assert not tasks.is_known(env, "termination")
