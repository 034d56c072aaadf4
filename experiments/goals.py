"""Reaching goals: Sibling Rivalry, distance rewards, hindsight, and their two-level forms."""

import dataclasses
from collections.abc import Sequence
from typing import ClassVar

import tfrl
from tfrl import script

POINT_MAZE = "tfrl/PointMaze-v0"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(script.ModelFreeRun):
    """The flags of every agent."""

    agent_type: ClassVar[str]

    agent: str = "ppo"
    """ppo, ddpg, hierarchical-ppo or hierarchical-ddpg. With --help, it shows that agent's flags.
    Default: ppo in tfrl's maze, whose steps are cheap, and otherwise ddpg."""
    env: str = POINT_MAZE
    """A Gymnasium id, or module:Id, with goals in its observations. Try PointMaze_UMaze-v3."""
    maze_type: str = "square_large"
    """square_large, square_a, square_c, corridor_L, umaze_L or room_L, with a number for L."""
    steps: int = 100_000
    """The agent's steps in all."""

    def name(self) -> str:
        task = self.maze_type if self.task == POINT_MAZE else self.task
        return f"{self.script_name()}-{self.agent}-{vars(self)['reward']}-{task}"

    @classmethod
    def chosen_by(cls, args: Sequence[str]) -> "type[Settings]":
        """The settings of the --agent among `args`."""
        is_cheap = (
            script.flag_value(args, "--env", cls.env).removesuffix("-v0").endswith("tfrl/PointMaze")
        )
        return script.chosen(args, "--agent", "ppo" if is_cheap else "ddpg", AGENTS)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PPO(script.GoalPPOSettings, Settings):
    """PPO with Sibling Rivalry. --reward distance is its ablation. See --agent for other agents.

    The same command on the same folder resumes the run, and a larger --steps trains on.
    """

    agent_type = "GoalPPO"
    steps: int = 5_000_000
    """The agent's steps in all."""
    decay_steps: int = 5_000_000
    """If not 0, the steps over which the learning rate and entropy weight fall to decay_to."""
    n_envs: int = 100
    """Copies of the environment that step together."""
    eval_every: int = 100_000
    """Steps between evaluations, whose best policy is kept as best.pkl. 0 turns them off."""
    eval_episodes: int = 32


@dataclasses.dataclass(frozen=True, kw_only=True)
class DDPG(script.GoalDDPGSettings, Settings):
    """DDPG with hindsight relabelling. --hindsight-goals 0 is its ablation."""

    agent_type = "GoalDDPG"
    agent: str = "ddpg"


@dataclasses.dataclass(frozen=True, kw_only=True)
class TwoLevelPPO(script.HierarchicalPPOSettings, Settings):
    """PPO with Sibling Rivalry that sets subgoals. --n-lo-epochs 0 is its ablation."""

    agent_type = "HierarchicalPPO"
    agent: str = "hierarchical-ppo"
    steps: int = 1_000_000
    """The agent's steps in all."""
    n_envs: int = 20
    """Copies of the environment that step together."""
    eval_every: int = 50_000
    """Steps between evaluations, whose best policy is kept as best.pkl. 0 turns them off."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class TwoLevelDDPG(script.HierarchicalDDPGSettings, Settings):
    """DDPG with hindsight relabelling that sets subgoals. --n-lo-epochs 0 is its ablation."""

    agent_type = "HierarchicalDDPG"
    agent: str = "hierarchical-ddpg"
    steps: int = 400_000
    """The agent's steps in all."""
    n_envs: int = 20
    """Copies of the environment that step together."""


AGENTS = {kind.agent: kind for kind in (PPO, DDPG, TwoLevelPPO, TwoLevelDDPG)}


def main(s: PPO) -> None:
    """Train."""
    with script.make_maze(s) as env:
        agent = getattr(tfrl, s.agent_type)(env, **s.for_agent())
        script.train(s, agent, env)


if __name__ == "__main__":
    script.run(Settings, main)
