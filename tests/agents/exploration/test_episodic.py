"""Neural Episodic Control and its dictionaries."""

import gymnasium as gym
import numpy as np
import pytest
from agent_toys import TINY, Spaces, train
from learner_checks import OBS, PLAIN, REWARDS, WEIGHTS, check, descended, forward, scrambled

import tfrl
from tfrl.errors import InputError
from tfrl.models.episodic import Dictionary
from tfrl.replay.buffer import Batch


def filled(keys, values, capacity=None, neighbours=2, prior=0):
    dictionary = Dictionary(capacity or len(keys), len(keys[0]), neighbours, prior)
    for i, (key, value) in enumerate(zip(keys, values, strict=True)):
        dictionary.write(str(i).encode(), np.float32(key), value, 0.5)
    return dictionary


def read(dictionary, *key, touch=False):
    return dictionary.read(np.float32([key]), touch)[0]


def test_a_read_weighs_the_nearest_values_by_inverse_squared_distance():
    dictionary = filled([[0, 0], [3, 0], [9, 9]], [10, 20, 1000])
    assert read(dictionary, 1, 0) == pytest.approx(
        (10 / 1.001 + 20 / 4.001) / (1 / 1.001 + 1 / 4.001)
    )
    assert read(dictionary, 3, 0) == pytest.approx(20, abs=0.01)
    assert read(filled([[5]], [7], neighbours=10), 0) == pytest.approx(7)
    assert read(Dictionary(4, 1, 2), 0) == 0
    doubtful = filled([[0]], [8], prior=3)
    assert [read(doubtful, x) for x in (0, 1)] == pytest.approx([8000 / 1003, 8 / 4.003])


def test_a_known_state_moves_its_value_and_takes_its_new_key():
    dictionary = filled([[0], [5]], [10, 0], neighbours=1)
    dictionary.write(b"0", np.float32([9]), 20, 0.1)
    assert len(dictionary) == 2 and [read(dictionary, x) for x in (0, 9)] == pytest.approx([0, 11])


@pytest.mark.parametrize(("touch", "left"), [(True, [1, 3, 4]), (False, [2, 3, 4])])
def test_the_entry_least_recently_read_or_written_goes(touch, left):
    dictionary = filled([[1], [2], [3]], [1, 2, 3], neighbours=1)
    read(dictionary, 1, touch=touch)
    dictionary.write(b"new", np.float32([4]), 4, 0.5)
    assert sorted(dictionary._values[:3]) == left


@pytest.mark.parametrize("count", [11, 640, 641, 5000])
def test_the_search_is_exact(count, monkeypatch):
    monkeypatch.setattr("tfrl.models.episodic._SCORES_AT_ONCE", 20_000)
    keys, queries = np.split(np.random.default_rng(0).normal(size=(count + 30, 8)), [count])
    dictionary, twin = filled(keys, np.zeros(count), neighbours=10), Dictionary(count, 8, 10)
    twin.set_state(dictionary.get_state())

    nearest = np.square(keys - queries[:, None]).sum(axis=2).argsort(axis=1)[:, :10]
    for each in (dictionary, twin):
        np.testing.assert_array_equal(np.sort(each.nearest(np.float32(queries))), np.sort(nearest))


class Three(gym.Env):
    """Three steps that pay 1 each."""

    observation_space, action_space = gym.spaces.Discrete(4), gym.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return 0, {}

    def step(self, action):
        self.t += 1
        return self.t, 1.0, self.t == 3, False, {}


@pytest.mark.parametrize(
    ("n_step", "steps", "values"),
    [(3, 3, [1.75, 1.5, 1]), (50, 3, [1.75, 1.5, 1]), (2, 6, [1.5 + 0.25 * 1, 1.5, 1])],
)
def test_returns_are_written_by_hand(n_step, steps, values):
    settings = {"discount": 0.5, "nec_neighbours": 1, "nec_alpha": 1, "update_every": 99}
    agent = tfrl.NEC(Three(), n_step=n_step, **settings, **TINY)
    train(agent, Three(), steps)
    np.testing.assert_allclose(agent.policy.get_actions(np.arange(3))[1]["q_values"][:, 0], values)
    assert agent.replay._ring.view("rewards")[-3:].tolist() == values


def test_the_update_by_hand_also_at_a_distance_of_zero():
    agent = tfrl.NEC(Spaces(), nec_embedding=2, nec_neighbours=3, nec_prior=0.5, **PLAIN)
    old, embed = scrambled(agent)["policy"], forward(agent, "policy", "policy")
    rng, actions = np.random.default_rng(2), np.int32([0, 1, 0, 0])
    keys, values = rng.normal(size=(2, 3, 2)), rng.normal(size=(2, 3))
    keys[0, 0] = embed(old, OBS[0])
    agent.policy.dictionaries[:2] = [
        filled(keys[a, :n], values[a, :n], neighbours=3) for a, n in ((0, 3), (1, 2))
    ]
    present = np.array([[1, 1, 1], [1, 1, 0]])[actions]

    def loss(weights):
        kernel = present / (np.square(keys[actions] - embed(weights, OBS)[:, None]).sum(2) + 0.001)
        return np.mean(
            WEIGHTS * ((kernel * values[actions]).sum(1) / (kernel.sum(1) + 0.5) - REWARDS) ** 2
        )

    batch = Batch([OBS[None]], actions[None], REWARDS[None], [OBS[None]], *[WEIGHTS[None]] * 2)
    agent.learner.update(batch, rng, extras=agent._extras(batch, actions[None]))
    check(agent.policy.network, descended(loss, old))


def test_it_repeats_a_success_and_hands_its_memory_on(tmp_path):
    env = gym.make("tfrl/Room-v0", size=6, observation="vector")
    agent = tfrl.NEC(env, seed=0)
    rows = train(agent, env, 600, tmp_path)
    used = [each.get_state()["clock"] for each in agent.policy.dictionaries]

    assert np.mean([row["length"] for row in rows[-10:]]) < 15  # A random walk takes 60.
    assert tfrl.evaluate(agent, env, 1).returns == [1]
    assert used == [each.get_state()["clock"] for each in agent.policy.dictionaries]
    heir = tfrl.NEC(env, seed=1)
    train(heir, env, 1, start_from=tmp_path / "policy.pkl")
    assert tfrl.evaluate(heir, env, 1).returns == [1]
    with pytest.raises(InputError, match="more than dnd_size"):
        train(tfrl.NEC(env, dnd_size=2), env, 1, start_from=tmp_path)
