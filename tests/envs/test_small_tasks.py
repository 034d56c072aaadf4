"""Trials, and the tasks that come with the model-free agents."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import tfrl
from tfrl.envs.observations import ObservationCoder
from tfrl.training.curricula import Promotion


@pytest.mark.parametrize("name", ["Bandit", "Hover", "Routing", "TwoViews"])
def test_a_task_passes_gymnasiums_checker(name):
    env = gym.make(f"tfrl.envs:tfrl/{name}-v0")
    check_env(env.unwrapped)
    assert env.reset(seed=0)[0] in env.observation_space


def test_a_trial_keeps_its_task_and_shows_each_outcome():
    env = tfrl.Trials(tfrl.RL2Env(gym.make("tfrl.envs:tfrl/Bandit-v0")), 3)
    totals = []
    for seed in [*range(10), 0]:
        assert not env.reset(seed=seed)[0].any()
        steps = [env.step(1) for _ in range(3)]
        assert [step[2] for step in steps] == [False, False, True]
        assert all(obs.tolist() == [0, 0, 1, reward, 1] for obs, reward, *_ in steps)
        totals.append(sum(step[1] for step in steps))
    assert set(totals) == {0, 3} and totals[0] == totals[-1]


def test_an_inner_time_limit_does_not_cut_a_trial():
    env = tfrl.Trials(tfrl.RL2Env(gym.make("Pendulum-v1", max_episode_steps=4)), 3)
    assert tfrl.evaluate(tfrl.PPO(env, seed=0).policy, episodes=1).lengths == [12]


def test_no_two_words_of_babyai_share_a_slot():
    words = """go to the a red green blue purple yellow grey ball box key door pick up open put next
        and then after you on your left right in front of behind object""".split()  # noqa: SIM905
    coder = ObservationCoder(gym.spaces.Text(99))
    (counts,) = coder.encode([*words, "Go to the ball, go!"])
    assert len(set(counts[:-1].argmax(axis=1))) == len(words)
    np.testing.assert_array_equal(counts[-1], counts[[0, 0, 1, 2, 10]].sum(axis=0))


def test_shuffled_missions_belong_to_other_episodes():
    def true_missions(shuffle):
        levels = ["BabyAI-GoToLocalS5N2-v0"]
        env = gym.make("tfrl.envs:tfrl/BabyAI-v0", levels=levels, shuffle_missions=shuffle)
        level, count = env.unwrapped._levels[0].unwrapped, 0
        for seed in range(30):
            shown = env.reset(seed=seed)[0]["mission"]
            assert env.step(0)[0]["mission"] == shown
            count += shown == level.mission
        return count

    assert true_missions(False) == 30 and true_missions(True) < 6


@pytest.mark.parametrize(("needed", "levels"), [(1.0, {0}), (0.0, {0, 1, 2, 3, 4})])
def test_promotion_waits_for_successes(needed, levels):
    hook, played = Promotion(needed, 5), []
    with tfrl.Sampler("tfrl/BabyAI-v0", None, 2, 2, seed=0) as sampler:
        hook.begin(sampler)
        for _ in range(80):
            step = sampler.step(random=True)
            hook.after(step, sampler)
            played += [path["env_infos"]["level"][0] for path in step.paths]
        last = sampler.call("distribution")[0]
    assert set(played[:5]) == {0} and set(played) == levels
    np.testing.assert_allclose(last, [1, 0, 0, 0, 0] if needed else 0.2)
