"""The flags that scripts share. Importing this loads neither TensorFlow nor Gymnasium."""

import dataclasses
import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from tfrl.errors import InputError
from tfrl.rewards.bonuses import ICM, RND


@dataclasses.dataclass(frozen=True, kw_only=True)
class ScriptSettings:
    """The flags of every script. Each field of a subclass is a flag, and its docstring the help."""

    env_kwargs: str | None = None
    """The environment's arguments as JSON, such as '{"g": 3.7}'."""
    action_repeat: int | None = None
    """Hold each action for this many of the environment's steps. --steps counts the actions."""
    seed: int = 0
    run_dir: Path | None = None
    """Default: runs/SCRIPT-ENV-SEED."""
    keep_every: int = 0
    """If not 0, the steps between the snapshots that are kept in the run's policies/."""
    like: Path | None = None
    """Another run's folder. A new run takes the flags that are left out from there."""

    @classmethod
    def chosen_by(cls, args: Sequence[str]) -> "type[Self] | Self":
        """Override this where one flag decides the others: give their class, or their defaults."""
        return cls

    @classmethod
    def script_name(cls) -> str:
        """The name of the file that defines these settings."""
        return Path(getattr(sys.modules[cls.__module__], "__file__", "run")).stem

    def name(self) -> str:
        """That of the default run folder, before its seed."""
        return self.script_name()

    @property
    def folder(self) -> Path:
        """The run folder."""
        return self.run_dir or Path("runs", f"{self.name().replace('/', '-')}-{self.seed}")

    def unused(self) -> set[str]:
        """Flags that have no effect on this run, and so are not recorded."""
        return set()

    def filled(self, defaults: Mapping[str, object]) -> Self:
        """These settings, with those that are `None` taken from `defaults`."""
        left_out = {name for name, value in vars(self).items() if value is None}
        values: dict[str, Any] = {name: defaults[name] for name in left_out & defaults.keys()}
        return dataclasses.replace(self, **values)

    def env_arguments(self) -> dict[str, Any]:
        """What `--env-kwargs` holds."""
        try:
            found = json.loads(self.env_kwargs or "{}")
        except json.JSONDecodeError:
            found = None
        if not isinstance(found, dict):
            raise InputError(
                f"""--env-kwargs must be a JSON object, such as '{{"g": 3.7, "flat": true}}', """
                f"got {self.env_kwargs!r}"
            )
        return found

    def recorded(self) -> dict[str, Any]:
        """The flags that go into `config.json`, each in one spelling."""
        flags = dataclasses.asdict(self) | {"env_kwargs": self.env_arguments() or None}
        flags["action_repeat"] = None if self.action_repeat == 1 else self.action_repeat
        return {k: v for k, v in flags.items() if k not in {"run_dir", "like", *self.unused()}}


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunSettings(ScriptSettings):
    """The flags of every script that trains an agent."""

    env: str
    """A Gymnasium id, or module:Id."""
    steps: int | None
    """The agent's steps in all."""
    max_path_length: int | None = None
    """Steps after which an episode is cut. By default, only the environment ends it."""
    start_from: Path | None = None
    """Another run's folder, or a snapshot, whose weights this run begins with."""
    eval_every: int = 0
    """Steps between evaluations, whose best policy is kept as best.pkl. 0 turns them off."""
    eval_episodes: int = 10
    video: bool = False
    """Film the first episode of each evaluation."""
    histogram_every: int = 0
    """If not 0, the steps between histograms of weights and gradients."""
    wandb: str | None = None
    """A Weights & Biases project to log to."""
    accept_changes: bool = False
    """Resume although the environment was edited, and go on in the edited one."""

    @property
    def task(self) -> str:
        """`env`, without the module that registers it."""
        return self.env.rpartition(":")[2]

    def name(self) -> str:
        return f"{self.script_name()}-{self.task}"


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelFreeRun(RunSettings):
    """A model-free script's `Settings` derive from those of its agent, and then from this."""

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

    @classmethod
    def names(cls) -> set[str]:
        """The flags that are settings of the agent. Those of the agent's class override this."""
        return set()

    def for_agent(self, **replaced: object) -> dict[str, Any]:
        """The agent's keyword arguments. A flag whose default is `None` is left out until given."""
        optional = {field.name for field in dataclasses.fields(self) if field.default is None}
        names = {*self.names(), "seed", "backbone", "model", "bonus", "replay"}
        own = {
            name: value
            for name, value in vars(self).items()
            if name in names and not (value is None and name in optional)
        }
        own |= replaced
        if not self.curiosity and self.curiosity_beta != ICM.beta:
            raise InputError("--curiosity-beta is the size of a bonus: give --curiosity too")
        if self.curiosity:
            if own.get("bonus") is not None:
                raise InputError("this method has a bonus already: leave --curiosity out")
            own["bonus"] = {"icm": ICM, "rnd": RND}[self.curiosity](beta=self.curiosity_beta)
        return own
