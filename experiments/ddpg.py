"""DDPG with Ornstein-Uhlenbeck noise."""

import dataclasses

import tfrl
from tfrl import script


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(script.DDPGSettings, script.ModelFreeRun):
    """Learn a deterministic policy for continuous actions.

    The same command on the same folder resumes the run, and a larger --steps trains on.
    """

    env: str = "Pendulum-v1"
    """A Gymnasium id, or module:Id."""
    steps: int = 20_000
    """The agent's steps in all."""


def main(s: Settings) -> None:
    """Train."""
    with script.make_env(s, s.env) as env:
        agent = tfrl.DDPG(env, **s.for_agent())
        script.train(s, agent, env)


if __name__ == "__main__":
    script.run(Settings, main)
