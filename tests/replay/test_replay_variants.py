"""Windows of entries, stale bonuses, and ranked, bonus, set and options replay."""

import dataclasses

import numpy as np
import pytest
from agent_toys import Spaces
from gymnasium import spaces

import tfrl
from tfrl.agents.core import replays
from tfrl.agents.model_free.settings import DQNSettings
from tfrl.envs.observations import ObservationCoder
from tfrl.envs.spaces import UnitActions
from tfrl.errors import InputError
from tfrl.replay.goals import Routes
from tfrl.replay.options import OptionWriter
from tfrl.replay.ranked import Ranked
from tfrl.rewards.counts import Counts

STATES, ACTIONS = spaces.Discrete(1000), UnitActions(spaces.Discrete(4))
RNG = np.random.default_rng


def replay_of(kind=None, bonus=None, space=STATES, windows=True, **settings):
    config = DQNSettings(**{"discount": 0.5, "n_step": 1} | settings)
    leaves = ObservationCoder(space).leaves
    counts = bonus and Counts(bonus, space, leaves, ACTIONS)
    return replays.build(kind, config, leaves, ACTIONS, counts, windows), counts


def step(replay, state, after, reward=0.0, action=0, ends="", counts=None):
    obs, actions = [np.int32([state])], np.int32([action])
    flags = np.array([ends == "truly"]), np.array([ends == "late"])
    novelties = counts and counts.observe(obs, actions)
    replay.add(obs, actions, np.array([reward]), [np.int32([after])], *flags, novelties)


def rows_of(batch):
    columns = (*batch.obs, batch.actions, batch.rewards, *batch.next_obs, batch.discounts)
    return sorted(set(zip(*(column.ravel().tolist() for column in columns), strict=True)))


def drawn(replay):
    return rows_of(replay.sample((1, 2000), RNG(0))[0])


def test_windows_stop_at_endings_at_the_newest_entry_and_at_a_break():
    replay, _ = replay_of(n_step=3, buffer_size=7)
    for state, ends in enumerate(["", "", "", "", "truly", "", "late", "", ""]):
        step(replay, state, state + 1, 2.0**state, ends=ends)
    step(replay, 20, 21, 1.0)  # A new sampler. The ring has wrapped, and holds 3 to 8 too.

    assert drawn(replay) == [
        (3, 0, 8 + 8, 5, 0),
        (4, 0, 16, 5, 0),
        (5, 0, 32 + 32, 7, 0.25),
        (6, 0, 64, 7, 0.5),
        (7, 0, 128 + 128, 9, 0.25),
        (8, 0, 256, 9, 0.5),
        (20, 0, 1, 21, 0.5),
    ]


def test_windows_of_parallel_pictures_equal_the_transitions_of_the_n_step_writer():
    env = Spaces(spaces.Box(0, 255, (5, 5, 2), np.uint8), length=4)
    pair = [replay_of(space=env.observation_space, windows=w, n_step=3)[0] for w in (True, False)]
    with tfrl.Sampler(env, None, 3, 9, seed=0) as sampler:
        for s in [sampler.step(random=True) for _ in range(8)]:
            for replay in pair:
                replay.add([s[0]], np.int32(s[1]), s[2], [s[3]], s[4], s[5])

    def names(pictures):
        return [pictures[0].reshape(2000, -1) @ np.arange(50) ** 3]

    batches = [replay.sample((2000,), RNG(0))[0] for replay in pair]
    found = [rows_of(b._replace(obs=names(b.obs), next_obs=names(b.next_obs))) for b in batches]
    assert found[0] == found[1] and len(found[0]) == 24


