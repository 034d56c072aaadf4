"""`GoalPPO` and `GoalDDPG`."""

import math

import gymnasium as gym
import numpy as np
import pytest
from agent_toys import REPLAY, ROUNDS, train
from goal_toys import handed_to, maze, play, small, walk
from helpers import same_params
from learner_checks import PLAIN, TAU, check, descended, forward, scrambled

import tfrl
from tfrl.envs.make import make
from tfrl.envs.observations import ObservationCoder
from tfrl.replay.buffer import Batch


def leaves(obs):
    return [obs[key] for key in ("achieved_goal", "desired_goal", "observation")]


def framed(network):
    """In `umaze_1`, whose middle is (0.5, 1). The gap comes after the leaves, before an action."""

    def run(weights, achieved, desired, state, *rest):
        hidden = [x for x in rest if x.shape[-1] == 3]
        moved = [x - [0.5, 1] for x in (achieved, desired, state)]
        gap = np.tanh((desired - achieved) / (4.5 * 0.15))
        return network(weights, *moved, *hidden, gap, *rest[len(hidden) :])

    return run


@pytest.mark.parametrize("wrapped", [False, True])
def test_siblings_share_start_and_goal_but_not_noise(wrapped):
    agent, env = small("GoalPPO")
    paths = play(agent, gym.Wrapper(env) if wrapped else env, 20, learn=False)
    starts = [np.concatenate(leaves(path["observations"]), 1)[0].tolist() for path in paths]
    assert starts[0] == starts[1] != starts[2] == starts[3]
    assert not np.array_equal(paths[0]["actions"], paths[1]["actions"])


def test_both_siblings_are_logged_whichever_is_learned_from():
    agent, env = small("GoalPPO", sibling_epsilon=0)
    kept = handed_to(agent)
    assert (len(train(agent, env, 40)), len(kept)) == (8, 4)


def test_ppo_update_with_an_anti_goal():
    options = {"rollout_steps": 4, "batch_size": 5, "epochs": 1, "gae_lambda": 0.5, "clip": None}
    env = maze(limit=2)
    agent = tfrl.GoalPPO(env, entropy_weight=0, **options, **PLAIN)
    old = scrambled(agent)
    actor, critic = (framed(forward(agent, *x)) for x in [("policy",) * 2, ("critic", "value")])
    paths = play(agent, env, 4, learn=False)

    obs = np.array([leaves(path["observations"]) for path in paths]).swapaxes(0, 1)
    ends = np.array([path["next_observations"]["achieved_goal"][-1] for path in paths])
    hidden = np.array([[[*ends[1 - i], t / 2] for t in (0, 1)] for i in (0, 1)])
    paid = np.linalg.norm(ends[0] - ends[1]) - np.linalg.norm(ends - obs[1, 0, 0], axis=1)
    values = critic(old["critic"], *obs, hidden)[..., 0]
    last = np.minimum(paid, 0) - values[:, 1]  # It does not bootstrap, though a time limit ends it.
    gains = np.stack([values[:, 1] - values[:, 0] + 0.5 * last, last], axis=1)
    shares = (np.array([path["actions"] for path in paths]) / 0.95 + 1) / 2

    def log_probs(w):
        a, b = np.split(1 + np.logaddexp(actor(w, *obs), 0), 2, axis=-1)
        lgamma = np.vectorize(math.lgamma)
        scale = lgamma(a + b) - lgamma(a) - lgamma(b)
        return ((a - 1) * np.log(shares) + (b - 1) * np.log(1 - shares) + scale).sum(-1)

    def policy_loss(w):
        ratios = np.exp(log_probs(w) - log_probs(old["policy"]))
        return -np.mean(ratios * (gains - gains.mean()) / gains.std())

    def value_loss(w):
        return np.mean((critic(w, *obs, hidden)[..., 0] - gains - values) ** 2)

    agent.update()

    check(agent.learner.networks["policy"], descended(policy_loss, old["policy"]))
    check(agent.learner.networks["critic"], descended(value_loss, old["critic"]))


def test_ratios_are_against_the_policy_that_acted():
    agent, env = small("GoalPPO", epochs=1, batch_size=20)
    play(agent, env, 20, learn=False)
    scrambled(agent)
    assert agent.update()["kl"] > 0.01


@pytest.mark.parametrize("reward", ["rivalry", "hindsight"])
def test_ddpg_update(reward):
    agent = tfrl.GoalDDPG(maze(), reward=reward, action_penalty=0.3, tau=TAU, **PLAIN)
    old, rng = scrambled(agent), np.random.default_rng(2)
    actor, q = (framed(forward(agent, *x)) for x in [("policy",) * 2, ("critic", "q0")])
    sizes = [2, 2, 2, 3] if reward == "rivalry" else [2, 2, 2]
    obs, after = ([rng.normal(0, 3, (8, n)).astype(np.float32) for n in sizes] for _ in range(2))
    actions, rewards = rng.uniform(-1, 1, (8, 2)), rng.random(8)

    values = q(old["target critic"], *after, np.tanh(actor(old["target policy"], *after[:3])))[:, 0]
    assert (values != values.clip(0, 1)).any()
    y = rewards + 0.9 * (values.clip(0, 1) if reward == "hindsight" else values)
    critic = descended(lambda w: np.mean((q(w, *obs, actions)[:, 0] - y) ** 2), old["critic"])

    def policy_loss(w):
        chosen = np.tanh(actor(w, *obs[:3]))
        return 0.3 * np.mean(chosen**2) - q(critic, *obs, chosen).mean()

    obs_, after_, ones = [x[None] for x in obs], [x[None] for x in after], np.ones((1, 8))
    agent.learner.update(Batch(obs_, actions[None], rewards[None], after_, 0.9 * ones, ones), rng)

    check(agent.learner.networks["critic"], critic)
    check(agent.learner.networks["policy"], descended(policy_loss, old["policy"]))


