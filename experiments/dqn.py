"""DQN and Double DQN."""

import dataclasses
from pathlib import Path

import tfrl
from tfrl.agents.settings import DQNSettings
from tfrl.cli import model_free
from tfrl.cli.script import run_script


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(DQNSettings, model_free.ModelFreeRun):
    """Learn the values of discrete actions. --no-double gives the plain DQN.

    The same command on the same folder resumes the run, and a larger --steps trains on.
    """

    env: str = "CartPole-v1"
    """A Gymnasium id, or module:Id."""
    steps: int = 100_000
    """Environment steps in all."""
    model: Path | None = None
    """A .keras model from an observation to action values, in place of the built-in network."""
    n_step: int | None = None  # type: ignore[assignment]
    """Rewards that are summed before a target bootstraps. Default: 5, or 1 for a team."""


def main(settings: Settings) -> None:
    """Train a DQN, or a team where the environment has `action_counts`, as tfrl/Routing-v0 does."""
    env = model_free.make(settings.env)
    agent_type = tfrl.DQNTeam if env.has_wrapper_attr("action_counts") else tfrl.DQN
    model_free.run(settings, "dqn", agent_type, env)


if __name__ == "__main__":
    run_script(Settings, main)
