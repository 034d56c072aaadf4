"""What every command does first and last: quiet libraries, and errors without tracebacks."""

import argparse
import contextlib
import dataclasses
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import tyro

import tfrl
from tfrl import checks
from tfrl.errors import InputError, brief

Settings = TypeVar("Settings")
# Fields that `tfrl.train` takes, and records, by itself.
_OF_TRAINING = (
    *("seed", "max_path_length", "n_envs", "n_parallel", "start_from", "eval_every"),
    *("eval_episodes", "video", "histogram_every", "wandb", "curriculum", "ray_address"),
    "accept_changes",
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunSettings:
    """The flags of every script that trains an agent."""

    env: str
    """A Gymnasium id, or module:Id."""
    steps: int | None
    """Environment steps in all."""
    seed: int = 0
    run_dir: Path | None = None
    """Default: runs/SCRIPT-ENV-SEED."""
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

    def unused(self) -> set[str]:
        """Flags that have no effect on this run, and so are not recorded."""
        return set()


def train_as(
    settings: Any, agent: Any, env: Any, hooks: Sequence[Any] = (), **recorded: Any
) -> list[dict[str, Any]]:
    """`tfrl.train` as a script's `settings` say. They are recorded, along with `recorded`."""
    flags = dataclasses.asdict(settings)
    recorded |= {name: value for name, value in flags.items() if name not in settings.unused()}
    steps, run_dir = recorded.pop("steps"), recorded.pop("run_dir")
    options = {name: recorded.pop(name) for name in _OF_TRAINING if name in recorded}
    return tfrl.train(agent, env, steps, run_dir, settings=recorded, hooks=hooks, **options)


def report_on_model(agent: Any, run_dir: Path, is_trained: bool) -> None:
    """After a model-based run: draw its model's report, or say why nothing was fitted."""
    if not is_trained:
        warnings.warn(
            "the policy is untrained, because the first fit waits for an episode to end after "
            "--random-steps. Raise --steps, or start a run with fewer --random-steps or a shorter "
            "--max-path-length",
            stacklevel=1,
        )
    if agent.report is not None:
        agent.report.plot(run_dir / "model_report.png")


@contextlib.contextmanager
def command() -> Iterator[None]:
    """Run a command. Bad input exits with status 2, and Ctrl-C with 130."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # On some CPUs TensorFlow turns oneDNN on, and says so whatever the log level is.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    for library in ("JAX", "PYTORCH", "TENSORFLOW"):  # SafeLife's score would import them all.
        os.environ.setdefault(f"POT_BACKEND_DISABLE_{library}", "1")
    if "" not in sys.path:
        sys.path.append("")  # So that --env module:Id finds a module in the current folder.
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            yield
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except MemoryError as error:
        print(f"error: out of memory ({brief(error)}): lower the largest setting", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)


def run_script(
    settings_type: type[Settings],
    main: Callable[[Settings], None],
    args: Sequence[str] | None = None,
    prog: str | None = None,
) -> None:
    """Parse a flag for each field of the dataclass `settings_type`, and call `main`.

    If the class has `chosen_by(args)`, that gives the dataclass to use in its place, or an instance
    that holds the defaults.
    """
    with command():
        found: Any = settings_type
        if chosen_by := getattr(settings_type, "chosen_by", None):
            found = chosen_by(sys.argv[1:] if args is None else args)
        if isinstance(found, type):
            main(tyro.cli(found, args=args, prog=prog))
        else:
            main(tyro.cli(type(found), default=found, args=args, prog=prog))


def flag_value(args: Sequence[str], flag: str, default: str) -> str:
    """One flag among `args`, for a `chosen_by`."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument(flag, dest="value", default=default)
    return parser.parse_known_args(args)[0].value


def chosen(args: Sequence[str], flag: str, default: str, options: Mapping[str, Any]) -> Any:
    """The entry of `options` that a flag names."""
    checks.choice(flag, value := flag_value(args, flag, default), options)
    return options[value]


def filled(settings: Any, script: str, task: str, defaults: Mapping[str, Any]) -> Any:
    """`settings`, with those left at None taken from `defaults`, and a name for the run folder."""
    folder = Path("runs", f"{script}-{task.replace('/', '-')}-{settings.seed}")
    values = {"run_dir": folder, **defaults}
    return dataclasses.replace(
        settings,
        **{name: value for name, value in values.items() if getattr(settings, name) is None},
    )


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)
