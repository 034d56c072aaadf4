"""Model DQN, goal DQN and options."""

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from agent_toys import REPLAY, TINY, Spaces, train
from helpers import reloaded, same_params
from learner_checks import (
    DISCOUNTS,
    INDICES,
    NEXT_OBS,
    OBS,
    PLAIN,
    REWARDS,
    ROWS,
    WEIGHTS,
    check,
    descended,
    forward,
    scrambled,
)

import tfrl
from tfrl.errors import InputError
from tfrl.planning import lookahead
from tfrl.replay.buffer import Batch

GREEDY = {"epsilon_start": 0, "epsilon_end": 0, "random_steps": 0}
VALUES = np.float32([[1.0, 0.8], [0.5, 2.0], [3.0, 0.0]])  # Action a leads to state a + 1.


def chain(size=5, **arguments):
    return gym.make("tfrl.envs:tfrl/Chain-v0", size=size, **arguments)


def tree(depth):
    return lookahead.expand(
        tf.constant([0, 2]),
        lambda states: (tf.gather(VALUES, states), states),
        lambda states, features, actions: tf.argmax(actions, 1, tf.int32) + 1,
        depth,
        0.5,
    )


def test_sequences_are_scored_by_hand():
    returns, predicted = (x.numpy() for x in tree(2))
    rewards = VALUES[0] - 0.5 * VALUES[1:].max(axis=1)
    np.testing.assert_allclose(returns[0], (rewards[:, None] + 0.5 * VALUES[1:]).ravel())
    assert predicted.tolist() == [1, 2, 1, 2]

    def best(*bonuses):
        return lookahead.best_plans(returns, bonuses, 2, 0.5).tolist()

    assert best(None, None) == [[0, 1], [0, 1]]  # Greedy.
    later = np.array([[0, 0], [0.41, 0], [0, 0], [0.41, 0]])
    assert best(None, later) == [[1, 0], [0, 1]]
    assert (
        best(None, 0.95 * later) == best(np.array([[0.01, 0], [0, 0]]), later) == best(None, None)
    )
    assert lookahead.best_plans(tree(3)[0].numpy(), [None] * 3, 2, 0.5)[0].tolist() == [0, 1, 0]


def test_a_prediction_is_credited_with_the_visits_that_it_must_have_had():
    now, next_ = np.array([[8.0, 6.0]]), np.array([[0.0, 0.0], [5.0, 0.0]])
    last = np.array([[9.0, 0.0], [1.0, 0.0], [2.0, 2.0], [0.0, 1.0]])
    counts, doubted = lookahead.reconciled([now, next_, last])
    assert [each.tolist() for each in counts] == [
        [[8, 6]],
        [[4, 4], [5.5, 0.5]],
        [[9, 0], [2.5, 1.5], [2.75, 2.75], [0, 1]],
    ]
    assert [each.tolist() for each in doubted] == [[True, False], [False, True, False, False]]


def test_a_plan_ends_at_its_first_doubted_prediction():
    plans = np.array([[0, 1, 1], [1, 0, 1], [1, 1, 0]])
    doubted = [np.isin(np.arange(6), [0, 2, 4]), np.isin(np.arange(12), [6, 10])]
    assert lookahead.cut_short(plans, doubted, 2).tolist() == [[0, -1, -1], [1, 0, -1], [1, 1, 0]]


def test_a_frame_that_never_occurs_neither_lures_the_agent_nor_binds_it():
    env = chain(6)
    bonus = tfrl.CountBonus(beta=0, optimism=0.1, density="table")
    agent = tfrl.ModelDQN(env, bonus=bonus, **TINY, **GREEDY)
    here, right = (env.unwrapped.observation_at((0, i)) for i in (2, 3))
    for obs in (here, right):
        agent._counts.observe([np.array([obs] * 200)], np.arange(200) % 2)
    # The way right is worth more. The way left is said to lead to a frame that never occurs.
    agent._planner = lambda obs: [np.array([[0.5, 0.5, 0.6, 0.7]]), np.array([0 * here, right])]
    assert agent._plan(here[None]).tolist() == [[1, 1]]
    agent._planner = lambda obs: [np.array([[0.7, 0.6, 0.5, 0.5]]), np.array([0 * here, right])]
    assert agent._plan(here[None]).tolist() == [[0, -1]]


