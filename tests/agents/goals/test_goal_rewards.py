"""Shaping, anti-goals, the inclusion rule and hindsight, against values worked out by hand."""

import numpy as np
import pytest
from goal_toys import walk

from tfrl.agents.goals import rewards as goals
from tfrl.agents.goals.settings import GoalDDPGSettings
from tfrl.losses import returns


def relabelled(*paths, copies=1, **settings):
    settings = {"success_radius": 0.15, "success_ends": True, **settings}
    rewards, rng = goals.GoalRewards(GoalDDPGSettings(**settings), 2, 10), np.random.default_rng(0)
    return [each for path in paths for each in rewards.relabelled(path, copies, rng)]


def ending_at(*ends):
    return [walk([(9, 9), (5, 5), end]) for end in ends]


@pytest.mark.parametrize(
    ("ends", "epsilon", "paid"),
    [
        ([(3, 0), (4, 0)], 2, {3: -2, 4: -3}),
        ([(3, 0), (4, 0)], 0.5, {4: -3}),
        ([(4, 0), (3, 0)], 0.5, {4: -3}),
        ([(3, 0), (-4, 0)], None, {3: 0, -4: 0}),
        ([(3, 0), (-4, 0)], 5, {-4: 0}),
        ([(3, 0), (-3, 0)], 0, {3: 0}),  # On a tie, the second is the closer.
        ([(0, 0.1), (4, 0)], 0, {0: 1, 4: 0}),  # A success is kept, and stands at the goal itself.
    ],
)
def test_siblings_are_paid_and_kept_by_where_both_end(ends, epsilon, paid):
    kept = relabelled(*ending_at(*ends), reward="rivalry", sibling_epsilon=epsilon)
    found = {p["next_observations"]["achieved_goal"][-1, 0]: list(p["rewards"]) for p in kept}
    assert found == {x: [0, reward] for x, reward in paid.items()}
    assert all(path["terminated"].tolist() == [False, True] for path in kept)


def test_the_critic_gets_the_other_end_and_the_clock():
    first, second = relabelled(*ending_at((3, 0), (4, 0)), reward="rivalry")
    np.testing.assert_allclose(first["hidden"], [[4, 0, 0], [4, 0, 0.1]])
    np.testing.assert_allclose(second["next_hidden"], [[3, 0, 0.1], [3, 0, 0.2]])


def test_only_episodes_with_one_start_and_goal_are_siblings():
    others = [walk([(1, 1), (2, 2)]), walk([(9, 9), (2, 2)], goal=(1, 0))]
    a, b = ending_at((3, 0), (4, 0))
    assert [p["rewards"][-1] for p in relabelled(a, *others, b, reward="rivalry")] == [-2, -3]
    with pytest.raises(ValueError, match="none has come twice"):
        relabelled(*(walk([(x, 0), (0, 1)]) for x in range(30)), reward="rivalry")


@pytest.mark.parametrize(
    ("shaping", "plain", "against"),
    [
        ("terminal", [0, -2], [0, 0]),
        ("dense", [-5, -2], [-4, 0]),
        ("dense_diff", [-1, 3], [-2, 6]),
    ],
)
def test_each_shaping(shaping, plain, against):
    path = walk([(4, 0), (5, 0), (2, 0)])
    np.testing.assert_allclose(goals.shaping(shaping, path), plain)
    np.testing.assert_allclose(goals.shaping(shaping, path, np.array([6, 0])), against)
    (paid,) = relabelled(path, reward="distance", shaping=shaping)
    assert paid["rewards"].tolist() == plain
    assert paid["terminated"][-1] == (shaping == "terminal")  # Otherwise a time limit bootstraps.


def test_a_discount_conflicts_with_terminal_shaping():
    with pytest.raises(ValueError, match="leave discount out"):
        GoalDDPGSettings(reward="distance", discount=0.9)


def test_later_steps_are_distinct_and_uniform():
    rng, counts = np.random.default_rng(0), np.zeros((6, 6))
    for _ in range(2000):
        steps, later = goals.later_steps(6, 3, rng)
        assert len(set(zip(steps, later, strict=True))) == len(steps) == 15
        np.add.at(counts, (steps, later), 1 / 2000)
    expected = np.triu(np.ones((6, 6))) * np.minimum(3 / np.arange(6, 0, -1), 1)[:, None]
    np.testing.assert_allclose(counts, expected, atol=0.04)


@pytest.mark.parametrize("ends", [True, False])
def test_hindsight_works_out_each_reward_and_ending_again(ends):
    path = walk([(2, 0), (1, 0), (1, 0), (0, 0)], terminated=ends)

    real, copies = relabelled(path, hindsight_goals=9, success_ends=ends)

    assert real["rewards"].tolist() == [0, 0, 1]
    sides = copies["observations"], copies["next_observations"]
    xs = [side["achieved_goal"][:, 0] for side in sides] + [sides[0]["desired_goal"][:, 0]]
    found = sorted(zip(*xs, copies["rewards"], strict=True))
    expected = [(1, 0, 0, 1), (1, 1, 0, 0), (2, 1, 0, 0), (2, 1, 1, 1), (2, 1, 1, 1)]
    assert found == sorted(expected + [(1, 1, 1, 1)] * (not ends))  # Staying pays if it goes on.
    assert (copies["terminated"] == (copies["rewards"] == 1) & ends).all()
    np.testing.assert_array_equal(sides[0]["desired_goal"], sides[1]["desired_goal"])


def test_sums_over_episodes_that_lie_end_to_end_equal_those_of_a_column():
    values, draws = np.random.default_rng(0).random((2, 300))
    for ended in (draws < 0.05, draws < 0, draws < 2):
        column = returns.discounted_sums(values[:, None], ended[:, None], 0.9)
        np.testing.assert_allclose(returns.discounted_sums(values, ended, 0.9), column[:, 0])
