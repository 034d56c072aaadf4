"""Proximal policy optimisation."""

import dataclasses

import tfrl
from tfrl import script


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(script.PPOSettings, script.ModelFreeRun):
    """Follow a clipped policy gradient, for discrete or continuous actions.

    The same command on the same folder resumes the run, and a larger --steps trains on.
    """

    env: str = "CartPole-v1"
    """A Gymnasium id, or module:Id."""
    steps: int = 100_000
    """The agent's steps in all."""
    n_envs: int = 8
    """Copies of the environment that step together."""


def main(s: Settings) -> None:
    """Train."""
    with script.make_env(s, s.env) as env:
        agent = tfrl.PPO(env, **s.for_agent())
        script.train(s, agent, env)


if __name__ == "__main__":
    script.run(Settings, main)
