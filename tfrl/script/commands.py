"""What every command does first and last: flags, quiet libraries, and errors in one line."""

import argparse
import contextlib
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import tyro

from tfrl import checks
from tfrl.errors import InputError, brief
from tfrl.script.flags import ScriptSettings
from tfrl.script.stored import stored_flags, with_values

Settings = TypeVar("Settings", bound=ScriptSettings)
Option = TypeVar("Option")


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


def run(
    settings_type: type[ScriptSettings],
    main: Callable[[Settings], None],
    args: Sequence[str] | None = None,
    prog: str | None = None,
) -> None:
    """Parse a flag for each field of the dataclass `settings_type`, and call `main`.

    Where the run folder holds a run, flags that are left out take the values that it recorded.
    `InputError` and Ctrl-C end the command with one line, and without a traceback.

    Args:
        args: by default, those of the command line.
    """
    args = sys.argv[1:] if args is None else list(args)
    with command():
        # A flag that decides the others is needed before the folder's default name is known.
        stored = _stored(*(flag_value(args, flag, "") for flag in ("--run-dir", "--like")))
        settings = _parsed(settings_type, args, prog, stored)
        if (own := _stored(settings.folder, settings.like)) != stored:
            settings = _parsed(settings_type, args, prog, own)
        main(settings)


def flag_value(args: Sequence[str], flag: str, default: str) -> str:
    """One flag among `args`, for a `chosen_by`."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument(*{flag, "--" + flag[2:].replace("-", "_")}, dest="value", default=default)
    return parser.parse_known_args(args)[0].value


def chosen(args: Sequence[str], flag: str, default: str, options: Mapping[str, Option]) -> Option:
    """The entry of `options` that a flag names, for a `chosen_by`."""
    checks.choice(flag, value := flag_value(args, flag, default), options)
    return options[value]


def _stored(run_dir: Path | str, like: Path | str | None) -> dict[str, Any]:
    found = stored_flags(Path(run_dir)) if run_dir else {}
    if found or not like:
        return found
    if not (found := stored_flags(Path(like))):
        raise InputError(f"--like needs the folder of a run, and {like} holds none")
    return {name: value for name, value in found.items() if name != "seed"}


def _parsed(
    settings_type: type[ScriptSettings], args: list[str], prog: str | None, stored: dict[str, Any]
) -> Any:
    if stored.get("script", name := settings_type.script_name()) != name:
        stored = {}  # Training refuses it by the script's name.
    words = [f"--{name}={value}" for name, value in stored.items() if isinstance(value, str)]
    found = settings_type.chosen_by([*words, *args])
    if isinstance(found, type) and not stored:
        return tyro.cli(found, args=args, prog=prog)
    defaults = with_values(found() if isinstance(found, type) else found, stored)
    settings = tyro.cli(type(defaults), default=defaults, args=args, prog=prog)
    if stale := settings.unused() & stored.keys():  # A flag that was given has made them so.
        return _parsed(settings_type, args, prog, {k: stored[k] for k in stored.keys() - stale})
    return settings


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)
