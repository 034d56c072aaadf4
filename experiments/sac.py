"""Soft actor-critic."""

import dataclasses

import tfrl
from tfrl import script


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(script.SoftSettings, script.ModelFreeRun):
    """Learn a policy that keeps its entropy up: SAC for a Box of actions, or discrete SAC.

    The same command on the same folder resumes the run, and a larger --steps trains on. A setting
    left at None takes the default of that agent, which config.json records.
    """

    env: str = "Pendulum-v1"
    """A Gymnasium id, or module:Id."""
    steps: int = 20_000
    """The agent's steps in all."""
    learning_rate: float | None = None  # type: ignore[assignment]
    decay_steps: int | None = None  # type: ignore[assignment]
    """If not 0, the steps over which learning rates fall to decay_to of their start."""
    update_every: int | None = None  # type: ignore[assignment]
    """Environment steps between rounds of updates."""
    n_step: int | None = None  # type: ignore[assignment]
    """Rewards that are summed before a target bootstraps."""
    tau: float | None = None  # type: ignore[assignment]
    """The share of the way that a target moves after each update."""

    noise_sigma: float | None = None
    """For a Box: the size of a step of Ornstein-Uhlenbeck noise that is added to the actions."""
    noise_theta: float | None = None
    """For a Box: that noise's pull towards zero."""
    target_entropy: float | None = None
    """For a Box. Default: minus the size of an action."""
    entropy_share: float | None = None
    """For a Discrete: the target entropy, as a share of that of uniform actions."""

    @classmethod
    def names(cls) -> set[str]:
        return script.SACSettings.names() | script.DiscreteSACSettings.names()


def main(s: Settings) -> None:
    """Train."""
    import gymnasium as gym

    with script.make_env(s, s.env) as env:
        is_discrete = isinstance(env.action_space, gym.spaces.Discrete)
        s = s.filled(vars(script.DiscreteSACSettings() if is_discrete else script.SACSettings()))
        agent = (tfrl.DiscreteSAC if is_discrete else tfrl.SAC)(env, **s.for_agent())
        script.train(s, agent, env)


if __name__ == "__main__":
    script.run(Settings, main)
