"""Density models, pseudo-counts, and the three uses of a count bonus."""

import collections
import math

import gymnasium as gym
import numpy as np
import pytest
from agent_toys import TINY, Arms, Spaces, train
from gymnasium import spaces

import tfrl
from tfrl.envs.observations import ObservationCoder
from tfrl.envs.spaces import UnitActions
from tfrl.envs.symbols import Quantiser
from tfrl.errors import InputError
from tfrl.models import density
from tfrl.rewards.counts import Counts

IDLE = TINY | {"random_steps": 0, "update_every": 10**6}
BOX = spaces.Box(-1, 1, (1,))


def counts_of(space, actions=None, **bonus):
    actions = UnitActions(actions or spaces.Discrete(2))
    return Counts(tfrl.CountBonus(**bonus), space, ObservationCoder(space).leaves, actions)


def symbols(space, obs, **options):
    coder = ObservationCoder(space)
    return Quantiser(space, coder.leaves, **options)(coder.encode(obs)).tolist()


class Tree:
    """Context tree switching for one place, a node at a time."""

    def __init__(self, levels):
        self.levels, self.t = levels, 0
        self.counts = collections.defaultdict(collections.Counter)
        self.weights = collections.defaultdict(lambda: 0.5)

    def probability(self, context, x, learn=False, depth=0):
        node = context[:depth]
        own = (self.counts[node][x] + 1 / self.levels) / (self.counts[node].total() + 1)
        mixed = own
        if depth < len(context):
            deeper = self.probability(context, x, learn, depth + 1)
            mixed = self.weights[node] * own + (1 - self.weights[node]) * deeper
            if learn:
                stay, rate = self.weights[node] * own / mixed, 1 / (self.t + 2)
                self.weights[node] = (1 - rate) * stay + rate * (1 - stay)
        self.counts[node][x] += learn
        self.t += learn and not depth
        return mixed


def test_context_trees_follow_the_recursion():
    model, trees = density.ContextTrees((3, 4), 3, 2), collections.defaultdict(lambda: Tree(3))

    def log_density(frame, group, learn):
        padded, total = np.pad(frame, 1), 0
        for i, j in np.ndindex(frame.shape):
            context = (padded[i + 1, j], padded[i, j + 1], padded[i, j], padded[i, j + 2])
            total += math.log(trees[group, i, j].probability(context, frame[i, j], learn))
        return total

    rng = np.random.default_rng(0)
    for step in range(40):
        frame, group = rng.choice(3, (3, 4), p=[0.7, 0.2, 0.1]).astype(np.uint8), step % 2
        asked = model.query(frame.reshape(1, -1), np.array([group]))
        learned = model.learn(frame.ravel(), group)
        expected = log_density(frame, group, True), log_density(frame, group, False)
        np.testing.assert_array_equal(asked, learned)
        np.testing.assert_allclose(np.ravel(learned), expected, rtol=1e-12)


@pytest.mark.parametrize(("kind", "tolerance"), [("table", 1e-6), ("cts", 0.05)])
def test_pseudo_counts_agree_with_true_counts_on_a_small_table(kind, tolerance):
    counts, true = counts_of(spaces.Discrete(5), density=kind), [400, 90, 25, 10, 0]
    states = np.random.default_rng(0).permutation(np.repeat(np.arange(5, dtype=np.int32), true))
    counts.observe([states], states)

    for _ in range(2):  # Asking changes nothing.
        found = counts.of([np.arange(5, dtype=np.int32)], np.arange(5))
        np.testing.assert_allclose(found, true, rtol=tolerance, atol=0.05)


def test_counts_of_pictures_rank_cells_as_their_visits_do():
    env = gym.make("tfrl/Maze-v0", size=4)
    agent = tfrl.DQN(env, bonus=tfrl.CountBonus(levels=4), **IDLE)
    with tfrl.Sampler(env, None, 1, 720, seed=0) as sampler:
        frames = np.concatenate([sampler.step(random=True).observations for _ in range(2000)])
    agent._counts.observe([frames], np.zeros(2000, int))

    distinct, visits = np.unique(frames, axis=0, return_counts=True)
    ranks = [np.argsort(np.argsort(x)) for x in (agent.pseudo_counts(distinct), visits)]
    assert np.corrcoef(ranks)[0, 1] > 0.95


