"""What each method for goals, skills and hierarchies does: one measure with it, and without."""

import functools
from collections.abc import Callable
from typing import Any

import ablations
import goal_measures as measures
import gymnasium as gym
import numpy as np
from ablations import trained
from goal_measures import maze

import tfrl
from tfrl.agents.goals.rewards import distance
from tfrl.types import Episode


def success(kind: Any, env: gym.Env, steps: int, seed: int, copies: int, **settings: Any) -> Any:
    agent = trained(kind(env, seed=seed, **settings), env, steps, seed, copies)
    return tfrl.evaluate(agent, env, 64, seed=seed).success_rate


def lived(agent: Any, env: gym.Env, steps: int, seed: int, copies: int) -> list[Episode]:
    """Train, and return the episodes."""
    paths = []
    with tfrl.Sampler(env, agent, copies, 1000, seed=seed) as sampler:
        while sampler.total_timesteps_sampled < steps:
            agent.observe(step := sampler.step())
            agent.update()
            paths += step.paths
    return paths


def shaping(seed: int, on: bool) -> float:
    """Distance reward against sparse, PPO: share of episodes that end at `corridor_10`'s end."""
    env = maze("corridor_10")
    agent = tfrl.GoalPPO(env, reward="distance" if on else "sparse", seed=seed)
    return np.mean([measures.points(p)[-1, 0] > 9.5 for p in lived(agent, env, 100_000, seed, 20)])


def rivalry(seed: int, on: bool) -> float:
    """Sibling Rivalry against distance, PPO: success in `umaze_5` after 300,000 steps."""
    reward = "rivalry" if on else "distance"
    return success(tfrl.GoalPPO, maze("umaze_5"), 300_000, seed, 40, reward=reward)


def inclusion(seed: int, on: bool) -> float:
    """The same with a `sibling_epsilon` of 0, against always keeping both siblings."""
    epsilon = 0.0 if on else None
    return success(tfrl.GoalPPO, maze("umaze_5"), 300_000, seed, 40, sibling_epsilon=epsilon)


def rivalry_ddpg(seed: int, on: bool) -> float:
    """Sibling Rivalry against distance, dense, DDPG: success in `umaze_3` after 60,000 steps."""
    settings = {"reward": "rivalry" if on else "distance", "shaping": "dense", "discount": 0.9}
    settings |= {"update_every": 80, "noise_sigma": 0.3}
    return success(tfrl.GoalDDPG, maze("umaze_3"), 60_000, seed, 8, **settings)


def hindsight(seed: int, on: bool) -> float:
    """Hindsight against none, DDPG: success in `room_5` after 10,000 steps."""
    return success(tfrl.GoalDDPG, maze("room_5"), 10_000, seed, 1, hindsight_goals=4 * on)


@functools.cache
def cells_visited(kind: Any, seed: int) -> float:
    env = maze("square_large")
    agent = tfrl.GoalPPO(env, reward="sparse", bonus=kind and kind(), seed=seed)
    return len(measures.visits(lived(agent, env, 100_000, seed, 20)))


def icm(seed: int, on: bool) -> float:
    """ICM against none, sparse PPO: cells of `square_large` visited in 100,000 steps."""
    return cells_visited(tfrl.ICM if on else None, seed)


def rnd(seed: int, on: bool) -> float:
    """RND against none: the same."""
    return cells_visited(tfrl.RND if on else None, seed)


@functools.cache
def two_levels(kind: str, reward: str, seed: int, on: bool) -> list[Episode]:
    """Episodes with drawn actions, or a worker that never learned would stand still."""
    env = maze("umaze_3", max_episode_steps=100)
    settings = {"reward": reward, "hi_skip": 5, "a_range": 2, "n_lo_epochs": int(on)}
    agent = trained(getattr(tfrl, kind)(env, seed=seed, **settings), env, 200_000, seed, 20)
    return measures.episodes(agent.policy, env, 100)


def gap_at(steps: slice, target: Callable[[Episode], Any], paths: list[Episode]) -> float:
    gaps = [distance(measures.points(path), target(path))[steps] for path in paths]
    return float(np.concatenate(gaps).mean())


def goal_gap(paths: list[Episode]) -> float:
    return gap_at(slice(-1, None), lambda path: path["observations"]["desired_goal"], paths)


