import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import reloaded

import tfrl


def test_smooth_and_one_hot_distributions():
    smooth, one_hot = tfrl.Curriculum("smooth", 1), tfrl.Curriculum("one_hot")
    assert smooth.distribution.tolist() == [0, 1, 0, 0, 0] and one_hot.index == 0

    assert smooth.advance_curriculum() and one_hot.advance_curriculum(3)

    assert smooth.distribution == pytest.approx([0.05, 0.05, 0.9, 0, 0])
    assert one_hot.distribution.tolist() == [0, 0, 0, 1, 0]
    for index in range(5):
        smooth.advance_curriculum(index)
        assert smooth.distribution.sum() == pytest.approx(1)
    assert not smooth.advance_curriculum() and smooth.index == 4
    smooth.set_level_distribution(2)
    assert (smooth.index, smooth.level, smooth.distribution[2]) == (2, 2, 1)


def test_only_set_task_draws_and_a_running_episode_keeps_its_level(capsys):
    env = tfrl.Curriculum("smooth")
    env.advance_curriculum(4)
    assert {env.reset(seed=seed)[1]["level"] for seed in range(20)} == {0}
    drawn = [env.set_task() or env.level for _ in range(2000)]
    assert np.bincount(drawn) / 2000 == pytest.approx(env.distribution, abs=0.02)

    env.set_level(3)
    assert env.step(0)[4]["level"] == 0 and env.index == 4
    env.reset()
    # GoToObjS4 allows 16 steps, and waiting achieves nothing unless the object is ahead already.
    assert any(any(env.step(6)[2:4]) for _ in range(16))
    env.set_level(1)
    for seed in range(60):
        env.reset(seed=seed)
    assert not capsys.readouterr().out


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_any_levels_take_the_keyword_arguments_and_pass_the_checker():
    levels = ["BabyAI-GoToLocal-v0", "BabyAI-PickupLoc-v0", "BabyAI-Unlock-v1"]
    env = tfrl.Curriculum("one_hot", 1, levels=levels, render_mode="rgb_array")
    check_env(env)
    assert env.reset(seed=0)[0]["mission"].startswith("pick up") and env.render().ndim == 3


def test_an_advance_reaches_every_worker_and_survives_a_snapshot(tmp_path):
    with tfrl.Sampler(tfrl.Curriculum("smooth", 2), None, 4, 5, 2, seed=0) as sampler:
        sampler.step(random=True)
        assert sampler.call("advance_curriculum") == [True] * 4
        sampler.call("set_task", 3)
        with reloaded(sampler, tmp_path) as twin:
            assert twin.call("index") == [3] * 4
            assert twin.call("distribution")[3][3] == 0.9
            ours, theirs = ([s.step(random=True) for _ in range(12)] for s in (sampler, twin))
        np.testing.assert_equal(ours, theirs)
        assert {path["env_infos"]["level"][0] for path in ours[-1].paths + ours[-4].paths} == {3}
        with pytest.raises(ValueError, match="'advance'"):
            sampler.call("advance")
        with pytest.raises(ValueError, match="levels 0 to 4"):
            sampler.call("set_level", 9)
        assert sampler.call("level") == [3] * 4


@pytest.mark.parametrize("n_parallel", [1, 2])
def test_a_new_level_applies_to_the_very_next_paths(n_parallel):
    with tfrl.Sampler(tfrl.Curriculum("one_hot"), None, 2, 5, n_parallel, seed=0) as sampler:
        for level in (4, 1):
            sampler.call("set_level", level)
            paths = sampler.obtain_samples(random=True)
            assert {each for path in paths for each in path["env_infos"]["level"]} == {level}
        with pytest.raises(ValueError, match="calls reset itself"):
            sampler.call("reset")


def test_rl2_passes_a_new_task_to_the_curriculum():
    levels = [gym.make("Pendulum-v1", g=g) for g in (2.0, 10.0)]
    env = tfrl.RL2Env(tfrl.Curriculum("one_hot", levels=levels))
    env.unwrapped.advance_curriculum()
    env.set_task()
    assert env.reset(seed=0)[1]["level"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"advance_curriculum_func": "soft"}, "one_hot, smooth"),
        ({"start_index": 5}, "start_index must be one of the levels 0 to 4"),
        ({"start_index": -1}, "start_index"),
        ({"levels": []}, "levels must be a list"),
        ({"levels": ["BabyAI-Nothing-v0"]}, "unknown environment id"),
        ({"levels": ["CartPole-v1", "Pendulum-v1"]}, "Pendulum-v1 has another observation_space"),
        ({"levels": [tfrl.NormalizedEnv(gym.make("CartPole-v1"))]}, "around the Curriculum"),
        ({"colour": "red"}, "colour"),
    ],
)
def test_bad_settings_are_refused_at_construction(arguments, message):
    with pytest.raises(ValueError, match=message):
        tfrl.Curriculum(**{"advance_curriculum_func": "smooth"} | arguments)


def test_a_missing_minigrid_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "minigrid", None)
    monkeypatch.delitem(gym.registry, "BabyAI-GoToRedBallNoDists-v0", raising=False)
    with pytest.raises(ValueError, match=r"\[babyai\]"):
        tfrl.Curriculum("smooth")
