"""What several test modules share."""

import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import pytest

import tfrl
from tfrl.cli.main import main

ROOT = Path(__file__).parents[2]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT / "tests" / "support")}


def python(*args, check=True, cwd=None, executable=sys.executable, plain=False):
    """Run a fresh interpreter that can import `toys`; if `plain`, without TensorFlow's settings."""
    env = {k: v for k, v in ENVIRONMENT.items() if not (plain and k.startswith("TF_"))}
    done = subprocess.run(
        [executable, *map(str, args)], capture_output=True, text=True, env=env, cwd=cwd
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


def fails(capsys, *args):
    """Run the command in this process, and return its one line of complaint."""
    with pytest.raises(SystemExit) as caught:
        main(list(map(str, args)))
    message = capsys.readouterr().err.strip().splitlines()[-1]
    assert caught.value.code == 2 and message.startswith("error: ") and len(message) < 400
    return message


def reloaded(obj, folder):
    tfrl.save(obj, folder / "object.pkl")
    return tfrl.load(folder / "object.pkl")


def blobs(count, size=(16, 16), seed=0):
    """Grey pictures of a bright spot, and where it is."""
    places = np.random.default_rng(seed).uniform(3, np.subtract(size, 3), (count, 2))
    grid = np.stack(np.indices(size), axis=-1)
    glow = np.exp(-np.square(grid - places[:, None, None]).sum(axis=-1) / 4)
    return np.rint(255 * glow).astype(np.uint8)[..., None], places


def same_params(a, b):
    ours, theirs = a.get_param_values(), b.get_param_values()
    return ours.keys() == theirs.keys() and all(np.array_equal(ours[k], theirs[k]) for k in ours)
