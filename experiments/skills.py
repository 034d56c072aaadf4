"""Skills without a task: Explore, Discover and Learn, DIAYN, and state marginal matching."""

import dataclasses
import warnings
from collections.abc import Sequence
from typing import Any, ClassVar

import tfrl
from tfrl import checks
from tfrl.agents.skill_settings import EDLSettings, SkillSACSettings
from tfrl.cli import model_free
from tfrl.cli.script import chosen, filled, run_script
from tfrl.errors import InputError

ORACLE_STATES = 4096


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(model_free.ModelFreeRun):
    """The flags of every method."""

    method: str = "edl"
    """edl, diayn or smm. With --help, it shows the flags of that method."""
    env: str = model_free.POINT_MAZE
    """A Gymnasium id, or module:Id."""
    maze_type: str = "square_large"
    """square_large, square_a, square_c, corridor_L, umaze_L or room_L, with a number for L."""
    steps: int = 3_000_000
    """Environment steps in all."""
    n_envs: int = 100
    """Copies of the environment that step together."""
    eval_every: int = 0
    """Steps between evaluations, whose best policy is kept as best.pkl. 0 turns them off."""

    @classmethod
    def chosen_by(cls, args: Sequence[str]) -> "type[Settings]":
        """The settings of the --method among `args`."""
        return chosen(args, "--method", cls.method, METHODS)


@dataclasses.dataclass(frozen=True, kw_only=True)
class EDL(EDLSettings, Settings):
    """Sort states into skills, and learn to reach each one's own. See --method for others.

    The same command on the same folder resumes the run, and a larger --steps trains on.
    """

    decay_steps: int = 3_000_000
    """If not 0, the steps over which the learning rate and entropy weight fall to decay_to."""
    decay_to: float = 0.2
    oracle: bool | None = None
    """Take the states from the task's sample_states, and do not explore. Default: if it has one."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class DIAYN(SkillSACSettings, Settings):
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


def main(settings: Settings) -> None:
    """Train."""
    env, task = model_free.make_maze(settings, done_on_success=False), settings.env
    task = settings.maze_type if task == model_free.POINT_MAZE else task.rpartition(":")[2]
    settings = filled(settings, f"skills-{settings.method}", task, {})
    if isinstance(settings, EDL):
        states = known_states(settings, env)
        if states is None and settings.steps <= settings.explore_steps:
            warnings.warn(
                "this run ends before any skill is learned: go on with more --steps than "
                f"{settings.explore_steps}, or lower --explore-steps",
                stacklevel=1,
            )
        model_free.run(settings, "skills", tfrl.EDL, env, states=states)
    else:
        model_free.run(settings, "skills", tfrl.SkillSAC, env, objective=settings.method)


def known_states(settings: EDL, env: Any) -> Any:
    """Those of the oracle, if it is to be used."""
    checks.integers(0, seed=settings.seed)
    has_oracle = env.has_wrapper_attr("sample_states")
    if settings.oracle and not has_oracle:
        raise InputError(f"{settings.env} has no sample_states(count, seed): leave --oracle out")
    if has_oracle and settings.oracle is not False:
        return env.get_wrapper_attr("sample_states")(ORACLE_STATES, settings.seed)
    return None


if __name__ == "__main__":
    run_script(Settings, main)
