"""The one training loop."""

import contextlib
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from tfrl import checks
from tfrl.envs import raw
from tfrl.envs.source import EnvLike, EnvSource
from tfrl.errors import InputError
from tfrl.sampling.sampler import Sampler
from tfrl.training.progress import progress_bar
from tfrl.training.recorder import Recorder
from tfrl.training.run_folder import RunFolder
from tfrl.training.signals import deferred_signals
from tfrl.types import Agent, Episode

# Keys of the info at an episode's last step, and the columns that they fill.
_INFO_COLUMNS = {"success": "success", "is_success": "success", "side_effects": "side_effects"}


def train(
    agent: Agent,
    env: EnvLike,
    steps: int,
    run_dir: str | os.PathLike[str] | None = None,
    *,
    seed: int = 0,
    max_path_length: int | None = None,
    settings: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> list[dict[str, Any]]:
    """Train `agent` in place until the run has taken `steps` environment steps in all.

    If `run_dir` holds a run, `agent` takes on its saved state and goes on from there. Ctrl-C and
    SIGTERM save the run before they take their usual effect.

    Args:
        env: an environment, which is copied and left alone; an id; or a function that makes one.
        run_dir: the run folder. Without one, nothing is written.
        seed: seeds the environment's episodes. The agent and its parts have their own.
        max_path_length: by default the environment's time limit, or 1000 if it has none.
        settings: further values to record in `config.json`, which a resumed run must match.
        progress: print the device and a progress bar to standard error.

    Returns:
        The rows of `progress.csv`, one for each finished episode.
    """
    checks.integers(1, steps=steps)
    if not isinstance(agent, Agent):
        raise InputError(f"agent must be an agent, such as tfrl.MPCAgent(policy), got {agent!r}")
    source = EnvSource.of(env)
    source.info.require_suits(agent.policy)
    limit = source.path_limit if max_path_length is None else max_path_length
    rows: list[dict[str, Any]] = []
    with contextlib.ExitStack() as stack:
        signals = stack.enter_context(deferred_signals())
        sampler = stack.enter_context(Sampler(source, agent, 1, limit, seed=seed))
        recorder = None if run_dir is None else Recorder(RunFolder(run_dir), sampler, rows)
        if recorder is not None:
            named = {"env": source.info.spec["id"]} if source.info.spec else {}
            named |= {"seed": seed, "max_path_length": max_path_length}
            stack.enter_context(recorder.recording({**named, **(settings or {})}, steps))
        bar = stack.enter_context(progress_bar(sampler.total_timesteps_sampled, steps, progress))
        while sampler.total_timesteps_sampled < steps and not signals:
            step = sampler.step()
            agent.observe(step)
            metrics = agent.update()
            first_new = len(rows)
            for path in step.paths:
                rows.append(_row(path, sampler.total_timesteps_sampled, len(rows) + 1))
                bar.set_postfix({"return": f"{rows[-1]['return']:.1f}"}, refresh=False)
            if recorder is not None:
                recorder.note(rows[first_new:], metrics)
            bar.update()
    return rows


def _row(path: Episode, step: int, episode: int) -> dict[str, Any]:
    rewards = raw.steady(path)["rewards"]
    row = {"step": step, "episode": episode, "return": float(rewards.sum()), "length": len(rewards)}
    for key, column in _INFO_COLUMNS.items():
        last = path["env_infos"].get(key, [None])
        if not isinstance(last, Mapping) and isinstance(
            last[-1], int | float | np.number | np.bool_
        ):
            row[column] = float(last[-1])
    return row
