"""The flags and the steps that the model-free scripts share."""

import dataclasses
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, Literal

from tfrl import checks
from tfrl.agents.parts import ICM, RND
from tfrl.cli.script import RunSettings, filled, train_as
from tfrl.errors import InputError

POINT_MAZE = "tfrl/PointMaze-v0"


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelFreeRun(RunSettings):
    """A script's `Settings` derive from this, and from those of its agent."""

    eval_every: int = 10_000
    """Steps between evaluations, whose best policy is kept as best.pkl. 0 turns them off."""
    n_envs: int = 1
    """Copies of the environment that step together."""
    n_parallel: int = 1
    """Worker processes that share the copies."""
    ray_address: str | None = None
    """Run those workers on Ray: local, auto or HOST:PORT."""
    backbone: Path | None = None
    """A .keras model that encodes pictures, such as a run's encoder.keras."""
    curiosity: Literal["icm", "rnd"] | None = None
    """Add a bonus for surprising steps, or for novel states."""
    curiosity_beta: float = ICM.beta
    """The usual size of that bonus."""


def make(env_id: str, **arguments: Any) -> Any:
    """The environment. Gymnasium is imported only now, so that --help answers at once."""
    from tfrl.envs import make as making

    return making.make(env_id, **arguments)


def make_maze(settings: Any, **arguments: Any) -> Any:
    """The environment of a script with --maze-type. A point maze takes `arguments` too."""
    env = make(settings.env)
    if getattr(env.unwrapped.spec, "id", None) != POINT_MAZE:
        if settings.maze_type != type(settings).maze_type:
            raise InputError(f"--maze-type is for {POINT_MAZE}: leave it out")
        return env
    if settings.max_path_length is not None:  # It may be longer than the usual limit.
        checks.integers(1, max_path_length=settings.max_path_length)
    limit = {"max_episode_steps": settings.max_path_length}
    return make(settings.env, maze_type=settings.maze_type, **limit, **arguments)


def run(
    settings: Any,
    script: str,
    agent_type: Any,
    env: Any,
    hooks: Sequence[Any] = (),
    wrapped: Callable[[Any], Any] = lambda agent: agent,
    of_wrapper: Collection[str] = (),
    **given: Any,
) -> None:
    """Build an agent from `settings`, and train it. A flag left at None takes its default.

    Args:
        wrapped: makes the agent to train out of the one that is built.
        of_wrapper: the settings that are its own.
        given: further arguments of the agent.
    """
    checks.integers(0, seed=settings.seed)
    optional = {field.name for field in dataclasses.fields(settings) if field.default is None}
    fields = dataclasses.fields(agent_type._settings_type)
    defaults = {field.name: field.default for field in fields if field.name in optional}
    settings = filled(settings, script, settings.env.rpartition(":")[2], defaults)
    names = {*settings.names(), "backbone", "model", "bonus", "replay"} - set(of_wrapper)
    own = {
        name: value
        for name, value in vars(settings).items()
        if name in names and not (value is None and name in optional)
    }
    own |= given
    if not settings.curiosity and settings.curiosity_beta != ICM.beta:
        raise InputError("--curiosity-beta is the size of a bonus: give --curiosity too")
    if settings.curiosity:
        if own.get("bonus") is not None:
            raise InputError("this method has a bonus already: leave --curiosity out")
        own["bonus"] = {"icm": ICM, "rnd": RND}[settings.curiosity](beta=settings.curiosity_beta)
    with env:
        agent = wrapped(agent_type(env, seed=settings.seed, **own))
        train_as(settings, agent, env, hooks, script=script)
    print(f"Saved the run. Score it with: tfrl evaluate {settings.run_dir}")
