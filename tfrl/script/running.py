"""Training as a script's flags say."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tfrl
from tfrl.script.flags import RunSettings

if TYPE_CHECKING:
    import gymnasium as gym

    from tfrl.types import Agent

# Flags that `tfrl.train` takes, and records, by itself.
_OF_TRAINING = (
    *("seed", "max_path_length", "n_envs", "n_parallel", "start_from", "eval_every"),
    *("eval_episodes", "video", "histogram_every", "wandb", "curriculum", "ray_address"),
    *("accept_changes", "keep_every"),
)


def train(
    settings: RunSettings, agent: "Agent", env: "gym.Env", hooks: Sequence["tfrl.Hook"] = ()
) -> list[dict[str, Any]]:
    """`tfrl.train` in the run folder of `settings`, whose flags it records and obeys."""
    recorded: dict[str, Any] = {"script": settings.script_name()} | settings.recorded()
    options = {name: recorded.pop(name) for name in _OF_TRAINING if name in recorded}
    steps = recorded.pop("steps")
    rows = tfrl.train(agent, env, steps, settings.folder, settings=recorded, hooks=hooks, **options)
    print(f"Saved the run. Score it with: tfrl evaluate {settings.folder}")
    return rows


def report_on_model(agent: "tfrl.MPCAgent", run_dir: Path, is_trained: bool) -> None:
    """After a model-based run: draw its model's report, or say why nothing was fitted."""
    if not is_trained:
        warnings.warn(
            "the policy is untrained, because the first fit comes after --random-steps, once an "
            "episode ends or has taken 250 steps. Raise --steps, or start a run with fewer "
            "--random-steps",
            stacklevel=1,
        )
    if agent.report is not None:
        agent.report.plot(run_dir / "model_report.png")
