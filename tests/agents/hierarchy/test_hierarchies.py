"""What each level of a two-level agent gets to learn from."""

import gymnasium as gym
import numpy as np
import pytest
from agent_toys import REPLAY, train
from goal_toys import corridor, handed_to, maze, play, small, walk
from helpers import same_params

import tfrl
from tfrl.rewards.skills import SkillVisits


def changed(agent, before):
    """The networks whose weights differ from `before`."""
    now = agent.get_param_values()
    return {name.rpartition("/")[0] for name in now if not np.array_equal(now[name], before[name])}


def test_a_subgoal_is_an_offset_from_where_its_segment_began():
    agent, env = small("HierarchicalPPO", reward="distance")
    above, below = (handed_to(agent.members[name]) for name in ("manager", "worker"))

    (path,) = play(agent, env, 5)

    (above,), (below,), points = above, below, path["observations"]["achieved_goal"]
    subgoals = (points[::2] + above["actions"]).repeat(2, axis=0)[:5]
    assert np.abs(above["actions"]).max() <= 1
    np.testing.assert_array_equal(path["agent_infos"]["subgoal"], subgoals)
    for side in ("observations", "next_observations"):
        np.testing.assert_array_equal(below[side]["desired_goal"], subgoals)
    ends = path["next_observations"]["achieved_goal"]
    np.testing.assert_allclose(below["rewards"], -np.linalg.norm(ends - subgoals, axis=1), 1e-6)
    # The last segment stops with the episode, and each bootstraps.
    assert below["truncated"].tolist() == [0, 1, 0, 1, 1] and not below["terminated"].any()
    np.testing.assert_array_equal(above["next_observations"]["achieved_goal"], ends[[1, 3, 4]])
    gap = np.linalg.norm(ends[-1] - path["observations"]["desired_goal"][0])
    np.testing.assert_allclose(above["rewards"], [0, 0, -gap], 1e-6)
    np.testing.assert_allclose(above["next_hidden"][:, 0], [0.4, 0.8, 1])


def test_a_success_in_mid_segment_counts_and_a_segment_is_discounted_once():
    settings = {"reward": "sparse", "discount": 0.5, "n_lo_epochs": 0, **REPLAY}
    agent = tfrl.HierarchicalDDPG(maze(done_on_success=False), **settings)
    path = walk([(0.9, 0), (0, 0), (0.5, 0), (0.9, 0)])
    notes = {"begins": np.array([True, False, True]), "choice": np.zeros((3, 2)), "manager": {}}

    agent.absorb(path | {"agent_infos": notes}, 1)

    rows = agent.members["manager"].replay._ring.columns()
    assert (rows["rewards"].tolist(), rows["discounts"].tolist()) == ([1, 0], [0.5, 0.5])


def test_neither_level_trains_the_other():
    for settings, level in [({"n_lo_epochs": 0}, "manager"), ({"random_steps": 99}, "worker")]:
        agent, env = small("HierarchicalDDPG", **settings)
        before = agent.get_param_values()
        train(agent, env, 12)
        assert changed(agent, before) == {f"{level}/policy", f"{level}/critic"}


def through(states, commands, begins, rewards, terminated):
    states, commands, is_last = (
        np.array(states),
        np.array(commands),
        np.arange(len(begins))[::-1] == 0,
    )
    notes = {"subgoal": commands, "choice": commands, "begins": np.array(begins, bool)}
    return {
        "observations": states[:-1],
        "next_observations": states[1:],
        "actions": (np.diff(states) > 0).astype(int),
        "rewards": np.array(rewards, float),
        "terminated": is_last & terminated,
        "truncated": is_last & (not terminated),
        "agent_infos": notes | {"manager": {}, "worker": {}},
    }


@pytest.mark.parametrize("terminated", [True, False])
def test_the_two_replays_of_hdqn(terminated):
    agent, _ = small("HDQN", discount=0.5, discount_lo=0.25, hindsight_goals=0)
    commands, begins = [3, 3, 5, 5, 5, 4], [1, 0, 1, 0, 0, 1]
    agent.absorb(
        through([1, 2, 3, 2, 1, 2, 1], commands, begins, [1, 2, 0, 0, 4, 8], terminated), 1
    )

    above, below = (each.replay._ring.columns() for each in agent.members.values())
    last = float(not terminated)
    assert [above[name].tolist() for name in ("obs_0", "actions", "rewards", "next_obs_0")] == [
        [1, 3, 2],
        [3, 5, 4],
        [1 + 2 / 2, 4 / 4, 8],
        [3, 2, 1],
    ]
    assert above["discounts"].tolist() == [1 / 4, 1 / 8, last / 2]
    assert below["obs_0"].tolist() == below["next_obs_0"].tolist() == commands
    assert below["rewards"].tolist() == [0, 1, 0, 0, 0, 0]
    assert below["discounts"].tolist() == [0.25, 0, 0.25, 0.25, 0.25, last / 4]