def test_the_joint_update_by_hand():
    agent = tfrl.ModelDQN(Spaces(), target="none", **PLAIN)
    old, head = scrambled(agent), agent.learner.networks["transition"]
    old["transition"] = np.float32(old["transition"] / 5).astype(float)
    head.weights.assign(old["transition"])
    values, successors = forward(agent, "policy", "policy"), NEXT_OBS[::-1].copy()
    targets = REWARDS + DISCOUNTS * values(old["policy"], NEXT_OBS).max(axis=1)

    def loss(policy, transition):
        w = agent.policy.network.by_layer(policy) | head.by_layer(transition)
        features = np.tanh(OBS @ w["policy_0/0"] + w["policy_0/1"])
        gate = w["gate/0"][INDICES] + w["gate/1"]
        x = np.maximum((features @ w["factors/0"] + w["factors/1"]) * gate, 0)
        missed = OBS + x @ w["change/0"] + w["change/1"] - successors
        errors = values(policy, OBS)[ROWS, INDICES] - targets
        return 0.75 * np.mean(WEIGHTS * errors**2) + 0.25 * np.mean(missed**2)

    columns = ([OBS[None]], INDICES[None], REWARDS[None], [NEXT_OBS[None]], DISCOUNTS[None])
    agent.learner.update(Batch(*columns, WEIGHTS[None]), None, extras=[successors[None]])
    check(agent.policy.network, descended(lambda w: loss(w, old["transition"]), old["policy"]))
    check(head, descended(lambda w: loss(old["policy"], w), old["transition"]))


def test_the_model_learns_single_steps_although_targets_span_many():
    env = chain(6, max_steps=50)
    agent = tfrl.ModelDQN(env, n_step=5, epsilon_end=1, seed=0)
    train(agent, env, 1200)
    frames = np.array([env.unwrapped.observation_at((0, i)) for i in range(5)])
    for action, cells in enumerate([[0, 0, 1, 2, 3], [1, 2, 3, 4, 5]]):
        assert agent.predict(frames, [action] * 5).reshape(5, -1).argmax(axis=1).tolist() == cells


@pytest.mark.parametrize(("commits", "played"), [(True, [1, 0, 2, 1]), (False, [1, 1, 1, 1])])
def test_a_plan_is_played_at_once_and_ends_with_its_episode(commits, played):
    env = Spaces(length=4)
    agent = tfrl.ModelDQN(env, lookahead_depth=3, lookahead_plan=commits, **TINY, **GREEDY)
    agent._plan = lambda obs: np.array([[1, 0, 2]])
    with tfrl.Sampler(env, agent, 1, 9) as sampler:
        assert [sampler.step().actions[0] for _ in range(8)] == played * 2


def test_without_optimism_the_first_action_is_greedy():
    agent = tfrl.ModelDQN(Spaces(), bonus=tfrl.CountBonus(beta=0), **TINY, **GREEDY)
    obs = np.random.default_rng(0).uniform(-1, 1, (30, 2))
    greedy = agent.policy.get_actions(obs)[0]
    assert len(set(greedy)) > 1 and (agent.act(obs, agent.initial_state(30))[0] == greedy).all()


def test_pictures_of_bytes_are_predicted_by_convolutions(tmp_path):
    env = Spaces(gym.spaces.Box(0, 255, (9, 11, 3), np.uint8))
    agent = tfrl.ModelDQN(env, model_save_image=8, **REPLAY)
    train(agent, env, 16, tmp_path)
    assert "up_0/0" in agent._head.arrays()
    names = sorted(path.stem for path in (tmp_path / "transition_model").iterdir())
    assert names == ["latest", "step-000000008", "step-000000016"]


def test_an_option_learns_the_way_to_its_goal_and_leaves_the_main_network_alone():
    env = chain(8, max_steps=60)
    settings = {"goal_state_interval": 10**6, "option_chance": 1}
    agent = tfrl.GoalDQN(env, random_steps=600, seed=0, **settings)
    train(agent, env, 600)
    before, frames = agent.policy_snapshot(), np.eye(8, dtype=np.float32).reshape(8, 1, 8, 1)
    frames[:7, 0, 7] = 2 / 3

    agent._add_option([frames[[5]]])

    assert agent._runner.get_actions(frames[[0, 1, 2, 3, 4, 6]])[0].tolist() == [1] * 5 + [0]
    assert same_params(before, agent.policy)

    agent._add_option([frames[[2]]])
    with tfrl.Sampler(env, agent, 1, 60, seed=0) as sampler:
        assert [sampler.step().actions[0] for _ in range(9)][:8] == [1] * 5 + [0] * 3
    assert agent.option_outcomes == (2, 0)
    for limit, outcomes in [(4, (2, 1)), (5, (3, 1))]:  # The episode ends first, or just then.
        train(agent, env, limit, max_path_length=limit)
        assert agent.option_outcomes == outcomes


