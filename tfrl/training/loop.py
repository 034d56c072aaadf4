"""The one training loop."""

import contextlib
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from tfrl import checks
from tfrl.abilities import ChecksRoom, ShowsTrails
from tfrl.envs import raw
from tfrl.envs.info import LONGEST_EPISODE, env_of
from tfrl.envs.source import EnvLike, EnvSource
from tfrl.errors import InputError
from tfrl.sampling.sampler import Sampler, require_room
from tfrl.training.curricula import by_performance
from tfrl.training.evaluation import outcomes
from tfrl.training.hooks import Evaluations, Hook, for_run
from tfrl.training.reports.logs import require_wandb
from tfrl.training.reports.progress import progress_bar
from tfrl.training.reports.trails import Trails
from tfrl.training.reports.video import require_possible
from tfrl.training.run.recorder import Recorder
from tfrl.training.run.run_folder import RunFolder
from tfrl.training.run.warm_start import take_weights
from tfrl.training.signals import deferred_signals
from tfrl.types import Agent, Episode

_MANY_STEPS = 1000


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
    n_envs: int = 1,
    n_parallel: int = 1,
    ray_address: str | None = None,
    start_from: str | os.PathLike[str] | None = None,
    eval_every: int = 0,
    eval_episodes: int = 10,
    video: bool = False,
    histogram_every: int = 0,
    wandb: str | None = None,
    curriculum: str | None = None,
    hooks: Sequence[Hook] = (),
    keep_every: int = 0,
    accept_changes: bool = False,
) -> list[dict[str, Any]]:
    """Train `agent` in place until the run has taken `steps` environment steps in all.

    If `run_dir` holds a run, `agent` takes on its saved state and goes on from there. Ctrl-C and
    SIGTERM save the run before they take their usual effect.

    Args:
        env: an environment, which is copied and left alone; an id; or a function that makes one.
            One that cannot be copied, such as an open device, is used as it is.
        steps: rounded down to a multiple of `n_envs`.
        run_dir: the run folder. Without one, nothing is written.
        seed: seeds the environment's episodes. The agent and its parts have their own.
        max_path_length: cuts episodes. By default they end when the environment ends them.
        settings: further values to record in `config.json`, which a resumed run must match.
        progress: print the device and a progress bar to standard error.
        n_envs: copies of the environment that step together, in `n_parallel` processes.
        ray_address: run those processes on Ray, as `Sampler` does.
        start_from: a run folder or a snapshot, whose weights a new run begins with.
        eval_every: if not 0, the steps between scores of `eval_episodes` episodes in other copies.
            They go to `evaluations.csv`, and the best policy to `best.pkl`.
        video: film the first episode of each evaluation into `videos/`.
        histogram_every: if not 0, the steps between histograms of weights and gradients.
        wandb: a project of Weights & Biases, which then gets what TensorBoard does.
        curriculum: `progress` or `staged`, the rule that chooses the levels of a `Curriculum`.
        hooks: instances of your subclasses of `Hook`, one of each. Checkpoints keep their state.
        keep_every: if not 0, the steps between the policies that are kept in `policies/`.
        accept_changes: resume although the environment or a function of yours was edited. The run
            then goes on in `env`, with new episodes, and keeps what it learned before.

    Returns:
        The rows of `progress.csv`, one for each finished episode.
    """
    checks.integers(1, n_envs=n_envs, n_parallel=n_parallel, eval_episodes=eval_episodes)
    checks.integers(1, max_path_length=1 if max_path_length is None else max_path_length)
    checks.integers(n_envs, steps=steps)
    checks.integers(
        0, eval_every=eval_every, histogram_every=histogram_every, keep_every=keep_every
    )
    require_room(n_envs)
    if not isinstance(agent, Agent):
        raise InputError(f"agent must be an agent, such as tfrl.MPCAgent(policy), got {agent!r}")
    folder = None if run_dir is None else RunFolder(run_dir)
    options = {"video": video, "histogram_every": histogram_every, "wandb": wandb}
    options["keep_every"] = keep_every
    is_new = folder is None or not folder.checkpoint.exists()
    steps -= steps % n_envs
    rows: list[dict[str, Any]] = []
    with contextlib.ExitStack() as stack:
        source = stack.enter_context(contextlib.closing(EnvSource.of(env)))
        source.info.require_suits(agent.policy)
        source.require(n_envs, elsewhere=ray_address is not None or min(n_envs, n_parallel) > 1)
        if isinstance(agent, ChecksRoom):
            agent.require_room_for(steps)
        _require_possible(source, folder, eval_every=eval_every, **options)
        held = for_run(hooks)
        if curriculum is not None:
            held.append(by_performance(curriculum, source, seed))
        if folder is not None and eval_every:
            checks.integers(0, seed=seed)
            videos = folder.videos if video else None
            held.append(Evaluations(eval_every, eval_episodes, seed, videos))
        if folder is not None and isinstance(agent, ShowsTrails) and agent.shows_trails:
            held.append(Trails(source))
        if is_new and start_from is not None:
            take_weights(agent, start_from)
        named: dict[str, Any] = {"env": source.info.spec["id"]} if source.info.spec else {}
        named |= {"seed": seed, "max_path_length": max_path_length, "n_envs": n_envs}
        named |= {"eval_every": eval_every, "eval_episodes": eval_episodes}
        named |= {"curriculum": curriculum}
        named |= {"start_from": start_from and str(start_from), **(settings or {})}
        recorder = None
        if folder is not None:
            recorder = stack.enter_context(Recorder(folder, agent, source, named, held))
        limit = max_path_length
        if limit is None:
            limit = (recorder and recorder.saved_path_limit) or source.path_limit
        signals = stack.enter_context(deferred_signals())
        sampler = stack.enter_context(
            Sampler(source, agent, n_envs, limit, n_parallel, seed=seed, ray_address=ray_address)
        )
        for hook in held if is_new else ():
            hook.begin(sampler)
        if recorder is not None:
            recorder.resume(sampler, rows, accept_changes)
        if (built_for := env_of(agent.policy)) is not None:
            built_for.trained_in, built_for.path_limit = source.info, limit
        if recorder is not None:
            stack.enter_context(recorder.recording(steps, options))
        bar = stack.enter_context(progress_bar(sampler.total_timesteps_sampled, steps, progress))
        while sampler.total_timesteps_sampled < steps and not signals:
            step = sampler.step()
            agent.observe(step)
            metrics = agent.update()
            events = {k: v for hook in held for k, v in (hook.after(step, sampler) or {}).items()}
            if sampler.total_timesteps_sampled >= steps:
                events |= {k: v for hook in held for k, v in hook.end(sampler).items()}
            first_new = len(rows)
            for path in step.paths:
                rows.append(_row(path, sampler.total_timesteps_sampled, len(rows) + 1))
                bar.set_postfix_str(f"return={rows[-1]['return']:.1f}", refresh=False)
            if recorder is not None:
                recorder.note(rows[first_new:], metrics, events)
            bar.update(n_envs)
        sampler.pass_on_learned()
    if not rows and limit == LONGEST_EPISODE and steps >= _MANY_STEPS * n_envs:
        warnings.warn(
            "no episode has ended, and the environment has no time limit: if the task has no end "
            "of its own, give max_path_length",
            stacklevel=2,
        )
    return rows


def _require_possible(source: EnvSource, folder: RunFolder | None, **wishes: Any) -> None:
    """Refuse now what would otherwise fail, or do nothing, in the middle of a run."""
    if folder is None:
        if wished := [name for name, value in wishes.items() if value]:
            raise InputError(f"{wished[0]} writes into the run folder: give run_dir")
        return
    if wishes["wandb"]:
        require_wandb()
    if wishes["video"]:
        if not wishes["eval_every"]:
            raise InputError("video films the evaluations: set eval_every too")
        require_possible(source, folder.videos / "step.gif")


def _row(path: Episode, step: int, episode: int) -> dict[str, Any]:
    rewards = raw.steady(path)["rewards"]
    row = {"step": step, "episode": episode, "return": float(rewards.sum()), "length": len(rewards)}
    return row | outcomes(path)
