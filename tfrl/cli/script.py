"""What every command does first and last: quiet libraries, and errors without tracebacks."""

import contextlib
import dataclasses
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import tyro

from tfrl.errors import InputError

Settings = TypeVar("Settings")


@contextlib.contextmanager
def command() -> Iterator[None]:
    """Run a command. Bad input exits with status 2, and Ctrl-C with 130."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    if "" not in sys.path:
        sys.path.append("")  # So that --env module:Id finds a module in the current folder.
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            yield
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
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
    """Parse a flag for each field of the dataclass `settings_type`, and call `main`."""
    with command():
        main(tyro.cli(settings_type, args=args, prog=prog))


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
