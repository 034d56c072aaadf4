"""Reaching goals: Sibling Rivalry, distance rewards, hindsight, and their two-level forms."""

import dataclasses
from collections.abc import Sequence
from typing import ClassVar

import tfrl
from tfrl.agents.goal_settings import GoalDDPGSettings, GoalPPOSettings
from tfrl.agents.hierarchy_settings import HierarchicalDDPGSettings, HierarchicalPPOSettings
from tfrl.cli import model_free
from tfrl.cli.script import chosen, filled, flag_value, run_script


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(model_free.ModelFreeRun):
    """The flags of every agent."""

    agent_type: ClassVar[str]

    agent: str = "ppo"
    """ppo, ddpg, hierarchical-ppo or hierarchical-ddpg. With --help, it shows that agent's flags.
    Default: ppo in tfrl's maze, whose steps are cheap, and otherwise ddpg."""
    env: str = model_free.POINT_MAZE
    """A Gymnasium id, or module:Id, with goals in its observations. Try PointMaze_UMaze-v3."""
    maze_type: str = "square_large"
    """square_large, square_a, square_c, corridor_L, umaze_L or room_L, with a number for L."""
    steps: int = 100_000
    """Environment steps in all."""

    @classmethod
    def chosen_by(cls, args: Sequence[str]) -> "type[Settings]":
        """The settings of the --agent among `args`."""
        is_cheap = flag_value(args, "--env", cls.env).removesuffix("-v0").endswith("tfrl/PointMaze")
        return chosen(args, "--agent", "ppo" if is_cheap else "ddpg", AGENTS)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PPO(GoalPPOSettings, Settings):
    """PPO with Sibling Rivalry. --reward distance is its ablation. See --agent for other agents.

    The same command on the same folder resumes the run, and a larger --steps trains on.
    """

    agent_type = "GoalPPO"
    steps: int = 5_000_000
    """Environment steps in all."""
    decay_steps: int = 5_000_000
    """If not 0, the steps over which the learning rate and entropy weight fall to decay_to."""
    n_envs: int = 100
    """Copies of the environment that step together."""
    eval_every: int = 100_000
    """Steps between evaluations, whose best policy is kept as best.pkl. 0 turns them off."""
    eval_episodes: int = 32


@dataclasses.dataclass(frozen=True, kw_only=True)
class DDPG(GoalDDPGSettings, Settings):
    """DDPG with hindsight relabelling. --hindsight-goals 0 is its ablation."""

    agent_type = "GoalDDPG"
    agent: str = "ddpg"


@dataclasses.dataclass(frozen=True, kw_only=True)
class TwoLevelPPO(HierarchicalPPOSettings, Settings):
    """PPO with Sibling Rivalry that sets subgoals. --n-lo-epochs 0 is its ablation."""

    agent_type = "HierarchicalPPO"
    agent: str = "hierarchical-ppo"
    steps: int = 1_000_000
    """Environment steps in all."""
    n_envs: int = 20
    """Copies of the environment that step together."""
    eval_every: int = 50_000
    """Steps between evaluations, whose best policy is kept as best.pkl. 0 turns them off."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class TwoLevelDDPG(HierarchicalDDPGSettings, Settings):
    """DDPG with hindsight relabelling that sets subgoals. --n-lo-epochs 0 is its ablation."""

    agent_type = "HierarchicalDDPG"
    agent: str = "hierarchical-ddpg"
    steps: int = 400_000
    """Environment steps in all."""
    n_envs: int = 20
    """Copies of the environment that step together."""


AGENTS = {kind.agent: kind for kind in (PPO, DDPG, TwoLevelPPO, TwoLevelDDPG)}


def main(settings: PPO) -> None:
    """Train."""
    env, task = model_free.make_maze(settings), settings.env.rpartition(":")[2]
    task = settings.maze_type if task == model_free.POINT_MAZE else task
    settings = filled(settings, f"goals-{settings.agent}-{settings.reward}", task, {})
    model_free.run(settings, "goals", getattr(tfrl, settings.agent_type), env)


if __name__ == "__main__":
    run_script(Settings, main)  # type: ignore[arg-type]
