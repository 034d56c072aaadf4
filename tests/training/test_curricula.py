"""The rules that choose levels by performance."""

import gymnasium as gym
import numpy as np
import pytest
from agent_toys import ROUNDS, Spaces, train

import tfrl
from tfrl.errors import InputError
from tfrl.training.curricula import ByProgress, ByStage


class Scored(Spaces):
    """One step, whose performance is drawn from a range."""

    def __init__(self, low, high):
        super().__init__(length=1)
        self.range = low, high

    def step(self, action):
        *outcome, _ = super().step(action)
        return *outcome, {"performance": self.np_random.uniform(*self.range)}


def ladder(*ranges):
    return gym.make("tfrl.envs:tfrl/Ladder-v0", levels=[Scored(*each) for each in ranges])


def fed(*slopes):
    rule = ByProgress(len(slopes))
    for level, slope in enumerate(slopes):
        for episode in range(150) if slope is not None else ():
            rule.record(level, slope * episode if episode >= 50 else 1.0)  # Only 100 count.
    return rule.distribution()


def test_progress_by_hand():
    # Progress is 0.06, 0.02, 0 and -0.04, whose mean size is 0.03.
    weights = np.exp([2, 2 / 3, 0, 0])
    np.testing.assert_allclose(fed(0.006, 0.002, 0, -0.004), weights / weights.sum())
    np.testing.assert_allclose(fed(0, None), np.array([1, np.e]) / (1 + np.e))
    for alike in [(0, 0, 0), (-0.001, -0.005, 0), (None, None, None)]:
        np.testing.assert_allclose(fed(*alike), 1 / 3)


def test_a_stage_is_passed_by_lottery_and_earlier_ones_come_again():
    def passes(score, level=0):
        rules = [ByStage(3, seed) for seed in range(2000)]
        for rule in rules:
            rule.record(level, score)
        return np.mean([rule.distribution()[1] > 0 for rule in rules])

    chances = [passes(-50), passes(0.47), passes(0.47 + 0.25 / 6), passes(1), passes(1, level=1)]
    np.testing.assert_allclose(chances, [0, 0.45, 0.9 / (1 + 1 / np.e), 0.9, 0], atol=0.03)
    rule = ByStage(4, 0)
    rule.set_state(rule.get_state() | {"stage": 2})
    np.testing.assert_allclose(rule.distribution(), [1 / 9, 1 / 4 - 1 / 9, 3 / 4, 0])


@pytest.mark.parametrize("draws_by_itself", [True, False])
def test_all_copies_climb_to_the_level_that_they_cannot_pass(draws_by_itself):
    env = ladder((1, 1), (1, 1), (0, 0), (1, 1))
    env = env if draws_by_itself else tfrl.Curriculum("one_hot", levels=env.unwrapped._levels)
    rows = train(tfrl.PPO(env, **ROUNDS), env, 600, n_envs=4, curriculum="staged")
    levels = np.int64([row["level"] for row in rows])
    assert not levels[:4].any()
    np.testing.assert_allclose(np.bincount(levels[40:]) / 560, [1 / 9, 5 / 36, 3 / 4], atol=0.05)


def test_it_waits_until_the_policy_of_aup_acts():
    env = ladder((0, 0), (1, 1), (1, 1))
    agent = tfrl.AUP(tfrl.PPO(env, **ROUNDS), 0, buf_size=60, aux_train_steps=60, seed=0)
    levels = [row["level"] for row in train(agent, env, 160, n_envs=4, curriculum="staged")]
    assert np.bincount(np.int64(levels[:120])).min() > 25 and set(levels[124:]) == {0}


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["progress", "staged"])
def test_a_curriculum_is_saved_with_the_run(rule, tmp_path):
    def run(folder, steps, rule=rule):
        env = ladder((0, 0.4), (0.2, 0.5), (0, 1))
        return train(
            tfrl.PPO(env, **ROUNDS), env, steps, tmp_path / folder, n_envs=4, curriculum=rule
        )

    whole = run("a", 480)
    run("b", 340)
    assert run("b", 480) == whole
    saved = [tfrl.load(tmp_path / each / "checkpoint.pkl")["hooks"]["curriculum"] for each in "ab"]
    assert saved[0] == saved[1]
    with pytest.raises(InputError, match=f"curriculum \\(was '{rule}', now None"):
        run("b", 500, None)


def test_refusals():
    agent, unscored = tfrl.PPO(Spaces(), **ROUNDS), tfrl.Curriculum("smooth", levels=[Spaces()])
    for env, rule, message in [
        (Spaces(), "staged", "has none: train on"),
        (unscored, "stage", "progress, staged"),
        (unscored, "staged", "put performance"),
    ]:
        with pytest.raises(InputError, match=message):
            train(agent, env, 10, curriculum=rule)
    with pytest.raises(InputError, match="1 probabilities that sum to 1"):
        unscored.set_distribution([0.5, 0.5])
