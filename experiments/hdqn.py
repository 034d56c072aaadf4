"""h-DQN."""

import dataclasses

import tfrl
from tfrl.agents.hierarchy_settings import HDQNSettings
from tfrl.cli import model_free
from tfrl.cli.script import run_script


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(HDQNSettings, model_free.ModelFreeRun):
    """One DQN names a state to reach, and another goes there. Flags with lo are for the second.

    The same command on the same folder resumes the run, and a larger --steps trains on.
    """

    env: str = "tfrl/Corridor-v0"
    """A Gymnasium id, or module:Id, with Discrete states. Try tfrl/SlipperyFourRooms-v0."""
    steps: int = 100_000
    """Environment steps in all."""
    n_envs: int = 8
    """Copies of the environment that step together."""
    eval_episodes: int = 64


def main(settings: Settings) -> None:
    """Train."""
    model_free.run(settings, "hdqn", tfrl.HDQN, model_free.make(settings.env))


if __name__ == "__main__":
    run_script(Settings, main)