@pytest.mark.parametrize("draws", [{}, {"prioritized": True}, {"kind": tfrl.RankedReplay()}])
@pytest.mark.parametrize("per_action", [False, True])
@pytest.mark.parametrize("limit", [0, 2, None])
def test_a_bonus_is_renewed_once_it_is_older_than_the_limit(limit, per_action, draws):
    bonus = tfrl.CountBonus(beta=1, stale_limit=limit, per_action=per_action)
    replay, counts = replay_of(bonus=bonus, n_step=2, **draws)
    step(replay, 0, 1, counts=counts)
    step(replay, 1, 2, action=1, counts=counts)
    counts.observe([np.int32([0, 0, 0, 1, 1, 1])], np.int32([0, 0, 0, 1, 2, 2]))
    replay.selector.draw = lambda size, shape, rng: (np.zeros(shape, int), np.ones(shape))

    found = [replay.sample((1,), RNG(0))[0].rewards[0] for _ in range(3)]

    old, new = 1.5 * 9.9774, 4.01**-0.5 + 0.5 * (2.01 if per_action else 4.01) ** -0.5
    expected = {0: [new] * 3, 2: [old, old, new], None: [old] * 3}[limit]
    np.testing.assert_allclose(found, expected, rtol=1e-4)


@pytest.mark.parametrize("alpha", [0, 0.5, 0.7])
def test_frequencies_and_weights_follow_the_ranks(alpha):
    selector = Ranked(alpha, weighted=True)
    selector.added(np.arange(6))
    selector.learned(np.arange(5), np.array([3, 0.1, 50, 0, 7]))  # The sixth is new.
    chances = np.array([4.0, 5, 2, 6, 3, 1]) ** -alpha

    places, weights = selector.draw(6, (1000, 60), RNG(0))

    frequencies = np.bincount(places.ravel()) / places.size
    np.testing.assert_allclose(frequencies, chances / chances.sum(), atol=0.003)
    np.testing.assert_allclose(weights, chances.min() / chances[places], rtol=1e-6)


@pytest.mark.parametrize(
    ("kind", "priorities"),
    [
        ({}, [2, 2, 0.5]),
        ({"negative_td_scaler": 3}, [2, 6, 0.5]),
        ({"count_td_scaler": 1}, [2 - 0.99774, 2 - 0.0995, 0]),
        ({"by": "density"}, [np.log(2), np.log(2), np.log(4)]),
    ],
)
def test_priorities_by_hand(kind, priorities):
    replay, counts = replay_of(tfrl.RankedReplay(**kind), tfrl.CountBonus(beta=0.1))
    for state in (0, 0, 1):
        step(replay, state, 5, counts=counts)
    replay.learned(np.array([[0, 1, 2]]), np.array([[2, -2, 0.5]]))
    np.testing.assert_allclose(replay.selector._priorities[:3], priorities, rtol=1e-4)


def test_bonus_replay_adds_a_one_step_batch_once_it_has_any():
    replay, counts = replay_of(tfrl.BonusReplay(), tfrl.CountBonus(beta=0), n_step=2, buffer_size=3)
    counts.observe([np.int32([0])], np.int32([0]))
    step(replay, 0, 0, counts=counts)
    assert replay.sample((2, 5), RNG(0))[0].rewards.shape == (2, 5)

    for state, after in [(0, 1), (1, 2), (2, 0), (0, 0), (0, 0), (0, 0)]:
        step(replay, state, after, 1.0, counts=counts)
    batch, places = replay.sample((2, 50), RNG(0))

    assert batch.rewards.shape == (4, 50) and not batch.obs[0][::2].any()
    assert [row for row in rows_of(batch) if row[0]] == [(1, 0, 1, 2, 0.5), (2, 0, 1, 0, 0.5)]
    assert np.array_equal(replay.successors(places)[0][1::2], batch.next_obs[0][1::2])


def test_set_replay_keeps_the_latest_of_each_pair_and_draws_them_alike():
    replay, _ = replay_of(tfrl.SetReplay(per_key=2), n_step=2)
    step(replay, 7, 0, 4.0, action=1)
    for reward in range(300):
        step(replay, 0, 0, reward, ends="truly" * (reward == 299))

    assert drawn(replay) == [(0, 0, 299, 0, 0), (0, 0, 298 + 149.5, 0, 0), (7, 1, 4, 0, 0.25)]
    assert replay.sample((3000,), RNG(0))[0].actions.mean() == pytest.approx(1 / 3, abs=0.03)


