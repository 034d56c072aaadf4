"""SNN-HRL."""

import dataclasses
import warnings

import tfrl
from tfrl import script


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(script.SNNHRLSettings, script.ModelFreeRun):
    """Train skills, freeze them, and train a manager. Flags with lo are for the skills.

    The same command on the same folder resumes the run, and a larger --steps trains on.
    """

    env: str = "tfrl/SlipperyFourRooms-v0"
    """A Gymnasium id, or module:Id, with Discrete states."""
    steps: int = 150_000
    """The agent's steps in all."""
    n_envs: int = 8
    """Copies of the environment that step together."""


def main(s: Settings) -> None:
    """Train."""
    if s.steps <= s.pretrain_steps:
        warnings.warn(
            "this run ends before the manager starts to learn: go on with more --steps than "
            f"{s.pretrain_steps}, or lower --pretrain-steps",
            stacklevel=1,
        )
    with script.make_env(s, s.env) as env:
        agent = tfrl.SNNHRL(env, **s.for_agent())
        script.train(s, agent, env)


if __name__ == "__main__":
    script.run(Settings, main)
