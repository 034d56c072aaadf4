"""REINFORCE."""

import dataclasses

import tfrl
from tfrl.agents.settings import REINFORCESettings
from tfrl.cli import model_free
from tfrl.cli.script import run_script


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(REINFORCESettings, model_free.ModelFreeRun):
    """Follow the plain policy gradient, after each episode.

    The same command on the same folder resumes the run, and a larger --steps trains on.
    """

    env: str = "CartPole-v1"
    """A Gymnasium id, or module:Id."""
    steps: int = 300_000
    """Environment steps in all."""


def main(settings: Settings) -> None:
    """Train."""
    model_free.run(settings, "reinforce", tfrl.REINFORCE, model_free.make(settings.env))


if __name__ == "__main__":
    run_script(Settings, main)
