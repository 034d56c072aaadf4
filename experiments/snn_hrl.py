"""SNN-HRL."""

import dataclasses
import warnings

import tfrl
from tfrl.agents.hierarchy_settings import SNNHRLSettings
from tfrl.cli import model_free
from tfrl.cli.script import run_script


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(SNNHRLSettings, model_free.ModelFreeRun):
    """Train skills, freeze them, and train a manager. Flags with lo are for the skills.

    The same command on the same folder resumes the run, and a larger --steps trains on.
    """

    env: str = "tfrl/SlipperyFourRooms-v0"
    """A Gymnasium id, or module:Id, with Discrete states."""
    steps: int = 150_000
    """Environment steps in all."""
    n_envs: int = 8
    """Copies of the environment that step together."""


def main(settings: Settings) -> None:
    """Train."""
    if settings.steps <= settings.pretrain_steps:
        warnings.warn(
            "this run ends before the manager starts to learn: go on with more --steps than "
            f"{settings.pretrain_steps}, or lower --pretrain-steps",
            stacklevel=1,
        )
    model_free.run(settings, "snn_hrl", tfrl.SNNHRL, model_free.make(settings.env))


if __name__ == "__main__":
    run_script(Settings, main)
