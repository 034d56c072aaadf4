"""Settings whose default in a script differs from the one in stored runs.

Stored runs have the agent class's value without any flag that says so. They must resume by the same
command, and be compared with their like.
"""

import contextlib
import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tfrl
from tfrl.agents.aup_settings import AUPSettings
from tfrl.agents.settings import REINFORCESettings
from tfrl.errors import InputError


@dataclasses.dataclass(frozen=True)
class _Revised:
    script: str
    settings_type: type
    name: str
    new: float
    only_where: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """The other settings of the runs that `new` is for."""

    @property
    def old(self) -> float:
        return getattr(self.settings_type, self.name)

    def for_run(self, path: Path) -> float:
        """The value for the run in that folder, which need not exist."""
        return self.old if self._is_old(path) else self.new

    def flags_in_comparison(self, root: Path) -> list[str]:
        """The flags that keep new runs comparable with those in `root`, by `compare`'s names."""
        for path in root.glob(f"{self.script}-*"):
            with contextlib.suppress(InputError):  # A damaged run stops nothing unless asked for.
                if not re.search(self.name.replace("_", "[-_]"), path.name) and self._is_old(path):
                    return [f"--{self.name.replace('_', '-')}", str(self.old)]
        return []

    def _is_old(self, path: Path) -> bool:
        from tfrl.training.run_folder import RunFolder

        folder = RunFolder(path)
        if not folder.checkpoint.exists():
            return False
        if config := folder.read_config():
            return all(
                config.get(k) == v for k, v in {self.name: self.old, **self.only_where}.items()
            )
        saved = tfrl.load(folder.checkpoint)  # A run resumes from this alone, too.
        agent: Any = saved.get("agent") if isinstance(saved, dict) else None
        settings = getattr(agent, "_config", None)
        if not isinstance(settings, self.settings_type) or getattr(settings, self.name) != self.old:
            return False
        # A checkpoint names no preset, but it shows which agent is wrapped.
        wrapped = self.only_where.get("agent")
        return wrapped is None or type(agent._agent).__name__.lower() == wrapped


# At the class's rate, the noise of single episodes keeps spoiling a policy that solves its task.
REINFORCE_RATE = _Revised("reinforce", REINFORCESettings, "learning_rate", 5e-4)
# At the class's first lambda, PPO sometimes learns to wait before it has found the safe way.
AUP_LAMBDA = _Revised(
    "aup", AUPSettings, "lambda_start", 0.2, {"preset": "gridworld", "agent": "ppo"}
)
