"""REINFORCE."""

import dataclasses

import tfrl
from tfrl import script


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(script.REINFORCESettings, script.ModelFreeRun):
    """Follow the plain policy gradient, after each round of whole episodes.

    The same command on the same folder resumes the run, and a larger --steps trains on.
    """

    env: str = "CartPole-v1"
    """A Gymnasium id, or module:Id."""
    steps: int = 300_000
    """The agent's steps in all."""
    learning_rate: float = 5e-4
    rollout_steps: int = 300
    """The fewest steps in a round. 1 means an update after each episode."""


def main(s: Settings) -> None:
    """Train."""
    with script.make_env(s, s.env) as env:
        agent = tfrl.REINFORCE(env, **s.for_agent())
        script.train(s, agent, env)


if __name__ == "__main__":
    script.run(Settings, main)
