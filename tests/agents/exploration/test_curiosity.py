"""`ICM` and `RND`."""

import gymnasium as gym
import numpy as np
import pytest
from agent_toys import REPLAY, ROUNDS, TINY, Spaces, train
from goal_toys import handed_to, play, small
from helpers import reloaded, same_params
from learner_checks import BOX, INDICES, NEXT_OBS, OBS, VECTORS, log_softmax

import tfrl
from tfrl.running import Moments

SMALL = {"hidden_sizes": (3,), "embedding_size": 2}


def mlp(network, *inputs, weights=None):
    w = network.by_layer(np.float64(network.weights.numpy()) if weights is None else weights)
    hidden = np.maximum(np.concatenate(inputs, 1) @ w["layer_0/0"] + w["layer_0/1"], 0)
    return hidden @ w["layer_1/0"] + w["layer_1/1"]


@pytest.mark.parametrize("discrete", [True, False])
def test_icm_pays_the_forward_error_and_descends_both_errors(discrete):
    bonus = tfrl.ICM(beta=2, scale=False, **SMALL)
    agent = tfrl.PPO(Spaces(actions=None if discrete else BOX), bonus=bonus, **TINY)
    learner, rng = agent._curiosity.learner, np.random.default_rng(0)
    for network in learner.networks.values():
        network.weights.assign(rng.normal(0.2, 0.6, network.weights.shape))
    embedding, forward, inverse = learner.networks.values()
    actions, coded = (INDICES, np.eye(3)[INDICES]) if discrete else (VECTORS, VECTORS)
    target, old = mlp(embedding, NEXT_OBS), np.float64(embedding.weights.numpy())

    def errors(w):
        now, after = (mlp(embedding, x, weights=w) for x in (OBS, NEXT_OBS))
        guess = mlp(inverse, now, after)
        wrong = -(coded * log_softmax(guess)).sum(1) if discrete else ((guess - coded) ** 2).mean(1)
        return np.mean((mlp(forward, now, coded) - target) ** 2, axis=1), wrong

    nudges = 1e-6 * np.eye(len(old))
    slope = [(np.sum(errors(old + d)) - np.sum(errors(old - d))) / 8e-6 for d in nudges]

    paid = agent._curiosity.observe(OBS, actions, NEXT_OBS)
    np.testing.assert_allclose(paid, 2 * errors(old)[0], rtol=1e-4)

    batch = agent._curiosity._replay.sample((1, 4), rng)[0]
    batch = batch._replace(obs=[OBS[None]], actions=actions[None], next_obs=[NEXT_OBS[None]])
    learner.update(batch, rng)
    np.testing.assert_allclose(
        learner.descents["embedding"].gradient.numpy(), slope, rtol=1e-3, atol=1e-4
    )


def test_rnd_pays_less_for_what_it_has_seen_and_its_target_stands_still():
    bonus = tfrl.RND(beta=1, scale=False, update_every=1)
    curiosity = tfrl.PPO(Spaces(), bonus=bonus, **TINY)._curiosity
    target = curiosity.learner.targets["embedding"].weights.numpy()
    first = curiosity.observe(OBS, INDICES, NEXT_OBS)
    for _ in range(100):
        last = curiosity.observe(OBS, INDICES, NEXT_OBS)
    assert last.max() < first.min() / 50
    assert curiosity.observe(OBS, INDICES, -NEXT_OBS).min() > 10 * last.max()
    np.testing.assert_array_equal(curiosity.learner.targets["embedding"].weights.numpy(), target)


def test_scaled_bonuses_have_the_size_beta():
    curiosity = tfrl.PPO(Spaces(), bonus=tfrl.RND(beta=3, **SMALL), **TINY)._curiosity
    assert np.sqrt(np.mean(curiosity.observe(OBS, INDICES, NEXT_OBS) ** 2)) == pytest.approx(3)


def test_moments_equal_those_of_all_rows():
    rows, moments = np.random.default_rng(0).normal(500, [1, 100, 0], (50, 3)), Moments((3,))
    for part in np.split(rows, [1, 20]):
        moments.add(part)
    np.testing.assert_allclose(moments.mean, rows.mean(0))
    np.testing.assert_allclose(moments.deviation, [*rows.std(0)[:2], 1])


def test_a_goal_agent_adds_the_bonus_and_is_not_curious_about_goals():
    agent, env = small("GoalDDPG", bonus=tfrl.ICM(beta=0.01, **SMALL))
    taken = handed_to(agent)
    play(agent, env, 5, learn=False)
    assert [leaf.path for leaf in agent._curiosity._observations.leaves] == [("observation",)]
    for path in taken:
        assert path["bonuses"].min() > 0
        np.testing.assert_allclose(path["rewards"], path["reached"] + path["bonuses"])


SETTINGS = {"PPO": ROUNDS, "REINFORCE": TINY}
OTHERS = ("DQN", "DQNTeam", "DiscreteSAC", "SAC", "NEC", "ModelDQN", "GoalDQN", "OptionsDQN")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["DDPG", *SETTINGS, *OTHERS])
def test_it_attaches_to_every_agent_and_is_saved_with_it(name, tmp_path):
    env = Spaces(actions=BOX if name in ("DDPG", "SAC") else gym.spaces.Discrete(3, start=-1))
    env = gym.make("tfrl/Routing-v0") if name == "DQNTeam" else env
    kind = tfrl.RND if len(name) % 2 else tfrl.ICM
    curious, flat = (
        getattr(tfrl, name)(
            env, bonus=kind(beta=beta, update_every=1, **SMALL), **SETTINGS.get(name, REPLAY)
        )
        for beta in (1, 0)
    )
    rows = [train(agent, env, 70) for agent in (curious, flat)]
    assert rows[0][0] == rows[1][0] and not same_params(curious, flat)

    twin = reloaded(curious, tmp_path)
    for agent in (curious, twin):
        train(agent, env, 20)
    assert same_params(curious, twin)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="beta must be in"):
        tfrl.ICM(beta=-1)
    with pytest.raises(ValueError, match="hidden_sizes must be a sequence"):
        tfrl.RND(hidden_sizes=3)