def test_a_full_set_drops_the_key_written_longest_ago():
    replay, _ = replay_of(tfrl.SetReplay(key=lambda state: f"row {state // 10}"), buffer_size=3)
    for state in (10, 20, 30, 11, 40):
        step(replay, state, 0)
    assert [row[0] for row in drawn(replay)] == [11, 30, 40]


def test_options_of_unequal_length_are_discounted_by_their_steps():
    (replay, _), writer = replay_of(n_step=2), OptionWriter()
    for state, (option, begins) in enumerate([(3, 1), (3, 0), (3, 0), (1, 1), (2, 1), (2, 0)]):
        columns = [np.int32([state])], np.int32([option]), np.array([8.0]), [np.int32([state + 1])]
        steps = replay.entries(*columns, np.array([False]), np.array([state == 5]))
        for entry in writer.add(steps, np.array([begins])):
            replay.extend(entry)

    assert drawn(replay) == [
        (0, 3, 8 + 4 + 2 + 1, 4, 0.5**4),
        (3, 1, 8 + 4 + 2, 6, 0.5**3),
        (4, 2, 8 + 4, 6, 0.5**2),
    ]


def test_routes_pay_for_arriving_and_for_nothing_else():
    replay, _ = replay_of()
    for state, action, after in [(0, 1, 1), (1, 1, 2), (2, 1, 3), (1, 0, 0), (2, 2, 3), (2, 2, 9)]:
        step(replay, state, after, 9.0, action)
    step(replay, 5, 2, ends="truly")
    for _ in range(500):
        step(replay, 0, 0)

    routes, g = Routes(replay, lambda obs: obs[0][:, None], np.int32([3]), 3), 0.95

    expected = [[g**3, g**2, 0], [g**3, g, 0], [0, 1, 0.5], [0, 0, 0]]
    np.testing.assert_allclose(routes.values[routes.states[[0, 1, 2, 6]]], expected)
    batch = routes.sample((1, 3000), RNG(0))
    targets = [[g**20, 1, 0], [g**40, 1, 0], [0, 1, 0.5**20]]
    np.testing.assert_allclose(batch.rewards, np.array(targets)[batch.obs[0], batch.actions])
    np.testing.assert_allclose(np.bincount(batch.obs[0][0]), 1000, atol=100)
    assert not Routes(replay, lambda obs: obs[0][:, None], np.int32([5]), 3).exist


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("DQN", {"replay": "set"}, "tfrl.SetReplay"),
        ("DQN", {"replay": tfrl.SetReplay}, r"give tfrl.RankedReplay\(\)"),
        ("DQN", {"replay": tfrl.BonusReplay()}, "needs counts"),
        ("DQN", {"replay": tfrl.RankedReplay(by="density")}, "needs counts"),
        ("DQN", {"replay": tfrl.RankedReplay(), "prioritized": True}, "turn prioritized off"),
        ("DQN", {"replay": tfrl.SetReplay(), "bonus": tfrl.CountBonus(stale_limit=1)}, "stale"),
        ("DiscreteSAC", {"replay": tfrl.RankedReplay(negative_td_scaler=2)}, "have a sign"),
        ("SAC", {"replay": tfrl.SetReplay()}, "needs Discrete"),
        ("GoalDQN", {"replay": tfrl.SetReplay()}, "cannot take replay"),
        ("NEC", {"replay": tfrl.RankedReplay()}, "leave it out"),
    ],
)
def test_refusals(name, arguments, message):
    env = Spaces(actions=spaces.Box(-1, 1, (1,)) if name == "SAC" else None)
    with pytest.raises(InputError, match=message):
        getattr(tfrl, name)(env, **arguments)


def test_a_part_cannot_be_changed_under_an_agent():
    with pytest.raises(dataclasses.FrozenInstanceError):
        tfrl.CountBonus().beta = 1
