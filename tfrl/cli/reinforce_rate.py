"""The learning rate that `experiments/reinforce.py` takes when it is given none.

At the class's rate, the noise of single episodes goes on spoiling a policy that has solved its
task, so new runs take a lower one. Stored runs have the class's rate without any flag that says so.
They must resume by the same command, and be compared with their like.
"""

import contextlib
import re
from pathlib import Path

import tfrl
from tfrl.agents.settings import REINFORCESettings
from tfrl.errors import InputError

_NEW = 5e-4
_OF_CLASS = REINFORCESettings.learning_rate


def for_run(path: Path) -> float:
    """The rate for the run in that folder, which need not exist."""
    return _OF_CLASS if _stored(path) == _OF_CLASS else _NEW


def flags_in_comparison(root: Path) -> list[str]:
    """The flags that keep new runs comparable with those stored in `root`, by `compare`'s names."""
    for path in root.glob("reinforce-*"):
        with contextlib.suppress(InputError):  # A damaged run that is not asked for stops nothing.
            if not re.search("learning[-_]rate", path.name) and for_run(path) == _OF_CLASS:
                return ["--learning-rate", str(_OF_CLASS)]
    return []


def _stored(path: Path) -> float | None:
    from tfrl.training.run_folder import RunFolder

    folder = RunFolder(path)
    if not folder.checkpoint.exists():
        return None
    if config := folder.read_config():
        return config.get("learning_rate")
    saved = tfrl.load(folder.checkpoint)  # A run resumes from this alone, too.
    agent = saved.get("agent") if isinstance(saved, dict) else None
    return agent._config.learning_rate if isinstance(agent, tfrl.REINFORCE) else None
