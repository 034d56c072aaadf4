"""PPO that reads BabyAI's missions, and climbs its curriculum."""

import dataclasses
from typing import Any

import tfrl
from tfrl import script

LADDER = "tfrl/BabyAI-v0"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(script.PPOSettings, script.ModelFreeRun):
    """Train on a ladder of levels, and advance as each is mastered.

    The same command on the same folder resumes the run, and a larger --steps trains on.
    """

    env: str = LADDER
    """The ladder of --levels, or the id of a single level."""
    steps: int = 200_000
    """The agent's steps in all."""
    levels: tuple[str, ...] | None = None
    """The ids of the ladder, easiest first. Default: BabyAI's first five."""
    advance_at: float = 0.9
    """The share of successes that passes a level."""
    advance_episodes: int = 100
    """The latest episodes of a level that count."""
    shuffle_missions: bool = False
    """Show the missions of other episodes, to see whether they are read."""
    eval_every: int = 50_000
    """Steps between evaluations, whose best policy is kept as best.pkl. 0 turns them off."""
    eval_episodes: int = 100
    n_envs: int = 16
    """Copies of the environment that step together."""
    hidden_sizes: tuple[int, ...] = (128,)
    """Layer widths of the policy and of the critic."""
    batch_size: int = 128
    epochs: int = 4
    entropy_weight: float = 0.003
    discount: float = 0.95


def main(s: Settings) -> None:
    """Train."""
    script.within("advance_at", s.advance_at, 0, 1)
    script.integers(1, advance_episodes=s.advance_episodes)
    if s.levels and s.env != LADDER:
        raise script.InputError("--env names a single level and --levels several: give one of them")
    levels = s.levels if s.env == LADDER else (s.env,)
    chosen: dict[str, Any] = {"levels": levels} if levels else {}
    with script.make_env(s, LADDER, shuffle_missions=s.shuffle_missions, **chosen) as env:
        agent = tfrl.PPO(env, **s.for_agent())
        script.train(s, agent, env, [script.Promotion(s.advance_at, s.advance_episodes)])


if __name__ == "__main__":
    script.run(Settings, main)