@pytest.mark.parametrize("kind", ["table", "cts"])
def test_a_novelty_stays_within_its_bounds_also_where_one_state_is_all_there_is(kind):
    counts = counts_of(spaces.Box(0, 1, (9, 9, 1)), density=kind)
    novelties = counts.observe([np.zeros((1200, 9, 9, 1), np.float32)], np.zeros(1200, int))
    assert novelties[0] == pytest.approx(9.98, abs=0.01) == novelties.max()
    assert novelties[-1] == pytest.approx(0.0316, abs=1e-4) == novelties.min()
    assert (counts.highest < 0.2) == (kind == "cts")  # Which forgets its first frames alone.
    frames = np.float32([1] + [0] * 100)[:, None, None, None] * np.ones((9, 9, 1), np.float32)
    first = counts.observe([frames], np.zeros(101, int))[0]
    assert counts.highest == pytest.approx(first * 0.9999**100)


def test_observations_become_symbols():
    box = spaces.Box(np.float32([0, -4, -np.inf]), np.float32([1, 4, np.inf]))
    assert symbols(box, [[0.5, 4, 0], [-1, -2, 1], [0, 0, -1e9]], levels=5) == [
        [2, 4, 2],
        [0, 1, 3],
        [0, 2, 0],
    ]
    mixed = spaces.Dict(gear=spaces.Discrete(300, start=5), on=spaces.MultiBinary(2))
    assert symbols(mixed, {"gear": [304], "on": [[0, 1]]}, levels=2) == [[299, 0, 1]]
    assert symbols(box, [[1, 0, 0]], levels=5, features=lambda x: x[:, :2]) == [[3, 2]]
    stack = np.zeros((1, 2, 6, 6, 3), np.uint8)
    stack[0, 0], stack[0, 1, :3, 3:, 0] = 255, 255  # The newest frame has a red corner.
    assert symbols(spaces.Box(0, 255, stack.shape[1:], np.uint8), stack, levels=4, size=2) == [
        [0, 1, 0, 0]
    ]


def test_layers_of_a_picture_and_whole_features_are_kept_apart(tmp_path):
    layers = np.eye(100, dtype=np.float32).reshape(100, 5, 5, 4)
    assert len(set(map(tuple, symbols(spaces.Box(0, 1, (5, 5, 4)), layers)))) == 100

    counts = counts_of(BOX, features=lambda obs: np.int64(np.round(obs * 1e6)))
    obs = np.float32([[-1], [0.5], [0.500001], [0.5]])
    counts.observe([obs], np.zeros(4, int))
    assert counts.of([obs], np.zeros(4, int)) == pytest.approx([1, 2, 1, 2])
    counts.draw(tmp_path / "map.png")
    assert (tmp_path / "map.png").exists()


@pytest.mark.parametrize(("size", "kind"), [(4, density.CountTable), (17, density.ContextTrees)])
def test_long_vectors_get_a_model_whose_size_is_bounded(size, kind):
    assert isinstance(counts_of(spaces.Box(-1, 1, (size,)))._model, kind)


def test_drifting_observations_are_warned_of():
    env = tfrl.NormalizedEnv(Spaces(), normalize_obs=True)
    for make in (lambda: tfrl.NEC(env), lambda: tfrl.DQN(env, replay=tfrl.SetReplay())):
        with pytest.warns(UserWarning, match="turn NormalizedEnv's normalize_obs off"):
            make()


@pytest.mark.parametrize(
    ("name", "actions"), [("DQN", None), ("DiscreteSAC", None), ("SAC", BOX), ("DDPG", BOX)]
)
def test_any_off_policy_agent_is_paid_the_bonus_of_the_state_before_its_action(name, actions):
    env = Arms([0], actions)
    agent = getattr(tfrl, name)(env, bonus=tfrl.CountBonus(beta=2), **IDLE)
    paid = [row["return"] for row in train(agent, env, 5)]

    batch, places = agent.replay.sample((50,), np.random.default_rng(0))
    bonuses = 2 / np.sqrt(np.array([density.FEWEST, 1, 2, 3, 4]) + 0.01)
    np.testing.assert_allclose(batch.rewards, (paid + bonuses)[places], rtol=1e-5)
    assert agent.pseudo_counts(np.ones((1, 1))) == pytest.approx([5])


