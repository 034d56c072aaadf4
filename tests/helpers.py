"""Running code in other processes."""

import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT / "tests")}


def python(*args, check=True, cwd=None, executable=sys.executable):
    """Run a fresh interpreter that can import `toys`."""
    done = subprocess.run(
        [executable, *map(str, args)], capture_output=True, text=True, env=ENVIRONMENT, cwd=cwd
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def script(code, cwd):
    """Run `code` as the main script of a fresh process, and return what it prints."""
    return python("-c", textwrap.dedent(code), cwd=cwd).stdout


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


def column(paths, key):
    return np.concatenate([path[key] for path in paths])


def transitions(paths):
    return [column(paths, key) for key in ("observations", "actions", "next_observations")]
