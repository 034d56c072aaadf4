"""Reading and resuming the stored files of format version 1."""

import contextlib
import re
import shutil
import zlib

import numpy as np
from helpers import ROOT

from tfrl.cli.main import main

STORED = ROOT / "tests" / "fixtures" / "format_1"
SMALL = "--hidden-sizes 2 --max-path-length=4 --eval-every=12 --eval-episodes=1 --batch-size=4"


def outputs(sampler):
    """The actions of the next steps, and the weights after learning from them."""
    agent, actions = sampler.policy, []
    for _ in range(6):
        agent.observe(step := sampler.step())
        agent.update()
        actions.append(step.actions)
    return np.concatenate([*actions, *agent.get_param_values().values()], axis=None)


def assert_no_module_path(name):
    data = (STORED / name).read_bytes()
    assert data.count(b"tfrl.") == data.count(b"tfrl.snapshots") >= 1
    for start in re.finditer(b"\x78\x01", data):  # Blueprints are compressed.
        with contextlib.suppress(zlib.error):
            assert b"tfrl." not in zlib.decompressobj().decompress(
                memoryview(data)[start.start() :]
            )


def resumed(name, command, steps, tmp_path):
    """A copy of a stored run, after checking that training on adds to its episodes."""
    run = shutil.copytree(STORED / name, tmp_path / "run")
    before = (run / "progress.csv").read_text()

    main([*command.split(), f"--steps={steps}", f"--run-dir={run}"])

    after = (run / "progress.csv").read_text()
    assert after.startswith(before) and len(after) > len(before)
    return run
