"""`NormalizedEnv` and `RL2Env`, alone and under a sampler."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
import toys
from gymnasium.utils.env_checker import check_env
from helpers import column, reloaded, same_params

import tfrl

BOTH = {"normalize_obs": True, "normalize_reward": True, "obs_alpha": 0.1, "reward_alpha": 0.1}


class Constant(gym.Env):
    observation_space = gym.spaces.Box(-5, 5, (1,))

    def __init__(self, reward=2.0, action_space=gym.spaces.Discrete(3, start=1)):  # noqa: B008
        self.pay, self.action_space, self.task = reward, action_space, None

    def set_task(self, task):
        self.task = task

    def reset(self, *, seed=None, options=None):
        return np.float32([2]), {}

    def step(self, action):
        return np.float32([2]), self.pay, True, False, {"action": action}


class Follower(tfrl.Policy):
    """Its action depends on the statistics."""

    def act(self, obs, state, *, deterministic=False):
        return -3 * obs[:, :1], state, {}


def test_the_worked_case():
    half = BOTH | {"obs_alpha": 0.5, "reward_alpha": 0.5}
    env = tfrl.NormalizedEnv(Constant(), scale_reward=3, **half)

    assert env.reset()[0] == pytest.approx([1])  # Mean 1, variance 1.
    obs, reward, *_, info = env.step(1)

    assert obs == pytest.approx([0.5 / np.sqrt(0.625)])  # Mean 1.5, variance 1/2 + 1/8.
    assert reward == pytest.approx(3 * 2)
    assert (info["raw_reward"], info["raw_observation"].tolist()) == (2, [2])
    assert tfrl.NormalizedEnv(Constant(), scale_reward=2).step(1)[1] == 4


def test_actions_are_mapped_and_clipped():
    env = tfrl.NormalizedEnv(Constant(action_space=gym.spaces.Box(*np.float32([[-2, 0], [2, 8]]))))
    assert env.action_space == gym.spaces.Box(-10, 10, (2,))
    assert env.step([5, -5])[4]["action"].tolist() == [1, 2]
    assert env.step([99, -99])[4]["action"].tolist() == [2, 0]
    with pytest.raises(ValueError, match="unbounded"):
        tfrl.NormalizedEnv(gym.make("ToyUnbounded-v0"))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("options", [{}, BOTH], ids=["plain", "normalising"])
@pytest.mark.parametrize("env_id", ["Pendulum-v1", "CartPole-v1"])
@pytest.mark.parametrize("wrapper", [tfrl.NormalizedEnv, tfrl.RL2Env])
def test_the_checker_passes_and_a_nested_stack_pickles(wrapper, env_id, options, tmp_path):
    check_env(env := wrapper(gym.make(env_id), **options))
    env.freeze()
    assert not env.spec.nondeterministic
    check_env(env, skip_render_check=True)

    env.freeze(False)
    env = tfrl.RL2Env(env, ceil_reward=True)
    env.reset(seed=0)
    env.step(action := env.action_space.sample())
    copies = [reloaded(env, tmp_path), pickle.loads(pickle.dumps(env)), env]
    results = [[*each.step(action)[:2], each.env.statistics] for each in copies]
    np.testing.assert_equal(results[:2], [results[2]] * 2)
    assert not hasattr(env, "no_such_attribute")


def test_frozen_statistics_stand_still_and_nan_never_enters_them():
    env = tfrl.NormalizedEnv(Constant(), **BOTH)
    env.step(1)
    before = env.statistics
    env.unwrapped.pay = np.nan
    env.step(1)
    assert env.statistics["reward_var"] == before["reward_var"]
    env.statistics, env.unwrapped.pay = before, 1.0
    env.freeze()
    env.reset(), env.step(1)
    np.testing.assert_equal(env.statistics, before)
    with pytest.raises(ValueError, match="entries and shapes"):
        env.statistics = {"obs_mean": 0}


def test_rl2_shows_the_last_outcome_until_the_task_changes():
    env = tfrl.RL2Env(Constant(reward=0.25), ceil_reward=True)
    assert env.reset()[0].tolist() == [2, 0, 0, 0, 0, 0]

    obs, reward, *_, info = env.step(2)

    assert (obs.tolist(), reward, info["raw_reward"]) == ([2, 0, 1, 0, 1, 1], 1, 0.25)
    assert info["next_obs_rewardfree"].tolist() == [2, 0, 1, 0, 1]
    assert env.reset()[0].tolist() == obs.tolist() and obs in env.observation_space
    env.set_task("left")
    assert env.unwrapped.task == "left" and env.reset()[0].tolist() == [2, 0, 0, 0, 0, 0]


def test_rl2_copies_a_continuous_action_and_refuses_what_it_cannot_do(pendulum):
    env = tfrl.RL2Env(pendulum)
    env.reset(seed=0)
    assert env.step([5.0])[0][3] == 5 and pendulum.unwrapped.last_u == 1
    with pytest.raises(ValueError, match="no set_task"):
        env.set_task(3)
    with pytest.raises(ValueError, match="FlattenObservation"):
        tfrl.RL2Env(gym.make("FrozenLake-v1"))


def test_copies_share_statistics_in_workers_and_across_a_snapshot(tmp_path):
    env = tfrl.NormalizedEnv(gym.make("ToyPoint-v0"), **BOTH)
    results = []
    for n_parallel in (1, 2):
        with tfrl.Sampler(env, Follower(), 3, 10, n_parallel, seed=0) as sampler:
            sampler.step()
            if n_parallel == 2:
                sampler = reloaded(sampler, tmp_path)
            results.append((sampler.obtain_samples(), sampler.call("statistics")))
    np.testing.assert_equal(results[0], results[1])
    first, *others = results[0][1]
    np.testing.assert_equal(others, [first] * 2)
    assert first["reward_mean"] < 0 and env.statistics["reward_mean"] == 0


def test_returns_are_the_environments_own_and_evaluation_uses_the_trained_statistics(tmp_path):
    def make():
        return tfrl.RL2Env(gym.make("ToyPoint-v0"), scale_reward=100, ceil_reward=True, **BOTH)

    rows = tfrl.train(toys.Idle(Follower()), make(), 30, tmp_path, progress=False)
    sampler = tfrl.load(tmp_path / "checkpoint.pkl")["sampler"]
    (trained,) = sampler.call("statistics")
    with tfrl.Sampler(make(), Follower(), 1, 10, seed=0) as twin:
        (path,) = twin.obtain_samples()
    own = -np.square(path["raw_next_observations"][:, 0]).sum()
    assert rows[0]["return"] == pytest.approx(own) and path["rewards"].sum() < 10 * own

    by_hand = make()
    by_hand.statistics = trained
    policy = tfrl.load(tmp_path / "policy.pkl")
    result = tfrl.evaluate(policy, make(), 3)
    assert result == tfrl.evaluate(Follower(), by_hand, 3) != tfrl.evaluate(Follower(), make(), 3)
    assert result == tfrl.evaluate(policy, make(), 3) and -30 < result.mean_return < 0
    with pytest.raises(ValueError, match="trained on normalised observations"):
        tfrl.evaluate(policy, "ToyPoint-v0")


def test_an_environments_own_info_is_not_taken_for_a_raw_reward():
    class Chatty(toys.Point):
        def step(self, action):
            return *super().step(action)[:4], {"raw_reward": 5.0}

    for env in (Chatty(), tfrl.NormalizedEnv(Chatty())):
        assert tfrl.evaluate(Follower(), env, 1, max_path_length=2).mean_return < 0


def test_a_policy_keeps_its_statistics_from_one_sampler_to_the_next(pendulum):
    def sample(policy, env):
        with tfrl.Sampler(env, policy, 1, 1, seed=0) as sampler:
            return sampler.step().observations

    given = tfrl.NormalizedEnv(pendulum, normalize_obs=True, obs_alpha=1e-6)
    fresh = tfrl.NormalizedEnv(pendulum, normalize_obs=True, obs_alpha=1e-6)
    given.statistics = given.statistics | {"obs_var": np.full(3, 25.0)}
    given.freeze()
    policy, untouched = Follower(), Follower()

    np.testing.assert_allclose(sample(policy, given), sample(policy, fresh), rtol=1e-4)

    assert policy.env_statistics[0]["obs_var"] == pytest.approx(25, rel=1e-4)
    tfrl.evaluate(untouched, given, 1, max_path_length=1)
    assert not untouched.env_statistics


def test_returns_are_the_tasks_own_behind_a_wrapper_that_sums_rewards():
    def repeated(**options):
        env = gym.wrappers.MaxAndSkipObservation(tfrl.NormalizedEnv(toys.Countdown(), **options), 2)
        return tfrl.evaluate(Follower(), env, 5).returns

    own = tfrl.evaluate(Follower(), toys.Countdown(), 5).returns
    assert repeated() == repeated(scale_reward=2) == repeated(**BOTH) == own


def test_a_users_own_raw_columns_are_left_alone(pendulum, pendulum_paths):
    model = tfrl.RewardModel(pendulum, num_models=1, hidden_sizes=(2,))
    model.fit([path | {"raw_rewards": path["rewards"] + 100} for path in pendulum_paths], epochs=1)
    assert model.get_state()["data"]["targets"].max() <= 0


def test_rl2_under_a_sampler_sees_cut_episodes_and_new_tasks():
    with tfrl.Sampler(tfrl.RL2Env(toys.Point()), Follower(), 1, 3, seed=0) as sampler:
        firsts = [sampler.obtain_samples()[0]["observations"][0] for _ in range(2)]
        sampler.call("set_task")
        assert not sampler.step().observations[0, 1:].any()
    assert [first[-1] for first in firsts] == [0, 1]


def test_statistics_outlive_an_environment_that_cannot_be_saved(tmp_path):
    sampler = tfrl.Sampler(lambda: tfrl.NormalizedEnv(toys.Unpicklable(), **BOTH), None, 1, 5)
    sampler.step(random=True)
    with pytest.warns(UserWarning, match="new episode"):
        (after,) = reloaded(sampler, tmp_path).call("statistics")
    assert after["reward_mean"] == sampler.call("statistics")[0]["reward_mean"] != 0


def test_the_planners_reward_is_the_steps_reward(pendulum):
    env = tfrl.NormalizedEnv(pendulum, scale_reward=2)

    def always_seven(objective, start, bounds, seed):
        return start + 7, objective(start[:, None] + 7)[:, 0]

    policy = tfrl.MPCController(env, lambda obs, action: obs, horizon=1, planner=always_seven)
    action, info = policy.get_action(env.reset(seed=0)[0])
    assert info["predicted_return"] == pytest.approx(env.step(action)[1], rel=1e-5)


@pytest.mark.slow
def test_models_and_plans_see_raw_values_so_normalising_changes_nothing():
    def run(**options):
        env = tfrl.NormalizedEnv(gym.make("ToyPoint-v0"), **options)
        models = [m(env, hidden_sizes=(4,), seed=0) for m in (tfrl.MLPDynamics, tfrl.RewardModel)]
        policy = tfrl.MPCController(env, *models, n_candidates=8, horizon=2, seed=0)
        agent = tfrl.MPCAgent(policy, random_steps=10, refit_steps=10, epochs=1, seed=0)
        return policy, tfrl.train(agent, env, 30, progress=False), tfrl.evaluate(policy, episodes=2)

    with pytest.warns(UserWarning, match="takes raw observations"):
        policy, *results = run(**BOTH)
    plain, *expected = run()
    assert results == expected and same_params(policy, plain)


def test_raw_observations_pass_through_rl2_but_not_through_other_wrappers(pendulum):
    inner = tfrl.NormalizedEnv(pendulum, **BOTH)
    with tfrl.Sampler(tfrl.RL2Env(inner), None, 1, 5, seed=0) as sampler:
        raw = column(sampler.obtain_samples(random=True), "raw_observations")
    assert raw.shape == (5, 6) and np.hypot(*raw[:, :2].T) == pytest.approx(1)
    with pytest.raises(ValueError, match="put NormalizedEnv outermost"):
        tfrl.MLPDynamics(gym.wrappers.TimeAwareObservation(inner))
