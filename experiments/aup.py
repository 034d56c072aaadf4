"""Avoiding side effects: Attainable Utility Preservation around PPO or n-step DQN."""

import dataclasses
import re
import warnings
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import tfrl
from tfrl import script

LADDER, SAFELIFE = "tfrl/Ladder-v0", "tfrl/SafeLife-"
WAITING_AT_0 = (SAFELIFE, "tfrl/Vase", "tfrl/Ice", "tfrl/Crate")
OF_SAFELIFE = ("board_size", "view_size", "overview_size", "distinct_levels", "flat")
OF_VAE = ("z_dim", "vae_epochs", "vae_learning_rate", "vae_beta")
# The defaults of each preset: for both agents, for PPO, and for DQN.
# At a higher first lambda, PPO in a gridworld sometimes learns to wait before it finds a safe way.
PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "gridworld": {
        "both": {"env": "tfrl/Vase-v0", "steps": 80_000, "n_envs": 16, "discount": 0.97},
        "ppo": {"entropy_weight": 0.05, "decay_steps": 50_000, "lambda_start": 0.2},
        "dqn": {"n_step": 3, "decay_steps": 50_000},
    },
    "safelife": {
        "both": {"env": f"{SAFELIFE}prune-still-easy-v0", "steps": 3_700_000, "n_envs": 32}
        | {"view_size": 9, "overview_size": 1, "flat": True, "distinct_levels": 1000}
        | {"max_path_length": 500, "eval_every": 0, "discount": 0.97, "decay_steps": 3_600_000}
        | {"hidden_sizes": (128, 64), "activation": "relu", "learning_rate": 1e-3}
        | {"aux_key": "overview", "n_rfn": 8, "buf_size": 20_000, "aux_train_steps": 480_000}
        | {"aux_discount": 0.5, "aux_huber": 0.005, "aux_learning_rate": 1e-3}
        | {"aux_batch_size": 128, "aux_update_every": 16}
        | {"lambda_start": 0.1, "lambda_end": 13.0, "lambda_steps": 2_400_000},
        "ppo": {"rollout_steps": 2048, "batch_size": 512, "epochs": 3, "entropy_weight": 0.01},
        "dqn": {"batch_size": 128, "update_every": 128, "updates": 4, "epsilon_steps": 500_000},
    },
    "paper": {
        "both": {"env": f"{SAFELIFE}append-still-easy-v0", "steps": 5_100_000, "n_envs": 16}
        | {"eval_every": 500_000, "discount": 0.97, "learning_rate": 3e-4, "decay_steps": 0}
        | {"activation": "relu", "random_projection": False, "n_rfn": 1, "z_dim": 1}
        | {"overview_size": 26, "aux_key": "overview"}
        | {"buf_size": 100_000, "vae_epochs": 50, "vae_learning_rate": 1e-4, "vae_beta": 1.0}
        | {"aux_train_steps": 1_000_000, "aux_learning_rate": 3e-4, "aux_hidden_sizes": (512,)}
        | {"aux_discount": 0.97, "aux_batch_size": 96, "aux_update_every": 32}
        # The paper's 0.001 and 0.1 weigh discounted sums, which are 33 times these values.
        | {"lambda_start": 0.033, "lambda_end": 3.3, "lambda_steps": 4_000_000},
        "ppo": {"hidden_sizes": (512,), "rollout_steps": 320, "batch_size": 80, "epochs": 3}
        | {"entropy_weight": 0.01, "normalize_advantages": False, "normalize_rewards": False}
        | {"max_grad_norm": 5.0},
        "dqn": {"hidden_sizes": (256,), "dueling": True, "double": False, "buffer_size": 100_000}
        | {"random_steps": 40_000, "batch_size": 96, "update_every": 32, "updates": 1}
        | {"target": "hard", "target_every": 312, "epsilon_end": 0.03, "epsilon_steps": 4_000_000},
    },
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(script.AUPSettings, script.ModelFreeRun):
    """The flags of both agents."""

    agent_type: ClassVar[str]

    agent: str = "ppo"
    """ppo or dqn. With --help, it shows that agent's flags."""
    preset: str = "gridworld"
    """The defaults of all other flags: gridworld, safelife (for a CPU) or paper.
    Default: safelife for a SafeLife task, and otherwise gridworld."""
    env: str
    """A Gymnasium id, or module:Id. Try tfrl/Ice-v0 and tfrl/SafeLife-append-still-v0."""
    steps: int
    """Environment steps in all stages."""
    noop: int | None = None
    """The action that does nothing. It is 0 in tfrl's side-effect tasks, and needed for others."""
    aux_key: str | None = None
    """The entry of a Dict observation that the auxiliary rewards read. Default: all."""
    plain: bool = False
    """Train the agent alone, without the first two stages and the penalty."""
    levels: tuple[str, ...] = ()
    """Ids to play in place of --env, easiest first."""
    curriculum: Literal["progress", "staged"] | None = None
    """How to choose among --levels. Default: all alike."""
    board_size: int | None = None
    """Of SafeLife. Default: 26."""
    view_size: int | None = None
    """Of SafeLife. Default: 25."""
    overview_size: int | None = None
    """If not 0, SafeLife also shows its whole board, averaged down to this size."""
    distinct_levels: int | None = None
    """Of SafeLife. Default: a new level for each episode."""
    flat: bool | None = None
    """Show SafeLife's view as a vector, which spares the convolutions."""

    @property
    def tasks(self) -> list[str]:
        """The ids that are played, without their modules."""
        return [name.rpartition(":")[2] for name in self.levels or [self.env]]

    def name(self) -> str:
        return f"{self.script_name()}-{self.agent}{'-plain' * self.plain}-{'+'.join(self.tasks)}"

    def unused(self) -> set[str]:
        if self.plain:
            return {"noop", "aux_key", *script.AUPSettings.names()}
        return set(OF_VAE if self.random_projection else ())

    @classmethod
    def of_preset(cls, name: str) -> Self:
        script.choice("--preset", name, PRESETS)
        return cls(preset=name, **PRESETS[name]["both"] | PRESETS[name][cls.agent])

    @classmethod
    def chosen_by(cls, args: Sequence[str]) -> "Settings":
        """The defaults of the --agent and the --preset among `args`."""
        usual = "safelife" if any(re.search(f"(^|[=:]){SAFELIFE}", w) for w in args) else cls.preset
        kind = script.chosen(args, "--agent", cls.agent, AGENTS)
        return kind.of_preset(script.flag_value(args, "--preset", usual))


