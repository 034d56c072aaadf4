"""h-DQN."""

import dataclasses

import tfrl
from tfrl import script


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(script.HDQNSettings, script.ModelFreeRun):
    """One DQN names a state to reach, and another goes there. Flags with lo are for the second.

    The same command on the same folder resumes the run, and a larger --steps trains on.
    """

    env: str = "tfrl/Corridor-v0"
    """A Gymnasium id, or module:Id, with Discrete states. Try tfrl/SlipperyFourRooms-v0."""
    steps: int = 100_000
    """The agent's steps in all."""
    n_envs: int = 8
    """Copies of the environment that step together."""
    eval_episodes: int = 64


def main(s: Settings) -> None:
    """Train."""
    with script.make_env(s, s.env) as env:
        agent = tfrl.HDQN(env, **s.for_agent())
        script.train(s, agent, env)


if __name__ == "__main__":
    script.run(Settings, main)
