"""RL²: recurrent PPO that learns to learn a task within a trial."""

import dataclasses

import tfrl
from tfrl import script


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(script.PPOSettings, script.ModelFreeRun):
    """Train on trials of several episodes. The environment's set_task() draws each one's task.

    The same command on the same folder resumes the run, and a larger --steps trains on.
    """

    env: str = "tfrl/Bandit-v0"
    """A Gymnasium id, or module:Id."""
    steps: int = 50_000
    """The agent's steps in all."""
    episodes_per_trial: int = 10
    n_envs: int = 16
    """Copies of the environment that step together."""
    rollout_steps: int = 960
    """Steps of all environments together in a round."""
    batch_size: int = 240
    epochs: int = 4
    learning_rate: float = 3e-3
    gae_lambda: float = 0.5
    entropy_weight: float = 0.02
    memory_size: int = 32
    """The width of the GRU that runs through each trial."""
    sequence_length: int = 20
    """Steps that gradients flow back through the memory."""


def main(s: Settings) -> None:
    """Train."""
    import gymnasium as gym

    with script.make_env(s, s.env) as env:
        if len(env.observation_space.shape or ()) != 1 and env.observation_space.is_np_flattenable:
            env = gym.wrappers.FlattenObservation(env)
        trials = tfrl.Trials(tfrl.RL2Env(env, normalization_scale=1.0), s.episodes_per_trial)
        agent = tfrl.PPO(trials, **s.for_agent())
        script.train(s, agent, trials)


if __name__ == "__main__":
    script.run(Settings, main)
