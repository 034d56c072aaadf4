"""`SkillSAC` and `EDL`."""

import math

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from agent_toys import ROUNDS, train
from goal_toys import corridor, handed_to, maze, play, small
from helpers import reloaded, same_params
from learner_checks import (
    DISCOUNTS,
    NEXT_OBS,
    OBS,
    PLAIN,
    REWARDS,
    WEIGHTS,
    check,
    descended,
    forward,
    log_softmax,
    scrambled,
)

import tfrl
from tfrl.losses import skills
from tfrl.replay.buffer import Batch

Z = np.eye(3, dtype=np.float32)[[0, 2, 1, 2]]
ACTIONS = np.float32([[0.1, -0.5], [0.9, 0], [-0.3, 0.3], [0.2, 0.7]])


@pytest.mark.parametrize("objective", ["diayn", "smm"])
def test_an_update_of_all_networks(objective):
    weights = {"nu": 2, "density_nu": 0.5, "temperature": 0.3, "tau": 0.05}
    agent = tfrl.SkillSAC(maze(), skill_n=3, objective=objective, **weights, **PLAIN)._worker
    learner = agent.learner
    check(learner.targets["value"], learner.networks["value"].weights.numpy())
    old, new = scrambled(agent), {}
    actor, towers = (
        forward(agent, "policy", "policy"),
        [forward(agent, "critic", f"q{i}") for i in (0, 1)],
    )
    value, classify, encode, decode = (
        forward(agent, name, "layer") for name in ("value", "classifier", "encoder", "decoder")
    )
    kicks, latent = np.split(np.random.default_rng(7).standard_normal((4, 10), np.float32), [2], 1)

    def information(w):
        return (Z * log_softmax(classify(w, NEXT_OBS))).sum(1) + math.log(3)

    def density(encoder, decoder):
        mean, log_std = np.split(encode(encoder, Z, NEXT_OBS), 2, axis=1)
        log_std = log_std.clip(-20, 2)
        gaps = (decode(decoder, mean + np.exp(log_std) * latent) - np.hstack([Z, NEXT_OBS])) ** 2
        kl = (mean**2 + np.exp(2 * log_std) - 1) / 2 - log_std
        return gaps.mean() + 0.5 * kl.mean(), gaps.sum(1)

    def acting(w):
        """Each tower's value of a drawn action, less its cost in entropy."""
        mean, log_std = np.split(actor(w, Z, OBS), 2, axis=1)
        actions = np.tanh(mean + np.exp(log_std) * kicks)
        entropy = (kicks**2 / 2 + log_std + np.log(np.sqrt(2 * np.pi) * (1 - actions**2))).sum(1)
        return [q(new["critic"], Z, OBS, actions)[:, 0] + 0.3 * entropy for q in towers]

    rewards = REWARDS + 2 * information(old["classifier"])
    new["classifier"] = descended(lambda w: -information(w).mean(), old["classifier"])
    if objective == "smm":
        rewards += 0.5 * density(old["encoder"], old["decoder"])[1]
        new["encoder"] = descended(lambda w: density(w, old["decoder"])[0], old["encoder"])
        new["decoder"] = descended(lambda w: density(old["encoder"], w)[0], old["decoder"])
    y = rewards + DISCOUNTS * value(old["target value"], Z, NEXT_OBS)[:, 0]
    new["critic"] = descended(
        lambda w: np.mean(WEIGHTS * ([q(w, Z, OBS, ACTIONS)[:, 0] for q in towers] - y) ** 2),
        old["critic"],
    )
    new["policy"] = descended(lambda w: -acting(w)[0].mean(), old["policy"])
    soft = np.minimum(*acting(old["policy"]))
    new["value"] = descended(lambda w: np.mean((value(w, Z, OBS)[:, 0] - soft) ** 2), old["value"])

    sides = [[Z[None], x[None]] for x in (OBS, NEXT_OBS)]
    batch = Batch(sides[0], ACTIONS[None], REWARDS[None], sides[1], DISCOUNTS[None], WEIGHTS[None])
    first = learner.update(batch, np.random.default_rng(7))[0]

    assert first["reward"] == pytest.approx(rewards.mean(), abs=1e-4)
    assert new.keys() == learner.networks.keys() and list(learner.targets) == ["value"]
    for name, expected in new.items():
        np.testing.assert_allclose(learner.networks[name].weights.numpy(), expected, atol=1e-4)
    check(learner.targets["value"], 0.95 * old["target value"] + 0.05 * new["value"])
    again = learner.update(batch, np.random.default_rng(7))[0]
    assert again["information"] == pytest.approx(information(new["classifier"]).mean(), abs=1e-4)


