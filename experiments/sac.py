"""Soft actor-critic."""

import dataclasses

import tfrl
from tfrl.agents.settings import SACSettings
from tfrl.cli import model_free
from tfrl.cli.script import run_script


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(SACSettings, model_free.ModelFreeRun):
    """Learn a policy that keeps its entropy up.

    The same command on the same folder resumes the run, and a larger --steps trains on.
    """

    env: str = "Pendulum-v1"
    """A Gymnasium id, or module:Id."""
    steps: int = 20_000
    """Environment steps in all."""


def main(settings: Settings) -> None:
    """Train."""
    model_free.run(settings, "sac", tfrl.SAC)


if __name__ == "__main__":
    run_script(Settings, main)
