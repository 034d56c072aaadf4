"""Small mazes, paths and agents for the tests of goals, skills and hierarchies."""

import gymnasium as gym
import numpy as np
from agent_toys import REPLAY, ROUNDS

import tfrl
import tfrl.envs

LEVELS = {"hi_skip": 2, "a_range": 1.0, "rollout_steps_lo": 10}


def maze(maze_type="umaze_1", limit=5, **arguments):
    return gym.make("tfrl/PointMaze-v0", maze_type=maze_type, max_episode_steps=limit, **arguments)


def corridor(limit=6):
    return gym.make("tfrl/Corridor-v0", max_episode_steps=limit)


def walk(points, goal=(0, 0), terminated=False):
    """The path through `points`. A time limit ends it, unless it is `terminated`."""
    points = np.float32(points)
    goals, is_last = np.float32([goal] * (len(points) - 1)), np.arange(len(points) - 1)[::-1] == 0

    def seen(at):
        return {"observation": at, "achieved_goal": at, "desired_goal": goals}

    return {
        "observations": seen(points[:-1]),
        "next_observations": seen(points[1:]),
        "actions": np.diff(points, axis=0),
        "rewards": np.zeros(len(goals)),
        "terminated": is_last & terminated,
        "truncated": is_last & (not terminated),
        "agent_infos": {},
    }


def play(agent, env, steps, copies=1, learn=True):
    """The paths that end within `steps` steps of each copy."""
    paths = []
    with tfrl.Sampler(env, agent, copies, 1000, seed=0) as sampler:
        for _ in range(steps):
            agent.observe(step := sampler.step())
            paths += step.paths
            if learn:
                agent.update()
    return paths


def handed_to(member):
    """A list that gets the paths which `member` would learn from."""
    paths = []
    member._take = lambda path, obs, rewards, next_obs: paths.append(path | {"rewards": rewards})
    return paths


def small(name, **settings):
    """An agent and its environment."""
    env = corridor() if name in ("HDQN", "SNNHRL") else maze()
    own = {
        "GoalPPO": ROUNDS,
        "GoalDDPG": REPLAY,
        "HierarchicalPPO": ROUNDS | LEVELS | {"rollout_steps": 6},
        "HierarchicalDDPG": REPLAY | LEVELS,
        "HDQN": REPLAY | {"hi_skip": 3},
        "SNNHRL": REPLAY | {"hi_skip": 2, "skill_n": 2, "pretrain_steps": 30},
        "SkillSAC": REPLAY | {"skill_n": 3},
        "EDL": ROUNDS | {"skill_n": 3, "code_size": 2, "discover_updates": 1, "explore_steps": 24},
    }[name]
    return getattr(tfrl, name)(env, **own | settings), env