def test_goals_are_novel_spaced_capped_and_drawn(tmp_path):
    env = gym.make("tfrl/Room-v0", size=30, observation="vector", max_steps=40)
    settings = {"goal_state_interval": 50, "goal_iters": 1, "max_options": 2, "max_option_steps": 3}
    agent = tfrl.GoalDQN(env, **settings, **TINY | {"random_steps": 10**6})
    train(agent, env, 400, tmp_path)

    steps = sorted(int(path.stem.split("-")[-1]) for path in (tmp_path / "goal_states").iterdir())
    assert len(steps) > 2 and np.diff([0, *steps]).min() >= 50
    assert list(agent._options) == [len(steps) - 2, len(steps) - 1] and agent.option_outcomes[1]
    assert (agent.replay.column("novelties", np.array(steps)) > 9).all()


class ToTheMiddle:
    def act(self, obs, taken):
        return 1

    def stops(self, obs, taken):
        return obs[1] >= 0.5


@pytest.mark.parametrize("prioritized", [False, True])
def test_option_values_match_value_iteration(prioritized):
    env = chain(5, observation="vector", max_steps=20)
    settings = {"epsilon_end": 1, "discount": 0.8, "tau": 0.2, "decay_steps": 3000, "seed": 0}
    settings |= {"learning_rate": 0.01, "updates": 16, "prioritized": prioritized}
    agent = tfrl.OptionsDQN(env, [(1, 1, 1), ToTheMiddle(), (0, 0)], **settings)
    train(agent, env, 3000)

    found = agent._policy.get_actions(np.array([[0, 0], [0, 0.75]]))[1]["q_values"]
    np.testing.assert_allclose(
        found, 0.8 ** np.array([[4, 3, 3, 3, 5], [2, 0, 0, 0, 4]]), atol=0.03
    )
    assert tfrl.evaluate(agent, env, 1).lengths == [4]


@pytest.mark.parametrize(("primitives", "stored"), [(True, [0, 1, 0, 2, 0, 2]), (False, [2, 2])])
def test_an_option_runs_to_its_limit_and_its_steps_may_be_stored_too(primitives, stored):
    env = chain(5, max_steps=4)
    settings = {"train_primitives": primitives, "max_option_steps": 3}
    agent = tfrl.OptionsDQN(env, [[0, 1, 0, 1, 1]], **settings, **TINY)
    agent._random = lambda count: np.full(count, 2)
    train(agent, env, 4)
    assert sorted(agent.replay._ring.view("actions")) == sorted(stored)


def test_random_macros_stay_with_the_values_that_were_learned_for_them(tmp_path):
    agent = tfrl.OptionsDQN(chain(), hidden_sizes=(4,))
    macros, heir = agent.policy._options, tfrl.OptionsDQN(chain(), hidden_sizes=(4,))
    assert len(macros) == 12 and heir.policy._options != macros
    assert reloaded(agent, tmp_path).policy_snapshot()._options == macros
    train(heir, chain(), 1, start_from=tmp_path / "object.pkl")
    assert heir.policy_snapshot()._options == macros
    own = tfrl.OptionsDQN(chain(), macros[:1:-1], hidden_sizes=(4,))
    with pytest.raises(InputError, match="for other options"):
        train(own, chain(), 1, start_from=tmp_path / "object.pkl")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tfrl.OptionsDQN(chain(), [(0, 7)]), "sequence of actions in Discrete"),
        (lambda: tfrl.OptionsDQN(chain(), [()]), "sequence of actions"),
        (lambda: tfrl.OptionsDQN(chain(), ToTheMiddle()), "must be a list"),
        (lambda: tfrl.OptionsDQN(gym.make("Pendulum-v1")), "use SAC"),
        (lambda: tfrl.ModelDQN(gym.make("FrozenLake-v1")), "FlattenObservation"),
        (lambda: tfrl.ModelDQN(chain(), lookahead_depth=13), "lower lookahead_depth"),
        (lambda: tfrl.ModelDQN(chain(), model_loss=1), "model_loss must be"),
        (lambda: tfrl.GoalDQN(chain(), goal_iters=0), "goal_iters must be"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(InputError, match=message):
        make()