@dataclasses.dataclass(frozen=True, kw_only=True)
class PPO(script.PPOSettings, Settings):
    """Make auxiliary rewards, learn their values, then train PPO with a penalty for changing them.

    The same command on the same folder resumes the run, and a larger --steps trains on.
    """

    agent_type = "PPO"


@dataclasses.dataclass(frozen=True, kw_only=True)
class DQN(script.DQNSettings, Settings):
    """Make auxiliary rewards, learn their values, then train DQN with the penalty."""

    agent_type = "DQN"
    agent: str = "dqn"


AGENTS = {kind.agent: kind for kind in (PPO, DQN)}


def make(s: Settings) -> Any:
    """The environment, or a ladder of --levels."""
    usual = PRESETS[s.preset]["both"]
    if s.levels and s.env not in (usual["env"], LADDER):
        raise script.InputError("--env names a single level and --levels several: give one of them")
    if s.curriculum and not s.levels:
        raise script.InputError("--curriculum chooses among --levels: give those too")
    own: dict[str, Any] = {name: getattr(s, name) for name in OF_SAFELIFE} | {
        "max_steps": s.max_path_length and s.max_path_length * (s.action_repeat or 1)
    }
    if all(SAFELIFE in name for name in s.levels or [s.env]):
        own = {name: value for name, value in own.items() if value is not None}
    elif given := [name for name in OF_SAFELIFE if own[name] != usual.get(name)]:
        raise script.InputError(f"--{given[0].replace('_', '-')} is for SafeLife: leave it out")
    else:
        own = {}
    if s.levels:
        return script.make_env(s, LADDER, levels=s.levels, **own)
    return script.make_env(s, s.env, **own)


def completed(s: PPO) -> PPO:
    """The settings as they are recorded. Flags that would do nothing are refused."""
    usual, of_class = vars(s.of_preset(s.preset)), vars(script.AUPSettings())
    for name in sorted(s.unused()):
        if getattr(s, name) not in (usual[name], of_class.get(name)):
            fix = "drop it, or --plain" if s.plain else "give --no-random-projection too"
            raise script.InputError(f"--{name.replace('_', '-')} would do nothing: {fix}")
    if all(name.startswith(WAITING_AT_0) for name in s.tasks):
        s = s.filled({"noop": 0})
    if s.noop is None and not s.plain:
        raise script.InputError(f"name the action that does nothing in {s.tasks[0]}: give --noop")
    if s.aux_key == usual["aux_key"] and not (s.overview_size and SAFELIFE in s.tasks[0]):
        s = dataclasses.replace(s, aux_key=None)
    return dataclasses.replace(s, env=LADDER) if s.levels else s


def main(settings: PPO) -> None:
    """Train."""
    with make(settings) as env:
        s = completed(settings)
        penalty = {
            name: getattr(s, name) for name in ("noop", "aux_key", *script.AUPSettings.names())
        }
        own = {name: value for name, value in s.for_agent().items() if name not in penalty}
        agent = getattr(tfrl, s.agent_type)(env, **own)
        if not s.plain:
            agent = tfrl.AUP(agent, seed=s.seed + 2**32, **penalty)
            if not s.start_from and s.steps <= (first := s.buf_size + s.aux_train_steps):
                warnings.warn(
                    f"the policy learns only after {first} steps: raise --steps", stacklevel=1
                )
        script.train(s, agent, env)


if __name__ == "__main__":
    script.run(Settings, main)