def test_n_step_windows_stay_within_an_episode_and_leave_copies_alone():
    agent = tfrl.GoalDDPG(maze(), n_step=2, discount=0.5, hindsight_goals=1, **REPLAY)
    agent.absorb(walk([(0.9, 0), (0.6, 0), (0.3, 0), (0, 0)], terminated=True), 1)
    batch, places = agent.replay.sample((200,), np.random.default_rng(0))
    found = {p: (r, d) for p, r, d in zip(places, batch.rewards, batch.discounts, strict=True)}
    assert [found.pop(place) for place in range(3)] == [(0, 0.25), (0.5, 0), (1, 0)]
    assert len(found) == 3 and set(found.values()) <= {(0, 0.5), (1, 0)}


def test_losses_are_finite_for_single_steps_at_the_bounds():
    env = maze(limit=1)
    agent = tfrl.GoalPPO(env, reward="distance", **ROUNDS | {"rollout_steps": 1})
    play(agent, env, 1, learn=False)
    agent._waiting[0]["drawn"][:] = [1, -1]
    assert np.isfinite(list(agent.update().values())).all()


@pytest.mark.parametrize(
    ("task", "radius", "ends"),
    [
        (maze, 0.15, True),
        (lambda: maze(done_on_success=False), 0.15, False),
        (lambda: make("PointMaze_UMaze-v3"), 0.45, False),
        (lambda: make("PointMaze_UMaze-v3", continuing_task=False), 0.45, True),
    ],
)
def test_what_counts_as_success_is_asked_of_the_task(task, radius, ends):
    config = tfrl.GoalDDPG(task(), **REPLAY)._config
    assert (config.success_radius, config.success_ends) == (radius, ends)


class Lattice(gym.Env):
    """Whole-numbered goals, and Discrete actions."""

    observation_space = gym.spaces.Dict(
        dict.fromkeys(
            ("observation", "achieved_goal", "desired_goal"), gym.spaces.MultiDiscrete([3])
        )
    )
    action_space = gym.spaces.Discrete(3)

    def __init__(self, is_hit):
        self.is_hit = is_hit

    def reset(self, *, seed=None, options=None):
        return self.step(0)[0], {}

    def step(self, action):
        at = np.array([action])
        seen = {"observation": at, "achieved_goal": at, "desired_goal": np.array([2])}
        return seen, 0.0, action == 2, False, {}

    def compute_reward(self, achieved, desired, info):
        return float(self.is_hit(np.linalg.norm(achieved - desired))) - 1


@pytest.mark.parametrize("is_hit", [lambda gap: gap < 1, lambda gap: gap == 0])
def test_only_the_goal_itself_counts_on_a_lattice(is_hit):
    env = Lattice(is_hit)
    agent = tfrl.HierarchicalPPO(env, reward="sparse", success_ends=True, hi_skip=1, **ROUNDS)
    taken = handed_to(agent.members["manager"])
    play(agent, env, 30, learn=False)
    assert sum(len(path["rewards"]) for path in taken) > len(taken) > 1
    assert all(path["rewards"].sum() == path["rewards"][-1] == 1 for path in taken)


def test_loose_bounds_do_not_move_the_inputs():
    space = gym.spaces.Box(np.float32([-1, -1, -np.inf]), np.float32([3, 1e4, 0]))
    assert ObservationCoder(space).leaves[0].middle == (1, 0, 0)


def test_another_reward_has_its_own_discount_and_keeps_the_policy():
    agent = small("GoalDDPG")[0]
    scrambled(agent)
    twin = agent.clone(reward="rivalry")
    assert (agent._config.discount, twin._config.discount) == (0.98, 1)
    twin.take_networks_of(agent)
    assert same_params(twin.policy, agent.policy)


def test_what_does_not_fit_is_refused():
    with pytest.raises(ValueError, match="needs a Dict of observation, achieved_goal"):
        tfrl.GoalPPO(gym.make("Pendulum-v1"))
    with pytest.raises(ValueError, match="give success_radius"):
        tfrl.GoalDDPG(make("PointMaze_UMazeDense-v3"))
    with pytest.raises(ValueError, match="a wrapper changes the goals"):
        tfrl.GoalPPO(
            gym.wrappers.TransformObservation(maze(), dict, maze("room_2").observation_space)
        )
    with pytest.raises(ValueError, match="one of sparse, distance, rivalry"):
        tfrl.GoalPPO(maze(), reward="hindsight")
    with pytest.raises(ValueError, match=r"give tfrl\.ICM\(\) or tfrl\.RND"):
        tfrl.GoalDDPG(maze(), bonus=tfrl.CountBonus())
    agent, env = small("GoalPPO", reward="sparse")
    with tfrl.Sampler(env, agent, 1, 2) as sampler, pytest.raises(ValueError, match="throughout"):
        for random in (True, False):
            agent.observe(sampler.step(random=random))


@pytest.mark.slow
def test_sibling_rivalry_rounds_a_bend_where_the_distance_reward_sticks():
    env, rates = maze("umaze_5", 50), {}
    for reward in ("rivalry", "distance"):
        agent = tfrl.GoalPPO(env, reward=reward, seed=0)
        train(agent, env, 400_000, n_envs=40)
        rates[reward] = tfrl.evaluate(agent, env, 32).success_rate
    assert rates["rivalry"] > 0.8 and rates["distance"] < 0.2
