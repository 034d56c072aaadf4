"""Train several agents over several seeds, and draw one figure."""

import dataclasses
import itertools
import re
import shlex
from pathlib import Path

from tfrl import script

SCRIPTS = (
    *("mpc", "pixel_mpc", "dqn", "ddpg", "sac", "ppo", "reinforce", "rl2", "babyai", "explore"),
    *("goals", "skills", "hdqn", "snn_hrl", "aup"),
)
# Budgets by environment and script, where the script's own default is not the one to use.
STEPS = {"Pendulum-v1": {"mpc": 2000, "ppo": 200_000}}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(script.ScriptSettings):
    """Compare agents by the interquartile mean of their returns, with bootstrap intervals.

    Each run has a folder of its own. The same command resumes them, and only draws if all are done.
    New seeds take the flags that are left out from the stored runs of the same agent.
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

    @property
    def folder(self) -> Path:
        return self.run_dir or Path("runs", f"compare-{self.env.replace('/', '-')}")


def swept(s: Settings) -> list[str]:
    """Each agent, with each combination of the swept flags."""
    choices = []
    for entry in s.sweep:
        if not (parts := re.fullmatch(r"(?:--)?([\w.-]+)=([^,]+(?:,[^,]+)*)", entry)):
            raise script.InputError(f"each of --sweep must look like horizon=10,20, got {entry!r}")
        choices.append([f"--{parts[1]} {value}" for value in parts[2].split(",")])
    return [" ".join(words) for words in itertools.product(s.agents, *choices)]


def sibling(root: Path, stem: str) -> Path | None:
    """A stored run of the agent whose folders are named `stem`-SEED, if there is one."""
    own = (
        path
        for path in sorted(root.glob("*"))
        if re.fullmatch(rf"{re.escape(stem)}-\d+", path.name)
    )
    return next(filter(script.stored_flags, own), None)


def commands(s: Settings, root: Path) -> dict[str, dict[Path, list[object]]]:
    """For each agent, the arguments of `tfrl train` by run folder."""
    found: dict[str, dict[Path, list[object]]] = {}
    for agent in (agents := swept(s)):
        try:
            name, *flags = shlex.split(agent)
        except ValueError:
            raise script.InputError(f"{agent!r} is not a script's name followed by flags") from None
        script.choice("each of --agents", name, SCRIPTS)
        if any(re.match(r"--(seed|run[-_]dir)(=|$)", flag) for flag in flags):
            raise script.InputError(
                f"compare gives each run its seed and folder: drop them from {agent!r}"
            )
        steps = STEPS.get(s.env, {}).get(name) if s.steps is None else s.steps
        shared: dict[str, object] = {"--env": s.env, "--steps": steps, "--env-kwargs": s.env_kwargs}
        shared |= {"--action-repeat": s.action_repeat, "--keep-every": s.keep_every or None}
        stem = re.sub(r"[^\w.]+", "-", agent)
        shared["--like"] = s.like or sibling(root, stem)
        words = [name, *(w for pair in shared.items() if pair[1] is not None for w in pair), *flags]
        folders = {s.seed + n: root / f"{stem}-{s.seed + n}" for n in s.seeds}
        found[agent] = {f: [*words, "--seed", seed, "--run-dir", f] for seed, f in folders.items()}
    if not 0 < len({f for runs in found.values() for f in runs}) == len(agents) * len(s.seeds):
        raise script.InputError(
            "give at least one of --agents and of --seeds, and none of them twice"
        )
    return found


def main(s: Settings) -> None:
    """Train all runs, then draw."""
    script.make_env(s, s.env).close()
    groups = commands(s, s.folder)
    # By seed first, so that a wrong flag of any agent shows early.
    by_seed = zip(*(group.items() for group in groups.values()), strict=True)
    script.train_all(dict(itertools.chain(*by_seed)), s.folder, s.jobs, s.ray_address)
    script.draw_comparison({agent: list(runs) for agent, runs in groups.items()}, s.env, s.folder)
    print(f"Wrote {s.folder / 'compare.png'}")


if __name__ == "__main__":
    script.run(Settings, main)