def subgoal_gap(seed: int, on: bool) -> float:
    """Hierarchical Sibling Rivalry against a frozen worker: distance left to each subgoal."""
    paths = two_levels("HierarchicalPPO", "rivalry", seed, on)
    return gap_at(slice(4, None, 5), lambda path: path["agent_infos"]["subgoal"], paths)


def two_level_rivalry(seed: int, on: bool) -> float:
    """The same: distance left to the goal."""
    return goal_gap(two_levels("HierarchicalPPO", "rivalry", seed, on))


def two_level_distance(seed: int, on: bool) -> float:
    """Hierarchical distance agent against a frozen worker: distance left to the goal."""
    return goal_gap(two_levels("HierarchicalPPO", "distance", seed, on))


def two_level_hindsight(seed: int, on: bool) -> float:
    """Hierarchical DDPG with hindsight against a frozen worker: distance left to the goal."""
    return goal_gap(two_levels("HierarchicalDDPG", "hindsight", seed, on))


def told_apart(env: gym.Env, seed: int, **settings: Any) -> float:
    """How often the nearest end among other episodes belongs to the same skill."""
    agent = trained(tfrl.SkillSAC(env, skill_n=4, seed=seed, **settings), env, 20_000, seed, 4)
    paths = measures.episodes(agent.policy, env, 400)
    known, asked = np.split(np.array([measures.points(path)[-1] for path in paths]), 2)
    labels, truths = np.split(np.array([path["agent_infos"]["skill"][0] for path in paths]), 2)
    return np.mean(labels[np.square(asked[:, None] - known).sum(axis=2).argmin(axis=1)] == truths)


def diayn(seed: int, on: bool) -> float:
    """DIAYN against no reward: share of ends in `room_5` that give away one of 4 skills."""
    return told_apart(maze("room_5", done_on_success=False), seed, nu=float(on))


def normalised(seed: int, on: bool) -> float:
    """Normalised inputs against raw ones: the same, with observations times 100 plus 500."""
    env, space = maze("room_5", done_on_success=False), gym.spaces.Box(450, 950, (2,))
    env = gym.wrappers.TransformObservation(env, lambda obs: 100 * obs["observation"] + 500, space)
    return told_apart(env, seed, normalize_inputs=on)


def smm(seed: int, on: bool) -> float:
    """State marginal matching against DIAYN: entropy of visits to the cells of `square_a`."""
    env = maze("square_a", done_on_success=False)
    agent = tfrl.SkillSAC(env, skill_n=4, objective="smm" if on else "diayn", seed=seed)
    return measures.entropy(measures.visits(lived(agent, env, 30_000, seed, 4)))


@functools.cache
def snn(seed: int, on: bool) -> tuple[Any, list[Episode]]:
    env = gym.make("tfrl.envs:tfrl/SlipperyFourRooms-v0")
    agent = tfrl.SNNHRL(env, regularisation_weight=1.5 * on, seed=seed)
    paths = lived(agent, env, 150_000, seed, 8)
    return agent.policy, [p for p in paths if not p["agent_infos"]["manager"]["pretraining"][0]]


def snn_skills(seed: int, on: bool) -> float:
    """SNN-HRL's weight against 0: nats that the cell after 50 steps tells of one of 4 skills."""
    policy = snn(seed, on)[0]
    env, skills = policy.env_info.make(), np.arange(400) % 4
    env.reset(seed=seed)
    ends = [measures.followed(policy, env, int(z), env.unwrapped.start, 50)[-1] for z in skills]
    return measures.mutual_information(skills, ends)


def snn_first(seed: int, on: bool) -> float:
    """SNN-HRL's weight against 0: the manager's episodes until it finds the goal, if ever."""
    won = [path["terminated"][-1] for path in snn(seed, on)[1]]
    return [*won[:-1], True].index(True) + 1


def snn_success(seed: int, on: bool) -> float:
    """SNN-HRL's weight against 0: success at the end."""
    return tfrl.evaluate(snn(seed, on)[0], episodes=100, seed=seed).mean_return


if __name__ == "__main__":
    GOALS = (shaping, rivalry, inclusion, rivalry_ddpg, hindsight, icm, rnd)
    LEVELS = (subgoal_gap, two_level_rivalry, two_level_distance, two_level_hindsight)
    SKILLS = (diayn, normalised, smm, snn_skills, snn_first, snn_success)
    ablations.main("goal_mechanisms", __doc__, (*GOALS, *LEVELS, *SKILLS), [0, 1, 2])
