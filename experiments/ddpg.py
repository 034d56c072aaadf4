"""DDPG with Ornstein-Uhlenbeck noise."""

import dataclasses

import tfrl
from tfrl.agents.settings import DDPGSettings
from tfrl.cli import model_free
from tfrl.cli.script import run_script


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(DDPGSettings, model_free.ModelFreeRun):
    """Learn a deterministic policy for continuous actions.

    The same command on the same folder resumes the run, and a larger --steps trains on.
    """

    env: str = "Pendulum-v1"
    """A Gymnasium id, or module:Id."""
    steps: int = 20_000
    """Environment steps in all."""


def main(settings: Settings) -> None:
    """Train."""
    model_free.run(settings, "ddpg", tfrl.DDPG, model_free.make(settings.env))


if __name__ == "__main__":
    run_script(Settings, main)