def test_a_subgoal_lasts_until_it_is_met_or_its_steps_run_out():
    agent, env = small("HDQN", random_steps=999)
    reasons = set()
    for path in play(agent, env, 100, copies=3):
        notes, taken = path["agent_infos"], 1
        for t in range(1, len(path["rewards"])):
            reason = (path["observations"][t] == notes["subgoal"][t - 1], taken == 3)
            assert notes["begins"][t] == any(reason)
            assert notes["subgoal"][t] == (
                notes["choice"][t] if any(reason) else notes["subgoal"][t - 1]
            )
            taken = 1 if any(reason) else taken + 1
            reasons.add(reason)
    assert len(reasons) == 4


def test_an_update_changes_both_acting_networks_whose_targets_start_as_copies():
    agent, env = small("HDQN")
    for member in agent.members.values():
        networks = member.learner.targets["policy"], member.policy.network
        np.testing.assert_array_equal(*(each.weights.numpy() for each in networks))
    before = agent.policy.get_param_values()
    train(agent, env, 20)
    assert changed(agent.policy, before) == {"members/manager", "members/worker"}


def test_several_meta_controllers_differ_take_turns_and_vote():
    agent, env = small("HDQN", meta_controllers=3, random_steps=0, epsilon_start=0, epsilon_end=0)
    states, managers = np.arange(6), agent._managers
    values = [each.policy.get_actions(states)[1]["q_values"] for each in managers]
    assert not same_params(*managers[:2])
    assert agent.policy.get_actions(states)[1]["subgoal"].tolist() == list(sum(values).argmax(1))

    paths = play(agent, env, 200, copies=4, learn=False)

    fits = [
        tuple(
            np.array_equal(q.argmax(1)[p["observations"]], p["agent_infos"]["choice"])
            for q in values
        )
        for p in paths
    ]
    assert all(map(any, fits)) and np.any(fits, axis=0).all()
    segments = sum(path["agent_infos"]["begins"].sum() for path in paths)
    assert [len(each.replay) / segments for each in managers] == pytest.approx([0.5] * 3, abs=0.1)


def test_shares_of_visits():
    visits = SkillVisits(2, 3, decay=0.5)
    found = visits.log_shares(np.array([0, 1, 1, 0]), np.array([2, 2, 0, 2]))
    np.testing.assert_allclose(np.exp(found), [1, 1 / 1.5, 1, 1.125 / 1.375])


@pytest.mark.parametrize("env_reward", [False, True])
def test_a_skill_lasts_a_whole_episode_of_pretraining(env_reward):
    agent, env = small("SNNHRL", pretrain_steps=999, env_reward=env_reward, visitations_decay=0.9)
    taken, visits = handed_to(agent._worker), SkillVisits(2, 6, 0.9)
    paths = play(agent, env, 80)
    for path, given in zip(paths, taken, strict=True):
        skills = path["agent_infos"]["skill"]
        assert len(set(skills)) == 1
        bonus = 1.5 * visits.log_shares(skills, path["next_observations"])
        np.testing.assert_allclose(given["rewards"], bonus + env_reward * path["rewards"])
        assert given["terminated"][-1] == (env_reward and path["terminated"][-1])
    assert visits.table.any(axis=1).all()


def test_first_only_the_skills_learn_and_then_only_the_manager():
    agent, env = small("SNNHRL")
    for level in ("worker", "manager"):
        before = agent.get_param_values()
        play(agent, env, 30)
        assert changed(agent, before) == {f"{level}/policy"}
    assert [each._steps for each in agent.members.values()] == [30, 30]
    for path in play(agent, env, 30):
        view = {"observation": path["observations"], "skill": path["agent_infos"]["skill"]}
        np.testing.assert_array_equal(path["actions"], agent._worker.policy.get_actions(view)[0])


@pytest.mark.parametrize("name", ["HDQN", "SNNHRL"])
def test_states_and_actions_may_start_anywhere(name):
    spaces = gym.spaces.Discrete(6, start=-20), gym.spaces.Discrete(2, start=7)
    env = gym.wrappers.TransformObservation(corridor(), lambda x: x - 20, spaces[0])
    env = gym.wrappers.TransformAction(env, lambda a: a - 7, spaces[1])
    settings = small(name)[0]._init_args["settings"] | {"random_steps": 999}
    rows = [train(getattr(tfrl, name)(e, seed=0, **settings), e, 60) for e in (env, corridor())]
    assert rows[0] == rows[1]


def test_what_does_not_fit_is_refused():
    with pytest.raises(ValueError, match="HDQN needs Discrete observations"):
        tfrl.HDQN(gym.make("CartPole-v1"))
    with pytest.raises(ValueError, match="SNNHRL cannot serve"):
        tfrl.SNNHRL(maze())
    with pytest.raises(ValueError, match="HierarchicalPPO needs a Dict"):
        tfrl.HierarchicalPPO(corridor())
    with pytest.raises(ValueError, match="hi_skip must be a whole number of at least 1"):
        tfrl.HierarchicalDDPG(maze(), hi_skip=0)
    with pytest.raises(ValueError, match="this manager has the action_space"):
        small("HierarchicalPPO")[0].take_networks_of(small("HierarchicalPPO", a_range=2)[0])
    agent, env = small("HDQN")
    with tfrl.Sampler(env, agent, 1, 1) as sampler, pytest.raises(ValueError, match="throughout"):
        agent.observe(sampler.step(random=True))
