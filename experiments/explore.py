"""Methods for sparse rewards, side by side with plain Double DQN."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, Literal

from tyro.conf import OmitArgPrefixes as Flat

import tfrl
from tfrl import BonusReplay, CountBonus, RankedReplay, SetReplay, script

ROOMS = ("tfrl/FourRooms-v0", "tfrl/SlipperyFourRooms-v0")
GRIDS = ("tfrl/Maze-v0", "tfrl/Room-v0", "tfrl/Chain-v0", *ROOMS)
COUNTS_ONLY = CountBonus(beta=0.0)  # For the maps.
OPTIMISM = CountBonus(beta=0.0, optimism=0.1)
REWARD = CountBonus(beta=0.03)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(script.ModelFreeRun):
    """The flags of every method."""

    agent: ClassVar[str] = "DQN"

    method: str = "count"
    """count, dqn, reward, optimism, epsilon, prioritized, bonus-replay, set-replay, options, nec,
    model, goal or sac. With --help, it shows the flags of that method."""
    env: str = "tfrl/Maze-v0"
    """A Gymnasium id, or module:Id. Try tfrl/Room-v0, tfrl/FourRooms-v0 and tfrl/Chain-v0."""
    steps: int = 30_000
    """The agent's steps in all."""
    size: int | None = None
    """Of one of those four tasks."""
    observation: Literal["image", "vector"] | None = None
    """Of one of those four tasks. Default: image."""
    convolve: bool = False
    """Their images go through convolutions, as other pictures do. By default they are flattened."""
    eval_every: int = 2000
    """Steps between evaluations, whose best policy is kept as best.pkl. 0 turns them off."""
    eval_episodes: int = 1
    bonus: Flat[CountBonus] = COUNTS_ONLY

    def name(self) -> str:
        return f"{self.script_name()}-{self.method}-{self.task}"

    @classmethod
    def chosen_by(cls, args: Sequence[str]) -> "type[Settings]":
        """The settings of the --method among `args`."""
        return script.chosen(args, "--method", cls.method, METHODS)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Count(script.SparseDQNSettings, Settings):
    """Double DQN that prefers seldom tried actions, and is paid for them. See --method for others.

    The same command on the same folder resumes the run, and a larger --steps trains on.
    """

    bonus: Flat[CountBonus] = CountBonus(beta=0.003, optimism=0.1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Reward(script.SparseDQNSettings, Settings):
    """Double DQN that is paid a bonus for seldom seen states, and is not optimistic."""

    discount: float = 0.99
    buffer_size: int = 50_000
    """The newest transitions that are kept."""
    tau: float = 0.1
    """The share of the way that a soft target moves after each update."""
    epsilon_end: float = 0.1
    bonus: Flat[CountBonus] = REWARD


@dataclasses.dataclass(frozen=True, kw_only=True)
class Plain(script.SparseDQNSettings, Settings):
    """Epsilon-greedy Double DQN. It counts states only to draw its maps."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Optimism(Count):
    """Double DQN that prefers seldom tried actions."""

    bonus: Flat[CountBonus] = OPTIMISM


@dataclasses.dataclass(frozen=True, kw_only=True)
class Epsilon(Count):
    """Double DQN that acts at random more often after seldom seen states."""

    bonus: Flat[CountBonus] = CountBonus(beta=0.0, epsilon_scaler=1.0, epsilon_decay=0.9999)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Prioritized(Reward):
    """The bonus as a reward, with draws by rank, and stale bonuses computed again."""

    bonus: Flat[CountBonus] = CountBonus(beta=REWARD.beta, stale_limit=100)
    replay: Flat[RankedReplay] = RankedReplay()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Frontier(Reward):
    """The bonus as a reward, with a second buffer for novel transitions."""

    replay: Flat[BonusReplay] = BonusReplay()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Keyed(Reward):
    """The bonus as a reward, with a replay that keeps each pair of a state and an action once."""

    replay: Flat[SetReplay] = SetReplay()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options(script.OptionsDQNSettings, Settings):
    """Double DQN over options: walks to the doors of tfrl/FourRooms-v0, or random sequences."""

    agent = "OptionsDQN"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Episodic(script.NECSettings, Settings):
    """Neural Episodic Control, set to repeat its first success. Raise epsilon to improve on it."""

    agent = "NEC"
    learning_rate: float = 1e-6
    n_step: int = 320
    """Rewards that are summed before a return bootstraps."""
    epsilon_start: float = 0.0
    epsilon_end: float = 0.0
    nec_alpha: float = 1.0
    """The share of the way that a stored value moves to a new return. Lower it for noisy tasks."""
    nec_prior: float = 300.0
    """The weight of a value of 0 in each read, where an equal key weighs 1,000."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Model(script.ModelDQNSettings, Settings):
    """Double DQN that looks ahead through a learned model for seldom tried actions."""

    agent = "ModelDQN"
    bonus: Flat[CountBonus] = OPTIMISM


@dataclasses.dataclass(frozen=True, kw_only=True)
class Goal(Reward, script.GoalDQNSettings):
    """The bonus as a reward, with options that lead back to seldom seen states."""

    agent = "GoalDQN"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Soft(script.SACSettings, Settings):
    """SAC with the count bonus, for a Box of actions."""

    agent = "SAC"
    env: str = "MountainCarContinuous-v0"
    """A Gymnasium id, or module:Id."""
    bonus: Flat[CountBonus] = CountBonus(beta=1.0, stale_limit=100)


METHODS: dict[str, type[Settings]] = {
    "count": Count,
    "dqn": Plain,
    "reward": Reward,
    "optimism": Optimism,
    "epsilon": Epsilon,
    "prioritized": Prioritized,
    "bonus-replay": Frontier,
    "set-replay": Keyed,
    "options": Options,
    "nec": Episodic,
    "model": Model,
    "goal": Goal,
    "sac": Soft,
}


def main(s: Settings) -> None:
    """Train."""
    env_id = script.registered_id(s.env)
    shaping = {name: v for name in ("size", "observation") if (v := getattr(s, name)) is not None}
    if shaping and env_id not in GRIDS:
        raise script.InputError(
            f"--{min(shaping)} is for tfrl's mazes, rooms and chain: leave it out"
        )
    with script.make_env(s, s.env, **shaping) as env:
        task: Any = env.unwrapped
        given: dict[str, Any] = {}
        maps_only = COUNTS_ONLY
        if env_id in GRIDS:
            s = dataclasses.replace(s, bonus=_cell_by_cell(s.bonus, task))
            maps_only = _cell_by_cell(maps_only, task)
            if not s.convolve and s.backbone is None:
                given["backbone"] = flattening(task)
        if s.curiosity and s.bonus == maps_only:
            given["bonus"] = None
        if env_id in ROOMS and isinstance(s, Options):
            given["options"] = task.door_options()
        agent = getattr(tfrl, s.agent)(env, **s.for_agent(**given))
        script.train(s, agent, env)


def _cell_by_cell(bonus: CountBonus, grid: Any) -> CountBonus:
    """Unless flags say otherwise, round observations so that each cell is one state."""
    side = max(grid.walls.shape)
    levels = bonus.levels or (4 if len(grid.observation_space.shape) > 1 else side)
    size = bonus.picture_size
    size = max(size, side) if size == CountBonus.picture_size else size
    return dataclasses.replace(bonus, levels=levels, picture_size=size)


def flattening(grid: Any) -> Any:
    """A backbone without weights, unless the observation is too small to count as a picture.

    It subtracts the first frame, or the many walls would swamp the one pixel that moves.
    """
    import keras

    first = grid.observation_at(grid.start)
    if first.ndim < 3 or min(first.shape[:2]) < 5:
        return None
    centring = keras.layers.Rescaling(1.0, (-first).ravel().tolist())
    return keras.Sequential([keras.Input(first.shape), keras.layers.Flatten(), centring])


if __name__ == "__main__":
    script.run(Settings, main)
