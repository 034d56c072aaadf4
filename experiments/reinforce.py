"""REINFORCE."""

import dataclasses

import tfrl
from tfrl.agents.settings import REINFORCESettings
from tfrl.cli import model_free
from tfrl.cli.revised_defaults import REINFORCE_RATE
from tfrl.cli.script import filled, run_script


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(REINFORCESettings, model_free.ModelFreeRun):
    """Follow the plain policy gradient, after each episode.

    The same command on the same folder resumes the run, and a larger --steps trains on.
    """

    env: str = "CartPole-v1"
    """A Gymnasium id, or module:Id."""
    steps: int = 300_000
    """Environment steps in all."""
    learning_rate: float | None = None  # type: ignore[assignment]
    """Default: 5e-4, or 2e-3 for a stored run that has that rate."""


def main(settings: Settings) -> None:
    """Train."""
    task = settings.env.rpartition(":")[2]
    rate = REINFORCE_RATE.for_run(filled(settings, "reinforce", task, {}).run_dir)
    settings = filled(settings, "reinforce", task, {"learning_rate": rate})
    model_free.run(settings, "reinforce", tfrl.REINFORCE, model_free.make(settings.env))


if __name__ == "__main__":
    run_script(Settings, main)
