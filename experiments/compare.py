"""Train several agents over several seeds, and draw one figure."""

import concurrent.futures
import dataclasses
import itertools
import re
import shlex
import signal
import sys
from pathlib import Path

from tfrl.experiments import aup

from tfrl import checks
from tfrl.cli import mpc_presets
from tfrl.cli.pool import CommandPool
from tfrl.cli.ray_pool import RayCommandPool
from tfrl.cli.revised_defaults import AUP_LAMBDA, REINFORCE_RATE
from tfrl.cli.script import run_script
from tfrl.errors import InputError

SCRIPTS = (
    *("mpc", "pixel_mpc", "dqn", "ddpg", "sac", "ppo", "reinforce", "rl2", "babyai", "explore"),
    *("goals", "skills", "hdqn", "snn_hrl", "aup"),
)
# Budgets by environment and script, where the script's own default is not the one to use.
STEPS = {"Pendulum-v1": {"mpc": 2000, "ppo": 200_000}}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """Compare agents by the interquartile mean of their returns, with bootstrap intervals.

    Each run has a folder of its own. The same command resumes them, and only draws if all are done.
    """

    agents: tuple[str, ...] = ("mpc", "sac", "ppo")
    """Scripts, each with any flags of its own in quotes: dqn "dqn --no-double"."""
    sweep: tuple[str, ...] = ()
    """Flags to vary, as in learning-rate=1e-3,3e-3. Each agent runs with every combination."""
    env: str = "Pendulum-v1"
    """A Gymnasium id, or module:Id."""
    steps: int | None = None
    """Environment steps in each run. Default: a budget for each script."""
    seeds: tuple[int, ...] = (0, 1, 2, 3, 4)
    seed: int = 0
    """Added to each of --seeds."""
    run_dir: Path | None = None
    """Gets compare.png, compare.csv and the runs. Default: runs/compare-ENV."""
    jobs: int | None = None
    """Runs at a time. Default: one for each core."""
    ray_address: str | None = None
    """Train as Ray tasks: local, auto or HOST:PORT. All nodes must see --run-dir."""


def swept(s: Settings) -> list[str]:
    """Each agent, with each combination of the swept flags."""
    choices = []
    for entry in s.sweep:
        if not (parts := re.fullmatch(r"(?:--)?([\w.-]+)=([^,]+(?:,[^,]+)*)", entry)):
            raise InputError(f"each of --sweep must look like horizon=10,20, got {entry!r}")
        choices.append([f"--{parts[1]} {value}" for value in parts[2].split(",")])
    return [" ".join(words) for words in itertools.product(s.agents, *choices)]


def commands(s: Settings, root: Path) -> dict[str, dict[Path, list[object]]]:
    """For each agent, the arguments of `tfrl train` by run folder."""
    found: dict[str, dict[Path, list[object]]] = {}
    for agent in (agents := swept(s)):
        try:
            script, *flags = shlex.split(agent)
        except ValueError:
            raise InputError(f"{agent!r} is not a script's name followed by flags") from None
        checks.choice("each of --agents", script, SCRIPTS)
        if any(re.match(r"--(seed|run[-_]dir)(=|$)", flag) for flag in flags):
            raise InputError(
                f"compare gives each run its seed and folder: drop them from {agent!r}"
            )
        if script == "reinforce":  # The agent's own flags come later, and so win.
            flags = [*REINFORCE_RATE.flags_in_comparison(root), *flags]
        if (
            script == "aup"
            and aup.Settings.chosen_by(["--env", s.env, *flags]).lambda_start is None
        ):
            flags = [*AUP_LAMBDA.flags_in_comparison(root), *flags]
        steps = STEPS.get(s.env, {}).get(script) if s.steps is None else s.steps
        words = [script, "--env", s.env, *([] if steps is None else ["--steps", steps]), *flags]
        name = re.sub(r"[^\w.]+", "-", agent)
        shared = mpc_presets.in_comparison(root, name) if script == "mpc" else None
        found[agent] = {}
        for seed in (s.seed + n for n in s.seeds):
            folder = root / f"{name}-{seed}"
            preset = (mpc_presets.of_run(folder) or shared) if script == "mpc" else None
            kept = [] if preset is None else ["--preset", preset]
            found[agent][folder] = [*words, *kept, "--seed", seed, "--run-dir", folder]
    if not 0 < len({f for runs in found.values() for f in runs}) == len(agents) * len(s.seeds):
        raise InputError("give at least one of --agents and of --seeds, and none of them twice")
    return found


def main(settings: Settings) -> None:
    """Train all runs, then draw."""
    from tfrl.envs.make import make
    from tfrl.training import comparison

    checks.integers(1, jobs=1 if settings.jobs is None else settings.jobs)
    make(settings.env).close()
    root = settings.run_dir or Path("runs", f"compare-{settings.env.replace('/', '-')}")
    groups = commands(settings, root)
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)  # Stop the runs too.
    try:
        pool: CommandPool | RayCommandPool
        if settings.ray_address is None:
            pool = CommandPool(settings.jobs)
        else:
            pool = RayCommandPool(settings.ray_address, root, settings.jobs)
        with pool:
            # By seed first, so that a wrong flag of any agent shows early.
            runs = zip(*(group.items() for group in groups.values()), strict=True)
            jobs = {pool.submit(pool.tfrl, "train", *words): f for row in runs for f, words in row}
            for count, job in enumerate(concurrent.futures.as_completed(jobs), 1):
                job.result()
                print(f"{count} of {len(jobs)} done: {jobs[job]}", file=sys.stderr)
    finally:
        signal.signal(signal.SIGTERM, previous)
    folders = {agent: list(group) for agent, group in groups.items()}
    for agent, own in folders.items():
        if len({mpc_presets.of_run(run) for run in own}) > 1:
            raise InputError(f"the runs of {agent} have several presets: use another --run-dir")
    comparison.draw(folders, settings.env, root / "compare.png", root / "compare.csv")
    print(f"Wrote {root / 'compare.png'}")


if __name__ == "__main__":
    run_script(Settings, main)