def test_with_normalised_inputs_the_units_of_the_state_do_not_matter():
    plain = gym.wrappers.TransformObservation(
        maze(), lambda obs: obs["observation"], gym.spaces.Box(-9, 9, (2,))
    )
    large = gym.wrappers.TransformObservation(
        plain, lambda x: 100 * x + 500, gym.spaces.Box(0, 999, (2,))
    )
    settings = small("SkillSAC", normalize_inputs=True)[0]._init_args["settings"]
    agents = [tfrl.SkillSAC(env, seed=0, **settings) for env in (plain, large)]
    paths = [play(agent, env, 30) for agent, env in zip(agents, (plain, large), strict=True)]
    np.testing.assert_allclose(paths[0][-1]["actions"], paths[1][-1]["actions"], atol=1e-3)

    agent = agents[1]
    before = agent.get_param_values()
    tfrl.evaluate(agent, large, 2)
    agent.act(np.float32([[0, 999]]), agent.initial_state(1))
    np.testing.assert_equal(agent.get_param_values(), before)
    assert agent.policy.standard(np.array([[-1e9, 1e9]])).tolist() == [[-5, 5]]


@pytest.mark.parametrize("env_reward", [False, True])
def test_the_reward_of_the_task_is_added_only_on_request(env_reward):
    env = gym.make("Pendulum-v1", max_episode_steps=3)
    agent = tfrl.SkillSAC(env, env_reward=env_reward, hidden_sizes=(2,))
    taken = handed_to(agent._worker)
    (path,) = play(agent, env, 3)
    np.testing.assert_array_equal(taken[0]["rewards"], path["rewards"] * env_reward)


def test_a_policy_plays_a_drawn_skill_a_chosen_one_or_a_blend(tmp_path):
    agent, env = small("SkillSAC")
    scrambled(agent._worker)
    with tfrl.Sampler(env, agent.policy, 30, 5, seed=0) as sampler:
        drawn = [set(path["agent_infos"]["skill"]) for path in sampler.obtain_samples()]
    assert set(map(frozenset, drawn)) == {frozenset([z]) for z in range(3)}

    obs = {"observation": OBS}
    for skill, code in [(1, [0, 1, 0]), ([0.25, 0, 0.75], [0.25, 0, 0.75])]:
        policy = reloaded(agent.policy.with_skill(skill), tmp_path)
        view = {"skill": np.float32([code] * 4), "state": OBS}
        np.testing.assert_array_equal(
            policy.act(obs, policy.initial_state(4), deterministic=True)[0],
            agent._worker.policy.act(view, {}, deterministic=True)[0],
        )
    with pytest.raises(ValueError, match="from 0 to 2, or 3 weights"):
        agent.policy.with_skill(3)


def test_quantising_passes_gradients_straight_through():
    encodings, codebook = tf.constant([[1.0, 0], [5, 5]]), tf.constant([[4.0, 3], [0, 0], [9, 9]])
    with tf.GradientTape() as tape:
        tape.watch([encodings, codebook])
        codes, loss = skills.quantised(encodings, codebook, 0.25)
        total = tf.reduce_sum(7 * codes) + tf.reduce_sum(loss)
    to_encodings, to_codebook = tape.gradient(total, [encodings, codebook])

    assert (codes.numpy().tolist(), loss.numpy().tolist()) == ([[0, 0], [4, 3]], [1.25, 6.25])
    assert to_encodings.numpy().tolist() == [[7.5, 7], [7.5, 8]]
    assert to_codebook.numpy().tolist() == [[-2, -4], [-2, 0], [0, 0]]