@pytest.mark.parametrize("ucb", [False, True])
def test_optimism_by_hand(ucb):
    counts = counts_of(spaces.Discrete(2), optimism=3, ucb=ucb)
    counts.observe([np.zeros(5, np.int32)], np.array([0, 0, 0, 0, 1]))
    expected = 3 / np.sqrt([[4.01, 1.01]]) * (math.sqrt(2 * math.log(5)) if ucb else 1)
    np.testing.assert_allclose(counts.optimism([np.zeros(1, np.int32)]), expected)


def test_optimism_tries_all_arms_alike_but_not_in_an_evaluation():
    env, bonus = Arms([0, 0, 0]), tfrl.CountBonus(beta=0, optimism=1e4)
    agent = tfrl.DQN(env, bonus=bonus, epsilon_start=0, epsilon_end=0, **IDLE)
    train(agent, env, 30)
    assert agent.pseudo_counts(np.ones((3, 1)), [0, 1, 2]) == pytest.approx([10, 10, 10])
    greedy = agent.policy.get_action(np.ones(1))[0]
    agent._counts.observe([np.ones((9, 1), np.float32)], np.full(9, greedy))
    acted = [agent.act(np.ones((1, 1)), {}, deterministic=d)[0] for d in (True, False)]
    assert acted[0] == greedy != acted[1]


def test_optimism_spreads_continuous_actions():
    env, bonus = Arms([0], BOX), tfrl.CountBonus(beta=0, optimism=1e3)
    agent = tfrl.DDPG(env, bonus=bonus, noise_sigma=0, **IDLE)
    train(agent, env, 60)
    found = agent.pseudo_counts(np.ones((3, 1)), [[-0.9], [0], [0.9]])
    assert found == pytest.approx([20, 20, 20], abs=2)


def test_epsilon_is_the_largest_of_schedule_novelty_and_what_lingers():
    env = Spaces(spaces.Discrete(2), spaces.Discrete(1000))
    bonus = tfrl.CountBonus(epsilon_scaler=0.8, epsilon_decay=0.5)
    agent = tfrl.DQN(env, bonus=bonus, epsilon_start=0.1, epsilon_end=0.1, **IDLE)
    agent._counts.observe([np.zeros(100, np.int32)], np.zeros(100, int))
    obs, state = np.tile([0, 1, 0], 1000), {"epsilon": np.tile([0, 0, 0.6], 1000)}

    actions, state, _ = agent.act(obs, state)

    np.testing.assert_allclose(state["epsilon"][:3], [0.1, 0.8, 0.3])
    strayed = (actions != agent.policy.get_actions(obs)[0]).reshape(-1, 3).mean(axis=0)
    np.testing.assert_allclose(strayed, [0.1, 0.8, 0.3], atol=0.04)
    assert not agent.initial_state(2)["epsilon"].any()


def test_the_map_finds_the_player():
    env = gym.make("tfrl/Maze-v0", size=2)
    agent = tfrl.DQN(env, bonus=tfrl.CountBonus(), **IDLE)
    with tfrl.Sampler(env, None, 1, 180, seed=0) as sampler:
        frames = np.concatenate([sampler.step(random=True).observations for _ in range(300)])
    agent._counts.observe([frames], np.zeros(300, int))
    cells = map(tuple, np.argwhere(frames == 1)[:, 1:3])
    assert agent._counts._map._visits == collections.Counter(cells)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tfrl.CountBonus(beta=-1), "beta must be"),
        (lambda: tfrl.CountBonus(stale_limit=-1), "stale_limit must be"),
        (lambda: tfrl.CountBonus(ucb=True), "give optimism"),
        (lambda: tfrl.CountBonus(features=3), "must be a function"),
        (lambda: counts_of(BOX, features=lambda x: x * np.nan), "features holds NaN"),
        (lambda: counts_of(spaces.Box(0, 1, (42, 42, 1)), levels=64), "lower levels"),
        (lambda: tfrl.DQN(Spaces(), bonus=0.01), r"give tfrl.CountBonus\(\)"),
        (lambda: tfrl.PPO(Spaces(), bonus=tfrl.CountBonus()), "use DQN or SAC"),
        (lambda: tfrl.DQN(Spaces()).pseudo_counts(np.zeros((1, 2))), "keeps no counts"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(InputError, match=message):
        make()
