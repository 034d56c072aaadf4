"""The flags and the main function that the model-free scripts share."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tfrl import checks
from tfrl.cli.script import RunSettings, filled, train_as


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelFreeRun(RunSettings):
    """A script's `Settings` derive from this, and from those of its agent."""

    eval_every: int = 10_000
    """Steps between evaluations, whose best policy is kept as best.pkl. 0 turns them off."""
    n_envs: int = 1
    """Copies of the environment that step together."""
    n_parallel: int = 1
    """Worker processes that share the copies."""
    backbone: Path | None = None
    """A .keras model that encodes pictures, such as a run's encoder.keras."""


def run(
    settings: Any,
    script: str,
    agent_type: Any,
    wrap: Callable[[Any], Any] = lambda env: env,
    hooks: Sequence[Any] = (),
    **env_arguments: Any,
) -> None:
    """Build an agent from the fields that its class takes, and train it.

    Args:
        wrap: puts wrappers around the environment.
        env_arguments: go to the environment; `env_id` replaces the one in `settings`.
    """
    from tfrl.envs.make import make, registered_id

    checks.integers(0, seed=settings.seed)
    env_id = env_arguments.pop("env_id", settings.env)
    with wrap(make(env_id, **env_arguments)) as env:
        task = registered_id(env, env_id) if env_id == settings.env else settings.env
        settings = filled(settings, script, task, {})
        names = [field.name for field in dataclasses.fields(agent_type._settings_type)]
        own = {name: getattr(settings, name) for name in names}
        own |= {name: path for name in ("backbone", "model") if (path := vars(settings).get(name))}
        train_as(settings, agent_type(env, seed=settings.seed, **own), env, hooks, script=script)
    print(f"Saved the run. Score it with: tfrl evaluate {settings.run_dir}")
