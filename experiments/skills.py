"""Skills without a task: Explore, Discover and Learn, DIAYN, and state marginal matching."""

import dataclasses
import warnings
from collections.abc import Sequence
from typing import Any, ClassVar

import tfrl
from tfrl import script

POINT_MAZE = "tfrl/PointMaze-v0"
ORACLE_STATES = 4096


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(script.ModelFreeRun):
    """The flags of every method."""

    method: str = "edl"
    """edl, diayn or smm. With --help, it shows the flags of that method."""
    env: str = POINT_MAZE
    """A Gymnasium id, or module:Id."""
    maze_type: str = "square_large"
    """square_large, square_a, square_c, corridor_L, umaze_L or room_L, with a number for L."""
    steps: int = 3_000_000
    """The agent's steps in all."""
    n_envs: int = 100
    """Copies of the environment that step together."""
    eval_every: int = 0
    """Steps between evaluations, whose best policy is kept as best.pkl. 0 turns them off."""

    def name(self) -> str:
        task = self.maze_type if self.env == POINT_MAZE else self.task
        return f"{self.script_name()}-{self.method}-{task}"

    @classmethod
    def chosen_by(cls, args: Sequence[str]) -> "type[Settings]":
        """The settings of the --method among `args`."""
        return script.chosen(args, "--method", cls.method, METHODS)


@dataclasses.dataclass(frozen=True, kw_only=True)
class EDL(script.EDLSettings, Settings):
    """Sort states into skills, and learn to reach each one's own. See --method for others.

    The same command on the same folder resumes the run, and a larger --steps trains on.
    """

    decay_steps: int = 3_000_000
    """If not 0, the steps over which the learning rate and entropy weight fall to decay_to."""
    decay_to: float = 0.2
    oracle: bool | None = None
    """Take the states from the task's sample_states, and do not explore. Default: if it has one."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class DIAYN(script.SkillSACSettings, Settings):
    """Soft actor-critic whose skills are paid for states that give them away."""

    objective: ClassVar[str] = "diayn"  # type: ignore[misc]
    update_every: int = 400
    """Environment steps between rounds of updates. Lower it where steps are dear."""
    normalize_inputs: bool = True
    """Standardise states by their running statistics, and clip them to 5 deviations."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class SMM(DIAYN):
    """The same, and paid for rare states too."""

    objective: ClassVar[str] = "smm"  # type: ignore[misc]


METHODS = {"edl": EDL, "diayn": DIAYN, "smm": SMM}


def main(s: Settings) -> None:
    """Train."""
    with script.make_maze(s, done_on_success=False) as env:
        if isinstance(s, EDL):
            script.train(s, tfrl.EDL(env, states=known_states(s, env), **s.for_agent()), env)
        else:
            script.train(s, tfrl.SkillSAC(env, **s.for_agent(objective=s.method)), env)


def known_states(s: EDL, env: Any) -> Any:
    """Those of the oracle, if it is to be used."""
    has_oracle = env.has_wrapper_attr("sample_states")
    if s.oracle and not has_oracle:
        raise script.InputError(f"{s.env} has no sample_states(count, seed): leave --oracle out")
    if has_oracle and s.oracle is not False:
        return env.get_wrapper_attr("sample_states")(ORACLE_STATES, s.seed)
    if s.steps <= s.explore_steps:
        warnings.warn(
            "this run ends before any skill is learned: go on with more --steps than "
            f"{s.explore_steps}, or lower --explore-steps",
            stacklevel=1,
        )
    return None


if __name__ == "__main__":
    script.run(Settings, main)