@pytest.mark.slow
def test_four_clusters_give_four_centroids_which_learning_leaves_alone():
    centres = np.array([[0, 0], [0, 20], [10, 0], [10, 20]])
    states = centres.repeat(50, axis=0) + np.random.default_rng(0).normal(0, 0.3, (200, 2))
    settings = ROUNDS | {"hidden_sizes": (32,), "skill_n": 4, "discover_updates": 1500}
    agent, env = tfrl.EDL(maze(), states, learning_rate=0.01, **settings), maze()

    assert agent.update() == {"codes_used": 4} and agent.code_use.tolist() == [0.25] * 4

    before = agent.get_param_values()
    gaps = np.linalg.norm(centres[:, None] - agent.policy.centroids, axis=2)
    assert gaps.min(axis=1).max() < 0.3
    train(agent, env, 40)
    moved = {k for k, v in agent.get_param_values().items() if not np.array_equal(v, before[k])}
    assert moved == {"worker/policy/weights", "worker/critic/weights"}


def test_the_stages_of_edl_and_its_siblings():
    agent, env = small("EDL", sibling_epsilon=None)
    learned, explored = handed_to(agent._worker), agent.members["explorer"]._worker.replay
    paths, policy = play(agent, env, 40, copies=2), agent.policy

    # Discovery falls into the third episodes, so the fourth have no siblings.
    assert (len(paths), len(explored), len(learned)) == (16, 20, 8)
    skills_of = [path["agent_infos"]["skill"][0] for path in learned]
    assert skills_of[::2] == skills_of[1::2]
    for first, second in zip(learned[::2], learned[1::2], strict=True):
        skill = first["agent_infos"]["skill"][0]
        ends = [each["next_observations"]["achieved_goal"][-1] for each in (first, second)]
        goal = policy.centroids[skill]
        won = [np.linalg.norm(end - goal) < agent._radius for end in ends]
        paid = np.linalg.norm(ends[0] - (goal if won[1] else ends[1])) - np.linalg.norm(
            ends[0] - goal
        )
        gaps = np.linalg.norm(first["next_observations"]["achieved_goal"] - goal, axis=1)
        expected = 3 / 5 * (gaps < agent._radius) + [0, 0, 0, 0, won[0] + min(paid, 0)]
        np.testing.assert_allclose(first["rewards"], expected, atol=1e-5)
        assert (first["observations"]["skill"] == policy._codes[skill]).all()


def test_a_run_that_starts_from_discovered_skills_keeps_them(tmp_path):
    (first, env), (second, _) = small("EDL"), small("EDL", seed=1)
    train(first, env, 30, tmp_path)
    train(second, env, 1, start_from=tmp_path / "policy.pkl")
    assert same_params(first.policy, second.policy) and list(second._learning()) == ["worker"]


def test_a_clone_may_have_another_objective_or_other_states():
    agent = small("SkillSAC")[0]
    scrambled(agent._worker)
    assert same_params(agent.clone(objective="smm").policy, agent.policy)

    states = maze().unwrapped.sample_states(20, seed=0)
    first = small("EDL", states=states)[0]
    first.update()
    assert agent.policy.centroids is None
    assert first.clone(clip=0.1).code_use.tolist() == first.code_use.tolist()
    second = first.clone(states=states + 100)
    second.update()
    assert second.policy.centroids.min() > 90


def test_what_does_not_fit_is_refused():
    with pytest.raises(ValueError, match="SkillSAC cannot serve"):
        tfrl.SkillSAC(corridor())
    with pytest.raises(ValueError, match=r"states must have shape \[N, 2\]"):
        tfrl.EDL(maze(), np.zeros((50, 3)))
    with pytest.raises(ValueError, match="turn normalize_obs off"):
        tfrl.EDL(tfrl.NormalizedEnv(gym.make("Pendulum-v1"), normalize_obs=True))
    with pytest.raises(ValueError, match="at least skill_n different rows"):
        tfrl.EDL(maze(), np.zeros((50, 2)))
