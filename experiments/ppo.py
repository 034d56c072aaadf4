"""Proximal policy optimisation."""

import dataclasses

import tfrl
from tfrl.agents.settings import PPOSettings
from tfrl.cli import model_free
from tfrl.cli.script import run_script


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(PPOSettings, model_free.ModelFreeRun):
    """Follow a clipped policy gradient, for discrete or continuous actions.

    The same command on the same folder resumes the run, and a larger --steps trains on.
    """

    env: str = "CartPole-v1"
    """A Gymnasium id, or module:Id."""
    steps: int = 100_000
    """Environment steps in all."""
    n_envs: int = 8
    """Copies of the environment that step together."""


def main(settings: Settings) -> None:
    """Train."""
    model_free.run(settings, "ppo", tfrl.PPO, model_free.make(settings.env))


if __name__ == "__main__":
    run_script(Settings, main)
