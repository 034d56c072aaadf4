"""Users' own guides, planners with state, and world models."""

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from controllers import controller, keep_start
from helpers import reloaded
from toys import Point

import tfrl


class Homing(tfrl.Guide):
    discount = 1.0

    def propose(self, obs, noise):
        return -0.25 * obs + 0 * noise

    def value(self, obs):
        return -10 * obs[:, 0]


class Counting:
    """Takes the guide's first plan, and scores it by the steps so far."""

    def __init__(self, name="steps", dtype=tf.int32):
        self.name, self.dtype = name, dtype

    def initial_state(self, start):
        return {self.name: np.zeros(len(start), np.int32)}

    def search(self, objective, start, bounds, seed, proposals, state):
        steps = tf.cast(state[self.name] + 1, self.dtype)
        plan = proposals[:, 0] if proposals.shape[1] else start
        return plan, tf.cast(steps, tf.float32), {self.name: steps}


class Late:
    """An action takes effect a step late, with a gain of 1 in one member and 3 in the other."""

    members, hidden_size = 2, 1

    def step_members(self, obs, actions, hidden):
        return tfrl.Prediction(obs + hidden, None, actions * [[[1.0]], [[3.0]]])


def test_a_guide_that_is_no_agent_proposes_and_values_also_after_loading(tmp_path):
    agent = tfrl.MPCAgent(controller(guide=Homing(), planner=keep_start), random_steps=0)
    assert agent.update() == {}
    action, info = reloaded(agent.policy_snapshot(), tmp_path).get_action([2.0])
    assert (action.tolist(), info["predicted_return"]) == ([-0.5], -(1.5**2) - 15)
    with pytest.raises(ValueError, match="a guide that learns"):
        tfrl.MPCAgent(agent.policy, guide_share=0.5)


def test_a_guides_wrong_shape_is_named():
    guide = Homing()
    guide.value = tf.reduce_sum
    with pytest.raises(ValueError, match=r"guide\.value must give shape"):
        controller(guide=guide)


def test_a_guide_must_learn_in_the_units_of_the_plan():
    scaled = tfrl.NormalizedEnv(Point(), scale_reward=0.1)
    for env in (gym.wrappers.NormalizeReward(Point()), scaled):
        guide, model = tfrl.SAC(env, hidden_sizes=(2,)), tfrl.RewardModel(env, hidden_sizes=())
        parts = {"guide": guide, "discount": 0.99, "reward_fn": None, "reward_model": model}
        with pytest.raises(ValueError, match="other units"):
            controller(env, **parts)
        assert controller(guide.env_info, **parts).guide is guide  # As when a stored one loads.
    assert controller(scaled, guide=guide, discount=0.99).guide is guide


def test_a_planner_takes_proposals_and_carries_state_until_a_reset():
    policy, obs = controller(planner=Counting(), guide=Homing()), np.array([[2.0], [-1.0]])
    policy.get_actions(obs)
    policy.reset([True, False])
    actions, info = policy.get_actions(obs)
    assert (actions.tolist(), info["predicted_return"].tolist()) == ([[-0.5], [0.25]], [1, 2])


def test_a_planners_state_keeps_its_own_names_and_types():
    with pytest.raises(ValueError, match="a state named plan"):
        controller(planner=Counting("plan"))
    with pytest.raises(ValueError, match="a state like the one"):
        controller(planner=Counting(dtype=tf.float32)).get_action([0.0])


def test_a_world_model_has_members_and_a_memory_in_plans_and_reports():
    policy = controller(Point(low=[0], high=[2]), Late(), planner=keep_start)
    returns = [policy.get_action([0.0])[1]["predicted_return"] for _ in range(2)]
    assert returns == [0, -(1 + 9) / 2]

    x = np.array([[0.0], [0], [2], [6]])  # The gain is 2, which is the members' mean.
    path = {"observations": x[:-1], "actions": [[1.0], [2], [0]], "next_observations": x[1:]}
    short = {name: column[:1] for name, column in path.items()}
    assert tfrl.model_report(Late(), [short, path, path]).error.tolist() == [0, 0, 0]
