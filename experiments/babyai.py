"""PPO that reads BabyAI's missions, and climbs its curriculum."""

import dataclasses

import tfrl
from tfrl import checks
from tfrl.agents.settings import PPOSettings
from tfrl.cli import model_free
from tfrl.cli.script import run_script
from tfrl.errors import InputError

LADDER = "tfrl/BabyAI-v0"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(PPOSettings, model_free.ModelFreeRun):
    """Train on a ladder of levels, and advance as each is mastered.

    The same command on the same folder resumes the run, and a larger --steps trains on.
    """

    env: str = LADDER
    """The ladder of --levels, or the id of a single level."""
    steps: int = 200_000
    """Environment steps in all."""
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


def main(settings: Settings) -> None:
    """Train."""
    from tfrl.training.curricula import Promotion

    checks.within("advance_at", settings.advance_at, 0, 1)
    checks.integers(1, advance_episodes=settings.advance_episodes)
    if settings.levels and settings.env != LADDER:
        raise InputError("--env names a single level and --levels several: give one of them")
    levels = settings.levels if settings.env == LADDER else (settings.env,)
    chosen = {"levels": levels} if levels else {}
    env = model_free.make(LADDER, shuffle_missions=settings.shuffle_missions, **chosen)
    promotion = Promotion(settings.advance_at, settings.advance_episodes)
    model_free.run(settings, "babyai", tfrl.PPO, env, [promotion])


if __name__ == "__main__":
    run_script(Settings, main)
