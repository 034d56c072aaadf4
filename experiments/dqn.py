"""DQN and Double DQN."""

import dataclasses
from pathlib import Path

import tfrl
from tfrl import script


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(script.DQNSettings, script.ModelFreeRun):
    """Learn the values of discrete actions. --no-double gives the plain DQN.

    The same command on the same folder resumes the run, and a larger --steps trains on.
    """

    env: str = "CartPole-v1"
    """A Gymnasium id, or module:Id."""
    steps: int = 100_000
    """The agent's steps in all."""
    model: Path | None = None
    """A .keras model from an observation to action values, in place of the built-in network."""
    n_step: int | None = None  # type: ignore[assignment]
    """Rewards that are summed before a target bootstraps. Default: 5, or 1 for a team."""


def main(s: Settings) -> None:
    """Train a DQN, or a team where the environment has `action_counts`, as tfrl/Routing-v0 does."""
    with script.make_env(s, s.env) as env:
        is_team = env.has_wrapper_attr("action_counts")
        s = s.filled(vars(script.TeamSettings() if is_team else script.DQNSettings()))
        agent = (tfrl.DQNTeam if is_team else tfrl.DQN)(env, **s.for_agent())
        script.train(s, agent, env)


if __name__ == "__main__":
    script.run(Settings, main)
